#!/usr/bin/env bash
# detc data convert, on labels written here and on make_shapes' data set.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
convert=("$build/detc" data convert)

mkdir labels
cat >labels/000042.xml <<'XML'
<annotation>
  <size><width>353</width><height>500</height></size>
  <object><name>dog</name>
    <bndbox><xmin>48</xmin><ymin>240</ymin><xmax>195</xmax><ymax>371</ymax></bndbox></object>
  <object><name>cat</name><difficult>1</difficult>
    <bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>
</annotation>
XML
"${convert[@]}" labels --out one.json 2>log.txt
expect_text log.txt "1 images, 1 boxes, 20 classes; difficult objects left out: 1"
expect_text one.json '{"id":42,"file_name":"000042.jpg","width":353,"height":500}'
expect_text one.json '{"id":1,"image_id":42,"category_id":12,"bbox":[47,239,148,132],"area":19536,'
"${convert[@]}" one.json --out again.json
cmp one.json again.json

expect_error 2 "--out is required" "${convert[@]}" labels
expect_error 2 "would overwrite" "${convert[@]}" one.json --out ./one.json
expect_error 1 "image files are missing" "${convert[@]}" labels --images labels --out one.json
expect_error 1 "one.json: cannot create the folder" "${convert[@]}" labels --out one.json/in.json
cmp one.json again.json

"$build/make_shapes" shapes 12 5
"$build/make_shapes" twin 12 5
diff -r shapes twin
"${convert[@]}" shapes/ImageSets/Main/test.txt --out test.json 2>log.txt
expect_text log.txt ": 5 images"
"${convert[@]}" shapes --images shapes/JPEGImages --out all.json 2>log.txt
expect_text log.txt ": 17 images"
expect_text all.json '{"id":3,"name":"triangle"}'
if grep note: log.txt; then fail "the shapes needed repairs"; fi
expect_error 2 "TEST_COUNT is required" "$build/make_shapes" shapes 12
