#!/usr/bin/env bash
# One pass finds every fault that was planted, and accounts for every box.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/cli/voc.sh
source "$root/tests/cli/voc.sh"

check() {
    "$build/detc" data check "$@"
}

echo "A sound set has no findings"
make_tiny
check data >out.txt
expect_text out.txt "Errors: 0. Notes: 0."
boxes=$(cat data/shapes/Annotations/00000[1-8].xml | grep -c '<bndbox>')
grep -qE "^train +8 +$boxes +$boxes +0 +0 +0 " out.txt || fail "wrong counts: $(cat out.txt)"

echo "A set with a fault of each kind"
mkdir -p bad/train bad/valid
shape() { cp "data/shapes/JPEGImages/00000$1.jpg" "bad/$2"; } # each is 96 or 128 pixels a side
good=$(object cat 11 11 60 60)
shape 1 train/a.jpg
annotate bad/train/a.xml "$good" "$(object cat 60 11 11 70)" "$(object cat 5 5 5 50)" \
    "$(object cat 50 50 300 90)" "$(object cat 400 400 500 500)" "$(object cat one 1 9 9)" \
    "$(object cat 1 1 nan 9)" "${good/<bndbox>/<difficult>1</difficult><bndbox>}" \
    "$(object Cat 1 1 2 2)"
shape 2 train/broken.jpg
echo '<annotation><object>' >bad/train/broken.xml
head -c 900 data/shapes/JPEGImages/000003.jpg >bad/train/cut.jpg
annotate bad/train/cut.xml "$good"
annotate bad/train/lost.xml "$good"
shape 4 train/unlabelled.jpg
shape 5 train/empty.jpg
annotate bad/train/empty.xml
shape 1 valid/copy.jpg
annotate bad/valid/copy.xml "$(object dog 11 11 60 60)"
before=$(find bad -type f -exec md5sum {} + | sort)

expect_error 1 "problems that would stop training: 4" check bad/ --draw drawn
for text in 'bad/train/a.xml:7: <bndbox> needs a number in <xmin>, not "one"' \
    'bad/train/broken.xml:2: this is not valid XML' \
    'bad/train/cut.jpg: cannot decode the JPEG' \
    'tried bad/train/lost.jpg' \
    'bad/valid/copy.jpg is in train as bad/train/a.jpg' \
    'bad/train/a.xml:10, a "cat", '; do
    expect_text stdout.txt "$text"
done
[ "$(cd drawn && echo ./*/*)" = "./train/a.jpg ./train/empty.jpg ./val/copy.jpg" ] ||
    fail "wrong pictures: $(ls -R drawn)"

expect_error 1 "would stop training" check bad --json
expect_text stdout.txt '"total": 11, "used": 2, "repaired": 2, "ignored": 1, "dropped": 6'
expect_text stdout.txt '{"name": "cat", "boxes": 4, "images": 1}'
sed -nE 's/.*"kind": "([a-z_]+)", "file": "bad\/([^"]*)".*/\1 \2/p' stdout.txt |
    grep -v ^no_size | LC_ALL=C sort >kinds.txt
diff - kinds.txt <<'END'
bad_image train/cut.jpg
bad_labels train/broken.xml
bad_object train/a.xml
clipped_box train/a.xml
empty_image train/empty.jpg
flat_box train/a.xml
missing_image train/lost.jpg
no_anchor train/a.xml
not_finite_box train/a.xml
outside_box train/a.xml
repeated_box train/a.xml
respelt_class train
shared_image valid/copy.jpg
swapped_box train/a.xml
unlabelled_image train/unlabelled.jpg
untrained_class train
END
echo '{"images": [{"id": 1}]}' >one.json
echo "[{\"report\": $(cat stdout.txt), \"image_id\": 1, \"category_id\": 1,
        \"bbox\": [0, 0, 1, 1], \"score\": 1}]" >wrapped.json
"$build/detc" eval one.json wrapped.json >/dev/null 2>&1 || fail "the output is not JSON"

echo "Drawing never writes among the images"
expect_error 2 "which holds the images" check bad --draw bad
[ "$before" = "$(find bad -type f -exec md5sum {} + | sort)" ] || fail "the files changed"

echo "Pictures of one name are all kept, and a folder that cannot be made is found first"
mkdir -p same/a && cp bad/train/a.jpg same/a/1.jpg && cp bad/train/a.jpg same/A_1.jpg
coco same/labels.json a/1.jpg A_1.jpg
check same --draw both >/dev/null 2>&1
[ "$(find both -type f | LC_ALL=C sort | paste -sd ' ')" = "both/A_1-2.jpg both/a_1.jpg" ] ||
    fail "wrong pictures: $(ls both)"
expect_error 1 "cannot create the folder" check same --draw same/labels.json/drawn
[ ! -s stdout.txt ] || fail "the check ran first"

echo "A key that repeats is named, and a NUL does not cut a name"
sed -i 's/"bbox":[^]]*]/&,"bbox":[1,1,5,5]/; s/"cell"/"ce\\u0000ll"/' same/labels.json
check same --json >out.txt
expect_text out.txt 'annotations[0].bbox is [1,1,5,5] the second time, and the first is used'
expect_text out.txt '"name": "ce\ufffdll"'

echo "COCO's faults are listed by annotation"
cp data/shapes/JPEGImages/000001.jpg a.jpg
cat >coco.json <<'END'
{"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "cat"}],
 "annotations": [{"image_id": 1, "category_id": 1, "bbox": {"x": 1}},
                 {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3]},
                 {"image_id": 9, "category_id": 1, "bbox": [9, 9, 40, 40]},
                 {"image_id": 1, "category_id": 1, "bbox": [9, 9, 0, 40]},
                 {"image_id": 1, "category_id": 1, "bbox": [9, 9, 40, 10]}]}
END
expect_error 1 "would stop training: 2" check coco.json
for text in 'annotations[0].bbox' 'annotations[1].bbox' 'annotations[2].image_id is 9' \
    'annotations[3], a "cat" in a.jpg'; do
    expect_text stdout.txt "$text"
done
grep -qE '^train +1 +5 +1 +0 +0 +4 ' stdout.txt || fail "wrong counts: $(cat stdout.txt)"
grep -qE '^train( +40){5} +0$' stdout.txt || fail "40 x 10 at twice the size: $(cat stdout.txt)"

echo "A config brings its own classes and size"
echo "{\"base\": \"$tiny\", \"data\": {\"classes\": [\"circle\", \"squares\", \"triangle\"]}}" >c.json
expect_error 1 'unknown class "square"' check c.json
expect_text stdout.txt 'the nearest class is "squares"'
expect_text stdout.txt "resized to fit 64 x 64"

echo "Long lists are cut, but not in JSON"
mkdir many && cp a.jpg many/
mapfile -t flat < <(for _ in {1..25}; do object cat 5 5 5 50; done)
annotate many/a.xml "$good" "${flat[@]}"
check many >out.txt
expect_text out.txt "no width or height, dropped: 25"
expect_text out.txt "and 15 more, which --json lists"
[ "$(grep -c 'many/a.xml:' out.txt)" = 10 ] || fail "not ten cases: $(cat out.txt)"
[ "$(check many --json | grep -c '"kind": "flat_box"')" = 25 ] || fail "JSON lacks cases"

echo "Names bring no control codes to the terminal"
odd=$'odd\e[31m'
mkdir "$odd" && cp a.jpg "$odd/"
sed 's/"cat"/"c\\u001b[2J\\nerror: t"/; /"x": 1/s/\[.*/[/; /1, 2, 3/d' coco.json >"$odd/l.json"
check "$odd" >out.txt 2>&1
expect_text out.txt 'c?[2J?error: t'
! grep -q $'\e' out.txt || fail "an escape was printed"

# labels FILE BBOX [FIELDS]: the box five times over, in a.jpg.
labels() {
    local one="{\"image_id\": 1, \"category_id\": 1, \"bbox\": $2${3:+, $3}}"
    echo "{\"images\": [{\"id\": 1, \"file_name\": \"a.jpg\"}],
           \"categories\": [{\"id\": 1, \"name\": \"circle\"}],
           \"annotations\": [$one, $one, $one, $one, $one]}" >"$1"
}

echo "Every split's boxes are checked, by each command"
mkdir corners && cp a.jpg corners/
labels corners/train.json '[9, 9, 40, 40]'
labels corners/val.json '[70, 60, 90, 90]'
message="val.json: 5 of 5 boxes pass their image's edge; does bbox hold [x1, y1, x2, y2]?"
expect_error 1 "$message" check corners
expect_error 1 "$message" "$build/detc" init corners --out x.json --pretrained None
labels corners/test.json '[200, 9, 40, 40]'
own=(--set 'data.classes=["circle", "square", "triangle"]' --set total_epochs=1)
expect_error 1 "$message" "$build/detc" train "$tiny" --work-dir w "${own[@]}" \
    --set data.val_ann=corners/val.json --set val_period=1
"$build/detc" train "$tiny" --work-dir w "${own[@]}" --set data.test_ann=corners/test.json >log.txt 2>&1
expect_text log.txt "test.json: boxes outside their image, left out of training: 5"
expect_error 1 "$message" "$build/detc" test "$tiny" w/epoch_1.pt --out r.json "${own[@]}" \
    --set data.test_ann=corners/val.json

echo "A bad mask is a note, unless the config's model needs masks"
labels masks.json '[9, 9, 40, 40]' '"segmentation": [[9, 9, 49, 9, 49]]'
check masks.json >out.txt
expect_text out.txt "note: train: masks that would stop a model that needs them: 5"
for model in tiny tiny_masks; do
    echo "{\"base\": \"$root/tests/engine/$model.json\",
           \"data\": {\"train_ann\": \"masks.json\", \"test_ann\": \"masks.json\"}}" >$model.json
done
check tiny.json >out.txt
! grep -q 'masks that' out.txt || fail "masks were read for a model without them"
expect_error 1 "annotations[0].segmentation: a polygon has an odd number" check tiny_masks.json

echo "Masks are counted by their form, and drawn"
mkdir forms && cp a.jpg forms/
cat >forms/train.json <<'END'
{"images": [{"id": 1, "file_name": "a.jpg", "width": 128, "height": 96}],
 "categories": [{"id": 1, "name": "cat"}],
 "annotations": [
  {"image_id": 1, "category_id": 1, "bbox": [9, 9, 40, 40], "segmentation": [[9, 9, 49, 9, 49, 49]]},
  {"image_id": 1, "category_id": 1, "bbox": [59, 9, 40, 40], "segmentation": [[59, 9, 99, 9, 99, 49]]},
  {"image_id": 1, "category_id": 1, "bbox": [0, 0, 20, 96],
   "segmentation": {"size": [96, 128], "counts": [0, 1920, 10368]}},
  {"image_id": 1, "category_id": 1, "bbox": [59, 50, 40, 40]}]}
END
check forms --draw tinted >out.txt 2>&1
expect_text out.txt "train        2        1        1"
check forms --json >out.txt
expect_text out.txt '"masks": {"polygons": 2, "pixels": 1, "none": 1}'
sed -i 's/"segmentation"/"other"/' forms/train.json
check forms --draw bare >out.txt 2>&1
! grep "form of their mask" out.txt || fail "labels without masks have a table of them"
! cmp -s tinted/a.jpg bare/a.jpg || fail "the masks are not drawn"
