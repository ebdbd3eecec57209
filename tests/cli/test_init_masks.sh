#!/usr/bin/env bash
# init --masks: the models that take a mask head, and the labels that it copies. Nothing is fetched.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
export XDG_CACHE_HOME=$PWD/cache OMP_NUM_THREADS=1
"$build/make_shapes" data/shapes 5 2 --masks >/dev/null
shapes=data/shapes/train.json

init() {
    "$build/detc" init "$@" --out my.json --force >out.txt 2>&1 || fail "$(cat out.txt)"
}
# expect_masks_learnt [OPTION]...: my.json, made tiny, trains and validates its masks.
expect_masks_learnt() {
    rm -rf w
    "$build/detc" train my.json --work-dir w --set total_epochs=1 --set log_period=1 \
        --set 'data.train_transforms.img_scale=[64,64]' --set 'data.test_transforms.img_scale=[64,64]' \
        --set model.rcnn_head.mask_head.conv_out_channels=4 \
        --set model.rcnn_head.test_opts.max_per_img=5 "$@" >train.txt 2>&1 || fail "$(cat train.txt)"
    expect_text train.txt rcnn_mask_loss
    expect_text train.txt "best.pt is epoch 1, with mask AP"
}
thin=(--set model.neck.out_channels=8 --set model.rpn_head.feat_channels=8
    --set 'model.rcnn_head.fc_out_channels=[8]'
    --set model.rcnn_head.train_opts.bbox_assigner_opts.samp_num=16)

echo "Without --masks, init says that it could learn them"
init $shapes --pretrained None
expect_text out.txt "run init with --masks"
! grep mask_head my.json || fail "there is a mask head"

echo "The copies of the labels have every mask"
init $shapes --masks --model small --pretrained None
masks_in() { grep -ohP '"counts":"[^"]*' "$@" | sort; }
masks_in $shapes >given.txt
masks_in my.train.json my.val.json | diff given.txt -
expect_masks_learnt "${thin[@]}" --set model.backbone.base_channels=4

echo "The best recipe becomes Mask R-CNN on its backbone"
init $shapes --masks --model best --pretrained "$root/tests/fixtures/tensors/dinov2_weights.safetensors"
expect_text out.txt "Mask R-CNN on its backbone"
expect_masks_learnt "${thin[@]}"

echo "A trained Faster R-CNN keeps its heads, and gains one"
"$build/detc" train "$tiny" --work-dir boxes --set total_epochs=1 >/dev/null
init $shapes --masks --pretrained boxes/epoch_1.pt
expect_masks_learnt
expect_text train.txt "3 of its 3 classes are kept"
expect_text train.txt "has no mask head, so that starts from random weights"
expect_error 1 "has no roi_head.mask_head" "$build/detc" test my.json boxes/epoch_1.pt --out r.json

echo "Each named model gets a head, or a reason"
for name in resnet50.tv_in1k dinov2-small faster-rcnn-r50 mask-rcnn-r50; do
    init $shapes --masks --model $name
    expect_text out.txt "with a mask head"
done
for name in retinanet-r50 cascade-rcnn-r50 detr-resnet-50 rf-detr-nano; do
    expect_error 2 "$name cannot have a mask head" \
        "$build/detc" init $shapes --masks --model $name --out refused.json
done

echo "Labels without masks"
expect_error 1 "has no masks, which --masks needs" "$build/detc" init \
    data/shapes/ImageSets/Main/train.txt --masks --pretrained None --out refused.json
[ ! -e refused.json ] || fail "a config was written"
mkdir parted && cp $shapes parted/ && sed 's/"segmentation"/"other"/' data/shapes/test.json >parted/val.json
init parted --images data/shapes --masks --pretrained None
expect_text out.txt "its boxes will choose best.pt"
"$build/detc" data check my.json >/dev/null
echo '{"base": "my.json", "val_metric": "segm"}' >segm.json
expect_error 1 'val.json has no masks, which val_metric "segm" needs' "$build/detc" data check segm.json
