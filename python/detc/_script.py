"""Running TorchScript models on arrays."""

import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import PathLike, c_gpu, c_text
from ._errors import UsageError
from ._handles import Context, Handle
from ._images import address
from ._library import lib

_PRECISIONS = ("bf16", "tf32", "fp32", "fp16")  # in the order of dc_precision
_F32, _I32 = 0, 3  # of dc_dtype
_MOST_OUTPUTS, _MOST_PLANS = 1024, 8


class _Input(NamedTuple):
    values: NDArray[Any]  # float32 or int32, without gaps
    is_bool: bool


def _input_of(value: ArrayLike) -> _Input:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise UsageError(f"an input holds floats, integers or bools, not {array.dtype}")
    if not 0 < array.size < 2**31:
        raise UsageError(f"an input has from 1 to 2^31 - 1 values, not the shape {array.shape}")
    if array.dtype.kind == "f":
        return _Input(np.ascontiguousarray(array, np.float32), False)
    if not -(2**31) <= int(array.min()) <= int(array.max()) < 2**31:
        raise UsageError("an input's integers must fit in 32 bits")
    return _Input(np.ascontiguousarray(array, np.int32), array.dtype.kind == "b")


class _Plan(NamedTuple):
    handle: Handle  # which owns the rest
    tape: int
    inputs: list[int | None]
    outputs: list[int]


class _Model:
    """A script on its device, with a plan for each of the shapes that it was last given."""

    def __init__(self, path: bytes, gpu: int, precision: int) -> None:
        self._context = context = Context()
        self._device = context.own(
            lib.dc_device_new_at(context, gpu, precision), lib.dc_device_close
        )
        self._script = context.own(
            lib.dc_script_open(self._device, path), lib.dc_script_free, self._device
        )
        self._plans: dict[object, _Plan] = {}

    def _record(self, inputs: list[_Input | None]) -> _Plan:
        tape = lib.dc_tape_new(self._device)
        tensors = (c_void_p * len(inputs))()
        for i, given in enumerate(inputs):
            if given is None:
                continue
            values = given.values
            dtype, dims = (
                _F32 if values.dtype == np.float32 else _I32,
                (c_int * values.ndim)(*values.shape),
            )
            tensors[i] = lib.dc_tensor_new_as(tape, dtype, values.ndim, dims, address(values))
            if lib.dc_script_input_name(self._script, i):
                lib.dc_script_set_bool_input(self._script, i, given.is_bool)
        lib.dc_enable_grad(tape, False)
        outputs = (c_void_p * _MOST_OUTPUTS)()
        count = lib.dc_script_forward(
            tape, self._script, len(inputs), tensors, _MOST_OUTPUTS, outputs
        )
        kept = [lib.dc_keep(output) for output in outputs[:count]]
        plan = c_void_p()
        lib.dc_plan_new(plan, tape)
        handle = self._context.own(plan.value, lib.dc_plan_free, self._script)
        if count > _MOST_OUTPUTS:
            raise UsageError(f"the model has {count} outputs, and the limit is {_MOST_OUTPUTS}")
        return _Plan(handle, tape, list(tensors), kept)

    def run(self, inputs: list[_Input | None]) -> list[NDArray[Any]]:
        key = tuple(x and (x.values.shape, x.values.dtype, x.is_bool) for x in inputs)
        plan = self._plans.pop(key, None) or self._record(inputs)
        for tensor, given in zip(plan.inputs, inputs, strict=True):
            if given:
                lib.dc_write(plan.tape, tensor, address(given.values))
        lib.dc_plan_run(plan.handle)
        arrays = []
        for tensor in plan.outputs:
            shape = [lib.dc_tensor_dim(tensor, axis) for axis in range(lib.dc_tensor_rank(tensor))]
            dtype = np.int32 if lib.dc_tensor_dtype(tensor) == _I32 else np.float32
            arrays.append(np.empty(shape, dtype))
            lib.dc_read(plan.tape, tensor, address(arrays[-1]))
        self._context.check()
        self._plans[key] = plan
        if len(self._plans) > _MOST_PLANS:
            del self._plans[next(iter(self._plans))]
        return arrays


class Script:
    """A model from torch.jit.trace or torch.jit.script, run without PyTorch. Call it with arrays.

    Threads may share it, and take turns.

    Args:
        path: The saved model.
        gpu: A GPU's number, or None for the CPU.
        precision: "fp32", "tf32", "bf16" or "fp16".
    """

    def __init__(self, path: PathLike, gpu: int | None = None, *, precision: str = "fp32") -> None:
        if precision not in _PRECISIONS:
            raise UsageError(f"precision is one of {_PRECISIONS}, not {precision!r}")
        self._process = os.getpid()
        # A device belongs to the thread that made it.
        self._worker = ThreadPoolExecutor(1, "detc-script")
        self._model: _Model | None = self._worker.submit(
            _Model, c_text(path), c_gpu(gpu), _PRECISIONS.index(precision)
        ).result()

    def __call__(self, *inputs: ArrayLike | None) -> Any:
        """Gives an array of float32 or int32, or a tuple of them if there are several outputs.

        The inputs are the arguments of `forward`, in PyTorch's shapes. None takes the default.
        """
        model = self._model
        if model is None:
            raise UsageError("the script is closed")
        if self._process != os.getpid():
            raise UsageError("this script was opened before a fork; open it in the child")
        given = [None if value is None else _input_of(value) for value in inputs]
        outputs = self._worker.submit(model.run, given).result()
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def close(self) -> None:
        """Frees the model, once any calls in other threads have ended."""
        self._model = None

    def __enter__(self) -> "Script":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
