#!/usr/bin/env bash
# data check, init and data convert agree on each layout that docs/data.md names, and every label
# file is used or named.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/cli/voc.sh
source "$root/tests/cli/voc.sh"
"$build/make_shapes" shapes 10 2 >/dev/null

# values KEY: those of the splits in check.json, in one line.
values() {
    sed '/"problems"/,$d' check.json | grep '"labels":' |
        sed -E "s/.*\"$1\": \"?([^\",]*).*/\1/" | paste -sd ' '
}

# expect_splits FOLDER "IMAGE_COUNT..." "IMAGES_FOLDER...": each split's, with folders inside FOLDER.
expect_splits() {
    echo "Layout $1"
    "$build/detc" data check "$1" --json >check.json || fail "$(cat check.json)"
    local folders source converted=()
    folders=$(values images_folder | sed -E "s#(^| )$1/#\1#g; s#(^| )$1( |$)#\1.\2#g; s#(^| )$1( |$)#\1.\2#g")
    [ "$(values images): $folders" = "$2: $3" ] || fail "$1 gave $(values images): $folders"
    for source in $(values labels); do
        "$build/detc" data convert "$source" --out converted.json 2>/dev/null
        converted+=("$(grep -c file_name converted.json)")
    done
    [ "${converted[*]}" = "$2" ] || fail "$1 was converted to ${converted[*]} images"
    "$build/detc" init "$1" --out "out/$1.json" --pretrained None --force >init.txt 2>&1 ||
        fail "$(cat init.txt)"
    expect_text "out/$1.json" "\"train_imgs\": \"$(realpath "$1/${3%% *}")\""
    (cd / && "$build/detc" data check "$scratch/out/$1.json" >/dev/null)
}

# expect_named KIND FILE: the check and init both tell of the file.
expect_named() {
    expect_text check.json "\"kind\": \"$1\", \"file\": \"$2\""
    expect_text init.txt "$(basename "$2")"
}

expect_no_notes() {
    expect_text check.json '"notes": 0,'
}

# list FILE LINE...
list() {
    mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" >"$1"
}

both labelimg {1..10}
expect_splits labelimg 10 .
expect_no_notes
expect_text init.txt "val         2 images"
images apart/Images {1..10} && labels apart/labels {1..10}
expect_splits apart 10 Images
images above {1..10} && labels above/xml {1..10}
expect_splits above 10 .
images mirrored/images/train {1..6} && labels mirrored/labels/train {1..6}
images mirrored/images/valid 7 8 9 && labels mirrored/labels/val 7 8 9
expect_splits mirrored "6 3" "images/train images/valid"
images worded/TrainImages {1..6} && labels worded/train_xml {1..6}
images worded/images_val 1 2 && labels worded/valAnnotations 1 2
images worded/testset 1 && labels worded/Annotations-test 1 && images worded/JPEGImages 1 2
expect_splits worded "6 2 1" "TrainImages images_val testset"

images voc/set/JPEGImages {1..12} && labels voc/set/Annotations {1..12}
main=voc/set/ImageSets/Main
list $main/trainval.txt {1..10} && list $main/test.txt 11 12 && list $main/circle_val.txt "1 -1"
expect_splits voc "10 2" "set/JPEGImages set/JPEGImages"
expect_no_notes
list $main/train.txt {1..7} && list $main/val.txt 8 9 && list $main/train.old.txt 1
expect_splits voc "7 2 2" "set/JPEGImages set/JPEGImages set/JPEGImages"
expect_named unlisted_xml voc/set/Annotations/10.xml
both beside/Annotations {1..9}
list beside/ImageSets/Main/train.txt {1..6} && list beside/ImageSets/Main/val.txt 7 8 9
expect_splits beside "6 3" "Annotations Annotations"
images paddle/images {1..9} && labels paddle/labels {1..9}
for n in {1..6}; do echo "./images/$n.jpg ./labels/$n.xml"; done >paddle/train_list.txt
list paddle/val_list.txt "# checked" 7.jpg '"8.jpg"' 9 && list paddle/test_log.txt "loss 0.5"
expect_splits paddle "6 3" "images images"
expect_no_notes
for place in splits ImageSets/Segmentation; do
    rm -rf far && images far/JPEGImages {1..6} && labels far/Annotations {1..6}
    list far/$place/train.txt {1..4} && list far/$place/val.csv filename 5.jpg 6.jpg
    expect_splits far "4 2" "JPEGImages JPEGImages"
done
list far/ImageSets/Layout/train.txt 1 2
expect_splits far 6 JPEGImages
expect_named unused_labels far/ImageSets/Layout/train.txt

images vott/JPEGImages {1..9} && labels vott/Annotations {1..9}
for class in circle square; do
    list vott/ImageSets/Main/${class}_train.txt {1..6}".jpg 1" "7.jpg -1"
    list vott/ImageSets/Main/${class}_val.txt "8.jpg -1" "9.jpg 1"
done
expect_splits vott "7 2" "JPEGImages JPEGImages"
expect_no_notes
list vott/ImageSets/Main/square_train.txt "8.jpg 1"
expect_splits vott 9 JPEGImages
expect_named unused_labels vott/ImageSets/Main/circle_train.txt

images cvat/JPEGImages/a {1..5} && labels cvat/Annotations/a {1..5}
images cvat/JPEGImages/b/c {1..5} && labels cvat/Annotations/b/c {1..5}
expect_splits cvat 10 JPEGImages
expect_no_notes
images cvat/JPEGImages 1 6 && labels cvat/Annotations 1 6
list cvat/ImageSets/Main/default.txt {a,b/c}/{1..5} 1 6
expect_splits cvat 12 JPEGImages
expect_no_notes
labels cvat/Annotations/old 1
expect_splits cvat 12 JPEGImages
expect_named stray_xml cvat/Annotations/old/1.xml
images cvat_coco/images/Train 1 2 3 && coco cvat_coco/annotations/instances_Train.json {1..3}.jpg
images cvat_coco/images/Validation 1 && coco cvat_coco/annotations/instances_Validation.json 1.jpg
expect_splits cvat_coco "3 1" "images/Train images/Validation"

both roboflow_voc/train {1..6} && both roboflow_voc/valid 7 8 9 && both roboflow_voc/test 10
expect_splits roboflow_voc "6 3 1" "train valid test"
expect_no_notes
images roboflow_coco/train 1 2 && coco roboflow_coco/train/_annotations.coco.json 1.jpg 2.jpg
images roboflow_coco/valid 3 && coco roboflow_coco/valid/_annotations.coco.json 3.jpg
expect_splits roboflow_coco "2 1" "train valid"
expect_text out/roboflow_coco.json '"classes": ["cell"]'

images studio_coco/images {1..5} && coco studio_coco/result.json ../../media/upload/7/{1..5}.jpg
expect_splits studio_coco 5 images
images studio_voc/images {1..10} && labels studio_voc/Annotations {1..10}
expect_splits studio_voc 10 images
images labelme/voc/JPEGImages {1..10} && labels labelme/voc/Annotations {1..10}
sed -i 's#<size>#<database/><annotation/><image/>&#' labelme/voc/Annotations/*
list labelme/own/1.json '{"shapes": [], "imagePath": "1.jpg"}'
list labelme/yolo/1.txt "0 0.5 0.5 0.2 0.2"
expect_splits labelme 10 voc/JPEGImages
expect_named unused_labels labelme/own/1.json
expect_named unused_labels labelme/yolo/1.txt

images coco/train2017 1 2 && coco coco/annotations/instances_train2017.json 1.jpg 2.jpg
images coco/val2017 3 && coco coco/annotations/instances_val2017.json 3.jpg
coco coco/annotations/person_keypoints_val2017.json 3.jpg
sed 's/,"bbox":[^]]*]//' coco/annotations/instances_val2017.json >coco/annotations/labels_val2017.json
expect_splits coco "2 1" "train2017 val2017"
expect_named unused_labels coco/annotations/person_keypoints_val2017.json
expect_named unused_labels coco/annotations/labels_val2017.json
images fifty/train/data 1 2 && coco fifty/train/labels.json 1.jpg 2.jpg
images fifty/minival/data 3 && coco fifty/minival/labels.json 3.jpg
expect_splits fifty "2 1" "train/data minival/data"

images alike/images {1..5} && coco alike/train.json {1..5}.jpg
images alike/test_images 1 2 && coco alike/test.json 1.jpg 2.jpg
images alike/train_masks {1..5}
expect_splits alike "5 2" "images test_images"
expect_named other_folder alike/train_masks
images cars/images {1..5} && coco cars/train.json {1..5}.jpg
images cars/cam2_test 1 2 && coco cars/test.json 1.jpg 2.jpg
expect_splits cars "5 2" "images cam2_test"
expect_named other_folder cars/images

echo "Links are followed, and circles of them end"
both store/a {1..6} && both store/b 7 8 && both store/c 9 10
mkdir linked && ln -s ../store/a linked/train && ln -s ../store/c linked/val
ln -s ../b store/a/more && ln -s ../a store/b/back && ln -s . store/a/self && ln -s .. store/a/up
ln -s absent store/a/lost
expect_splits linked "8 2" "train val"
expect_text init.txt "cannot be opened: 1 (first: linked/train/lost: No such file"

both deep/a/b/c/d/e/f/g/h/i/j {1..10}
expect_splits deep 10 a/b/c/d/e/f/g/h/i/j
both deep/near {1..5}
expect_splits deep 5 near
expect_named unused_labels deep/a/b/c/d/e/f/g/h/i/j

echo "A subfolder that is named for a split is no part of its parent"
both parted {1..6} && both parted/day2 7 8 && both parted/val 9 10
expect_splits parted "8 2" ". val"

echo "Labels in a wrong encoding are not passed over"
sed -i 's/"cell"/"\xCF\xE4"/' alike/test.json
expect_error 1 "alike/test.json:2: the byte 0xCF is not UTF-8" "$build/detc" data check alike
