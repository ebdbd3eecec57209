#!/usr/bin/env bash
# ONNX Runtime computes the ops of functional.h as detc does, on the cases whose results the
# same suites compare with PyTorch's. DETC_PYTHON is as in test_onnx.sh.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
[ -n "${DETC_PYTHON:-}" ] || python3 -c 'import onnx, onnxruntime' 2>/dev/null ||
    skip "python3 lacks ONNX Runtime, and DETC_PYTHON names no other"

(cd "$root" && DETC_ONNX_CASES=$scratch "$build/tests/detc_tests" matmul norm attention deformable \
    conv2d resize)
for op in linear matmul layer_norm group_norm batch_norm attention deformable conv2d \
    max_pool2d avg_pool2d global_avg_pool2d interpolate; do
    "${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_functional.py" "$op".*.onnx
done
