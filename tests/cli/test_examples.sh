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

"${CC:-cc}" -std=c99 -pedantic-errors -fsyntax-only -I "$root/include" \
    "$root"/examples/{classifier,custom,regression,vit}.c
if command -v "${CXX:-c++}" >/dev/null; then
    "${CXX:-c++}" -std=c++11 -pedantic-errors -fsyntax-only -I "$root/include" -x c++ \
        "$root"/examples/{classifier,regression}.c -include detc/extend.h
fi
