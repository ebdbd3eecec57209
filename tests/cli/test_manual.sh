#!/usr/bin/env bash
# The tutorial's commands work as they are written, and the manual has no dead link.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
export OMP_NUM_THREADS=1

python3 "$root/tests/cli/check_links.py" "$root"

echo "The sources name pages that exist"
grep -rhoI --exclude-dir=fixtures --exclude=test_manual.sh 'docs/[a-z/-]*\.md' \
    "$root"/{apps,cmake,examples,include,src,tests,tools} |
    sort -u | while read -r page; do [ -e "$root/$page" ] || fail "there is no $page"; done

echo "The check finds each kind of dead link"
mkdir -p broken/docs
echo '[a](docs/a.md#there) [b](docs/a.md#absent) [c](docs/c.md)' >broken/README.md
echo '# There' | tee broken/docs/a.md >broken/docs/alone.md
expect_error 1 "a.md#absent does not exist" python3 "$root/tests/cli/check_links.py" broken
expect_text stderr.txt "c.md does not exist"
expect_text stderr.txt "alone.md: no page links to it"
[ "$(wc -l <stderr.txt)" = 3 ] || fail "it finds more: $(cat stderr.txt)"

# The tests fetch nothing, so the model starts from random weights. It is narrowed and trained for
# one epoch, to save time.
detc() {
    case $1 in
    init) set -- "$@" --pretrained None ;;
    train) set -- "$@" --set total_epochs=1 && narrow "$2" ;;
    esac
    "$build/detc" "$@"
}

narrow() {
    sed -i 's/"backbone": {/&"base_channels": 8, /; s/\[256, 192\]/[64, 48]/' "$1"
    expect_text "$1" base_channels
}

make_shapes() { "$build/make_shapes" "$@"; }

echo "The tutorial"
tutorial=$root/docs/tutorial.md
sed -nE 's/^    ((detc|make_shapes) .*)/\1/p' "$tutorial" >commands.sh
[ "$(wc -l <commands.sh)" -ge 6 ] || fail "too few commands: $(cat commands.sh)"
# shellcheck source=/dev/null
source commands.sh >output.txt
for file in labels/train/000001.jpg w/best.pt report.html out/000107.jpg model.onnx; do
    [ -s $file ] || fail "the tutorial did not write $file"
done
for line in "train      100      217" "Errors: 0. Notes: 0." "Wrote my.json: 3 classes, resnet18"; do
    expect_text "$tutorial" "$line"
    expect_text output.txt "$line"
done
