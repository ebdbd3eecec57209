#!/usr/bin/env bash
# usage: tools/demo.sh [CMAKE_OPTION]...
# Builds as tools/build.sh does, but without the tests and examples. It then draws a small data set
# of shapes, trains a small Faster R-CNN on it and scores that: on GPU 0 if it works, and otherwise on
# the CPU. Each run's files go to a new folder in build/.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

build=$root/build
config=$root/configs/shapes.json
targets=(detc detc_train detc_test detc_shared make_shapes)
build_project "$build" "$@"
cd "$(mktemp -d "$build/demo-XXXXXX")"

# Prints a command, and runs it.
show() {
    echo "\$ $*"
    "$@"
}

# A card that is listed may still be full, or too new for its driver. Only training tells.
gpu_works() {
    "$build/train" "$config" --work-dir gpu-trial --gpu 0 --set total_epochs=1 >gpu-trial.log 2>&1
}

heading "Drawing shapes in $PWD"
show "$build/make_shapes" data/shapes

heading "Training"
device=(--gpu 0)
if ! gpu_works; then
    device=()
    echo "note: using the CPU ($(tail -n 1 gpu-trial.log | sed 's/^error: //; s/;.*//'))" >&2
fi
show "$build/train" "$config" --work-dir w "${device[@]}"

heading "Testing"
show "$build/test" "$config" w/epoch_12.pt --out bbox.json "${device[@]}" | tee test.log

heading "Done"
mapfile -t precisions < <(awk '/Average Precision/ { print $NF }' test.log)
echo "mAP ${precisions[0]}, AP50 ${precisions[1]}"
echo "The data, the checkpoint and the detections are in $PWD"
