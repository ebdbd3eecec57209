"""The tensors that a module's `forward` is given, while a model records it."""

from collections.abc import Iterable
from ctypes import Array, c_int, c_void_p
from dataclasses import dataclass

from .._arguments import c_count
from .._handles import Context
from ._functions import lib


def c_ints(name: str, values: Iterable[int]) -> "Array[c_int]":
    checked = [c_count(name, value) for value in values]
    return (c_int * len(checked))(*checked)


@dataclass
class Recording:
    context: Context
    tape: int
    modules: dict[int, int]  # the library's, by the id of ours
    # Where the input is points: their count, their samples and the batch's size.
    points: tuple[int, int, int] | None = None


class Tensor:
    """A tensor that is being recorded, and so has no values yet. Ops keep a sparse one sparse."""

    def __init__(self, recording: Recording, pointer: int) -> None:
        recording.context.check()
        self.recording = recording
        self._as_parameter_ = pointer  # what ctypes passes in its place

    def apply(self, function: str, *arguments: object) -> "Tensor":
        """Calls a function of the library on the tape, this tensor and those arguments."""
        return Tensor(self.recording, getattr(lib, function)(self.recording.tape, self, *arguments))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a sparse tensor is its capacity and its channels."""
        return tuple(lib.dc_tensor_dim(self, axis) for axis in range(lib.dc_tensor_rank(self)))

    @property
    def grid(self) -> tuple[int, ...]:
        """A sparse tensor's batch size and spatial shape; empty for any other."""
        return tuple(side for axis in range(4) if (side := lib.dc_sparse_dim(self, axis)))

    def add(self, other: "Tensor", capacity: int = 0) -> "Tensor":
        """The sum of two sparse tensors, on the sites of either."""
        return self.apply("dc_sparse_add", other, c_count("capacity", capacity))

    def __add__(self, other: "Tensor") -> "Tensor":
        return self.add(other)

    def __mul__(self, other: "Tensor") -> "Tensor":
        return self.apply("dc_mul", other)

    def concat(self, other: "Tensor") -> "Tensor":
        """The channels of both, which have the same sites."""
        both = (c_void_p * 2)(self._as_parameter_, other._as_parameter_)
        return Tensor(self.recording, lib.dc_concat(self.recording.tape, 2, both, -1))

    def relu(self) -> "Tensor":
        return self.apply("dc_relu")

    def leaky_relu(self, slope: float = 0.01) -> "Tensor":
        return self.apply("dc_leaky_relu", slope)

    def gelu(self) -> "Tensor":
        return self.apply("dc_gelu")

    def silu(self) -> "Tensor":
        return self.apply("dc_silu")

    def sigmoid(self) -> "Tensor":
        return self.apply("dc_sigmoid")

    def tanh(self) -> "Tensor":
        return self.apply("dc_tanh")
