import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BUILD = Path(os.environ["DETC_BUILD_DIR"])
ROOT = Path(__file__).resolve().parents[2]
TINY = ROOT / "tests/engine/tiny.json"
MASKS = ROOT / "tests/engine/tiny_masks.json"
GPU = 0 if os.environ.get("DETC_TEST_DEVICE") == "0" else None

needs_libzip = pytest.mark.skipif(
    "DETC_ZIP_CODEC_FOUND:INTERNAL=1" not in (BUILD / "CMakeCache.txt").read_text(),
    reason="this build has no libzip",
)


def run(*command, **environment):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=300, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def python(code, *arguments, **environment):
    return run(sys.executable, "-c", code, *arguments, **environment)


def cli(*words):
    takes_gpu = GPU is not None and words[0] in ("train", "test", "detect")
    return run(BUILD / "detc", *words, *(["--gpu", GPU] if takes_gpu else []))


def cli_rows(checkpoint, *words):
    return json.loads(cli("detect", checkpoint, "--json", "--score", 0, *words))


def assert_rows(result, rows):
    assert rows
    assert result.names == [row["label"] for row in rows]
    np.testing.assert_allclose(result.scores, [row["score"] for row in rows], rtol=1e-6)
    corners = [(x, y, x + w, y + h) for x, y, w, h in (row["bbox"] for row in rows)]
    np.testing.assert_allclose(result.boxes, corners, atol=1e-3)


def assert_same(result, expected):
    assert len(expected) > 0
    assert result.names == expected.names
    np.testing.assert_array_equal(result.boxes, expected.boxes)
    np.testing.assert_array_equal(result.scores, expected.scores)
