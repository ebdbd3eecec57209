"""A network with its values on a device, which records each kind of call once and replays it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_void_p
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import F32, I32, PathLike, c_count, c_gpu, c_precision, c_text
from .._errors import UsageError
from .._handles import Context, Handle
from .._images import address
from ._functions import lib
from ._layers import Module, Sequential
from ._tensor import Recording, Tensor, c_ints

_FLOAT, _CALIBRATE, _INT8 = range(3)  # dc_sparse_mode
_LEAST_CAPACITY, _MOST_PLANS = 1024, 8

_T = TypeVar("_T")
_Kind = Literal["predict", "count", "calibrate", "gradients", "train"]


class SparseTensor(NamedTuple):
    """Features [n,C] at indices [n,len(shape)], each a sample and then its cell.

    `shape` is that of the grid: (N, H, W) or (N, D, H, W).
    """

    features: NDArray[Any]
    indices: NDArray[Any]
    shape: tuple[int, ...]


class Points:
    """A batch of clouds for Voxelize, each [n,C] and starting with x, y and z."""

    def __init__(self, *clouds: ArrayLike) -> None:
        arrays = [_floats("a cloud", cloud) for cloud in clouds]
        if len({a.shape[1:] for a in arrays}) != 1 or arrays[0].ndim != 2:
            raise UsageError("Points takes one or more clouds [n,C], all with the same C")
        self.batch = len(arrays)
        self.values = np.concatenate(arrays)
        self.samples = np.repeat(np.arange(self.batch, dtype=np.int32), [len(a) for a in arrays])


Input = SparseTensor | Points | ArrayLike


def _floats(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise UsageError(f"{name} must hold numbers, not {array.dtype}")
    return np.ascontiguousarray(array, np.float32)


def _integers(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.size and (
        array.dtype.kind not in "iu" or not -(2**31) <= int(array.min()) <= int(array.max()) < 2**31
    ):
        raise UsageError(f"{name} must be integers that fit in 32 bits")
    return np.ascontiguousarray(array, np.int32)


def _padded(array: NDArray[Any], rows: int, value: int = 0) -> NDArray[Any]:
    whole = np.full((rows, *array.shape[1:]), value, array.dtype)
    whole[: len(array)] = array
    return whole


def _new(r: Recording, shape: Sequence[int], of_integers: bool) -> Tensor:
    dtype, dims = I32 if of_integers else F32, c_ints("a size", shape)
    return Tensor(r, lib.dc_tensor_new_as(r.tape, dtype, len(dims), dims, None))


def _kept(tensor: Tensor) -> Tensor:
    lib.dc_keep(tensor)
    return tensor


def _read(tape: int, tensor: Tensor) -> NDArray[Any]:
    array = np.empty(tensor.shape, np.int32 if lib.dc_tensor_dtype(tensor) == I32 else np.float32)
    lib.dc_read(tape, tensor, address(array))
    tensor.recording.context.check()
    return array


class _Given(NamedTuple):
    """An input as the device takes it: values, and unless it is dense their places and count."""

    arrays: list[NDArray[Any]]
    grid: tuple[int, ...] = ()  # of a sparse tensor
    batch: int = 0  # of points

    @staticmethod
    def of(x: Input, capacity: int) -> "_Given":
        if isinstance(x, Points):
            values, places, grid, batch = x.values, x.samples, tuple[int, ...](), x.batch
        elif isinstance(x, SparseTensor):
            values, places = _floats("features", x.features), _integers("indices", x.indices)
            grid, batch = tuple(c_ints("a grid's side", x.shape)), 0
            if values.ndim != 2 or places.shape != (len(values), len(grid)):
                raise UsageError(
                    f"features [n,C] on a grid {grid} need indices [n,{len(grid)}], but the two "
                    f"are {values.shape} and {places.shape}"
                )
        else:
            return _Given([_floats("the input", x)])
        rows = capacity or max(1 << (len(values) - 1).bit_length(), _LEAST_CAPACITY)
        if len(values) > rows:
            raise UsageError(
                f"the input has {len(values)} rows, and the model's capacity is {rows}"
            )
        used = np.array([len(values)], np.int32)
        return _Given([_padded(values, rows), _padded(places, rows), used], grid, batch)


@dataclass
class _Step:
    """A plan, and the tensors of its tape that are written and read."""

    tape: int
    inputs: list[Tensor]
    output: Tensor
    indices: Tensor | None = None  # of a sparse output, as the count is
    count: Tensor | None = None
    target: Tensor | None = None  # labels, or the output's gradient
    loss: Tensor | None = None
    gradients: dict[str, Tensor] = field(default_factory=dict)
    plan: Handle | None = None  # which owns the rest

    def result(self) -> SparseTensor | NDArray[Any]:
        if not self.indices or not self.count:
            return _read(self.tape, self.output)
        used = _read(self.tape, self.count)[0]
        features, indices = (
            _read(self.tape, self.output)[:used],
            _read(self.tape, self.indices)[:used],
        )
        return SparseTensor(features, indices, self.output.grid)

    def write_target(self, values: NDArray[Any]) -> None:
        assert self.target
        shape = self.target.shape
        fits = values.ndim == len(shape) and values.shape[1:] == shape[1:]
        if not fits or (len(values) > shape[0] if self.count else len(values) != shape[0]):
            raise UsageError(f"an array {values.shape} does not suit an output {self.output.shape}")
        if values.dtype == np.int32 and values.max(initial=0) >= self.output.shape[-1]:
            raise UsageError(f"a label is {values.max()}, of {self.output.shape[-1]} classes")
        whole = _padded(values, shape[0], -1 if values.dtype == np.int32 else 0)
        lib.dc_write(self.tape, self.target, address(whole))


class _Network:
    """A Model's handles and plans, which one thread uses at a time."""

    def __init__(
        self, net: Module, gpu: int, precision: int, seed: int, weight_decay: float
    ) -> None:
        self.net, self.weight_decay = net, weight_decay
        self.context = context = Context()
        self.device = context.own(
            lib.dc_device_new_at(context, gpu, precision), lib.dc_device_close
        )
        self.modules: dict[int, int] = {}
        with self.entered():
            self.root = context.own(
                lib.dc_module_new(self.device, seed), lib.dc_module_free, self.device
            )
            self.add_children(net, self.root.pointer)
        self.optimizer: Handle | None = None
        self.floats: Sequence[Module] | None = None  # once it is quantised, those that are not
        self.steps: dict[object, _Step] = {}

    @contextmanager
    def entered(self) -> Iterator[None]:
        try:
            lib.dc_device_enter(self.device)
            yield
        finally:
            lib.dc_device_leave(self.device)

    def add_children(self, module: Module, pointer: int) -> None:
        for name, child in module.children():
            if id(child) not in self.modules:
                self.modules[id(child)] = child.add_to(pointer, c_text(name))
                self.context.check()
                self.add_children(child, self.modules[id(child)])

    def names(self) -> list[bytes]:
        return list(takewhile(bool, (lib.dc_module_tensor_name(self.root, i) for i in count())))

    @contextmanager
    def tape(self) -> Iterator[Recording]:
        recording = Recording(self.context, lib.dc_tape_new(self.device), self.modules)
        try:
            yield recording
        finally:
            lib.dc_tape_free(recording.tape)
        self.context.check()

    def state(self) -> dict[str, NDArray[Any]]:
        with self.tape() as r:
            tensors = {
                n: Tensor(r, lib.dc_module_tensor(r.tape, self.root, n)) for n in self.names()
            }
            return {name.decode(): _read(r.tape, x) for name, x in tensors.items()}

    def transfer(self, function: Callable[..., int], path: bytes) -> None:
        with self.tape() as r:
            function(r.tape, self.root, None, path)

    def set_modes(self, kind: _Kind) -> None:
        lib.dc_module_train(self.root, kind in ("gradients", "train"))
        lib.dc_sparse_set_mode(self.root, _CALIBRATE if kind == "calibrate" else _FLOAT)
        if kind == "predict" and self.floats is not None:
            lib.dc_sparse_set_mode(self.root, _INT8)
            for module in self.floats:
                lib.dc_sparse_set_mode(self.modules[id(module)], _FLOAT)

    def record(self, r: Recording, kind: _Kind, given: _Given) -> _Step:
        self.set_modes(kind)
        lib.dc_enable_grad(r.tape, kind in ("gradients", "train"))
        inputs = [_new(r, array.shape, array.dtype == np.int32) for array in given.arrays]
        x = inputs[0].apply("dc_require_grad") if kind == "gradients" else inputs[0]
        if given.batch:
            r.points = inputs[2]._as_parameter_, inputs[1]._as_parameter_, given.batch
        elif len(inputs) > 1:
            x = x.apply("dc_sparse_tensor", *inputs[1:], len(given.grid), c_ints("", given.grid))
        y = self.net(x)
        if not isinstance(y, Tensor) or y.recording is not r:
            raise UsageError(f"forward must return a tensor that it computed, not {y!r}")
        step = _Step(r.tape, inputs, y if kind == "count" else _kept(y))
        if y.grid:
            step.indices = _kept(y.apply("dc_sparse_coordinates"))
            step.count = _kept(y.apply("dc_sparse_count"))
        if kind == "train":
            step.target = _new(r, y.shape[:-1], True)
            step.loss = _kept(y.apply("dc_cross_entropy", step.target))
            lib.dc_minimize(r.tape, self.optimizer, step.loss)
        if kind == "gradients":
            step.target = _new(r, y.shape, False)
            lib.dc_backward(r.tape, y * step.target)
            sources = {n.decode(): lib.dc_module_tensor(r.tape, self.root, n) for n in self.names()}
            for name, source in {"input": inputs[0], **sources}.items():
                if gradient := lib.dc_grad(source):
                    step.gradients[name] = _kept(Tensor(r, gradient))
        return step

    def step_for(self, kind: _Kind, given: _Given) -> _Step:
        key = kind, tuple(array.shape for array in given.arrays), given.grid, given.batch
        step = self.steps.pop(key, None)
        if not step:
            with self.tape() as r:
                step = self.record(r, kind, given)
                plan, r.tape = c_void_p(), 0  # the plan takes the tape
                lib.dc_plan_new(plan, step.tape)
                step.plan = self.context.own(
                    plan.value, lib.dc_plan_free, self.root, self.optimizer
                )
        self.steps[key] = step
        if len(self.steps) > _MOST_PLANS:
            del self.steps[next(iter(self.steps))]
        return step

    def run(self, kind: _Kind, given: _Given, target: NDArray[Any] | None = None) -> _Step:
        if target is not None and self.step_for(kind, given).count:
            self.expect_sites(given, len(target))
        step = self.step_for(kind, given)
        for tensor, array in zip(step.inputs, given.arrays, strict=True):
            lib.dc_write(step.tape, tensor, address(array))
        if target is not None:
            step.write_target(target)
        self.replay(1)
        return step

    def expect_sites(self, given: _Given, rows: int) -> None:
        """Counts the output's sites, with a plan that computes no features and changes nothing."""
        step = self.run("count", given)
        if step.count and (sites := _read(step.tape, step.count)[0]) != rows:
            raise UsageError(f"the output has {sites} sites, but was given {rows} rows for them")

    def replay(self, times: int) -> None:
        if not self.steps:
            raise UsageError("there is no call to replay")
        plan = next(reversed(self.steps.values())).plan
        for _ in range(times):
            lib.dc_plan_run(plan)
        lib.dc_device_wait(self.device)
        self.context.check()

    def gradients(self, given: _Given, dy: NDArray[Any]) -> dict[str, NDArray[Any]]:
        step = self.run("gradients", given, dy)
        found = {name: _read(step.tape, x) for name, x in step.gradients.items()}
        if len(given.arrays) > 1 and "input" in found:
            found["input"] = found["input"][: given.arrays[-1][0]]
        return found

    def train(self, given: _Given, labels: NDArray[Any], rate: float) -> float:
        if not self.optimizer:
            pointer = lib.dc_adamw_new(self.root, rate, 0.9, 0.999, 1e-8, self.weight_decay)
            self.optimizer = self.context.own(pointer, lib.dc_optimizer_free, self.root)
        with self.tape() as r:
            lib.dc_optimizer_set_rate(r.tape, self.optimizer, rate)
        step = self.run("train", given, labels)
        return float(lib.dc_item(step.tape, step.loss))

    def quantize(self, inputs: list[_Given], floats: Sequence[Module]) -> None:
        if not inputs or any(id(module) not in self.modules for module in floats):
            raise UsageError("quantize needs an input, and can keep only the model's own modules")
        for given in inputs:
            self.run("calibrate", given)
        self.floats = floats
        self.steps.clear()


class Model:
    """A network and its weights, on a device. Call it with a SparseTensor, Points or an array.

    It gives a SparseTensor, or an array if the network's result is dense. Threads may share it,
    and take turns.

    Args:
        net: The network's description.
        gpu: A GPU's number, or None for the CPU.
        precision: "fp32", "tf32", "bf16" or "fp16".
        capacity: The most sites or points in an input. With 0 it is the input's number rounded up
            to a power of two, and the network is recorded again for each such size.
        seed: Of the initial weights.
        weight_decay: That of `train_step`.
    """

    def __init__(
        self,
        net: Module,
        gpu: int | None = None,
        *,
        precision: str = "fp32",
        capacity: int = 0,
        seed: int = 0,
        weight_decay: float = 0,
    ) -> None:
        if not isinstance(net, Module):
            raise UsageError(f"a model is made of a detc.sparse.Module, not {net!r}")
        if type(net).add_to is not Module.add_to:  # a layer by itself needs a name
            net = Sequential(net)
        self._capacity = c_count("capacity", capacity)
        self._process = os.getpid()
        self._lock = threading.Lock()
        settings = c_gpu(gpu), c_precision(precision), c_count("seed", seed), weight_decay
        self._network: _Network | None = _Network(net, *settings)

    def _do(self, work: Callable[[_Network], _T]) -> _T:
        network = self._network
        if network is None:
            raise UsageError("the model is closed")
        if self._process != os.getpid():
            raise UsageError("this model was made before a fork; make it in the child")
        with self._lock, network.entered():
            return work(network)

    def __call__(self, x: Input) -> Any:
        """Predicts, with BatchNorm's running statistics."""
        given = _Given.of(x, self._capacity)
        return self._do(lambda n: n.run("predict", given).result())

    def gradients(self, x: Input, dy: ArrayLike) -> dict[str, NDArray[Any]]:
        """The gradients of the weights by name, and of "input", given that of the output's values.

        BatchNorm trains, and so moves its running statistics.
        """
        given, target = _Given.of(x, self._capacity), _floats("dy", dy)
        return self._do(lambda n: n.gradients(given, target))

    def train_step(self, x: Input, labels: ArrayLike, rate: float = 1e-3) -> float:
        """A step of AdamW on the cross-entropy, which it returns.

        There is a label for each row of the output, and -1 leaves one out.
        """
        given, target = _Given.of(x, self._capacity), _integers("labels", labels)
        return self._do(lambda n: n.train(given, target, rate))

    def quantize(self, *inputs: Input, keep: Sequence[Module] = ()) -> None:
        """Makes later predictions use int8, with the ranges that these inputs reach.

        The convolutions within the modules in `keep` stay in floats.
        """
        given = [_Given.of(x, self._capacity) for x in inputs]
        self._do(lambda n: n.quantize(given, tuple(keep)))

    def replay(self, times: int = 1) -> None:
        """Runs the last call again, on the input that the device has, and waits. For timing."""
        self._do(lambda n: n.replay(c_count("times", times)))

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights and statistics, with spconv's names and layouts."""
        return self._do(_Network.state)

    def load(self, path: PathLike) -> None:
        """Reads a state_dict from torch.save or safetensors. Names and shapes must match."""
        self._do(lambda n: n.transfer(lib.dc_load, c_text(path)))

    def save(self, path: PathLike) -> None:
        """Writes a file for `load`, or for torch.load(path)["state_dict"]."""
        self._do(lambda n: n.transfer(lib.dc_save, c_text(path)))

    def close(self) -> None:
        """Frees the model, once any calls in other threads have ended."""
        self._network = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
