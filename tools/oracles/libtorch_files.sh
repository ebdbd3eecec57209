#!/usr/bin/env bash
# usage: tools/oracles/libtorch_files.sh BUILD CONFIG CKPT TSV
# Checks detc on files of libtorch-faster-rcnn's own: its config, and a checkpoint that it wrote with
# each tensor set to a constant. TSV has a heading, and then a line for each tensor that ends with it.
config=$(realpath "${2:?}") checkpoint=$(realpath "${3:?}") constants=$(realpath "${4:?}")
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/../../tests/cli/common.sh"

echo "Every tensor is read"
"$build/tests/weight_tool" "$checkpoint" >actual.tsv
# Under mmdetection's names, with the constant as both the least and the greatest value.
sed -E -e 1d -e '/base_anchors/d' -e 's/\t[^\t]+$/&&/' \
    -e 's/^neck\.[a-z_]+\.[0-9]/&.conv/' \
    -e 's/^rpn_head\.conv/rpn_head.rpn_conv/' \
    -e 's/^rpn_head\.classifier/rpn_head.rpn_cls/' \
    -e 's/^rpn_head\.regressor/rpn_head.rpn_reg/' \
    -e 's/^rcnn_head\.shared_fc/roi_head.bbox_head.shared_fcs/' \
    -e 's/^rcnn_head\.classifier/roi_head.bbox_head.fc_cls/' \
    -e 's/^rcnn_head\.regressor/roi_head.bbox_head.fc_reg/' "$constants" >expected.tsv
[ "$(wc -l <expected.tsv)" = 348 ] || fail "the list of tensors is not the one we know"
diff expected.tsv actual.tsv || fail "the tensors differ"

echo "The config trains and tests. Only its paths change; --set makes the run short"
"$build/make_shapes" shapes 1 1 >/dev/null
categories=$(seq 20 | sed 's/.*/{"id": &, "name": "class &"}/' | paste -sd,)
cat >labels.json <<END
{"images": [{"id": 1, "file_name": "000001.jpg"}], "categories": [$categories],
 "annotations": [{"id": 1, "image_id": 1, "category_id": 3, "bbox": [10, 10, 60, 60]}]}
END
sed -E -e 's|path_to_(train\|test)_ann_json|labels.json|' \
    -e 's|path_to_(train\|test)_imgs|shapes/JPEGImages|' \
    -e 's|path_to_pretrained_ckpt_or_None|None|' "$config" >config.json
short=(--set 'data.train_transforms.img_scale=[64, 64]' --set total_epochs=1 --set log_period=1
    --set 'data.test_transforms.img_scale=[64, 64]' --set model.rpn_head.test_opts.nms_post=16
    --set model.rcnn_head.train_opts.bbox_assigner_opts.samp_num=16)

"$build/train" config.json --work-dir w "${short[@]}" >out.txt
grep -qE 'epoch\[1\]\[1/1\], 1.25e-06, rpn_cls_loss:[0-9.]+, ' out.txt || fail "$(cat out.txt)"
[ -f w/epoch_1.pt ] || fail "there is no checkpoint"

"$build/test" config.json "$checkpoint" --out bbox.json "${short[@]}" >out.txt
expect_text out.txt "Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ]"
