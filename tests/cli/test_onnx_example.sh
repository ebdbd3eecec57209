#!/usr/bin/env bash
# examples/onnx_detect.cpp prints what libdetc's own example does. ONNXRUNTIME_ROOT names a folder
# with ONNX Runtime's include/ and lib/; its Python package has no headers.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
ort=${ONNXRUNTIME_ROOT:-/usr}
header=$(find "$ort/include" -name onnxruntime_cxx_api.h -print -quit)
[ -n "$header" ] || skip "$ort lacks ONNX Runtime's headers, and ONNXRUNTIME_ROOT names no other"
"${CXX:-c++}" -std=c++17 -Wall -Wextra -Werror "$root/examples/onnx_detect.cpp" -o onnx_detect \
    -isystem "${header%/*}" -L "$ort/lib" "-Wl,-rpath,$ort/lib" -lonnxruntime -ljpeg -lcjson

make_tiny
"$build/train" "$tiny" --work-dir w >/dev/null
"$build/detc" export w/epoch_2.pt --onnx model.onnx --weights model.pt \
    --set model.rcnn_head.test_opts.score_thr=0 --set model.rcnn_head.test_opts.max_per_img=3
photos=(data/shapes/JPEGImages/*.jpg)
"$build/examples/detect" model.pt "${photos[0]}" >expected.txt
expect_text expected.txt " from ("
./onnx_detect model.onnx "${photos[0]}" 0 | diff - expected.txt
expect_error 1 "cannot open none.jpg" ./onnx_detect model.onnx none.jpg
