"""spconv's benchmark: its two clouds, and its network in both libraries.

DATA is the folder test/data of github.com/traveller59/spconv.
"""

import pickle
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import spconv.pytorch as spconv
import torch
from numpy.typing import NDArray

from detc import sparse

WIDTHS = (3, 64, 96, 128, 160, 192, 224, 256)
RANGE, VOXEL = (-80, -80, -2, 80, 80, 6), (0.1, 0.1, 0.1)

if not torch.cuda.is_available():  # its CPU build asks for a CUDA stream in the backward pass
    spconv.ops.get_current_stream = lambda: 0


def points(data: Path) -> NDArray[Any]:
    return np.asarray(np.load(data / "benchmark-pc.npz")["pc"])


def small_cloud(data: Path) -> sparse.SparseTensor:
    features, indices, shape = pickle.loads((data / "test_spconv.pkl").read_bytes())
    return sparse.SparseTensor(features, indices, (1, *shape))


def large_cloud(data: Path) -> sparse.SparseTensor:
    """Eight copies of the scan, a metre apart, with the first point of each voxel."""
    copies = np.concatenate([points(data) + np.array([0, i, 0], np.float32) for i in range(8)])
    voxels: sparse.SparseTensor = sparse.Model(sparse.Voxelize(VOXEL, RANGE, 1))(
        sparse.Points(copies)
    )
    return voxels


def their_net(algorithm: Any = None) -> Any:
    layers = []
    for level, (narrow, wide) in enumerate(pairwise(WIDTHS)):
        options = {"bias": False, "indice_key": f"level{level}", "algo": algorithm}
        layers += [spconv.SparseMaxPool3d(2, 2, algo=algorithm)] if level else []
        layers += [spconv.SubMConv3d(width, wide, 3, **options) for width in (narrow, wide)]
    return spconv.SparseSequential(*layers)


def our_net(x: sparse.SparseTensor, spare: float = 0.1) -> sparse.Sequential:
    """Each level has room for that fraction more sites than x gives it."""
    layers: list[sparse.Module] = []
    cells, shape = x.indices[:, 1:].astype(np.int64), np.array(x.shape[1:])
    for level, (narrow, wide) in enumerate(pairwise(WIDTHS)):
        if level:
            cells, shape = cells // 2, shape // 2
            cells = cells[(cells < shape).all(1)]
            count = len(np.unique(np.ravel_multi_index(tuple(cells.T), tuple(shape))))
            layers.append(sparse.SparseMaxPool3d(2, capacity=int(count * (1 + spare))))
        layers += [sparse.SubMConv3d(width, wide, 3, bias=False) for width in (narrow, wide)]
    return sparse.Sequential(*layers)


def copy_weights(net: Any, model: sparse.Model) -> None:
    with tempfile.TemporaryDirectory() as folder:
        torch.save(net.state_dict(), Path(folder, "net.pth"))
        model.load(Path(folder, "net.pth"))


def their_input(x: sparse.SparseTensor, device: str, dtype: Any) -> tuple[Any, ...]:
    """The arguments of spconv.SparseConvTensor."""
    features = torch.tensor(x.features, device=device, dtype=dtype, requires_grad=True)
    return features, torch.tensor(x.indices, device=device).int(), list(x.shape[1:]), x.shape[0]


def rows_in(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
    """For each of our sites, its row among theirs. The two must have the same."""
    own, other = np.lexsort(ours.T), np.lexsort(theirs.T)
    if not np.array_equal(ours[own], theirs[other]):
        raise SystemExit(f"the sites differ: there are {len(ours)}, and spconv has {len(theirs)}")
    return np.asarray(other[np.argsort(own)])


def error(ours: NDArray[Any], theirs: Any) -> float:
    """The length of the difference, as a fraction of that of their values."""
    wanted = torch.as_tensor(theirs).detach().cpu().double().numpy()
    return float(np.linalg.norm(ours - wanted) / np.linalg.norm(wanted))
