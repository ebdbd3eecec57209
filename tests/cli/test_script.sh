#!/usr/bin/env bash
# `detc script` runs TorchScript models on arrays, and a traced backbone trains in a detector.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
cp "$root"/tests/fixtures/script/* .
script=("$build/detc" script)
[ "$device" = cpu ] || script+=(--gpu "$device")

# The values are small multiples of 1/2, so they are exact. Only NumPy's header is spaced otherwise.
for input in wide0.npy wide_fortran_double.npy; do
    "${script[@]}" control_scripted.pt $input None --out total.npy --out rest.npy 2>said.txt
    cmp <(tail -c 60 total.npy) <(tail -c 60 wide1.npy) || fail "$input gives another first output"
    cmp <(tail -c 24 rest.npy) <(tail -c 24 wide2.npy) || fail "$input gives another second output"
done
expect_text said.txt "wrote rest.npy: float32 [3, 2]"
"${script[@]}" control_scripted.pt total.npy --out a.npy --out b.npy 2>said.txt
expect_text said.txt "wrote a.npy: float32 [3, 5]"
"${script[@]}" encoder_scripted.pt sequences.npy None padding.npy --out y.npy --precision bf16 2>said.txt
expect_text said.txt "float32 [2, 5, 8]"

run=("${script[@]}" control_scripted.pt)
expect_error 1 "lacks: sort, erfinv, lgamma" "${script[@]}" missing.pt wide0.npy --out y.npy
expect_error 2 "has 2 outputs, so give --out that often" "${run[@]}" wide0.npy --out y.npy
expect_error 2 "--out is required" "${run[@]}" wide0.npy
expect_error 2 "names y.npy twice" "${run[@]}" wide0.npy --out y.npy --out y.npy
expect_error 2 "would overwrite" "${run[@]}" wide0.npy --out y.npy --out wide0.npy
expect_error 1 "this is not a .npy file" "${run[@]}" missing.pt --out y.npy
head -c 150 wide0.npy >cut.npy
expect_error 1 "cut short: it has 150 bytes, and should have at least 188" \
    "${run[@]}" cut.npy --out y.npy

# A backbone starts from its file's weights, and resumes exactly.
backbone() {
    echo "model.backbone={\"type\": \"torchscript\", \"file\": \"$1\", \"base_channels\": null,
        \"frozen_stages\": null, \"pretrained\": null${2:-}}"
}
run=(--set "$(backbone backbone_traced.pt ', "frozen": ["stem.*"], "norm_eval": false')")
train alone whole "${run[@]}"
train alone cut "${run[@]}" --set total_epochs=1
train alone cut "${run[@]}" --resume
expect_text cut.txt "Resuming from"
expect_weights whole/epoch_2.pt cut/epoch_2.pt
"$build/tests/weight_tool" backbone_traced.pt | sed 's/^/backbone./' >before.txt
"$build/tests/weight_tool" whole/epoch_2.pt >after.txt
grep -Fxf before.txt after.txt | cut -f1 >unchanged.txt
expect_text unchanged.txt backbone.stem.0.weight
expect_text unchanged.txt backbone.stem.1.running_mean
! grep 'stages.*\(weight\|running\)' unchanged.txt || fail "these did not train"
detc alone test "$tiny" whole/epoch_2.pt "${run[@]}" --out found.json >/dev/null
expect_text found.json '"bbox"'
"$build/detc" export whole/epoch_2.pt --onnx whole.onnx 2>/dev/null

# refused TEXT FILE [KEYS]
refused() {
    ! detc alone train "$tiny" --work-dir refused --set "$(backbone "${@:2}")" 2>refused.txt ||
        fail "$2 was accepted"
    expect_text refused.txt "$1"
}
refused "trace it without its classifier" residual_traced.pt
refused "no tensor's name matches \"conv1.*\"" backbone_traced.pt ', "frozen": ["conv1.*"]'

# init follows a traced backbone.
"$build/detc" init data/shapes --out traced.json --pretrained backbone_traced.pt >said.txt
expect_text said.txt "3 classes, torchscript, "
expect_text said.txt "Training starts from $(pwd -P)/backbone_traced.pt"
detc alone train traced.json --work-dir traced --set total_epochs=1 \
    --set 'model={"neck": {"out_channels": 8}, "rpn_head": {"feat_channels": 8},
        "rcnn_head": {"fc_out_channels": [8]}}' >said.txt
[ -e traced/epoch_1.pt ] || fail "it did not train: $(cat said.txt)"
expect_error 1 "trace it without its classifier" \
    "$build/detc" init data/shapes --out refused.json --pretrained residual_traced.pt
