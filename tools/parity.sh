#!/usr/bin/env bash
# usage: tools/parity.sh [all | oracle | compare [OPTION]... | checkpoint | fixture]
# Checks detc against mmdetection on three VOC images. docs/parity.md has the method.
#   oracle      run mmdetection, and store its values in data/parity
#   compare     run detc, and print its errors; takes --gpu N and --set KEY=VALUE; needs no Python
#   checkpoint  run a checkpoint of ours in mmdetection
#   fixture     write the small cases of tests/models/test_parity.c anew
# The default, `all`, is the first three. In the environment, PYTHON is one that has mmdetection,
# BUILD the build folder, CASES the names of the cases to run, and SKETCH the sums to keep of each
# tensor, or 0 for all of it.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

python=${PYTHON:-python3} build=${BUILD:-build} cases=tests/fixtures/parity out=data/parity

read -ra voc_cases <<<"${CASES:-voc_drawn voc_single voc_pair voc_retinanet voc_cascade}"

stage_oracle() {
    "$python" tools/oracles/parity_images.py $out --voc data/VOCdevkit/VOC2007
    for name in "${voc_cases[@]}"; do
        heading "mmdetection on $name"
        "$python" tools/oracles/parity.py "$cases/$name.json" "$out/$name.safetensors" \
            --sketch "${SKETCH:-2048}"
    done
}

stage_compare() {
    local failed=0
    for name in "${voc_cases[@]}"; do
        heading "detc on $name"
        "$build/tests/parity" "$cases/$name.json" "$out/$name.safetensors" "$@" || failed=1
    done
    return $failed
}

stage_checkpoint() {
    for name in "${voc_cases[@]}"; do
        [[ $name != voc_single && $name != voc_pair ]] || continue # these are voc_drawn's model
        local config=$cases/$name.json
        heading "A checkpoint of $name in mmdetection"
        "$build/tests/parity" "$config" "$out/$name.safetensors" --save $out/trained.pt >/dev/null
        "$build/detc" test "$config" $out/trained.pt --out $out/bbox.json >/dev/null
        "$python" tools/oracles/checkpoint_in_mmdet.py "$config" $out/trained.pt $out/bbox.json
    done
}

stage_fixture() {
    "$python" tools/oracles/parity_images.py $cases
    for name in small_{bottleneck,basic,retinanet,cascade,resnext,mask,caffe,batch_norm}; do
        "$python" tools/oracles/parity.py "$cases/$name.json" "$cases/$name.safetensors" --sketch 24
    done
    "$python" tools/oracles/caffe_checkpoint.py $cases
    "$python" tools/oracles/parameter_counts.py >$cases/parameter_counts.txt
}

stage_all() {
    stage_oracle
    stage_compare "$@"
    stage_checkpoint
}

stage=${1:-all}
declare -F "stage_$stage" >/dev/null || die "there is no stage \"$stage\""
"stage_$stage" "${@:2}"
