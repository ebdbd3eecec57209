#!/usr/bin/env bash
# Tiles, in each command. The shapes' images are 128 x 96 or 96 x 128.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
tiles=(--set 'data.tile_size=[64,64]' --set model.rcnn_head.test_opts.score_thr=0)
on_device=()
[ "$device" = cpu ] || on_device=(--gpu "$device")

echo "A run on tiles resumes, whatever its cache, and two ranks test as one does"
train alone whole "${tiles[@]}"
train alone cut "${tiles[@]}" --set total_epochs=1
train alone cut "${tiles[@]}" --resume --set data.tile_cache_mib=0
expect_weights whole/epoch_2.pt cut/epoch_2.pt
for way in alone two; do
    detc $way test "$tiny" whole/epoch_2.pt --out $way.json "${tiles[@]}" >/dev/null
done
expect_text alone.json '"bbox"'
cmp alone.json two.json || fail "two ranks detect other boxes than one"

detect() {
    "$build/detc" detect whole/epoch_2.pt --json --score 0 "${on_device[@]}" "$@"
}

echo "detect takes the checkpoint's tiles, and an image of one tile is as without them"
scores() { grep -oP '"score": ?\K[^,}]*' "$@"; }
diff <(detect data/shapes/JPEGImages/0000{09,10,11,12,13}.jpg | scores) <(scores alone.json)
photo=data/shapes/JPEGImages/000009.jpg
diff <(detect $photo --tile 128x128) <(detect $photo --set data.tile_size=null)

echo "Away from the seams, a tile gives what it does as an image of its own"
python3 - <<'EOF'
import random, struct
random.seed(1)
tile = random.randbytes(64 * 64 * 3)
for name, rows, pixels in ("one", 64, tile), ("two", 128, bytes(len(tile)) + tile):
    header = struct.pack("<2s8xIIiiHH24x", b"BM", 54, 40, 64, -rows, 1, 24)
    open(f"{name}.bmp", "wb").write(header + pixels)
EOF
detect one.bmp >one.json
detect two.bmp --tile-overlap 0 --set data.tile_whole_image=false >both.json
python3 - <<'EOF'
import json
inner = [row for row in json.load(open("one.json")) if row["bbox"][1] > 4]
found = {(row["label"], row["score"]): row["bbox"] for row in json.load(open("both.json"))}
assert len(inner) > 3
for row in inner:
    moves = [b - a for a, b in zip(row["bbox"], found[row["label"], row["score"]])]
    assert [round(move, 2) for move in moves] == [0, 64, 0, 0], moves
EOF

echo "Masks train and are found on tiles"
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
tiny=$root/tests/engine/tiny_masks.json
train alone masks "${tiles[@]}" --set total_epochs=1
detc alone test "$tiny" masks/epoch_1.pt --out masks.json "${tiles[@]}" --set data.test_batch_size=4 \
    >/dev/null
grep -qP '"size": ?\[96, ?128\]' masks.json || fail "no mask has the image's size"

echo "The other commands"
"$build/detc" export whole/epoch_2.pt --onnx a.onnx 2>export.txt >/dev/null
expect_text export.txt "give it tiles of 64 x 64"
printf '{"base": "%s", "data": {"tile_size": [64, 64], "keep_empty": true}}' "$tiny" >tiled.json
"$build/detc" data check tiled.json --draw drawn 2>check.txt >/dev/null
expect_text check.txt "drew 48 tiles"
expect_error 2 "--tile" detect $photo --tile 64
expect_error 2 "--tile" detect $photo --tile 8x8
expect_error 2 "--tile-overlap" detect $photo --tile-overlap 0.9
expect_error 2 "needs --tile" detect $photo --tile-overlap 0.1 --set data.tile_size=null

echo "init turns tiles on for specks in large images, and stretches a thermal camera's range"
mkdir large
python3 - <<'EOF'
import json, struct, zlib
def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
row = b"\0" + struct.pack(">2H", 29000, 29800) * 1500
png = (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">2I5B", 3000, 1800, 16, 0, 0, 0, 0))
       + chunk(b"IDAT", zlib.compress(row * 1800, 1)) + chunk(b"IEND", b""))
for i in range(2):
    open(f"large/{i}.png", "wb").write(png)
for name, side in ("specks", 20), ("boxes", 200):
    json.dump({"images": [{"id": i, "file_name": f"{i}.png"} for i in range(2)],
               "categories": [{"id": 1, "name": "a"}],
               "annotations": [{"image_id": i, "category_id": 1, "bbox": [9, 9, side, side]}
                               for i in range(2)]}, open(f"large/{name}.json", "w"))
EOF
init() {
    "$build/detc" init "$@" --pretrained None --out my.json --force >init.txt 2>&1
}
init large/specks.json
expect_text init.txt "tiles of 1000 x 600"
expect_text my.json '"tile_size": [1000, 600]'
expect_text my.json '"tile_whole_image": false'
expect_text my.json '"black_level": 28900'
expect_text my.json '"white_level": 29900'
init large/boxes.json
! grep tile_ my.json || fail "large boxes got tiles"
init large/boxes.json --tile 512x256
expect_text my.json '"tile_size": [512, 256]'
! grep tile_whole my.json || fail "boxes that outgrow the overlap need the whole image"

echo "and gives tiles more steps"
python3 - <<'EOF'
import json, os
for i in range(2, 60):
    os.link("large/0.png", f"large/{i}.png")
json.dump({"images": [{"id": i, "file_name": f"{i}.png"} for i in range(60)],
           "categories": [{"id": 1, "name": "a"}],
           "annotations": [{"image_id": i, "category_id": 1, "bbox": [x, 9, 200, 200]}
                           for i in range(60) for x in (9, 1400, 2700)]}, open("large/many.json", "w"))
EOF
init large/many.json
epochs=$(grep total_epochs my.json)
init large/many.json --tile 1000x600
expect_text my.json "$epochs"
