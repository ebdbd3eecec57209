#!/usr/bin/env bash
# On a GPU, `detc detect` shares a large folder among several predictors. Nothing may show that.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
[ $device != cpu ] || skip "the CPU has one predictor"
train alone w
"$build/make_shapes" many 599 1 >/dev/null
files=(many/JPEGImages/*)
echo "no image" >"${files[300]}"

detect() {
    "$build/detc" detect w/epoch_2.pt "$@" --json --score 0.05 --gpu 0 2>>errors.txt | sed -n 's/,$//; /{/p'
}
! detect many/JPEGImages --draw together >together.txt || fail "a bad file gave no error"
expect_text errors.txt "1 of the inputs could not be read"
for first in 0 150 300 450; do detect "${files[@]:first:150}" --draw apart || true; done >apart.txt
[ "$(wc -l <apart.txt)" -gt 600 ] || fail "too little was found to tell"
cmp together.txt apart.txt
diff -r together apart
