#!/usr/bin/env bash
# ONNX Runtime finds what `detc test` finds. DETC_PYTHON names a Python that has the packages of
# .ci/onnx-requirements.txt.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
[ -n "${DETC_PYTHON:-}" ] || python3 -c 'import cv2, onnx, onnxruntime' 2>/dev/null ||
    skip "python3 lacks ONNX Runtime, and DETC_PYTHON names no other"
make_tiny

for model in faster_rcnn retinanet cascade detr rf_detr; do
    config=${tiny%.json}_$model.json
    [ $model != faster_rcnn ] || config=$tiny
    "$build/train" "$config" --work-dir $model >/dev/null
    "${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_cases.py" "$build/detc" $model "$config" \
        $model/epoch_2.pt cases
done

echo '{"base": "'"$tiny"'", "data": {"channel_order": "bgr"},
  "model": {"backbone": {"type": "resnet50", "base_channels": 4, "style": "caffe"}}}' >caffe.json
"$build/train" caffe.json --work-dir caffe >/dev/null
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_cases.py" "$build/detc" caffe caffe.json \
    caffe/epoch_2.pt cases

echo '{"base": "'"$tiny"'", "optimizer": {"clip_norm": 1},
  "model": {"backbone": {"type": "Hybrid", "base_channels": null, "norm_eval": false}}}' >hybrid.json
"$build/tests/detc_hybrid" train hybrid.json --work-dir hybrid >/dev/null
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_cases.py" "$build/tests/detc_hybrid" hybrid \
    hybrid.json hybrid/epoch_2.pt cases

dinov2=$root/tests/engine/tiny_dinov2.json
"$build/train" "$dinov2" --work-dir dinov2 >/dev/null
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_cases.py" "$build/detc" dinov2 "$dinov2" \
    dinov2/epoch_2.pt cases

"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
masks=$root/tests/engine/tiny_masks.json
"$build/train" "$masks" --work-dir m >/dev/null
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_masks.py" "$build/detc" "$masks" m/epoch_2.pt masks

"$build/examples/vit" vit.onnx >/dev/null
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_vit.py" vit.onnx
