"""Sparse convolution for point clouds, with spconv 2's layers, names and weights.

>>> net = sparse.Sequential(sparse.SubMConv3d(4, 16, 3), sparse.BatchNorm(16), sparse.ReLU())
>>> y = sparse.Model(net)(sparse.SparseTensor(features, indices, (1, 41, 1600, 1408)))
>>> y.features, y.indices
"""

from ._layers import (
    BatchNorm,
    GlobalAvgPool,
    GlobalMaxPool,
    Linear,
    Module,
    ReLU,
    Sequential,
    SparseAvgPool2d,
    SparseAvgPool3d,
    SparseConv2d,
    SparseConv3d,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SparseMaxPool2d,
    SparseMaxPool3d,
    SubMConv2d,
    SubMConv3d,
    ToDense,
    ToSparse,
    Voxelize,
)
from ._model import Model, Points, SparseTensor
from ._tensor import Tensor

__all__ = [
    "BatchNorm",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "Linear",
    "Model",
    "Module",
    "Points",
    "ReLU",
    "Sequential",
    "SparseAvgPool2d",
    "SparseAvgPool3d",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseTensor",
    "SubMConv2d",
    "SubMConv3d",
    "Tensor",
    "ToDense",
    "ToSparse",
    "Voxelize",
]
