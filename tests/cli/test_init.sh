#!/usr/bin/env bash
# What init writes and says, and that its config trains.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/cli/voc.sh
source "$root/tests/cli/voc.sh"

"$build/make_shapes" shapes 10 2 >/dev/null
init() {
    "$build/detc" init "$@" --pretrained None
}

both labelimg {1..10}
init labelimg --out out/labelimg.json >/dev/null
images apart/Images {1..10} && labels apart/labels {1..10}
images studio_coco/images {1..5} && coco studio_coco/result.json {1..5}.jpg

echo "What cannot be told is explained"
mkdir yolo && echo "0 0.5 0.5 0.2 0.2" >yolo/1.txt
expect_error 1 "its labels need their images" init yolo --out x.json
echo "A dog" >yolo/1.txt
expect_error 1 "export them as Pascal VOC or COCO" init yolo --out x.json
both two/monday 1 2 && both two/friday 3 4
expect_error 1 "both two/friday and two/monday hold labels" init two --out x.json
both lone 1
expect_error 1 "label more" init lone --out x.json

echo "The drawn split is seeded, and parts the images"
names() { grep -ho '"[0-9]*\.jpg"' "$@" | sort; }
[ "$(names out/labelimg.{train,val}.json | uniq | wc -l)" = 10 ] || fail "an image is lost"
init labelimg --out labelimg/same.json >/dev/null
init labelimg --out labelimg/same.json >/dev/null # its own files do not confuse it
cmp out/labelimg.val.json labelimg/same.val.json
init labelimg --out other.json --seed 1 >/dev/null
[ "$(names other.val.json)" != "$(names out/labelimg.val.json)" ] || fail "the seed had no effect"

echo "Nothing of the user's is replaced"
expect_error 1 "add --force" init labelimg --out other.json
init labelimg --out other.json --force >/dev/null
expect_error 2 "would overwrite" init studio_coco --out studio_coco/result.json --force
coco mine.val.json 1.jpg
expect_error 2 "would overwrite" init labelimg --out mine.json --force

echo "A damaged image stops it, or is skipped"
truncate --size 900 apart/Images/1.jpg
expect_error 1 "1.jpg: cannot decode" init apart --out skip.json
init apart --out skip.json --skip-bad-images >/dev/null
[ "$(names skip.{train,val}.json | wc -l)" = 9 ] || fail "the image was not skipped"

echo "Without weights, it says how to get them"
mkdir -p bin home && cp "$build/detc" bin/
env -u XDG_CACHE_HOME -u HF_HOME -u TORCH_HOME HOME="$PWD/home" bin/detc init labelimg \
    --out bare.json >out.txt
weights=$(pwd -P)/home/.cache/detc/resnet50.tv_in1k.safetensors
expect_text out.txt "--output '$weights' https://"
expect_text bare.json "\"pretrained\": \"$weights\""
expect_error 1 "out.txt" "$build/detc" init labelimg --out x.json --pretrained out.txt

echo "The command that it suggests can be pasted, and asks for no GPU that is not there"
config="it's \$my set.json"
CUDA_VISIBLE_DEVICES='' init labelimg --out "$config" >out.txt
eval "set -- $(sed -n 's/^Next: //p' out.txt)"
[ "$#: $*" = "5: detc train $config --work-dir w" ] || fail "wrong command: $(cat out.txt)"
init labelimg --out $'red\e[31m.json' >out.txt
! grep -q $'\e' out.txt || fail "an escape was printed"

echo "Categories that differ in case stay apart in one file, and join across splits"
images cases 1 2 && coco cases/train.json 1.jpg 2.jpg && coco cases/val.json 1.jpg
sed -i 's/"cells"/"Żuraw"/; s/"cell"/"żuraw"/; s/"category_id":1/"category_id":0/' cases/train.json
sed -i 's/"cell"/"żuraw"/' cases/val.json
init cases --out cases.json --force >out.txt 2>&1
expect_text out.txt 'differ only in case or spaces, kept apart: 1 (first: "Żuraw" and "żuraw")'
expect_text cases.json '"classes": ["Żuraw", "żuraw"]'
! grep -q "no object in any split" out.txt || fail "a false reason: $(cat out.txt)"
coco cases/train.json 1.jpg 2.jpg && sed -i 's/"cell"/"ŻURAW"/' cases/train.json
init cases --out cases.json --force >out.txt 2>&1
expect_text out.txt 'in spite of case or spaces: 1 (first: "żuraw" as "ŻURAW")'
expect_text cases.json '"classes": ["ŻURAW"]'

echo "A name that JSON cannot hold is refused"
both latin {1..10} && mv latin/1.jpg latin/$'\xE9'.jpg && mv latin/1.xml latin/$'\xE9'.xml
expect_error 1 "the name is not UTF-8" init latin --out latin.json

echo "The config trains and tests from another folder"
mkdir elsewhere && cd elsewhere
small=(--set 'data={"train_transforms": {"img_scale": [64, 64]}, "test_transforms": {"img_scale": [64, 64]}}'
    --set 'model={"backbone": {"type": "resnet18", "base_channels": 4}, "neck": {"out_channels": 8},
                  "rpn_head": {"feat_channels": 8, "test_opts": {"nms_post": 20}},
                  "rcnn_head": {"fc_out_channels": [8], "train_opts": {"bbox_assigner_opts": {"samp_num": 8}}}}')
"$build/detc" train ../out/labelimg.json --work-dir w "${small[@]}" --set total_epochs=1 \
    --set val_period=1 >/dev/null
"$build/detc" test ../out/labelimg.json w/best.pt --out r.json "${small[@]}" >out.txt
expect_text out.txt "Testing 2 images"
