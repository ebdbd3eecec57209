#!/usr/bin/env bash
# usage: tools/check_wheel.sh wheel|git [CMAKE_OPTION]...
# Installs the Python package into a new virtual environment outside the checkout: from a wheel, or
# from the git URL of the last commit. There it trains the demo briefly, and detects.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
[[ ${1:-} =~ ^(wheel|git)$ ]] || die "usage: $0 wheel|git [CMAKE_OPTION]..."

[ -x "$root/build/make_shapes" ] || build_project "$root/build"
install_packages git python3-venv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset DETC_BUILD_DIR PYTHONPATH
export CMAKE_ARGS="${*:2}" CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

heading "Installing from $1"
python3 -m venv venv
if [ "$1" = wheel ]; then
    venv/bin/pip wheel --no-deps "$root"
    ls -sh detc-*.whl
    venv/bin/pip install detc-*.whl
else
    venv/bin/pip install "git+file://$root@$(git -C "$root" rev-parse HEAD)"
fi

heading "Training and detecting"
"$root/build/make_shapes" data/shapes 8 2
venv/bin/python - <<'PYTHON'
import json, subprocess
from importlib import metadata, resources
from pathlib import Path

import detc

assert detc.__version__ == metadata.version("detc")
assert resources.files("detc").joinpath("py.typed").is_file()
assert detc.check("data/shapes").errors == 0
run = detc.train("detc:shapes", "w", overrides={"total_epochs": 1})
image = min(Path("data/shapes/JPEGImages").iterdir())
result = detc.Detector(run.checkpoint, score=0)(image)
result.save("drawn.png")
print(result)

command = ["venv/bin/detc", "detect", run.checkpoint, image, "--json", "--score", "0"]
rows = json.loads(subprocess.check_output(command))
assert rows and [row["label"] for row in rows] == result.names
PYTHON
