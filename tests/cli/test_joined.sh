#!/usr/bin/env bash
# Several training sources are as one.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
export OMP_NUM_THREADS=1

lists=data/shapes/ImageSets/Main
head -3 $lists/train.txt >$lists/first.txt
tail -n +4 $lists/train.txt >$lists/rest.txt
"$build/detc" data convert $lists/rest.txt --out rest.json >log.txt 2>&1
joined=(--set "data.train_ann=[\"$lists/first.txt\", \"rest.json\"]")
folders=(--set 'data.train_imgs=["data/shapes/JPEGImages", "data/shapes/JPEGImages"]')
classes=(--set 'data.classes=["triangle", "circle", "square"]')

"$build/detc" train "$tiny" --work-dir whole "${classes[@]}" >log.txt 2>&1
"$build/detc" train "$tiny" --work-dir joined "${joined[@]}" "${folders[@]}" "${classes[@]}" >log.txt 2>&1
"$build/tests/compare_weights" whole/epoch_2.pt joined/epoch_2.pt || fail "the weights differ"

expect_error 1 "rest.json: 5 of 5 image files are missing" "$build/detc" train "$tiny" \
    --work-dir w "${joined[@]}" --set 'data.train_imgs=["data/shapes/JPEGImages", "whole"]'
expect_error 1 "data.train_imgs: there are 1, but train_ann lists 2" \
    "$build/detc" train "$tiny" --work-dir w "${joined[@]}" --set 'data.train_imgs=["a"]'
expect_error 1 "first.txt + rest.json has 3 classes" "$build/detc" train "$tiny" --work-dir w \
    "${joined[@]}" "${folders[@]}" --set model.rcnn_head.num_classes=4
expect_error 1 "first.txt + 2 more has 3 classes" "$build/detc" train "$tiny" --work-dir w \
    --set "data.train_ann=[\"$lists/first.txt\", \"$lists/rest.txt\", \"$lists/test.txt\"]" \
    --set model.rcnn_head.num_classes=4
expect_error 2 "would overwrite rest.json" \
    "$build/detc" test "$tiny" joined/epoch_2.pt --out rest.json "${joined[@]}"

cat >joined.json <<END
{"base": "$tiny", "data": {"train_ann": ["$lists/first.txt", "rest.json"],
 "train_imgs": "data/shapes/JPEGImages", "train_transforms": {"random_crop": {"crop_size": [9, 9]}}}}
END
"$build/detc" data check joined.json --draw joined-drawn >check.txt 2>&1
"$build/detc" data check "$tiny" --draw drawn >check.txt 2>&1
diff -r drawn joined-drawn || fail "the pictures differ"
