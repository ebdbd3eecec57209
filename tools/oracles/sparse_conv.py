"""Compares detc.sparse with spconv 2, and with PyTorch's dense convolution.

usage: sparse_conv.py fixtures                          writes tests/fixtures/sparse
       sparse_conv.py dense [--gpu N]                   random windows, against PyTorch
       sparse_conv.py cloud DATA [--strided] [--gpu N]  spconv's benchmark network on its own cloud
       sparse_conv.py second DATA PROGRAM [--gpu N]     examples/second.c on that cloud

Needs torch, spconv and detc. Set OMP_NUM_THREADS=1 for spconv's CPU build.
"""

import argparse
import subprocess
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import spconv.pytorch as spconv
import spconv_benchmark as benchmark
import torch
from spconv.pytorch.utils import PointToVoxel
from spconv_benchmark import error
from torch import nn
from torch.nn import functional

from detc import sparse

FIXTURES = Path(__file__).resolve().parents[2] / "tests/fixtures/sparse"


def random_cloud(shape: tuple[int, ...], channels: int, share: float) -> sparse.SparseTensor:
    indices = torch.nonzero(torch.rand(shape) < share)
    indices = indices[torch.randperm(len(indices))].int().numpy()
    return sparse.SparseTensor(torch.randn(len(indices), channels).numpy(), indices, shape)


def fixtures() -> None:
    """tests/python/test_sparse.py has the same network."""
    net = spconv.SparseSequential(
        OrderedDict(
            stem=spconv.SubMConv3d(3, 6, (3, 1, 3), dilation=(1, 1, 2)),
            norm=nn.BatchNorm1d(6, 1e-3, 0.01),
            pool=spconv.SparseMaxPool3d(2, 2, indice_key="pool"),
            down=spconv.SparseConv3d(6, 8, 3, 2, (0, 1, 1), bias=False, indice_key="down"),
            relu=nn.ReLU(),
            mix=spconv.SubMConv3d(8, 5, 1),
            back=spconv.SparseInverseConv3d(5, 4, 3, indice_key="down"),
            up=spconv.SparseConvTranspose3d(4, 2, (2, 3, 2), 2, (0, 1, 0)),
        )
    )
    x = random_cloud((2, 10, 12, 14), 3, 0.03)
    FIXTURES.mkdir(exist_ok=True)
    torch.save(net.state_dict(), FIXTURES / "spconv.pth")
    given = benchmark.their_input(x, "cpu", torch.float32)
    y = net(spconv.SparseConvTensor(*given))
    dy = torch.randn(y.features.shape)
    y.features.backward(dy)
    arrays: dict[str, Any] = {"features": x.features, "indices": x.indices}
    arrays |= {"sites": y.indices, "dy": dy}
    arrays |= {f"grad.{name}": p.grad for name, p in net.named_parameters()}
    arrays |= {"grad.input": given[0].grad, "running_var": net.norm.running_var}
    net.norm.eval()  # alone, since on the CPU a convolution that evaluates can have no bias
    arrays["y"] = net(spconv.SparseConvTensor(*given)).dense().detach()
    np.savez_compressed(FIXTURES / "spconv.npz", **arrays)


def dense_case(axes: int, transposed: bool, gpu: int | None) -> list[float]:
    def draw(low: int, high: int) -> tuple[int, ...]:
        return tuple(torch.randint(low, high + 1, (axes,)).tolist())

    size, stride, pad, dilation = draw(2, 3), draw(1, 3), draw(0, 2), draw(1, 2)
    x = random_cloud((2, *draw(6, 10)), 5, 0.15)
    name = f"SparseConv{'Transpose' * transposed}{axes}d"
    layer = getattr(sparse, name)(5, 7, size, stride, pad, dilation, bias=False, capacity=30000)
    model = sparse.Model(sparse.Sequential(layer, sparse.ToDense()), gpu)
    weight = torch.tensor(model.state_dict()["0.weight"], dtype=torch.double, requires_grad=True)
    features = torch.tensor(x.features, dtype=torch.double, requires_grad=True)
    grid = features.new_zeros(*x.shape, 5).index_put(tuple(torch.tensor(x.indices).T), features)
    function = getattr(functional, f"conv{'_transpose' * transposed}{axes}d")
    filters = weight.movedim(-1, 0 if transposed else 1)
    y = function(grid.movedim(-1, 1), filters, None, stride, pad, dilation=dilation).movedim(1, -1)
    dy = torch.randn(y.shape)
    y.backward(dy.double())
    found = model.gradients(x, dy.numpy())
    pairs = (model(x), y), (found["input"], features.grad), (found["0.weight"], weight.grad)
    return [error(ours, theirs) for ours, theirs in pairs]


def dense(gpu: int | None) -> dict[str, float]:
    errors = np.max([dense_case(2 + i % 2, i % 4 > 1, gpu) for i in range(40)], 0)
    return dict(zip(("values", "input's gradient", "weight's gradient"), errors, strict=True))


def cloud(data: Path, gpu: int | None, strided: bool) -> dict[str, float]:
    """Rounding can change which of two values is a pool's maximum, and so where its gradient goes.
    With `strided`, convolutions take the pools' place."""
    x, device = benchmark.small_cloud(data), "cpu" if gpu is None else f"cuda:{gpu}"
    parts = dict(benchmark.our_net(x).children())
    net = benchmark.their_net()
    if strided:
        for name, width in zip(list(parts)[2::3], benchmark.WIDTHS[1:], strict=False):
            parts[name] = sparse.SparseConv3d(width, width, 2, 2, bias=False)
            setattr(net, name, spconv.SparseConv3d(width, width, 2, 2, bias=False))
    net, model = net.to(device), sparse.Model(sparse.Sequential(**parts), gpu)
    benchmark.copy_weights(net, model)
    given = benchmark.their_input(x, device, torch.float32)
    theirs, ours = net(spconv.SparseConvTensor(*given)), model(x)
    rows = benchmark.rows_in(ours.indices, theirs.indices.cpu().numpy())
    dy = torch.randn(theirs.features.shape)
    theirs.features.backward(dy.to(device))
    found = model.gradients(x, dy.numpy()[rows])
    return {
        "values": error(ours.features, theirs.features[rows]),
        "input's gradient": error(found["input"], given[0].grad),
        "worst weight's gradient": max(error(found[n], p.grad) for n, p in net.named_parameters()),
    }


def second_backbone() -> Any:
    def block(conv: Any) -> Any:
        norm = nn.BatchNorm1d(conv.out_channels, 1e-3, None)  # one batch sets its statistics
        return spconv.SparseSequential(conv, norm, nn.ReLU())

    def same(narrow: int, wide: int) -> Any:
        return block(spconv.SubMConv3d(narrow, wide, 3, bias=False))

    def stage(narrow: int, wide: int, pad_z: int) -> Any:
        down = block(spconv.SparseConv3d(narrow, wide, 3, 2, (pad_z, 1, 1), bias=False))
        return spconv.SparseSequential(down, same(wide, wide), same(wide, wide))

    return spconv.SparseSequential(
        OrderedDict(
            conv_input=same(4, 16),
            conv1=spconv.SparseSequential(same(16, 16)),
            conv2=stage(16, 32, 1),
            conv3=stage(32, 64, 1),
            conv4=stage(64, 64, 0),
            conv_out=block(spconv.SparseConv3d(64, 128, (3, 1, 1), (2, 1, 1), bias=False)),
        )
    )


def second(data: Path, program: str, gpu: int | None) -> dict[str, float]:
    """The cloud is lowered to KITTI's height, and given random reflectances."""
    xyz = torch.tensor(benchmark.points(data)) - torch.tensor([0, 0, 1.73])
    scan, device = torch.cat([xyz, torch.rand(len(xyz), 1)], 1), "cpu" if gpu is None else gpu
    voxelize = PointToVoxel([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 4, len(scan), 5)
    voxels, cells, counts = (part.to(device) for part in voxelize(scan))
    given = voxels.sum(1) / counts[:, None], functional.pad(cells, (1, 0)), [41, 1600, 1408], 1
    net = second_backbone().to(device)
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        net(spconv.SparseConvTensor(*given))
        theirs = net.eval()(spconv.SparseConvTensor(*given)).dense()
        paths = [Path(folder, name) for name in ("scan.bin", "map.bin", "net.pth")]
        scan.numpy().tofile(paths[0])
        torch.save(net.state_dict(), paths[2])
        subprocess.run([program, *paths, *([] if gpu is None else [str(gpu)])], check=True)
        return {"map": error(np.fromfile(paths[1], np.float32), theirs.flatten())}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=("fixtures", "dense", "cloud", "second"))
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("program", nargs="?")
    parser.add_argument("--gpu", type=int)
    parser.add_argument("--strided", action="store_true", help="cloud: without its pools")
    options = parser.parse_args()
    torch.manual_seed(0)
    if options.check == "fixtures":
        return fixtures()
    if options.check == "dense":
        errors = dense(options.gpu)
    elif options.check == "cloud":
        errors = cloud(options.data, options.gpu, options.strided)
    else:
        errors = second(options.data, options.program, options.gpu)
    for name, value in errors.items():
        print(f"{options.check}: {name}: relative error {value:.1e}")


if __name__ == "__main__":
    main()
