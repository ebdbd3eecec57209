#!/usr/bin/env bash
# detc detect, with a barely trained model: it finds plenty, at low scores.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
keep_all=model.rcnn_head.test_opts.score_thr=0
"$build/train" "$tiny" --work-dir w --set total_epochs=1 --set $keep_all >/dev/null
"$build/test" "$tiny" w/epoch_1.pt --out results.json --set $keep_all >/dev/null
"$build/tests/weight_tool" w/epoch_1.pt foreign.pt --bare
mv w/epoch_1.pt model.pt
mkdir -p photos/deep other empty
cp data/shapes/JPEGImages/0000{09,10,11,12,13}.jpg photos
mv data away

detect() {
    "$build/detc" detect model.pt "$@"
}

# numbers KEY FILE
numbers() {
    grep -oP "\"$1\": ?\K(\[[^]]*|[^,}]*)" "$2" | tr -d ' '
}

echo "From the checkpoint alone come the boxes and scores of detc test"
detect photos --json --score 0 >all.json
[ "$(numbers score all.json | wc -l)" -gt 20 ] || fail "too few detections to compare"
diff <(numbers bbox all.json) <(numbers bbox results.json)
diff <(numbers score all.json) <(numbers score results.json)
diff <(numbers label all.json | sed 's/"circle"/1/; s/"square"/2/; s/"triangle"/3/') \
    <(numbers category_id results.json)
expect_text all.json '{"file": "photos/000013.jpg", "label": "'

echo "--score keeps what reaches it, in the table too"
tenth=$(numbers score all.json | sort -gr | sed -n 10p)
detect photos --score "$tenth" >table.txt
[ "$(grep -cE '^photos/0000...jpg +[a-z]+ +0\.[0-9]{3}( +[0-9.]+){4}$' table.txt)" = 10 ] ||
    fail "not ten rows: $(cat table.txt)"
[ "$(detect photos --score 1 --json)" = "[]" ] || fail "nothing is not an empty array"

echo "Pictures of one name do not collide"
cp photos/000009.jpg photos/deep/a.jpg
cp photos/000010.jpg other/a.jpg
cp photos/000011.jpg other/a-2.jpg
cp "$root/tests/fuzz/seeds/image/rgb.bmp" other/b.bmp
detect photos/deep/a.jpg other/ photos --score 0 --draw out >/dev/null
diff <(cd out && find . -type f ! -name '0*' | LC_ALL=C sort) \
    <(printf './%s\n' a-2.jpg a-3.jpg a.jpg b.png deep/a.jpg)
cmp out/a.jpg out/000009.jpg
cmp out/a-3.jpg out/000010.jpg
detect photos/000009.jpg --score 1 --draw plain >/dev/null
! cmp -s plain/000009.jpg out/000009.jpg || fail "no box was drawn"

echo "No input is overwritten"
ln -s photos link
for folder in photos link new/../photos; do
    expect_error 2 "would overwrite photos/000009.jpg" detect other photos --draw "$folder"
done
cmp photos/000009.jpg away/shapes/JPEGImages/000009.jpg
[ ! -e photos/a.jpg ] || fail "a picture was drawn before the refusal"

echo "What cannot be read is named, and the rest still run"
head -c 900 photos/000009.jpg >cut.jpg
expect_error 1 "3 of the inputs" detect cut.jpg absent.png empty photos/0*.jpg --json --score 0
for text in "cut.jpg: cannot decode" "absent.png: cannot open" "empty: the folder holds no"; do
    expect_text stderr.txt "$text"
done
cmp stdout.txt all.json

echo "Any name is valid JSON"
cp photos/000009.jpg $'"a\\\n\xe9é.jpg'
detect \"* --json --score 0 >odd.json
expect_text odd.json '"file": "\"a\\\u000a\ufffdé.jpg"'

echo "A checkpoint without a config"
foreign() {
    "$build/detc" detect foreign.pt photos/0*.jpg --json --score 0 --set $keep_all "$@"
}
expect_error 1 "describe its model with --config CFG" foreign
foreign --config "$tiny" >numbered.json 2>stderr.txt
sed -e 's/"0"/"circle"/; s/"1"/"square"/; s/"2"/"triangle"/' numbered.json | cmp - all.json
expect_text stderr.txt "list them in data.classes"
foreign --config "$tiny" --set 'data.classes=["circle", "square", "triangle"]' | cmp - all.json
mv away data
foreign --config "$tiny" | cmp - all.json

echo "Wrong calls"
expect_error 2 "IMAGE or DIR is required" detect
expect_error 2 "--score takes a number from 0 to 1" detect photos --score 30
expect_error 2 "--score takes a number from 0 to 1" detect photos --score nan

echo "A 16-bit image that looks blank gets one note, until the levels suit it"
cp "$root/tests/fuzz/seeds/image/i16.png" dim.png
detect dim.png dim.png 2>notes.txt >/dev/null
[ "$(grep -c 'dim.png looks blank .* go from 4 to 214' notes.txt)" = 1 ] || fail "$(cat notes.txt)"
detect dim.png --set data.black_level=4 --set data.white_level=214 2>notes.txt >/dev/null
! grep -q blank notes.txt || fail "$(cat notes.txt)"
