#!/usr/bin/env bash
# A model with masks, from training to results: on two ranks, resumed, tested and run on images.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
tiny=$root/tests/engine/tiny_masks.json
keep_all=--set=model.rcnn_head.test_opts.score_thr=0

echo "Two ranks resume to the same bits, on crops"
crop='--set=data.train_transforms.random_crop={"crop_type":"relative","crop_size":[0.8,0.7]}'
train two whole "$crop"
expect_text whole.txt rcnn_mask_loss
train two parts "$crop" --set total_epochs=1
train two parts "$crop" --resume
expect_weights whole/epoch_2.pt parts/epoch_2.pt

echo "test writes and scores masks, and two ranks write the same"
detc alone test "$tiny" whole/epoch_2.pt --out one.json $keep_all >one.txt
detc two test "$tiny" whole/epoch_2.pt --out two.json $keep_all >two.txt
cmp one.json two.json
expect_text one.json '"segmentation":{"size":['
"$build/detc" eval data/shapes/test.json one.json --metric segm >eval.txt
sed '1,/^Masks:$/d' one.txt | diff - eval.txt

echo "detect gives the masks that test does, and draws them"
masks_in() { grep -oP '"segmentation": ?\K[^}]*' "$1"; }
images=(data/shapes/JPEGImages/0000{09,10,11,12,13}.jpg)
on_device=()
[ "$device" = cpu ] || on_device=(--gpu "$device")
detect() { "$build/detc" detect whole/epoch_2.pt "${on_device[@]}" --score 0 $keep_all "$@" 2>detect.txt; }
detect "${images[@]}" --json >found.json
masks_in one.json | diff - <(masks_in found.json)
threshold=--set=model.rcnn_head.mask_head.test_opts.mask_thr_binary
detect "${images[0]}" --draw tinted $threshold=0.001 >/dev/null
detect "${images[0]}" --draw bare $threshold=1 >/dev/null
! cmp -s tinted/000009.jpg bare/000009.jpg || fail "the masks are not drawn"

echo "Validation scores the masks, and val_metric says which scores choose best.pt"
# The labels' boxes are the model's own, and their masks lie in a corner: so the two scores differ.
python3 - <<'END'
import json
labels = json.load(open("data/shapes/test.json"))
found = [d for d in json.load(open("one.json")) if min(d["bbox"][2:]) > 4]
labels["annotations"] = [dict(d, id=i + 1, area=100, iscrowd=0) for i, d in enumerate(found)]
for a in labels["annotations"][::2]:
    a["segmentation"] = [[0, 0, 1, 0, 1, 1, 0, 1]]
json.dump(labels, open("own.json", "w"))
END
own=("$crop" "$keep_all" --set val_period=2 --set data.test_ann=own.json)
own+=(--set data.test_imgs=data/shapes/JPEGImages)
detc alone test "$tiny" whole/epoch_2.pt --out own_results.json "${own[@]}" >own.txt 2>/dev/null
{ read -r boxes && read -r masks; } < <(grep -oP 'Precision.*0.50:0.95 . area=   all.* = \K.*' own.txt)
[[ $masks != "$boxes" && $masks != 0.000 ]] || fail "the scores tell nothing: $boxes and $masks"
train two whole "${own[@]}" --resume
expect_text whole.txt "  mask AP $masks,"
expect_text whole.txt "best.pt is epoch 2, with mAP $boxes"
expect_text whole/scalars.json '"coco/segm_mAP_75"'
train two whole "${own[@]}" --resume --set val_metric=segm
expect_text whole.txt "scored $boxes; it now scores $masks, which is the mask AP to beat"
train two parts "${own[@]}" --resume --set val_metric=segm
expect_text parts.txt "best.pt is epoch 2, with mask AP $masks"
train two parts "${own[@]}" --resume --set val_metric=segm
! grep "to beat" parts.txt || fail "best.pt was scored again, though nothing had changed"

echo "The report has the masks' scores, and draws them"
"$build/detc" report "$tiny" parts/best.pt --out report.html "${on_device[@]}" "${own[@]}" \
    --score 1 >report.txt 2>&1
expect_text report.txt "Mask AP $masks,"
for text in "<dt>Mask AP<dd><b>$masks<" "<bdi>coco/segm_mAP</bdi>" '<svg class="mask miss"'; do
    expect_text report.html "$text"
done

echo "A mask that is corrected counts as a change of the labels"
sed -i 's/0, 0, 1, 0, 1, 1, 0, 1/0, 0, 2, 0, 2, 2, 0, 2/' own.json
train two parts "${own[@]}" --resume --set val_metric=segm
expect_text parts.txt "the validation labels have changed"

echo "Labels without masks serve to test boxes, but not to train"
voc=data/shapes/ImageSets/Main/test.txt
detc alone test "$tiny" whole/epoch_2.pt --out voc.json --set data.test_ann=$voc >voc.txt
expect_text voc.txt "Average Precision"
! grep -q Masks: voc.txt || fail "masks were scored without any to compare with"
expect_error 1 "test.txt has no masks, which training this model needs" \
    detc alone train "$tiny" --work-dir none --set data.train_ann=$voc
by_masks=(--work-dir none --set val_period=1 --set val_metric=segm)
expect_error 1 'test.txt has no masks, which val_metric "segm" needs' \
    detc alone train "$tiny" "${by_masks[@]}" --set data.val_ann=$voc
expect_error 1 "but the model has no mask head" \
    detc alone train "$tiny" "${by_masks[@]}" --set model.rcnn_head.mask_head=null
expect_error 1 "max_per_img: the mask head runs on this many boxes" \
    detc alone train "$tiny" --work-dir none --set model.rcnn_head.test_opts.max_per_img=-1
