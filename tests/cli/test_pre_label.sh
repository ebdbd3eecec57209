#!/usr/bin/env bash
# detc detect --labels, with a barely trained model that finds masks.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
detc=$build/detc
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
"$detc" train "$root/tests/engine/tiny_masks.json" --work-dir w --set total_epochs=1 >/dev/null
mkdir photos
cp data/shapes/JPEGImages/0000{09,10,11}.jpg photos
options=model.rcnn_head.test_opts
detect() {
    "$detc" detect w/epoch_1.pt --set $options.score_thr=0 --set $options.max_per_img=3 \
        --set model.rcnn_head.mask_head.test_opts.mask_thr_binary=0.01 --score 0 "$@"
}

# rounded: lines of an image, a class and a box, to a hundredth of a pixel.
rounded() {
    awk '{ printf "%s %s %.2f %.2f %.2f %.2f\n", $1, $2, $3, $4, $5, $6 }' | sort
}

# expect_rows SRC ROWS: the labels have the boxes that --json printed.
expect_rows() {
    [ "$(grep -c bbox "$2")" = 9 ] || fail "not nine objects: $(cat "$2")"
    sed -nE 's/.*"photos.([^"]*)", "label": "([a-z]*)".*"bbox": \[([^]]*)\].*/\1 \2 \3/p' "$2" |
        tr -d , | rounded | diff - <(boxes "$1" | rounded)
}
masks_in() { grep -oP '"counts":"[^"]*"' "$1"; }

echo "Each format comes back as a source, with its masks"
for format in coco voc yolo labelme; do
    detect photos --json --labels $format --format $format >rows.json 2>log.txt
    expect_text log.txt "labels in $format"
    "$detc" data check $format >check.txt
    grep -qE "^train +3 +9 " check.txt || fail "$(cat check.txt)"
    "$detc" data convert $format --out $format.json 2>/dev/null
    expect_text $format.json '"segmentation":'
done
expect_rows coco rows.json
expect_rows voc rows.json
diff <(masks_in rows.json) <(masks_in coco.json)
cmp photos/000009.jpg labelme/000009.jpg
[ -z "$(find coco voc yolo labelme -type l)" ] || fail "Datumaro refuses symbolic links"

echo "With tiles, the labels are those of the whole images"
detect photos --json --tile 64x64 --labels tiled >tiled.json 2>/dev/null
! cmp -s rows.json tiled.json || fail "the tiles changed nothing"
"$detc" data convert tiled --out back.json 2>/dev/null
diff <(masks_in tiled.json) <(masks_in back.json)
diff <(grep file_name coco.json) <(grep file_name back.json)

echo "Images in which nothing is found are listed, with their sizes, whatever their names"
mkdir -p odd/{train,test,labels,images}
for name in {train,test,labels,images}/a.jpg a.jpg a.png " b .jpg" "#c.jpg" $'\xe9\n.jpg' 'd\e.jpg' \
    classes.jpg; do
    cp photos/000009.jpg "odd/$name"
done
cp photos/000009.jpg image
size=$(grep -oP '000009.jpg",\K[^}]*' data/shapes/test.json | tr -d ' ')
for source in coco voc voc/ImageSets/Main/default.txt yolo labelme; do
    format=${source%%/*}
    [ -d "none/$format" ] ||
        detect image odd --set $options.score_thr=0.999 --labels "none/$format" --format "$format" &>log.txt
    "$detc" data convert "none/$source" --out none.json 2>log.txt
    expect_text log.txt "12 images, 0 boxes"
    [ "$(grep -cF "$size" none.json)" = 12 ] || fail "not all are $size: $(cat none.json)"
done

echo "No label is overwritten, and that is known before any work"
cp labelme/000009.json kept.json
for folder in labelme photos new/../labelme kept.json; do
    expect_error 2 "--labels would overwrite" detect photos --labels $folder --format labelme
    [ ! -s stdout.txt ] || fail "it detected first"
done
cmp kept.json labelme/000009.json
expect_error 2 "a folder each" detect photos --labels both --draw both/
expect_error 2 "--labels would overwrite" detect photos --labels outer --draw outer/pictures

echo "An image that cannot be read is left out, and a closed pipe ends nothing"
expect_error 1 "1 of the inputs" detect photos absent.jpg --labels most
expect_rows most rows.json
detect photos --labels piped 2>/dev/null | true || true
expect_rows piped rows.json

echo "Ctrl-C keeps what is done"
mkfifo slow.jpg
"$detc" detect w/epoch_1.pt photos/000009.jpg slow.jpg photos/000010.jpg --labels part \
    --draw drawn &>log.txt &
until [ -e drawn/000009.jpg ] || ! kill -0 $! 2>/dev/null; do sleep 0.05; done
kill -INT $!
timeout 10 cp photos/000011.jpg slow.jpg || true
status=0
wait $! || status=$?
[ $status = 130 ] || fail "the status is $status: $(cat log.txt)"
expect_text part/annotations/instances_default.json 000009.jpg
! grep -q 000010 part/annotations/instances_default.json || fail "it went on to the end"

echo "Wrong calls"
expect_error 2 "--labels takes images, and clip.mp4 is a video" detect photos clip.mp4 --labels x
expect_error 2 "--labels DIR, which is not given" detect photos --format voc
expect_error 2 "use one of: coco, voc, yolo, labelme" detect photos --labels x --format cvat
[ ! -e x ] || fail "a wrong call made its folder"
