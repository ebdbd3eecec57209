#!/usr/bin/env bash
# ONNX Runtime computes what detc does, on each case that a suite exports with oracle_export or
# oracle_export_cases. DETC_PYTHON is as in test_onnx.sh.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
[ -n "${DETC_PYTHON:-}" ] || python3 -c 'import onnx, onnxruntime' 2>/dev/null ||
    skip "python3 lacks ONNX Runtime, and DETC_PYTHON names no other"

mapfile -t suites < <(grep -l oracle_export "$root"/tests/*/test_*.c | sed 's|.*/test_||; s|\.c$||')
(cd "$root" && DETC_ONNX_CASES=$scratch "$build/tests/detc_tests" "${suites[@]}")
"${DETC_PYTHON:-python3}" -B "$root/tools/oracles/onnx_functional.py" ./*.onnx
