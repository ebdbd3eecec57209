#!/usr/bin/env bash
# A run takes the style and the input of the file that it starts from, and best.pt is never judged
# by a score that it would no longer get.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"

# The model of mmdetection's file, with nothing said of its style or its input.
cp "$root/tests/fixtures/parity/caffe_mmdet3.pth" caffe.pth
model='"neck": {"out_channels": 12, "num_outs": 5},
  "rpn_head": {"feat_channels": 12, "anchor_opts": {"anchor_strides": [4, 8, 16, 32, 64]}},
  "rcnn_head": {"fc_out_channels": [20, 20], "roi_extractor_opts": {"output_size": [7, 7]}}'
echo '{"base": "'"$tiny"'", "optimizer": {"lr": 0.00001},
  "model": {"backbone": {"type": "resnet50", "base_channels": 2}, '"$model"'}}' >plain.json
bgr='{"img_mean": [103.53, 116.28, 123.675], "img_std": [1, 1, 1]}'
echo '{"base": "plain.json", "model": {"backbone": {"style": "caffe"}}, "data":
  {"channel_order": "bgr", "train_transforms": '"$bgr"', "test_transforms": '"$bgr"'}}' >caffe.json

for key in load_from model.backbone.pretrained; do
    echo "Starting from $key is as with the keys spelt out"
    rm -rf told taken
    tiny=caffe.json train two told --set $key=caffe.pth
    tiny=plain.json train two taken --set $key=caffe.pth
    expect_text taken.txt 'model.backbone.style="caffe"'
    expect_weights told/epoch_2.pt taken/epoch_2.pt
done

echo "The checkpoints carry them, to resume and to test"
rm caffe.pth taken/epoch_2.pt
tiny=plain.json train two taken --set model.backbone.pretrained=caffe.pth --resume
expect_weights told/epoch_2.pt taken/epoch_2.pt
! grep 'but was' taken.txt || fail "the run is said to have changed"
detc alone test caffe.json told/epoch_2.pt --out told.json >/dev/null
detc alone test plain.json taken/epoch_2.pt --out taken.json >/dev/null
expect_text told.json '"score"'
cmp told.json taken.json

echo "init writes a config that loads the detector that it is given"
train alone next --set 'model.backbone={"type": "resnext50", "base_channels": 4, "groups": 3}'
"$build/detc" init data/shapes --out init.json --pretrained next/epoch_2.pt >/dev/null
expect_text init.json '"min_bbox_size": 0.001'
tiny=init.json train alone from_init --set total_epochs=1 --set val_period=0

echo "best.pt is scored again when the labels change"
cp data/shapes/ImageSets/Main/{train,val}.txt
run=(--set data.val_ann=data/shapes/ImageSets/Main/val.txt --set val_period=10 --set ema={}
    --set total_epochs=40 --set save_ckpt_period=10 --set ema.gamma=0 --set ema.momentum=0.5)
best_score() { sed -n 's/.*best.pt is epoch .*, with mAP //p' "$1"; }
train alone w "${run[@]}"
before=$(best_score w.txt)
train alone w "${run[@]}" --resume
! grep 'note:' w.txt || fail "nothing has changed"

sed -i '4,$d' data/shapes/ImageSets/Main/val.txt
now=$(detc alone test "$tiny" w/best.pt --out o.json --set data.test_ann=data/shapes/ImageSets/Main/val.txt |
    awk '/Average Precision/ && !seen++ { print $NF }')
[ "$now" != "$before" ] || fail "the labels make no difference to the score of $now"
train two w "${run[@]}" --resume --set data.batch_size=1
expect_text w.txt "labels have changed since w/best.pt scored $before; it now scores $now"
awk -v said="$(best_score w.txt)" -v now="$now" -v last="$(sed -n 's/^Validated.*: mAP \([0-9.]*\).*/\1/p' w.txt)" \
    'BEGIN { exit said != (last > now ? last : now) }' || fail "the best is misjudged: $(cat w.txt)"

echo "Scoring it leaves the run as it was"
train alone whole "${run[@]}"
cp -r whole broken
rm broken/epoch_[234]0.pt
sed -i '3,$d' data/shapes/ImageSets/Main/val.txt
train alone broken "${run[@]}" --resume
expect_text broken.txt "labels have changed"
expect_weights whole/epoch_40.pt broken/epoch_40.pt
