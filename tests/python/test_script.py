"""PyTorch computed the fixtures' outputs."""

import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import GPU, ROOT, cli, needs_libzip

import detc

FIXTURES = ROOT / "tests/fixtures/script"
pytestmark = needs_libzip


def array(name):
    return np.load(FIXTURES / f"{name}.npy")


def test_several_outputs_from_any_layout_and_thread():
    script = detc.Script(FIXTURES / "control_scripted.pt", GPU)
    script(array("wide0") + 1)
    inputs = [array("wide0"), array("wide_fortran_double")] * 3
    with ThreadPoolExecutor(3) as pool:
        for total, rest in pool.map(script, inputs):
            np.testing.assert_array_equal(total, array("wide1"))
            np.testing.assert_array_equal(rest, array("wide2"))


def test_defaults_bools_and_more_shapes_than_are_kept(tmp_path):
    model, out = FIXTURES / "encoder_scripted.pt", tmp_path / "out.npy"
    cli("script", model, FIXTURES / "sequences.npy", "None", FIXTURES / "padding.npy", "--out", out)
    script, sequences, padding = detc.Script(model, GPU), array("sequences"), array("padding")
    for copies in [*range(1, 11), 1]:
        output = script(np.tile(sequences, (copies, 1, 1)), None, np.tile(padding, (copies, 1)))
        np.testing.assert_allclose(output, np.tile(np.load(out), (copies, 1, 1)), atol=1e-5)


def zipped_again(path, extra=None):
    with (
        zipfile.ZipFile(FIXTURES / "control_scripted.pt") as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
        if extra:
            new.writestr("control_scripted/extra/zeros", extra)
    return path


def test_a_file_that_was_zipped_again(tmp_path):
    script = detc.Script(zipped_again(tmp_path / "again.pt"), GPU)
    np.testing.assert_array_equal(script(array("wide0"))[0], array("wide1"))
    with pytest.raises(detc.DataError, match="limit of 4 times its size and 32 MiB"):
        detc.Script(zipped_again(tmp_path / "swollen.pt", bytes(33 << 20)), GPU)


def test_misuse():
    with pytest.raises(detc.Error, match="lacks: sort, erfinv, lgamma"):
        detc.Script(FIXTURES / "missing.pt", GPU)
    with detc.Script(FIXTURES / "encoder_scripted.pt", GPU) as script:
        good = array("sequences")
        for bad in [
            [],
            [good] * 9,
            [good[..., :3]],
            ["text"],
            [[2**40]],
            [good[:0]],
            [np.ones([1] * 9)],
        ]:
            with pytest.raises(detc.Error):
                script(*bad)
        assert script(good).shape == good.shape
    with pytest.raises(detc.UsageError, match="closed"):
        script(good)
