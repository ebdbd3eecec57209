#!/usr/bin/env bash
# Input past each limit in docs/data.md and docs/formats.md is refused by name, without the memory
# that it asks for.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/cli/voc.sh
source "$root/tests/cli/voc.sh"

# refused TEXT SOURCE
refused() {
    echo "$2: $1"
    expect_error 1 "$1" capped 400 "$build/detc" data check "$2"
}

# repeat COUNT TEXT, in which & stands for the number.
repeat() {
    seq "$1" | sed "s|.*|$2|"
}

mkdir huge && truncate --size 9G huge/labels.json
refused "larger than the limit of 8192 MiB" huge
{ echo '{"images": ['; repeat 1000000 '['; } >deep.json
refused "nested deeper than the limit of 256" deep.json
echo '{"images": [{"id": 9007199254740993}]}' >id.json
refused "below 2^53" id.json
{
    echo '{"images": [{"id": 1}], "categories": ['
    repeat 100000 '{"id": &},'
    echo '{"id": 0}]}'
} >classes.json
refused "more classes than the limit of 100000" classes.json
{
    echo '{"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": ['
    repeat 100001 '{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]},' | sed '$s/,$/]}/'
} >boxes.json
refused "100001 boxes, past the limit of 100000" boxes.json

mkdir xml
truncate --size 65M xml/a.xml
echo '<annotation>' | dd of=xml/a.xml conv=notrunc status=none
refused "larger than the limit of 64 MiB" xml
{ echo '<annotation>'; repeat 100000 '<a>'; } >xml/a.xml
refused "depth" xml
{ echo '<annotation>'; repeat 400000 "$(object a 1 1 9 9)"; } >xml/a.xml
refused "400000 boxes, past the limit of 100000" xml
{
    echo '<!DOCTYPE annotation [<!ENTITY e0 "ha">'
    for i in {1..30}; do echo "<!ENTITY e$i \"&e$((i - 1));&e$((i - 1));\">"; done
    echo ']><annotation><filename>&e30;</filename></annotation>'
} >xml/a.xml
refused "entities are not supported" xml

# image WIDTH HEIGHT: a BMP of one bit a pixel, in a sparse file. A side is four bytes, lowest first.
mkdir picture && annotate picture/a.xml "$(object a 1 1 9 9)"
image() {
    printf 'BM\0\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0%b%b\x01\0\x01\0' "$1" "$2" >picture/a.bmp
    truncate --size 450M picture/a.bmp
}
image '\xFF\xFF\0\0' '\x01\0\0\0'
refused "the image is 65535 x 1; the limits are 1 to 65500 pixels a side" picture
image '\x60\xEA\0\0' '\x60\xEA\0\0'
refused "the image is 60000 x 60000; the limits" picture
image '\x40\0\0\0' '\x40\0\0\0' && truncate --size 3G picture/a.bmp
refused "larger than the limit of 2048 MiB" picture

# folder NAME: a folder with one small image, a.bmp.
folder() {
    mkdir "$1" && cp "$root/tests/fuzz/seeds/image/rgb.bmp" "$1/a.bmp"
}

folder yolo
echo '0 0.5 0.5 0.5 0.5' >yolo/a.txt && truncate --size 1G yolo/a.txt
refused "larger than the limit of 64 MiB" yolo
echo '0 0.5 0.5 0.5 0.5' >yolo/a.txt
yaml() { { printf 'train: .\nnames: [a]\n' && cat; } >yolo/data.yaml; }
repeat 100000 '[' | sed '1s/^/x: /' | yaml
refused "limit of 32" yolo
repeat 1001 'k&: \&a& 1' | yaml
refused "1000 anchors" yolo
yaml </dev/null && truncate --size 1G yolo/data.yaml
refused "larger than the limit of 16 MiB" yolo

folder labelme
echo '{"imagePath": "a.bmp", "shapes": [' >labelme/a.json && truncate --size 1G labelme/a.json
refused "larger than the limit of 256 MiB" labelme

folder cvat
cvat() { { echo '<annotations>' && cat && echo '</annotations>'; } >cvat/annotations.xml; }
repeat 101 '<image name="a.bmp" subset="s&"/>' | cvat
refused "more subsets than the limit of 100" cvat
echo '<image name="a.bmp" width="60000" height="60000"><mask label="a" left="0" top="0"
    width="60000" height="60000" rle="0, 3600000000"/></image>' | cvat
refused "the limit of 2^28 pixels" cvat
cvat <<<'<image name="a.bmp"/>' && truncate --size 3G cvat/annotations.xml
refused "larger than the limit of 2048 MiB" cvat

folder studio
echo '[{"image": "a.bmp", "a": [{"original_width": 60000, "original_height": 60000,
    "brushlabels": ["a"], "rle": [0]}]}]' >studio/tasks.json
refused "the limit of 2^28 pixels" studio

echo 'filename,class,xmin,ymin,xmax,ymax' >table.csv && truncate --size 9G table.csv
refused "larger than the limit of 8192 MiB" table.csv

config_refused() {
    expect_error 1 "$1" capped 400 "$build/detc" train config.json --work-dir w
}
truncate --size 1G config.json
config_refused "larger than the limit of 4 MiB"
repeat 100000 '{"a":' >config.json
config_refused "nested deeper than the limit of 1000"
{ echo '{'; repeat 100000 '"k&": 1,'; echo '"last": 1}'; } >config.json
config_refused "more keys than the limit of 1024"
