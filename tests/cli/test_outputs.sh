#!/usr/bin/env bash
# No output replaces an input, or is found to be unwritable only after the work.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
export OMP_NUM_THREADS=1
detc=$build/detc
make_tiny
list=data/shapes/ImageSets/Main/test.txt
xml=$(find data/shapes/Annotations -name "$(head -1 $list).xml")
image=$(find data/shapes/JPEGImages -name "$(head -1 $list).jpg")
echo '{"base": "'"$tiny"'"}' >grandparent.json
echo '{"base": "grandparent.json"}' >parent.json
echo '{"base": "parent.json", "total_epochs": 1, "data": {"test_ann": "'$list'"}}' >my.json
"$detc" train my.json --work-dir w >/dev/null

# Every kind of input, by its own name, a symbolic link and a hard link.
for input in my.json parent.json grandparent.json $list "$xml" "$image" w/epoch_1.pt; do
    cp "$input" before
    ln -sf "$input" soft
    ln -f "$input" hard
    for out in "$input" soft hard; do
        expect_error 2 "would overwrite" "$detc" test my.json w/epoch_1.pt --out "$out"
    done
    expect_error 2 "would overwrite" "$detc" report my.json w/epoch_1.pt --out "$input"
    cmp "$input" before
done
for input in $list "$xml" "$image"; do
    expect_error 2 "would overwrite" "$detc" data convert $list --out "$input"
done
expect_error 2 "would overwrite" "$detc" export w/epoch_1.pt --config my.json --weights parent.json

# A run leaves out a copy of its config that would replace labels or a base.
"$detc" data convert $list --out labels/run.json 2>/dev/null
cp labels/run.json before
echo '{"base": "my.json", "data": {"test_ann": "labels/run.json",
       "test_imgs": "data/shapes/JPEGImages"}}' >run.json
"$detc" train run.json --work-dir labels >/dev/null 2>notes.txt
expect_text notes.txt "the config is not copied to labels/run.json"
cmp labels/run.json before
mkdir again
cp w/resolved_config.json again
echo '{"base": "again/resolved_config.json", "seed": 5}' >child.json
"$detc" train child.json --work-dir again >/dev/null 2>&1
cmp again/resolved_config.json w/resolved_config.json

# It cannot do without its log, so it does not start.
mkdir clash
cp before clash/scalars.json
expect_error 2 "would overwrite clash/scalars.json" \
    "$detc" train run.json --work-dir clash --set data.test_ann=clash/scalars.json
cmp clash/scalars.json before

# A link is written through, even to a file that is not there yet, and a private file stays so.
mkdir far
ln -s far/results.json link.json
for _ in new existing; do
    "$detc" test my.json w/epoch_1.pt --out link.json >/dev/null
    [[ -L link.json && -s far/results.json ]] || fail "the link was replaced"
    [ "${mode:-}" = "" ] || [ "$(stat -c %a far/results.json)" = "$mode" ] || fail "the mode changed"
    chmod "${mode:=600}" far/results.json
done
ln -s circle circle
expect_error 1 "circle" "$detc" test my.json w/epoch_1.pt --out circle

# Not even root can create a file in /proc.
for command in test report; do
    expect_error 1 "cannot write" "$detc" $command my.json w/epoch_1.pt --out /proc/out
    [ ! -s stdout.txt ] || fail "$command began its work: $(cat stdout.txt)"
done
expect_error 1 "cannot write" "$detc" detect w/epoch_1.pt "$image" --draw /proc
[ ! -s stdout.txt ] || fail "detect began its work"

# A disk that fills costs the file, and not the scores.
expect_error 1 "No space left" "$detc" test my.json w/epoch_1.pt --out /dev/full
expect_text stdout.txt "Average Precision"

# Pictures of one name are numbered, and are drawn though nobody reads the rows.
for scene in 1 2 3; do install -D "$image" scenes/$scene/rgb.jpg; done
install -D "$image" scenes/4/rgb-2.jpg
status=0
"$detc" detect w/epoch_1.pt scenes/*/*.jpg --draw drawn 2>/dev/null > >(:) || status=$?
[ $status = 0 ] || [ $status = 141 ] || fail "detect gave status $status"
[ "$(LC_ALL=C ls -m drawn)" = "rgb-2.jpg, rgb-3.jpg, rgb-4.jpg, rgb.jpg" ] || fail "$(ls drawn)"

# A shipped config needs no file.
"$detc" data check detc:shapes >/dev/null
expect_error 1 "use one of: detc:" "$detc" train detc:shape --work-dir none
"$detc" train detc:shapes --work-dir shipped --set total_epochs=1 >/dev/null
[[ -s shipped/epoch_1.pt && -s shipped/resolved_config.json ]] || fail "detc:shapes left no run"
