#!/usr/bin/env bash
# The examples of the autograd engine learn, and need no header but the public ones.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

# expect_last FILE CONDITION: the last word of the file, x, meets awk's condition.
expect_last() {
    awk "{ x = \$NF } END { exit !(x ~ /^[0-9.]+\$/ && $2) }" "$1" || fail "not $2: $(cat "$1")"
}

# The sine's variance is 0.5, and chance gets a third of the images right.
"$build/examples/regression" >out.txt
expect_last out.txt "x < 0.001"
"$build/examples/classifier" classifier.pt >out.txt
expect_last out.txt "x > 0.95"
expect_error 1 "missing/classifier.pt" "$build/examples/classifier" missing/classifier.pt

# Chance has a loss of 1.39. cli/onnx runs the file.
"$build/examples/vit" vit.onnx >out.txt
expect_last out.txt "x < 0.1"

# The two numbers are PyTorch's.
make_tiny
"$build/examples/custom" "$tiny" w >out.txt
expect_text out.txt "mish(1) is 0.8651, with the slope 1.0490"
expect_text w/epoch_2.pt "backbone.4.conv.weight"
expect_error 1 'unknown value "MishNet"' "$build/detc" detect w/epoch_2.pt data/shapes/JPEGImages

# Chance gets a third of the voxels right.
"$build/examples/sparse_unet" >out.txt
expect_last out.txt "x > 0.95"

# Two points at the origin, in the cell (30, 800, 0), and one at x = -1, which is out of range. The
# strides take that cell to (15, 400, 0), then to z = 7 and 8, then to 3 and 4, and last to 1.
{ head -c 32 /dev/zero && printf '\0\0\200\277' && head -c 12 /dev/zero; } >scan.bin
"$build/examples/second" scan.bin map.bin >out.txt
expect_text out.txt "3 points, 1 voxels, 1 sites in the map"
[ "$(wc -c <map.bin)" -eq $((256 * 200 * 176 * 4)) ] || fail "the map has the wrong size"
echo >>scan.bin
expect_error 1 "of 16 bytes each" "$build/examples/second" scan.bin map.bin

"${CC:-cc}" -std=c99 -pedantic-errors -fsyntax-only -I "$root/include" \
    "$root"/examples/{classifier,custom,regression,second,sparse_unet,vit}.c
if command -v "${CXX:-c++}" >/dev/null; then
    "${CXX:-c++}" -std=c++11 -pedantic-errors -fsyntax-only -I "$root/include" -x c++ \
        "$root"/examples/{classifier,regression}.c -include detc/extend.h
fi
