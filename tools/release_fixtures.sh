#!/usr/bin/env bash
# usage: tools/release_fixtures.sh BUILD FOLDER
# Has the build of a release write the files that every later version must open, which
# tests/cli/test_released.sh checks. FOLDER, such as tests/fixtures/released/0.1.0, holds a config
# MODEL.json for each model, and gains:
#   shapes/, init.json          a data set, and the config that `detc init` writes for it
#   MODEL/*.pt                  a run's checkpoints, from shortly before its end
#   MODEL/end.safetensors       the weights that the run ends with
#   MODEL/FILE.txt              what each of those files detects
#   program/                    what its program.c stores and prints, and the library's symbols
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
[ $# = 2 ] || die "usage: tools/release_fixtures.sh BUILD FOLDER"
build=$(cd "$1" && pwd) detc=$build/detc
cd "$2"
export OMP_NUM_THREADS=1

rm -rf shapes init*.json
"$build/make_shapes" shapes 6 1 --masks
rm -r shapes/Annotations shapes/ImageSets
"$detc" init shapes --out init.json --pretrained None
sed -i "s|$(pwd -P)/||" init.json

# A run removes a step's checkpoint when it saves the next. So this one is made to stop there, by a
# folder in the place of the file that names its newest checkpoint.
stop_within_last_epoch() {
    rm "$1/last_checkpoint"
    mkdir "$1/last_checkpoint"
    ! "$detc" train "$1.json" --work-dir "$1" --resume 2>/dev/null || die "$1 did not stop"
    rm "$1"/epoch_*.pt
}

for model in faster_rcnn mask_rcnn cascade_rcnn retinanet; do
    heading $model
    rm -rf $model
    "$detc" train $model.json --work-dir $model
    last=$(cat $model/last_checkpoint)
    "$detc" export "$last" --weights $model/end.safetensors
    rm "$last"
    if grep -q save_ckpt_steps $model.json; then stop_within_last_epoch $model; fi
    find $model -mindepth 1 ! -name '*.pt' ! -name end.safetensors -delete
    for file in "$model"/*; do
        "$detc" detect "$file" shapes/JPEGImages/000007.jpg --json --score 0 >"$file.txt"
    done
done

heading program
find program -mindepth 1 ! -name program.c -delete
source_folder=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$build/CMakeCache.txt")
"${CC:-cc}" -I "$source_folder/include" program/program.c -L "$build" -Wl,-rpath,"$build" -ldetc -lm -o run
./run start >program/start.txt
./run resume >program/resume.txt
rm run
find program -mindepth 1 ! -name program.c ! -name '*.txt' ! -name network.pt ! -name epoch_1.pt -delete
nm --dynamic --defined-only --format=just-symbols "$build/libdetc.so" >program/symbols.txt
