"""Descriptions of networks. They hold no values: a Model makes the library's modules from them."""

from collections.abc import Iterator, Sequence
from ctypes import Array, c_float, c_int
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from .._arguments import Size, c_count
from .._errors import UsageError
from ._functions import lib
from ._tensor import Tensor, c_ints


class Module:
    """A part of a network. Give a subclass modules as attributes, and a `forward` that calls them.

    The attributes name the weights, as in PyTorch. `forward` runs only to be recorded: once for
    each capacity and kind of call.
    """

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x)

    def children(self) -> Iterator[tuple[str, "Module"]]:
        return ((name, part) for name, part in vars(self).items() if isinstance(part, Module))

    def add_to(self, parent: int, name: bytes) -> int:
        """Makes the library's module, without its children."""
        return int(lib.dc_nn_sequential(parent, name) or 0)


class Sequential(Module):
    """Applies modules in turn. They are named by their positions, or by their keywords."""

    def __init__(self, *modules: Module, **named: Module) -> None:
        self._parts = {**{str(i): module for i, module in enumerate(modules)}, **named}
        for part in self._parts.values():
            if not isinstance(part, Module):
                raise UsageError(f"a Sequential holds modules of detc.sparse, not {part!r}")

    def children(self) -> Iterator[tuple[str, Module]]:
        return iter(self._parts.items())

    def forward(self, x: Tensor) -> Tensor:
        for part in self._parts.values():
            x = part(x)
        return x


# Modules that the library has


class _Layer(Module):
    def forward(self, x: Tensor) -> Tensor:
        recording = x.recording
        if id(self) not in recording.modules:
            raise UsageError(
                f"this {type(self).__name__} is no part of the model; make it an attribute of a "
                "module, or put it in a Sequential"
            )
        return Tensor(recording, lib.dc_forward(recording.tape, recording.modules[id(self)], x))


@dataclass
class Linear(_Layer):
    in_features: int
    out_features: int
    bias: bool = True

    def add_to(self, parent: int, name: bytes) -> int:
        widths = c_ints("a width", (self.in_features, self.out_features))
        return int(lib.dc_nn_linear(parent, name, *widths, self.bias) or 0)


@dataclass
class BatchNorm(_Layer):
    """PyTorch's BatchNorm1d, over the sites that a tensor has."""

    num_features: int
    eps: float = 1e-5
    momentum: float = 0.1

    def add_to(self, parent: int, name: bytes) -> int:
        width = c_count("num_features", self.num_features)
        return int(lib.dc_nn_batch_norm_general(parent, name, width, self.eps, self.momentum) or 0)


class _Window(_Layer):
    axes: ClassVar[int]

    def sizes(self, *names: str) -> "list[Array[c_int]]":
        """Those attributes, each with a number for each axis."""
        lists = []
        for name in names:
            size = getattr(self, name)
            sides = list(size) if hasattr(size, "__len__") else [size] * self.axes
            if len(sides) != self.axes:
                raise UsageError(f"{name} is one number or {self.axes}, not {size!r}")
            lists.append(c_ints(name, sides))
        return lists


@dataclass
class _Conv(_Window):
    in_channels: int
    out_channels: int
    kernel_size: Size

    def make(self, function: str, parent: int, name: bytes, *rest: object) -> int:
        widths = c_ints("a number of channels", (self.in_channels, self.out_channels))
        size = self.sizes("kernel_size")
        return int(getattr(lib, function)(parent, name, *widths, self.axes, *size, *rest) or 0)


@dataclass(kw_only=True)
class _SubMConv(_Conv):
    dilation: Size = 1
    bias: bool = True

    def add_to(self, parent: int, name: bytes) -> int:
        return self.make("dc_nn_submanifold_conv", parent, name, *self.sizes("dilation"), self.bias)


@dataclass
class _SparseConv(_Conv):
    stride: Size = 1
    padding: Size = 0
    dilation: Size = 1
    _: KW_ONLY
    bias: bool = True
    capacity: int = 0

    def add_to(self, parent: int, name: bytes) -> int:
        sizes = self.sizes("stride", "padding", "dilation")
        capacity = c_count("capacity", self.capacity)
        return self.make("dc_nn_sparse_conv", parent, name, *sizes, self.bias, capacity)


@dataclass(kw_only=True)
class _SparseConvTranspose(_SparseConv):
    output_padding: Size = 0

    def add_to(self, parent: int, name: bytes) -> int:
        sizes = self.sizes("stride", "padding", "output_padding", "dilation")
        capacity = c_count("capacity", self.capacity)
        return self.make("dc_nn_sparse_conv_transpose", parent, name, *sizes, self.bias, capacity)


@dataclass(kw_only=True)
class _SparseInverseConv(_Conv):
    bias: bool = True

    def add_to(self, parent: int, name: bytes) -> int:
        return self.make("dc_nn_sparse_inverse_conv", parent, name, self.bias)


@dataclass
class _Pool(_Window):
    kernel_size: Size
    stride: Size | None = None
    padding: Size = 0
    dilation: Size = 1
    _: KW_ONLY
    capacity: int = 0

    def make(self, function: str, parent: int, name: bytes, *rest: object) -> int:
        stride = "kernel_size" if self.stride is None else "stride"
        sizes = self.sizes("kernel_size", stride, "padding", "dilation")
        capacity = c_count("capacity", self.capacity)
        return int(getattr(lib, function)(parent, name, self.axes, *sizes, *rest, capacity) or 0)


@dataclass(kw_only=True)
class _MaxPool(_Pool):
    """With `from_zero` no result is below 0, as in spconv."""

    from_zero: bool = True

    def add_to(self, parent: int, name: bytes) -> int:
        return self.make("dc_nn_sparse_max_pool", parent, name, self.from_zero)


class _AvgPool(_Pool):
    def add_to(self, parent: int, name: bytes) -> int:
        return self.make("dc_nn_sparse_avg_pool", parent, name)


class SubMConv2d(_SubMConv):
    axes = 2


class SubMConv3d(_SubMConv):
    axes = 3


class SparseConv2d(_SparseConv):
    axes = 2


class SparseConv3d(_SparseConv):
    axes = 3


class SparseConvTranspose2d(_SparseConvTranspose):
    axes = 2


class SparseConvTranspose3d(_SparseConvTranspose):
    axes = 3


class SparseInverseConv2d(_SparseInverseConv):
    axes = 2


class SparseInverseConv3d(_SparseInverseConv):
    axes = 3


class SparseMaxPool2d(_MaxPool):
    axes = 2


class SparseMaxPool3d(_MaxPool):
    axes = 3


class SparseAvgPool2d(_AvgPool):
    axes = 2


class SparseAvgPool3d(_AvgPool):
    axes = 3


# Ops as modules


class ReLU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu()


class GlobalMaxPool(Module):
    """Gives a dense [N,C]."""

    def forward(self, x: Tensor) -> Tensor:
        return x.apply("dc_sparse_global_max_pool")


class GlobalAvgPool(Module):
    """Gives a dense [N,C]."""

    def forward(self, x: Tensor) -> Tensor:
        return x.apply("dc_sparse_global_avg_pool")


class ToDense(Module):
    """Gives [N,H,W,C] or [N,D,H,W,C]."""

    def forward(self, x: Tensor) -> Tensor:
        return x.apply("dc_sparse_to_dense")


@dataclass
class ToSparse(Module):
    """The cells of [N,H,W,C] or [N,D,H,W,C] that are not all zeros. A capacity of 0 holds all."""

    capacity: int = 0

    def forward(self, x: Tensor) -> Tensor:
        return x.apply("dc_sparse_from_dense", c_count("capacity", self.capacity))


@dataclass
class Voxelize(Module):
    """Turns a model's Points into voxels, each the mean of its first `max_points` points.

    `voxel_size` is along x, y and z. `point_range` has the lowest of those and then the highest,
    and crops the cloud. The grid's axes are z, y and x.
    """

    voxel_size: Sequence[float]
    point_range: Sequence[float]
    max_points: int = 5
    capacity: int = 0

    def forward(self, x: Tensor) -> Tensor:
        if x.recording.points is None:
            raise UsageError("a model that voxelises takes detc.sparse.Points")
        if len(self.voxel_size) != 3 or len(self.point_range) != 6:
            raise UsageError("voxel_size has 3 numbers, and point_range has 6")
        bounds = (c_float * 6)(*self.point_range), (c_float * 3)(*self.voxel_size)
        limits = c_count("max_points", self.max_points), c_count("capacity", self.capacity)
        return x.apply("dc_voxelize", *x.recording.points, *bounds, *limits, None, None)
