"""tests/cli/test_python.sh runs these. What the `detc` program prints is the expected result."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import BUILD, GPU, MASKS, TINY, cli, run

import detc


@pytest.fixture(scope="session", autouse=True)
def workplace(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("workplace"))
    run(BUILD / "make_shapes", "data/shapes", 8, 5, "--masks")


@pytest.fixture(scope="session")
def checkpoint(workplace):
    cli("train", TINY, "--work-dir", "boxes")
    return "boxes/epoch_2.pt"


@pytest.fixture(scope="session")
def mask_checkpoint(workplace):
    cli("train", MASKS, "--work-dir", "masks")
    return "masks/epoch_2.pt"


@pytest.fixture(scope="session")
def detector(checkpoint):
    return detc.Detector(checkpoint, GPU, score=0)


@pytest.fixture(scope="session")
def photos(workplace):
    """As PNG, which every decoder reads alike."""
    paths = []
    for jpeg in sorted(Path("data/shapes/JPEGImages").iterdir())[:3]:
        paths.append(f"{jpeg.stem}.png")
        Image.open(jpeg).save(paths[-1])
    return paths


@pytest.fixture
def rgb(photos):
    return np.array(Image.open(photos[0]))
