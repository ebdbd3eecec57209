#!/usr/bin/env bash
# usage: tools/fuzz.sh [SECONDS [TARGET]...]
# Runs libFuzzer with the sanitizers on each parser in tests/fuzz, for 60 seconds by default. The
# corpus, the log and any input that fails stay in build-fuzz/runs/TARGET; a later run goes on.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1:-60}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: tools/fuzz.sh [SECONDS [TARGET]...]"
targets=("${@:2}")
if [ ${#targets[@]} = 0 ]; then
    for file in "$root"/tests/fuzz/fuzz_*.c; do
        targets+=("$(basename "${file##*/fuzz_}" .c)")
    done
fi
for target in "${targets[@]}"; do
    [ -f "$root/tests/fuzz/fuzz_$target.c" ] || die "there is no tests/fuzz/fuzz_$target.c"
done

build=$root/build-fuzz
install_packages clang-14 libclang-rt-14-dev libomp-14-dev
build_project "$build" -DCMAKE_C_COMPILER=clang-14 -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link \
    -DCMAKE_BUILD_TYPE=RelWithDebInfo -DDETC_CUDA=OFF -DDETC_SANITIZE=ON -DDETC_FUZZ=ON

# run_target TARGET
run_target() (
    local run=$build/runs/$1 seeds=$root/tests/fuzz/seeds/$1
    [ "$1" != weights ] || seeds=$root/tests/fixtures/weights
    mkdir -p "$run/corpus" "$run/scratch"
    [ "$1" != script ] || cp "$root"/tests/fixtures/script/*.pt "$run/corpus"
    cd "$run/scratch"
    if "$build/tests/fuzz/fuzz_$1" -max_total_time="$seconds" -timeout=20 \
        -artifact_prefix="$run/" "$run/corpus" "$seeds" 2>"$run/log"; then
        tail -n 1 "$run/log"
    else
        tail -n 60 "$run/log" >&2
        return 1
    fi
)

failed=()
for target in "${targets[@]}"; do
    heading "Fuzzing $target for $seconds s"
    run_target "$target" || failed+=("$target")
done
[ ${#failed[@]} = 0 ] || die "failed: ${failed[*]}"
