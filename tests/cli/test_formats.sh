#!/usr/bin/env bash
# Labels in each format go through data check, init and data convert, and come back the same.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
detc=$build/detc
make_tiny

boxes data/shapes/ImageSets/Main/test.txt >expected.txt
[ "$(wc -l <expected.txt)" -ge 5 ] || fail "too few boxes: $(cat expected.txt)"

previous=data/shapes
for step in yolo:data.yaml#test coco:annotations/instances_test.json labelme:test \
    voc:ImageSets/Main/test.txt; do
    format=${step%%:*}
    "$detc" data convert "$previous" --out "$format" --format "$format" 2>log.txt
    expect_text log.txt "wrote $format, test: 5 images"
    boxes "$format/${step#*:}" | diff expected.txt -
    "$detc" data check "$format" >check.txt
    grep -qE "^train +8 " check.txt || fail "$(cat check.txt)"
    previous=$format
done
expect_error 2 "new or empty" "$detc" data convert data/shapes --out yolo --format yolo
expect_error 2 "use one of: coco, voc, yolo" "$detc" data convert yolo --out x --format darknet
for input in yolo/data.yaml "$(find yolo/labels/test -type f | head -1)"; do
    expect_error 2 "would overwrite" "$detc" data convert yolo/data.yaml#test --out "$input"
done

echo "A model learns from YOLO's labels what it learns from VOC's"
"$detc" train "$tiny" --work-dir from_voc >/dev/null
"$detc" train "$tiny" --work-dir from_yolo --set data.train_ann=yolo/data.yaml#train \
    --set data.test_ann=yolo/labels/test >/dev/null
"$build/tests/compare_weights" from_voc/epoch_2.pt from_yolo/epoch_2.pt

echo "Splits that are missing, and labels that none uses, are named"
echo "val: images/val" >>yolo/data.yaml
cp -r yolo/labels/test yolo/labels/old
"$detc" init yolo --out yolo.json --pretrained None >init.txt 2>&1
expect_text init.txt "yolo/data.yaml#val is left out, since images/val cannot be found"
expect_text init.txt "label files of no split's image, left out: 5 (first: yolo/labels/old/"
"$detc" data check yolo.json >/dev/null
rm -r yolo/data.yaml yolo/labels/old
"$detc" data check yolo >check.txt
expect_text check.txt "yolo/labels/test"
find yolo/images/train -type f | head -3 | sed 's#^yolo#.#' >yolo/train.txt
"$detc" data check yolo >check.txt
grep -qE "^train +3 .* yolo/train.txt" check.txt || fail "$(cat check.txt)"
expect_text check.txt "left out: 10"

echo "One file for many images is found in its folder"
mkdir -p table cvat studio && ln -s ../data/shapes/JPEGImages table/images
awk 'BEGIN { print "filename;class;xmin;ymin;xmax;ymax" }
    { print $1 ";" $2 ";" $3 ";" $4 ";" $3 + $5 ";" $4 + $6 }' expected.txt >table/boxes.csv
boxes table | diff expected.txt -
cp -rL yolo/images cvat && cp -rL yolo/images/test studio/images
for split in train test; do
    for image in cvat/images/"$split"/*; do
        echo "<image name='${image##*/}' subset='$split'>"
        echo "<box label='dog' xtl='1' ytl='1' xbr='40' ybr='40'/></image>"
    done
done | sed '1i <annotations>' | sed '$a </annotations>' >cvat/annotations.xml
for image in studio/images/*; do
    echo "{'image': '/data/upload/1/${image##*/}', 'label': [{'x': 0, 'y': 0, 'width': 50," \
        "'height': 50, 'rectanglelabels': ['dog'], 'original_width': 99, 'original_height': 99}]}"
done | paste -sd , | sed "s/.*/[&]/; s/'/\"/g" >studio/project-1.json
for set in table:4 cvat:6 studio:4; do # a fifth is held out
    "$detc" init "${set%:*}" --out "out/${set%:*}.json" --pretrained None >init.txt 2>&1
    grep -qE "train +${set#*:} images" init.txt || fail "$(cat init.txt)"
done
expect_text out/cvat.json 'annotations.xml#test"'
cp table/boxes.csv voc && "$detc" data check voc >check.txt
expect_text check.txt "voc/boxes.csv is left out, since labels in another format are used"
