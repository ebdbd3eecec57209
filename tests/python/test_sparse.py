"""The fixtures are spconv's, by tools/oracles/sparse_conv.py. nn/test_sparse*.c have each op."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import GPU

import detc
from detc import sparse

FIXTURES = Path(__file__).parent.parent / "fixtures/sparse"
SAVED = np.load(FIXTURES / "spconv.npz")
CLOUD = sparse.SparseTensor(SAVED["features"], SAVED["indices"], (2, 10, 12, 14))


def spconvs_model(**more):
    net = sparse.Sequential(
        stem=sparse.SubMConv3d(3, 6, (3, 1, 3), dilation=(1, 1, 2)),
        norm=sparse.BatchNorm(6, 1e-3, 0.01),
        pool=sparse.SparseMaxPool3d(2),
        down=sparse.SparseConv3d(6, 8, 3, 2, (0, 1, 1), bias=False),
        relu=sparse.ReLU(),
        mix=sparse.SubMConv3d(8, 5, 1),
        back=sparse.SparseInverseConv3d(5, 4, 3),
        up=sparse.SparseConvTranspose3d(4, 2, (2, 3, 2), 2, (0, 1, 0), capacity=2000),
        **more,
    )
    model = sparse.Model(net, GPU)
    model.load(FIXTURES / "spconv.pth")
    return model


def test_values_and_gradients_are_spconvs():
    model = spconvs_model()
    dy = np.zeros(np.moveaxis(SAVED["y"], 1, -1).shape)
    dy[tuple(SAVED["sites"].T)] = SAVED["dy"]
    found = model.gradients(CLOUD, dy[tuple(model(CLOUD).indices.T)])
    assert {f"grad.{name}" for name in found} == {n for n in SAVED if n.startswith("grad.")}
    for name, gradient in found.items():
        assert_allclose(gradient, SAVED[f"grad.{name}"], 1e-4, 1e-5, err_msg=name)
    assert_allclose(model.state_dict()["norm.running_var"], SAVED["running_var"], 1e-6)
    y = model(CLOUD)
    assert y.shape == dy.shape[:-1] and len(y.indices) == len(SAVED["sites"])
    assert_allclose(y.features, np.moveaxis(SAVED["y"], 1, -1)[tuple(y.indices.T)], 0, 1e-6)


def test_int8_is_close_and_saved_weights_load(tmp_path):
    model = spconvs_model(dense=sparse.ToDense())
    exact = model(CLOUD)
    model.quantize(CLOUD)
    assert 0 < np.linalg.norm(model(CLOUD) - exact) < 0.02 * np.linalg.norm(exact)
    model.gradients(CLOUD, exact)
    model.save(tmp_path / "moved.pt")
    other = spconvs_model()
    other.load(tmp_path / "moved.pt")
    assert_array_equal(
        other.state_dict()["norm.running_mean"], model.state_dict()["norm.running_mean"]
    )


class Classifier(sparse.Module):
    def __init__(self):
        self.voxels = sparse.Voxelize((1, 1, 1), (0, 0, 0, 8, 8, 8))
        self.stem = sparse.Sequential(sparse.SubMConv3d(3, 8, 3), sparse.BatchNorm(8))
        self.inner = sparse.SubMConv3d(8, 8, 3)
        self.head = sparse.Sequential(sparse.GlobalAvgPool(), sparse.Linear(16, 2))

    def forward(self, x):
        x = self.stem(self.voxels(x)).relu()
        return self.head(x.concat(x + self.inner(x).tanh()))


def test_a_module_of_ones_own_learns_from_points():
    random = np.random.default_rng(0)
    floor, wall = (
        random.uniform(0, 8, (n, 3)) * flat for n, flat in ((90, (1, 1, 0)), (70, (0, 1, 1)))
    )
    model = sparse.Model(Classifier(), GPU)
    losses = [model.train_step(sparse.Points(floor, wall), [0, 1], 0.01) for _ in range(40)]
    assert losses[-1] < losses[0] / 10
    assert model(sparse.Points(wall, wall[:40], floor)).argmax(1).tolist() == [1, 1, 0]
    assert "stem.0.weight" in model.state_dict()


def test_a_step_on_bad_data_leaves_the_weights_alone():
    net = sparse.Sequential(sparse.SubMConv3d(3, 4, 3), sparse.GlobalAvgPool(), sparse.Linear(4, 2))
    model = sparse.Model(net, GPU)
    for _ in range(3):
        model.train_step(CLOUD, [0, 1])
    before = model.state_dict()
    with pytest.raises(detc.DataError, match="outside the grid"):
        model.train_step(CLOUD._replace(indices=CLOUD.indices + 2), [0, 1])
    np.testing.assert_equal(model.state_dict(), before)
    model.train_step(CLOUD, [0, 1])
    assert (model.state_dict()["2.bias"] != before["2.bias"]).all()


def test_int8_follows_new_weights():
    net = sparse.Sequential(sparse.SubMConv3d(3, 4, 3), sparse.ReLU(), sparse.SubMConv3d(4, 2, 3))
    model = sparse.Model(net, GPU)
    model.quantize(CLOUD)
    labels = np.zeros(len(CLOUD.indices), int)
    before = model(CLOUD).features
    model.train_step(CLOUD, labels, 0.01)
    assert np.diff(model(CLOUD).features).mean() < np.diff(before).mean() - 0.02


def test_dense_arrays_and_empty_clouds():
    model = sparse.Model(sparse.Sequential(sparse.ToSparse(), sparse.SparseAvgPool2d(2)), GPU)
    y = model(np.array([[1, 0, 0, 0], [0, 5, 0, 0]]).reshape(1, 2, 4, 1))
    assert (y.features.tolist(), y.indices.tolist(), y.shape) == ([[3]], [[0, 0, 0]], (1, 1, 2))
    empty = sparse.SparseTensor(np.zeros((0, 3)), np.zeros((0, 4)), CLOUD.shape)
    assert spconvs_model()(empty).features.shape == (0, 2)


@pytest.mark.parametrize("int8", [False, True])
def test_a_max_pool_starts_from_zero_unless_told_not_to(int8):
    x = sparse.SparseTensor([[-127], [-2], [3]], [[0, 0, 0], [0, 1, 1], [0, 0, 2]], (1, 2, 4))
    for from_zero, maxima, dx in (True, [0, 3], [0, 0, 7]), (False, [-2, 3], [0, 5, 7]):
        pool = sparse.SparseMaxPool2d(2, from_zero=from_zero)
        model = sparse.Model(sparse.Sequential(pool, sparse.SubMConv2d(1, 1, 1, bias=False)), GPU)
        weight = model.state_dict()["1.weight"].item()
        assert_allclose(model.gradients(x, [[5], [7]])["input"].ravel() / weight, dx, 1e-6)
        if int8:
            model.quantize(x)
        assert_allclose(model(x).features.ravel() / weight, maxima, 0.01 if int8 else 1e-6)


def test_errors_name_the_cause_and_leave_the_model_usable():
    model = spconvs_model()
    before = model(CLOUD)
    features, indices, shape = CLOUD
    for x, error, text in [
        ((features[:2], indices[[0, 0]], shape), detc.DataError, "rows 0 and 1 have the same"),
        ((features, indices + 2, shape), detc.DataError, "outside the grid of 2 x 10 x 12 x 14"),
        ((features, indices.astype(np.int64) + 2**32, shape), detc.UsageError, "fit in 32 bits"),
        ((features, indices[:, 1:], shape), detc.UsageError, r"need indices \[n,4\]"),
        ((features[:, :2], indices, shape), detc.UsageError, "module stem: .* last axis is 3"),
    ]:
        with pytest.raises(error, match=text):
            model(sparse.SparseTensor(*x))
    with pytest.raises(detc.UsageError, match="was given 3 rows"):
        model.gradients(CLOUD, np.zeros((3, 2)))
    with pytest.raises(detc.UsageError, match="was given 3 rows"):
        model.train_step(CLOUD, [0, 1, 0])
    with pytest.raises(detc.DataError, match="but a capacity of 5"):
        sparse.Model(sparse.SparseMaxPool3d(2, capacity=5), GPU)(CLOUD)
    with pytest.raises(detc.UsageError, match="the model's capacity is 9"):
        sparse.Model(sparse.ReLU(), GPU, capacity=9)(CLOUD)
    with pytest.raises(detc.UsageError, match="kernel_size is one number or 2"):
        sparse.Model(sparse.SubMConv2d(1, 1, (3, 3, 3)), GPU)
    assert_array_equal(model(CLOUD).features, before.features)
