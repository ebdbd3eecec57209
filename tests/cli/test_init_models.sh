#!/usr/bin/env bash
# init with --model, and with each kind of file as --pretrained. Nothing is fetched.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/cli/voc.sh
source "$root/tests/cli/voc.sh"
export XDG_CACHE_HOME=$PWD/cache OMP_NUM_THREADS=1
here=$(pwd -P)
configs=$root/tests/engine
dinov2=$root/tests/fixtures/tensors/dinov2_weights.safetensors
make_tiny

# init SRC [OPTION]...: writes my.json.
init() {
    "$build/detc" init "$@" --out my.json --force >out.txt 2>&1 || fail "$(cat out.txt)"
}
# refused STATUS TEXT SRC [OPTION]...
refused() {
    expect_error "$1" "$2" "$build/detc" init "${@:3}" --out refused.json
    [ ! -e refused.json ] || fail "a config was written"
}
# train CFG DIR [OPTION]...: for an epoch.
train() {
    rm -rf "$2"
    "$build/detc" train "$1" --work-dir "$2" --set total_epochs=1 --set val_period=0 \
        --set log_period=1 "${@:3}" >train.txt 2>&1 || fail "$(cat train.txt)"
}
little=(--set 'data.train_transforms.img_scale=[64,64]')

# cells FOLDER SIDE COUNT: five images, each with so many squares.
cells() {
    local boxes=() i
    for ((i = 0; i < $3; i++)); do
        boxes+=("$(object cell $((i % 40 + 1)) $((i / 40 + 1)) $((i % 40 + $2)) $((i / 40 + $2)))")
    done
    mkdir "$1"
    for i in {1..5}; do
        cp "data/shapes/JPEGImages/00000$i.jpg" "$1/$i.jpg" && annotate "$1/$i.xml" "${boxes[@]}"
    done
}
cells crowd 30 120
cells specks 5 3

echo "Without --model, the config is Faster R-CNN's, and the best is mentioned"
init crowd --pretrained None
expect_text out.txt "--model best"
cat >expected.json <<END
{
  "base": "detc:faster_rcnn_r50_fpn_1x_voc",
  "data": {
    "train_ann": "$here/my.train.json",
    "train_imgs": "$here/crowd",
    "val_ann": "$here/my.val.json",
    "val_imgs": "$here/crowd",
    "test_ann": "$here/my.val.json",
    "test_imgs": "$here/crowd",
    "classes": ["cell"],
    "batch_size": 4,
    "train_transforms": {"img_scale": [256, 192]},
    "test_transforms": {"img_scale": [256, 192]}
  },
  "model": {
    "backbone": {"type": "resnet50", "pretrained": "None", "frozen_stages": 0},
    "rpn_head": {"train_opts": {"min_bbox_size": 0.001}},
    "rcnn_head": {"num_classes": 1, "test_opts": {"max_per_img": 200}}
  },
  "optimizer": {"type": "AdamW", "lr": 0.0001, "lr_batch_size": 4, "weight_decay": 0.05, "norm_weight_decay": 0},
  "lr_opts": {"decay_epochs": [67, 92], "warmup_steps": 10},
  "total_epochs": 100,
  "val_period": 10,
  "save_ckpt_period": 34,
  "log_period": 2,
  "seed": 0
}
END
diff expected.json my.json

echo "Each name gives a config that is sound up to its weights"
"$build/detc" models --json >models.json
python3 -c 'import json; [print(m["name"], m["kind"]) for m in json.load(open("models.json"))]' >rows.txt
printf '%s recipe\n' best small >>rows.txt
while read -r name kind; do
    init specks --model "$name"
    expect_text out.txt "detc pull "
    expect_text my.json '"num_classes": 1'
    [ "$kind" != detector ] || expect_text my.json "\"load_from\": \"$name\""
    [ "$kind" != backbone ] || expect_text my.json "\"pretrained\": \"$name\""
    "$build/detc" data check my.json >/dev/null
    [ "$kind" != detector ] ||
        expect_error 1 "absent/file" "$build/detc" test my.json absent/file --out r.json
done <rows.txt
init specks --model faster-rcnn-r50 && cp my.json by_model.json
init specks --pretrained faster-rcnn-r50 && cmp my.json by_model.json
[ ! -e cache/detc ] || fail "something was fetched"
refused 2 "did you mean best?" specks --model bset
refused 2 "did you mean dinov2-small?" specks --model dinov2_small
refused 2 "as --pretrained" specks --model rows.txt

echo "Each model is fitted to the boxes, as far as its weights allow"
expect_text by_model.json '"anchor_scales": [4], "anchor_ratios": [0.5, 1, 2]'
init specks --model dinov2-small
expect_text my.json '"anchor_scales": [4, 8]'
init crowd --model retinanet-r50
expect_text my.json '"bbox_head": {"num_classes": 1, "test_opts": {"max_per_img": 200}}'
init crowd --model small
expect_text my.json '"test_opts": {"nms_post": 300}'
refused 1 "images have up to 120 boxes, and this model finds at most 100" crowd --model detr-resnet-50
init specks --model detr-resnet-50
expect_text my.json '"img_scale": [[256, 115], [256, 192]]' # 480 to 800, as 115 to 192

echo "A checkpoint brings its model, and keeps its heads"
# expect_fine_tuned CLASSES: so many of the file's three are kept.
expect_fine_tuned() {
    expect_text out.txt ", with its heads"
    train my.json tuned "${little[@]}"
    expect_text train.txt "$1 of its 3 classes are kept"
}
for model in tiny tiny_retinanet tiny_dinov2 tiny_detr; do
    train "$configs/$model.json" $model --set 'data.rename_classes={"circle": "cell"}'
    init specks --pretrained $model/epoch_1.pt
    ! grep circle my.json || fail "the old data's settings were kept"
    expect_fine_tuned 1
done

echo "A file without a config is matched with a named model's"
narrow=(--set 'model.backbone={"type": "resnet18", "base_channels": 4, "pretrained": "None"}'
    --set model.neck.out_channels=8 "${little[@]}"
    --set 'data={"train_ann": "data/shapes/ImageSets/Main/test.txt", "test_ann": "data/shapes/ImageSets/Main/test.txt"}')
# bare CFG [OPTION]...: trains it, and leaves the tensors alone in bare.pth.
bare() {
    train "$1" stock "${@:2}"
    "$build/tests/weight_tool" stock/epoch_1.pt bare.pth --bare >/dev/null
}
for model in faster_rcnn cascade_rcnn retinanet; do
    head=(--set model.rpn_head.feat_channels=4 --set 'model.rcnn_head={"num_classes": 3, "fc_out_channels": [8, 4]}')
    [ $model != retinanet ] || head=(--set 'model.bbox_head={"num_classes": 3, "feat_channels": 4}')
    bare "detc:${model}_r50_fpn_1x_coco" "${narrow[@]}" "${head[@]}"
    init data/shapes --pretrained bare.pth
    expect_text my.json "\"base\": \"detc:${model}_r50_fpn_1x_coco\""
    expect_fine_tuned 3
done
refused 1 "does not suit --model small" specks --model small --pretrained bare.pth

echo "mmdetection's file gives its style and its colours too"
init data/shapes --pretrained "$root/tests/fixtures/parity/caffe_mmdet3.pth"
for key in '"style": "caffe"' '"channel_order": "bgr"' '"img_std": [1, 1, 1]' '[20, 20]'; do
    expect_text my.json "$key"
done
expect_text out.txt ", with its heads"
train my.json tuned "${little[@]}"
expect_text train.txt "fine-tuning"

echo "Heads that match none are left, with the reason"
"$build/tests/weight_tool" tiny_detr/epoch_1.pt odd.pth --bare >/dev/null
init specks --pretrained odd.pth
expect_text out.txt "only the backbone of $here/odd.pth is used"
expect_text my.json "\"base_channels\": 4, \"pretrained\": \"$here/odd.pth\""

echo "A mask head stays only where there are masks to learn"
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
train "$configs/tiny_masks.json" masks
mkdir parted && cp data/shapes/train.json parted/ && cp data/shapes/test.json parted/val.json
init parted --images data/shapes/JPEGImages --pretrained masks/epoch_1.pt
expect_fine_tuned 3
expect_text train.txt mask_loss
init data/shapes/train.json --pretrained masks/epoch_1.pt
expect_text my.val.json '"segmentation":'
expect_text my.json '"val_metric": "segm"'
init specks --pretrained masks/epoch_1.pt
expect_text out.txt "no masks, since the labels have none"
expect_fine_tuned 0
! grep mask_loss train.txt || fail "the mask head was trained"

echo "A DINOv2 file goes under Cascade heads, alone or in a recipe"
thin=(--set model.neck.out_channels=8 --set model.rpn_head.feat_channels=8
    --set 'model.rcnn_head.fc_out_channels=[8]' "${little[@]}")
init specks --pretrained "$dinov2"
expect_text my.json '"base": "detc:cascade_rcnn_dinov2_small_voc"'
expect_text my.json '"embed_dims": 32'
train my.json on_dinov2 "${thin[@]}"
init specks --model best --pretrained "$dinov2"
train my.json best "${thin[@]}"
refused 1 "its backbone is of another kind" specks --model small --pretrained "$dinov2"

echo "The small recipe trains"
init specks --model small --pretrained None
train my.json small "${thin[@]}" --set model.backbone.base_channels=4
