#!/usr/bin/env bash
# Models by name, from a server on loopback. detc_small_zoo is detc with a list of small files.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY HF_ENDPOINT
export XDG_CACHE_HOME=$PWD/cache OMP_NUM_THREADS=1
cached=$PWD/cache/detc/tiny-shapes.pt
zoo() { "$build/tests/detc_small_zoo" "$@"; }

# wait_for COMMAND...
wait_for() {
    for _ in {1..1200}; do
        if "$@"; then return; fi
        sleep 0.05
    done
    fail "still not true: $*"
}

echo "The manual has each model, and each detector's config is shipped"
"$build/detc" models --json >models.json
"$build/detc" models >models.txt
python3 -c 'import json; [print(m["name"], m["config"]) for m in json.load(open("models.json"))]' >rows.txt
[ -s rows.txt ] || fail "no model is listed"
while read -r name config; do
    expect_text models.txt "$name "
    expect_text "$root/docs/zoo.md" "| \`$name\` |"
    [ "$config" = None ] || [ -f "$root/configs/${config#detc:}.json" ] || fail "no $config"
done <rows.txt
expect_error 2 "did you mean mask-rcnn-r50?" "$build/detc" pull mask_rcnn_r50
expect_error 2 "\`detc models\` lists them" "$build/detc" pull ../nothing

make_tiny
photo=$(find data/shapes -name '*.jpg' -o -name '*.png' | sort | sed -n 1p)
expect_error 1 "did you mean retinanet-r50?" "$build/detc" detect retinanet-50 "$photo"
cat >zoo.json <<END
{"base": "$tiny", "model": {"rcnn_head": {"test_opts": {"score_thr": 0}}}}
END
"$build/detc" train zoo.json --work-dir w --set total_epochs=1 >/dev/null
file=w/epoch_1.pt
ZOO_SHA256=$(sha256sum <$file | cut -d' ' -f1) ZOO_SIZE=$(stat --format=%s $file)
third=$((ZOO_SIZE / 3 + 1))
python3 "$root/tests/cli/zoo_server.py" $file &
server=$!
trap 'kill $server 2>/dev/null || true; rm -rf "$scratch"' EXIT
wait_for test -s port.txt
ZOO_HOST=http://127.0.0.1:$(cat port.txt)
export ZOO_SHA256 ZOO_SIZE ZOO_HOST

# afresh MANNER [BYTES]: an empty cache, or one where a download has stopped after so many bytes.
afresh() {
    rm -rf cache go && mkdir -p cache/detc && : >requests.txt
    export HF_ENDPOINT=$ZOO_HOST/$1
    [ $# = 1 ] || head --bytes="$2" $file >"$cached.part"
}
# expect_requests START...: of the ranges that the server was asked for.
expect_requests() {
    [ "$(cut -d' ' -f2 requests.txt | xargs)" = "$*" ] || fail "not $*: $(cat requests.txt)"
}
expect_cache() {
    [ "$(ls -A cache/detc)" = "$1" ] || fail "the cache holds: $(ls -A cache/detc)"
}
# pulls START...
pulls() {
    [ "$(zoo pull tiny-shapes 2>err.txt)" = "$cached" ] || fail "pull failed: $(cat err.txt)"
    cmp "$cached" $file
    expect_cache tiny-shapes.pt
    expect_requests "$@"
}

afresh plain
if ! zoo pull tiny-shapes >out.txt 2>&1 && grep -q "without libcurl" out.txt; then
    expect_text out.txt "save $ZOO_HOST/plain/a/model.pt as $cached"
    skip "this build has no libcurl"
fi

echo "A file is fetched once, and again if it is damaged"
pulls 0
zoo models | grep '^tiny-shapes .* yes$' >/dev/null || fail "it is not listed as cached"
printf x | dd of="$cached" bs=1 seek=1 conv=notrunc status=none
pulls 0 0
afresh plain/ && pulls 0
expect_text requests.txt "/plain/a/model.pt"

echo "A cut transfer goes on, in the same run or the next"
afresh cut && pulls 0 $third $((2 * third))
afresh unstated && pulls 0 $third $((2 * third))
afresh dying && expect_error 1 "run again to resume" zoo pull tiny-shapes
expect_cache tiny-shapes.pt.part
HF_ENDPOINT=$ZOO_HOST/moved pulls 0 $third $third $third
afresh plain "$ZOO_SIZE" && pulls
afresh busy && pulls 0 0

echo "It starts again if the server has no ranges, or the earlier part is wrong"
afresh without_ranges 1000 && pulls 1000 0
afresh plain && echo junk >"$cached.part" && pulls 5 0
afresh plain && cat $file $file >"$cached.part" && pulls $((2 * ZOO_SIZE)) 0

echo "What is cut or wrong never takes the name"
afresh cut_without_ranges && expect_error 1 "cannot fetch" zoo pull tiny-shapes
[ ! -e "$cached" ] || fail "a cut file is in the cache"
for manner in wrong endless; do
    afresh $manner && expect_error 1 "checksum $ZOO_SHA256" zoo detect tiny-shapes "$photo"
    expect_cache ""
done
afresh missing && expect_error 1 404 zoo pull tiny-shapes
expect_cache ""
afresh plain && (ulimit -f 1 && expect_error 1 "cannot write" zoo pull tiny-shapes)
expect_cache tiny-shapes.pt.part

echo "Another publisher, who gives only the start of a checksum"
afresh missing && zoo pull elsewhere >/dev/null 2>&1 && cmp cache/detc/elsewhere.pth $file
afresh missing && ZOO_SHA256=00000000 expect_error 1 "checksum 00000000" zoo pull elsewhere
expect_cache ""

echo "One who gives an MD5"
afresh missing && ZOO_MD5=$(md5sum <$file | cut -d' ' -f1) zoo pull by-md5 >/dev/null 2>&1
cmp cache/detc/by-md5.pth $file
afresh missing && ZOO_MD5=00000000 expect_error 1 "MD5 checksum 00000000" zoo pull by-md5
expect_cache ""

echo "A proxy is asked for the whole URL"
afresh plain && http_proxy=$ZOO_HOST pulls 0
expect_text requests.txt "$ZOO_HOST/plain/a/model.pt"

echo "Two processes share one download, and one takes over if the other is killed"
for ending in finishes is_killed; do
    afresh held && : >second.txt
    "$build/tests/detc_small_zoo" pull tiny-shapes >first.txt 2>&1 &
    first=$!
    wait_for cmp --silent --bytes=$third $file "$cached.part"
    zoo pull tiny-shapes >second.txt 2>&1 &
    second=$!
    wait_for grep -q "waiting for another process" second.txt
    if [ $ending = is_killed ]; then
        kill -9 $first
        wait $first 2>/dev/null || true
    fi
    touch go && wait $second
    if [ $ending = finishes ]; then wait $first && pulls 0; else pulls 0 $third; fi
done

echo "A terminal gets a bar"
afresh plain
TERM=xterm python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
    "$build/tests/detc_small_zoo" pull tiny-shapes </dev/null >terminal.txt
expect_text terminal.txt "MB/s, eta"

echo "A name detects as its file does, with the list's config and class names"
afresh plain
zoo detect tiny-shapes "$photo" --json --score 0 --draw out >named.json 2>err.txt
zoo detect $file "$photo" --json --score 0 >file.json 2>err.txt
cmp <(sed 's/"label": "[a-z]*"//' named.json) <(sed 's/"label": "[a-z]*"//' file.json)
grep -qE '"label": "(first|second|third)"' named.json || fail "other names: $(cat named.json)"
[ -f "out/${photo##*/}" ] || fail "nothing was drawn"
expect_error 2 "which is an input" zoo export tiny-shapes --weights "$cached"
truncate --size 100 "$cached" && zoo export tiny-shapes --weights small.pt 2>err.txt
expect_requests 0 0

echo "A file of that name wins, and a folder does not"
afresh plain && cp $file tiny-shapes
zoo detect tiny-shapes "$photo" --json --score 0 2>err.txt | cmp - file.json
expect_error 1 "a backbone alone" zoo detect elsewhere "$photo"
expect_requests
rm tiny-shapes && mkdir tiny-shapes
zoo detect tiny-shapes "$photo" --json --score 0 2>err.txt | cmp - named.json

echo "Training starts from a name, which two ranks fetch once"
train() {
    zoo train zoo.json --set total_epochs=1 --work-dir "$@" >out.txt 2>&1 || fail "$(cat out.txt)"
}
afresh plain && train by_name --gpus cpu,cpu --set model.backbone.pretrained=tiny-shapes
expect_requests 0
train by_file --gpus cpu,cpu --set model.backbone.pretrained=$file
for run in by_name by_file; do
    zoo detect $run/epoch_1.pt "$photo" --json --score 0 >$run.json 2>err.txt
done
expect_text by_name.json bbox
cmp by_name.json by_file.json
afresh plain && train tuned --set load_from=tiny-shapes
expect_requests 0

echo "So is a model's place in the cache, which init writes, but no other path of that name"
afresh plain && train by_place --set model.backbone.pretrained="$cached"
expect_requests 0
afresh plain && expect_error 1 "cannot open" zoo detect "$PWD/tiny-shapes.pt" "$photo"
expect_requests

echo "init finds what was pulled, and keeps a name as it is"
afresh plain && zoo init data/shapes --out named_start.json --pretrained resnet50.tv_in1k >out.txt 2>&1
expect_text named_start.json '"pretrained": "resnet50.tv_in1k"'
mkdir bin && cp "$build/tests/detc_small_zoo" bin/
bin/detc_small_zoo init data/shapes --out plain.json >out.txt 2>&1
expect_text out.txt "Training starts from $(pwd -P)/cache/detc/resnet50.tv_in1k.safetensors"

echo "Offline, the error says where to put the file, and the cache serves"
kill $server && { wait $server || true; }
afresh plain
expect_error 1 "save $ZOO_HOST/plain/a/model.pt as $cached" zoo detect tiny-shapes "$photo"
expect_cache ""
cp $file "$cached" && pulls
zoo test "$tiny" tiny-shapes --out r.json >out.txt \
    --set 'data.rename_classes={"circle": "first", "square": "second", "triangle": "third"}'
expect_text out.txt "Testing 5 images"
