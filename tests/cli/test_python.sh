#!/usr/bin/env bash
# Runs tests/python against this build. Arguments for pytest go in PYTEST_ADDOPTS.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
! grep -qE 'DETC_SANITIZE(_THREADS)?:BOOL=ON' "$build/CMakeCache.txt" ||
    skip "Python cannot load a library that was built with a sanitizer"

export DETC_BUILD_DIR=$build DETC_TEST_DEVICE=$device PYTHONPATH=$root/python
export PYTHONDONTWRITEBYTECODE=1
for python in python3 /usr/bin/python3; do
    "$python" -c 'import numpy, PIL, pytest' 2>/dev/null || continue
    "$python" -m pytest -q -rs -p no:cacheprovider --basetemp "$scratch/pytest" "$root/tests/python"
    exit
done
skip "python3 lacks NumPy, Pillow or pytest"
