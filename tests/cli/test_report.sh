#!/usr/bin/env bash
# detc report, from training to the page. tests/report and tests/eval check what the page says.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
sed -i 's|>circle<|>\&lt;script\&gt;o\&lt;/script\&gt;<|' data/shapes/Annotations/*.xml
"$build/train" "$tiny" --work-dir w --set val_period=1 >/dev/null

report() {
    "$build/detc" report "$tiny" w/epoch_2.pt "$@"
}

echo "The page has the run's curves and detc test's score, and needs no other file"
report --out new/report.html >out.txt
"$build/test" "$tiny" w/epoch_2.pt --out results.json >test.txt
expect_text out.txt "AP50 $(grep -oP 'IoU=0.50  .* = \K.*' test.txt);"
for text in "Epoch 2" "<bdi>loss</bdi>" "<bdi>coco/bbox_mAP_50</bdi>" "&lt;script&gt;o"; do
    expect_text new/report.html "$text"
done
! grep -P '<script|url\(|(src|href)="(?!data:|#)' new/report.html || fail "it is not self-contained"

echo "Its pictures are JPEG files"
grep -m 1 -oP 'base64,\K[^"]*' new/report.html | base64 -d >worst.jpg
"$build/detc" detect w/epoch_2.pt worst.jpg >/dev/null

echo "It does without the curves, and takes a threshold"
mkdir alone
cp w/epoch_2.pt alone
"$build/detc" report "$tiny" alone/epoch_2.pt --out alone.html --score 0.625 >/dev/null
expect_text alone.html "There are no curves"
expect_text alone.html "At a score of 0.625"

echo "It says when the checkpoint has seen the split"
chose="This split also chose the checkpoint"
! grep -q "$chose" new/report.html || fail "the last epoch was not chosen by anything"
best() { "$build/detc" report "$tiny" w/best.pt --out best.html "$@" >out.txt; }
lists=data/shapes/ImageSets/Main
best
expect_text best.html "$chose"
expect_text out.txt "$chose"
cp $lists/test.txt $lists/copy.txt
best --set data.test_ann=$lists/copy.txt
expect_text best.html "$chose"
best --set data.test_ann="$PWD/$lists/train.txt"
expect_text best.html "The model was trained on this split"
head -n 3 $lists/train.txt >$lists/other.txt
best --set data.test_ann=$lists/other.txt
! grep -q 'class="caution"' best.html || fail "this is neither of the two splits"
sed -i '0,/<xmax>[0-9]*/s//<xmax>96/' data/shapes/Annotations/000009.xml
best
expect_text best.html "$chose"

echo "Errors"
expect_error 2 "would overwrite w/epoch_2.pt" report --out w/epoch_2.pt
expect_error 2 "would overwrite w/scalars.json" report --out w/scalars.json
expect_error 2 "is a folder" report --out w
echo '{"images": [{"id": 1, "file_name": "000009.jpg"}], "annotations": [], "categories": []}' >none.json
expect_error 1 "has no labelled object" report --out none.html --set data.test_ann=none.json \
    --set data.test_imgs=data/shapes/JPEGImages

echo "Scores that leave damaged images out say so"
truncate --size 700 data/shapes/JPEGImages/000010.jpg
skipping=(--set data.skip_bad_images=true)
report --out skipped.html "${skipping[@]}" >out.txt 2>&1
expect_text out.txt "left out 1 of the 5 images"
expect_text skipped.html "no part of these scores: 1<"
"$build/test" "$tiny" w/epoch_2.pt --out results.json "${skipping[@]}" >out.txt 2>&1
expect_text out.txt "left out 1 of the 5 images"
