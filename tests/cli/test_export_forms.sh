#!/usr/bin/env bash
# The options of `detc export --onnx` and `detc quantize`, and what they refuse. test_onnx.sh runs
# the files.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
detc=$build/detc
"$build/train" "$tiny" --work-dir w >/dev/null
model=w/epoch_2.pt

# expect_entry FILE KEY VALUE: two bytes part them in the file.
expect_entry() {
    LC_ALL=C grep -qazP "(?s)$2..\\Q$3\\E" "$1" || fail "$1 does not give $2 as $3"
}

# The fill is RGB, whichever order the network takes.
"$detc" export $model --onnx a.onnx --size 50x30 --set 'data.test_transforms.img_mean=[1,2.5,3]'
expect_entry a.onnx resize fit
expect_entry a.onnx fill "[1, 2.5, 3]"
"$detc" export $model --onnx a.onnx --size 50x30 --set 'data.test_transforms.img_mean=[1,2.5,3]' \
    --set data.channel_order=bgr --set data.test_transforms.keep_ratio=false
expect_entry a.onnx resize stretch
expect_entry a.onnx fill "[3, 2.5, 1]"

# DETR keeps its images' shape, but a static file cannot tell it where the fill starts.
"$build/train" "${tiny%.json}_detr.json" --work-dir detr >/dev/null
"$detc" export detr/epoch_2.pt --onnx a.onnx --size 50x30
expect_entry a.onnx resize stretch

"$detc" export $model --onnx a.onnx --size 64x64 2>notes.txt \
    --set model.rcnn_head.roi_extractor_opts.type=RoIPool
expect_text notes.txt "TensorRT will refuse this file, as it has no RoIPool"

# The scales travel with the weights, in either format, and a second measuring replaces them.
"$detc" quantize "$tiny" $model --precision int8 --out q.pt
"$detc" quantize "$tiny" q.pt --precision int8 --out one.pt --images 1
"$detc" export q.pt --onnx q.onnx --precision int8 --weights q.safetensors
"$detc" export q.safetensors --onnx again.onnx --precision int8
cmp q.onnx again.onnx
"$detc" export one.pt --onnx one.onnx --precision int8
! cmp -s q.onnx one.onnx || fail "--images changed nothing"
"$detc" quantize "$tiny" $model --precision int8 --out tiles.pt --set 'data.tile_size=[32,32]'
"$detc" export tiles.pt --onnx tiles.onnx --precision int8
! cmp -s q.onnx tiles.onnx || fail "the scales were not measured on tiles"

# refuse STATUS TEXT CKPT OPTION...
refuse() {
    expect_error "$1" "$2" "$detc" export "${@:3}" --onnx none.onnx
    [ ! -e none.onnx ] || fail "export ${*:3} left a file"
}
refuse 2 "--batch needs --size" $model --batch 2
refuse 2 "--batch" $model --size 64x64 --batch 0
refuse 2 "--size" $model --size 0x64
refuse 2 "fp32, fp16 or int8" $model --precision bf16
refuse 1 "measure them with detc quantize" $model --precision int8
"$detc" quantize "$tiny" $model --precision fp8 --out fp8.pt --no-score
refuse 1 "has no scales for int8" fp8.pt --precision int8
refuse 1 "TensorRT can keep at most 3839" $model --size 256x256 --set model.rpn_head.test_opts.nms_pre=3840
refuse 1 /dev/full $model --weights /dev/full
refuse 2 "--weights would overwrite" $model --weights ./none.onnx
expect_error 2 "are for --onnx" "$detc" export $model --weights none.pt --precision fp16
expect_error 2 "fp8 or int8" "$detc" quantize "$tiny" $model --precision fp16 --out none.pt
expect_error 2 "--out would overwrite" "$detc" quantize "$tiny" $model --precision int8 --out $model

# spoil BYTES: the first number of the first convolution's weight.
"$detc" export $model --weights sound.safetensors
spoil() {
    local header start
    header=$(od -An -tu8 -N8 sound.safetensors)
    start=$(grep -aoP '"backbone.conv1.weight":.*?"data_offsets":\[\K[0-9]+' sound.safetensors)
    cp sound.safetensors spoilt.safetensors
    printf '%b' "$1" | dd of=spoilt.safetensors bs=1 seek=$((8 + header + start)) conv=notrunc status=none
}
spoil '\x00\x00\xc0\x7f' # NaN
refuse 1 "backbone.conv1.weight" spoilt.safetensors
spoil '\x00\x00\x00\x4f' # 2^31
refuse 1 "the largest number of fp16" spoilt.safetensors --precision fp16
