#!/usr/bin/env bash
# DETR has every command, and opens transformers' files.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
tiny=$root/tests/engine/tiny_detr.json
theirs=$root/tests/fixtures/detr/model.safetensors
run=(--set data.batch_size=1 --set "load_from=$theirs")

# With dropout, whose masks go on where they were.
for way in alone two; do
    train $way whole-$way "${run[@]}"
    train $way parts-$way "${run[@]}" --set total_epochs=1
    train $way parts-$way "${run[@]}" --resume
    expect_text parts-$way.txt "Resuming from"
    expect_weights whole-$way/epoch_2.pt parts-$way/epoch_2.pt
done
expect_text whole-alone.txt "0 of its 80 classes are kept"
expect_text whole-alone.txt " aux_loss"

# Without it, since each rank draws masks of its own.
train alone one "${run[@]}" --set model.transformer.dropout=0 --set grad_accum=2
train two two "${run[@]}" --set model.transformer.dropout=0
expect_weights one/epoch_2.pt two/epoch_2.pt

for way in alone two; do
    detc $way test "$tiny" one/epoch_2.pt --out $way.json >/dev/null 2>test.txt
done
! grep dropout test.txt || fail "dropout is no part of detecting"
expect_text alone.json '"bbox"'
cmp alone.json two.json || fail "two ranks detect other boxes than one"

"$build/detc" report "$tiny" one/epoch_2.pt --out report.html >/dev/null
expect_text report.html triangle
"$build/detc" data check "$tiny" >check.txt 2>&1 || fail "data check: $(cat check.txt)"
! grep "once resized" check.txt || fail "a model without anchors has boxes that fit none"

image=data/shapes/JPEGImages/000001.jpg
"$build/detc" detect "$theirs" $image --config "$tiny" --set model.bbox_head.num_classes=80 \
    --score 0 --json >found.json
[ "$(grep -c '"label": "[a-z]' found.json)" = 6 ] || fail "names are missing: $(cat found.json)"
expect_error 1 "different numbers of classes" "$build/detc" detect "$theirs" $image --config "$tiny"
