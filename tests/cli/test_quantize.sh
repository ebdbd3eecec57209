#!/usr/bin/env bash
# `detc quantize`, and running what it writes. test_export_forms.sh exports it.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
gpu=()
[ $device = cpu ] || gpu=(--gpu 0)
cat >wide.json <<END
{"base": "$tiny", "total_epochs": 6, "save_ckpt_period": 6,
 "data": {"test_ann": "data/shapes/ImageSets/Main/train.txt"},
 "optimizer": {"type": "AdamW", "lr": 0.001},
 "model": {"neck": {"out_channels": 128}, "rpn_head": {"feat_channels": 128},
           "rcnn_head": {"fc_out_channels": [128], "test_opts": {"score_thr": 0.01}}}}
END
"$build/detc" train wide.json --work-dir w "${gpu[@]}" >/dev/null
model=w/epoch_6.pt
images=data/shapes/JPEGImages

quantize() { "$build/detc" quantize wide.json "$@" "${gpu[@]}"; }
score() { "$build/detc" test wide.json "$@" "${gpu[@]}"; }
detect() { "$build/detc" detect "$@" $images --json --score 0.01 "${gpu[@]}"; }

# expect_map FILE MAP: the output of `detc test` starts its scores with that.
expect_map() {
    awk -v map="$2" '/Average Precision/ { d = $NF - map; exit d * d > 0.0006 ^ 2 }' "$1" ||
        fail "the mAP is not $2: $(cat "$1")"
}

score $model --out floats.json >floats.txt
detect $model >found.json
for precision in int8 fp8; do
    if ! quantize $model --precision $precision --out q.pt >said.txt 2>notes.txt; then
        expect_text notes.txt "cannot compute in fp8, which takes sm_89 or newer"
        continue
    fi
    read -r before after < <(sed -n "s/^mAP \(.*\) before, and \(.*\) in $precision$/\1 \2/p" said.txt)
    expect_map floats.txt "$before"
    score q.pt --out q.json >q.txt
    if [ $device = cpu ]; then
        cmp floats.json q.json
    else
        expect_text q.txt " and $precision"
        expect_map q.txt "$after"
        ! cmp -s floats.json q.json || fail "test ran in floats"
        detect q.pt >in_bytes.json
        ! cmp -s found.json in_bytes.json || fail "detect ran in floats"
    fi
    score q.pt --out q.json --set quantization=null >/dev/null
    cmp floats.json q.json
    detect q.pt --set quantization=null | cmp found.json -
done

has_scale() { grep -qa "\"scales\":{[^}]*\"$1" q.pt; }
quantize $model --precision int8 --out q.pt --no-score --keep 'neck.*' --keep '*.conv1.*' >said.txt
! grep -q mAP said.txt || fail "it scored"
has_scale rpn_head || fail "the RPN has no scale"
! has_scale neck || fail "the neck was not kept"
expect_error 2 'name matches "nek.*"' quantize $model --precision int8 --out no.pt --keep 'nek.*'
[ ! -e no.pt ] || fail "a failure left a file"

"$build/detc" train "$tiny" --work-dir narrow "${gpu[@]}" >/dev/null
"$build/detc" quantize "$tiny" narrow/epoch_2.pt --precision int8 --out q.pt --no-score 2>notes.txt
expect_text notes.txt "no layer will run in 8 bits"
expect_error 1 "remove it to train" "$build/detc" train "$tiny" --work-dir again \
    --set 'quantization={"precision": "int8", "scales": {}}'
