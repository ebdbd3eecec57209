# shellcheck shell=bash
# Sourced by each test script, whose one argument is the build folder. It puts the built programs
# in $build and the source root in $root, and moves to a scratch folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(cd "$1" && pwd)
export root build
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# expect_text FILE TEXT
expect_text() {
    grep -qF -- "$2" "$1" || fail "expected \"$2\" in $1, which holds: $(cat "$1")"
}

# expect_error STATUS TEXT COMMAND...: the command exits with STATUS and says TEXT on stderr.
expect_error() {
    local expected=$1 text=$2 status=0
    shift 2
    "$@" >stdout.txt 2>stderr.txt || status=$?
    [ "$status" = "$expected" ] || fail "$* gave status $status, not $expected: $(cat stderr.txt)"
    expect_text stderr.txt "$text"
}

# compile SOURCE PROGRAM: as a user would, against the shared library.
compile() {
    local flags=(-Wall -Wextra -Werror -I "$root/include" -L "$build" "-Wl,-rpath,$build")
    ! grep -q DETC_SANITIZE:BOOL=ON "$build/CMakeCache.txt" || flags+=("-fsanitize=address,undefined")
    "${CC:-cc}" "$1" "${flags[@]}" -ldetc -lm -o "$2"
}

# make_tiny: 8 training and 5 test images of shapes in data/shapes, where the config $tiny expects
# them. It trains in a moment, for two epochs.
export tiny=$root/tests/engine/tiny.json
make_tiny() {
    "$build/make_shapes" data/shapes 8 5 >/dev/null
}

# boxes SRC: a sorted line for each box, with its image's and its class's names.
boxes() {
    "$build/detc" data convert "$1" --out boxes.json 2>/dev/null
    awk -F '[]["{}:,]+' '
        $4 == "file_name" { image[$3] = $5 }
        $4 == "image_id" { at[++n] = $5; class[n] = $7; box[n] = $9 " " $10 " " $11 " " $12 }
        $4 == "name" { name[$3] = $5 }
        END { for (i = 1; i <= n; i++) print image[at[i]], name[class[i]], box[i] }' boxes.json | sort
}

# capped MIB COMMAND...: runs it with that much memory. AddressSanitizer needs terabytes of address
# space, so there the cap is on each allocation.
capped() (
    grep -q DETC_SANITIZE:BOOL=ON "$build/CMakeCache.txt" || ulimit -d $(($1 * 1024))
    exec env OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
        ASAN_OPTIONS="allocator_may_return_null=1:max_allocation_size_mb=$1" "${@:2}"
)
