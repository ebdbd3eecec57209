#!/usr/bin/env bash
# RF-DETR has every command, and opens the files of the `rfdetr` package.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
tiny=$root/tests/engine/tiny_rf_detr.json
theirs=$root/tests/fixtures/rf_detr/model.pth
run=(--set data.batch_size=1 --set "load_from=$theirs")

for way in alone two; do
    train $way whole-$way "${run[@]}"
    train $way parts-$way "${run[@]}" --set total_epochs=1
    train $way parts-$way "${run[@]}" --resume
    expect_text parts-$way.txt "Resuming from"
    expect_weights whole-$way/epoch_2.pt parts-$way/epoch_2.pt
done
expect_text whole-alone.txt "0 of its 3 classes are kept"
expect_text whole-alone.txt " enc_loss"
train alone one "${run[@]}" --set grad_accum=2
expect_weights one/epoch_2.pt whole-two/epoch_2.pt

# From random weights, with one group and one layer, and images that keep their shape.
train alone plain --set 'model.transformer={"query_groups": 1, "decoder_layers": 1}' \
    --set data.train_transforms.keep_ratio=true --set data.train_transforms.mosaic={}
! grep aux_loss plain.txt || fail "one layer has auxiliary losses"

for way in alone two; do
    detc $way test "$tiny" one/epoch_2.pt --out $way.json >/dev/null
done
expect_text alone.json '"bbox"'
cmp alone.json two.json || fail "two ranks detect other boxes than one"

"$build/detc" report "$tiny" one/epoch_2.pt --out report.html >/dev/null
expect_text report.html triangle
"$build/detc" data check "$tiny" >check.txt 2>&1 || fail "data check: $(cat check.txt)"
gpu=()
[ $device = cpu ] || gpu=(--gpu "$device")
"$build/detc" bench "$tiny" --batch 1 "${gpu[@]}" >bench.txt 2>&1 || fail "bench: $(cat bench.txt)"
expect_text bench.txt "Inference at batch 1"

image=data/shapes/JPEGImages/000001.jpg
"$build/detc" detect "$theirs" $image --config "$tiny" --score 0 --json >found.json
[ "$(grep -cE '"label": "(person|dog|toothbrush)"' found.json)" = 10 ] ||
    fail "names are missing: $(cat found.json)"
expect_error 1 "different numbers of classes" "$build/detc" detect "$theirs" $image \
    --config "$tiny" --set model.bbox_head.num_classes=80
expect_error 1 "follows the image's size" "$build/detc" export one/epoch_2.pt --onnx model.onnx \
    --set data.test_transforms.keep_ratio=true
