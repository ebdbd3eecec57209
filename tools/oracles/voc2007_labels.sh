#!/usr/bin/env bash
# usage: tools/oracles/voc2007_labels.sh BUILD VOC2007 FOLDER
# Checks that converting VOC2007 gives the images, ids and boxes of libtorch-faster-rcnn's annotation
# files, which FOLDER holds as voc2007trainval.json.gz and voc2007test.json.gz.
lists=$(realpath "${2:?}/ImageSets/Main") references=$(realpath "${3:?}")
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/../../tests/cli/common.sh"

# Every value of one key, in order.
values() {
    grep -oE "\"$1\": ?(\[[^]]*\]|[^,}]*)" | tr -d ' '
}

for split in trainval test; do
    "$build/detc" data convert "$lists/$split.txt" --out ours.json
    gzip -dc "$references/voc2007$split.json.gz" >theirs.json
    for key in id file_name width height image_id category_id bbox area iscrowd ignore name; do
        values $key <ours.json >ours.txt
        values $key <theirs.json >theirs.txt
        cmp ours.txt theirs.txt || fail "$split: the values of $key differ"
    done
done
