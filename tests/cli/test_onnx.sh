#!/usr/bin/env bash
# ONNX Runtime, OpenVINO and OpenCV find what `detc test` finds, and static files keep TensorRT's
# rules. DETC_PYTHON names a Python that has the packages of .ci/onnx-requirements.txt.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
[ -n "${DETC_PYTHON:-}" ] || python3 -c 'import cv2, onnx, onnxruntime
from importlib.util import find_spec
assert find_spec("openvino") and cv2.getVersionMajor() >= 5' 2>/dev/null ||
    skip "python3 lacks ONNX Runtime, OpenVINO or OpenCV 5, and DETC_PYTHON names no other"
make_tiny

# oracle NAME ARGUMENT...
oracle() {
    "${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_$1.py" "${@:2}"
}

# check DETC MODEL CFG ORACLE...
check() {
    "$1" train "$3" --work-dir "$2" >/dev/null
    for name in "${@:4}"; do oracle "$name" "$1" "$2" "$3" "$2/epoch_2.pt" "$name"; done
}

check "$build/detc" faster_rcnn "$tiny" cases
for model in retinanet cascade detr rf_detr dinov2; do
    check "$build/detc" $model "${tiny%.json}_$model.json" cases precision
done

echo '{"base": "'"$tiny"'", "data": {"channel_order": "bgr"},
  "model": {"backbone": {"type": "resnet50", "base_channels": 4, "style": "caffe"}}}' >caffe.json
check "$build/detc" caffe caffe.json cases

echo '{"base": "'"$tiny"'", "optimizer": {"clip_norm": 1},
  "model": {"backbone": {"type": "Hybrid", "base_channels": null, "norm_eval": false}}}' >hybrid.json
check "$build/tests/detc_hybrid" hybrid hybrid.json cases

"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
check "$build/detc" masks "${tiny%.json}_masks.json" cases precision

# The rules do find fault, with the file that is not meant for TensorRT.
"$build/detc" export masks/epoch_2.pt --onnx any.onnx
expect_error 1 "no Transpose of UINT8" oracle rules any.onnx
for text in "no NonZero" "doubles" "K is not a constant" "not fixed"; do expect_text stderr.txt "$text"; done

"$build/examples/vit" vit.onnx >/dev/null
oracle vit vit.onnx
