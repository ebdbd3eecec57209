#!/usr/bin/env bash
# What a release stored still opens, detects and resumes as it did, and its program runs. The files and
# the results are the release's own: tools/release_fixtures.sh has it write them.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
export OMP_NUM_THREADS=1

# A line for each detection that has an area: its label, score, box and any mask.
rows() {
    sed -nE 's/.*"label": "(.*)", "score": (.*), "bbox": \[([^]]*)\](.*"counts":"(.*)")?.*/\1 \2 \3 \5/p' \
        "$1" | tr -d , | awk '$5 > 0 && $6 > 0'
}

# expect_detections FILE EXPECTED. Near-ties may sort either way, so each row looks for its partner.
# Rounding may move a pixel of a mask, so one mask may differ.
expect_detections() {
    "$build/detc" detect "$1" shapes/JPEGImages/000007.jpg --json --score 0 >found.json 2>said.txt ||
        fail "$1: $(cat said.txt)"
    ! grep note: said.txt || fail "$1 gives a note"
    awk 'function near(a, b, most) { return a - b <= most && b - a <= most }
        side == "expected" { wanted[++count] = $0; next }
        {
            for (i in wanted) {
                split(wanted[i], w)
                same = $1 == w[1] && near($2, w[2], 1e-3)
                for (j = 3; j <= 6; j++) same = same && near($j, w[j], 0.05)
                if (same) { delete wanted[i]; paired++; other_masks += $7 != w[7]; next }
            }
            extra++
        }
        END { exit !count || paired != count || extra || other_masks > 1 }' \
        side=expected <(rows "$2") side=found <(rows found.json) ||
        fail "$1 finds $(cat found.json), not $(cat "$2")"
}

# expect_resume MODEL
expect_resume() {
    "$build/detc" train "$1.json" --work-dir "$1" --resume >log.txt 2>said.txt ||
        fail "$1: $(cat said.txt)"
    expect_text log.txt "Resuming from $1/"
    ! grep -e 'passing over' -e 'but was' said.txt || fail "$1 does not resume as it was"
    "$build/detc" export "$(cat "$1/last_checkpoint")" --weights end.safetensors 2>/dev/null
    "$build/tests/compare_weights" end.safetensors "$1/end.safetensors" 2e-5 ||
        fail "$1 ends with other weights"
}

# expect_printed MODE: each line has the name that the release printed, and nearly its number.
expect_printed() {
    ./run "$1" >printed.txt || fail "the program fails to $1"
    paste printed.txt "program/$1.txt" |
        awk '$1 != $3 || ($2 - $4) ^ 2 > 1e-7 * (1 + $4 ^ 2) { bad = 1 } END { exit bad }' ||
        fail "the program prints $(cat printed.txt), not $(cat "program/$1.txt")"
}

expect_program() {
    compile program/program.c run
    expect_printed resume
    rm program/*.pt
    expect_printed start
    nm --dynamic --defined-only --format=just-symbols "$build/libdetc.so" >symbols.txt
    ! grep -vxFf symbols.txt program/symbols.txt || fail "the library has lost those functions"
}

for release in "$root"/tests/fixtures/released/*/; do
    cp -r "$release" "$scratch/files"
    cd "$scratch/files"
    for expected in */*.pt.txt */*.safetensors.txt; do
        expect_detections "${expected%.txt}" "$expected"
    done
    for end in */end.safetensors; do expect_resume "${end%/*}"; done
    expect_program
    cd "$scratch"
    rm -r files
done
