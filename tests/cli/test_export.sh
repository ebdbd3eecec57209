#!/usr/bin/env bash
# The files that `detc export` writes and refuses to write. test_onnx.sh runs the ONNX ones.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
detc=$build/detc
"$build/train" "$tiny" --work-dir w >/dev/null
"$detc" detect w/epoch_2.pt data/shapes/JPEGImages --json --score 0 >expected.json
expect_text expected.json '"label": "circle"'

# Either kind of weights detects as the checkpoint does, with neither config nor labels at hand.
mv data/shapes/ImageSets hidden
for file in new/light.pt light.safetensors; do
    "$detc" export w/epoch_2.pt --weights $file
    "$detc" detect $file data/shapes/JPEGImages --json --score 0 | cmp - expected.json
done
mv hidden data/shapes/ImageSets
grep -qa optimizer_state w/epoch_2.pt || fail "the checkpoint has no state to leave out"
! grep -qa optimizer_state new/light.pt || fail "the optimiser's state is still there"
grep -qaF '{"__metadata__":{"format":"pt","detc_format":"1","epoch":"2",' light.safetensors ||
    fail "light.safetensors does not start with our metadata"

# Nothing is lost on the way through safetensors, and the same model gives the same bytes.
"$detc" export light.safetensors --weights again.pt --onnx a.onnx
cmp again.pt new/light.pt
"$detc" export w/epoch_2.pt --onnx /dev/fd/1 | cmp - a.onnx
grep -qaF '["circle","square","triangle"]' a.onnx || fail "a.onnx does not name the classes"

# A changed key goes with the weights.
"$detc" export w/epoch_2.pt --weights strict.pt --set model.rcnn_head.test_opts.score_thr=1
[ "$("$detc" detect strict.pt data/shapes/JPEGImages --json --score 0)" = "[]" ] ||
    fail "strict.pt lost its threshold"

# Another program's file needs a config. The labels name its classes, if they are at hand.
LC_ALL=C sed 's/"detc_format"/"some_format"/' light.safetensors >foreign.safetensors
expect_error 1 "--config CFG" "$detc" export foreign.safetensors --onnx b.onnx
"$detc" export foreign.safetensors --config "$tiny" --onnx b.onnx
cmp a.onnx b.onnx
"$detc" export foreign.safetensors --config "$tiny" --set data.test_ann=none --weights unnamed.pt
! grep -qa CLASSES unnamed.pt || fail "numbers were stored as the classes' names"

LC_ALL=C sed 's/"detc_format":"1"/"detc_format":"2"/' light.safetensors >newer.safetensors
expect_error 1 "a newer detc" "$detc" export newer.safetensors --onnx a.onnx
LC_ALL=C sed 's/"CLASSES":"\[/"CLASSES":"{/' light.safetensors >damaged.safetensors
expect_error 1 "CLASSES is not a list" "$detc" export damaged.safetensors --onnx a.onnx
cmp a.onnx b.onnx

cp w/epoch_2.pt before.pt
ln -s w/epoch_2.pt link.pt
for option in --onnx --weights; do
    for path in w/epoch_2.pt link.pt "made$option/../w/epoch_2.pt"; do
        expect_error 2 "$option would overwrite" "$detc" export w/epoch_2.pt $option "$path"
    done
    expect_error 2 "w is a folder" "$detc" export w/epoch_2.pt $option w
    expect_error 1 "/dev/full" "$detc" export w/epoch_2.pt $option /dev/full
done
cmp before.pt w/epoch_2.pt
echo "{\"base\": \"$tiny\"}" >config.json
expect_error 2 "would overwrite config.json" "$detc" export link.pt --config config.json --onnx config.json
expect_error 2 "--weights would overwrite" "$detc" export link.pt --onnx both --weights ./both
expect_error 2 "--onnx FILE or --weights FILE" "$detc" export w/epoch_2.pt
[ -z "$(find . -name '*.part')" ] || fail "a temporary file was left behind"
