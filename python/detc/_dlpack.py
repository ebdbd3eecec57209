"""Arrays in a GPU's memory, which come from other libraries and go to them through DLPack."""

import ctypes
import math
from ctypes import (
    POINTER,
    PYFUNCTYPE,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import UsageError
from ._handles import Context, Handle
from ._library import lib

_CUDA, _CUDA_MANAGED = 2, 13  # of DLDeviceType
_ON_GPU = _CUDA, _CUDA_MANAGED
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}  # by DLDataTypeCode
_BOOL = 6
# A library that is asked for an array on this stream, CUDA's default, makes it wait for the work
# that writes the array. libdetc's work then follows it.
STREAM = 1


class OnDevice(Protocol):
    """Such as PyTorch's tensors, and CuPy's and JAX's arrays."""

    def __dlpack_device__(self) -> Any: ...


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _ExchangeApi(ctypes.Structure):
    """DLPack's table of C functions, which are many times as quick as `__dlpack__`."""

    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("unused", c_void_p * 4),
        ("describe", PYFUNCTYPE(c_int, py_object, POINTER(_DLTensor))),
        ("current_stream", PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))),
    )


_pointer_in = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


@lru_cache
def _exchange_functions(kind: type) -> tuple[Any, Any] | None:
    """A subclass gets none, since it may have changed `__dlpack__`."""
    capsule = vars(kind).get("__dlpack_c_exchange_api__")
    if capsule is None:
        return None
    api = _ExchangeApi.from_address(_pointer_in(capsule, b"dlpack_exchange_api"))
    return (api.describe, api.current_stream) if api.major == 1 and api.describe else None


def _tensor_in(capsule: object) -> _DLTensor:
    return _DLTensor.from_address(_pointer_in(capsule, b"dltensor"))


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@cache
def _dtype_name(code: int, bits: int, lanes: int) -> str:
    name = "bool" if code == _BOOL else f"{_KINDS.get(code, 'special')}{bits}"
    return name if lanes == 1 else f"{name}x{lanes}"


class Borrowed(NamedTuple):
    """Another library's array. Its memory lasts as long as `owner`."""

    owner: object
    stream: int | None  # on which the work that writes it is queued
    gpu: int
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in items

    def expect_on(self, gpu: int | None, what: str, model: str) -> None:
        if self.gpu != gpu:
            raise UsageError(
                f"{what} is on GPU {self.gpu}, and the {model} on "
                f"{'the CPU' if gpu is None else f'GPU {gpu}'}; move it there, or open the "
                f"{model} with gpu={self.gpu}"
            )

    def read_bytes(self) -> NDArray[np.uint8]:
        """A copy on the host, of one that holds bytes."""
        steps = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        before = -sum(step for step in steps if step < 0)
        span = np.empty(sum(map(abs, steps)) + 1, np.uint8)
        _read(self.gpu, self.address - before, span)
        return np.ndarray(self.shape, np.uint8, span.data, before, self.strides)


def borrow(value: Any) -> Borrowed | None:
    """None unless the value is on a GPU."""
    kind: type = type(value)
    stream = c_void_p(STREAM)
    try:
        if functions := _exchange_functions(kind):
            describe, current_stream = functions
            describe(value, tensor := _DLTensor())
            owner, device, gpu = value, tensor.device_type, tensor.device_id
            if device not in _ON_GPU:
                return None
            current_stream(device, gpu, stream)
        elif hasattr(kind, "__dlpack_device__"):
            device, gpu = value.__dlpack_device__()
            if device not in _ON_GPU:
                return None
            tensor = _tensor_in(owner := value.__dlpack__(stream=STREAM))
        else:
            return None
    except (BufferError, RuntimeError) as error:
        raise UsageError(f"this {kind.__name__} cannot be shared: {error}") from error
    rank, strides = tensor.ndim, tensor.strides
    shape = tuple(tensor.shape[:rank]) if rank else ()
    return Borrowed(
        owner,
        stream.value,
        gpu,
        (tensor.data or 0) + tensor.byte_offset,
        _dtype_name(tensor.code, tensor.bits, tensor.lanes),
        shape,
        tuple(strides[:rank]) if strides else _dense_strides(shape),
    )


def _read(gpu: int, address: int, to: NDArray[Any]) -> None:
    context = Context()
    lib.dc_memory_read(context, gpu, address, to.nbytes, to.ctypes.data)
    context.check()


class Allocator:
    """Cuts small results from a larger block, since a GPU is slow to allocate and to free.

    No part is used twice, so none has to wait for its last reader. A block is freed with the last
    array in it.
    """

    _BLOCK, ALIGNMENT = 128 << 10, 256  # as DLPack asks

    def __init__(self, context: Context, gpu: int) -> None:
        self._context, self._gpu = context, gpu
        self._block: Handle | None = None
        self._used = 0

    def _new(self, size: int) -> Handle:
        pointer = lib.dc_memory_new(self._context, self._gpu, size)
        if not pointer:
            self._context.check()
        return Handle(pointer, partial(lib.dc_memory_free, self._gpu))

    def take(self, size: int) -> tuple[Handle, int]:
        """What keeps the memory alive, and its address."""
        if size > self._BLOCK // 2:
            memory = self._new(size)
            return memory, memory.pointer
        if self._block is None or self._used + size >= self._BLOCK:
            self._block, self._used = self._new(self._BLOCK), 0
        address = self._block.pointer + self._used
        self._used += size + -size % self.ALIGNMENT
        return self._block, address


class _StandIn(np.ndarray[Any, np.dtype[Any]]):
    array: "GpuArray"


class GpuArray:
    """Values in a GPU's memory, without gaps.

    `torch.from_dlpack`, `cupy.from_dlpack` and their like share that memory, and keep it alive.
    `numpy.asarray` copies it to the host.
    """

    __slots__ = ("_address", "_dtype", "_gpu", "_memory", "_shape")

    def __init__(
        self, memory: Handle, address: int, gpu: int, shape: tuple[int, ...], dtype: DTypeLike
    ) -> None:
        self._memory, self._address = memory, address
        self._gpu, self._shape, self._dtype = gpu, shape, dtype

    @property
    def gpu(self) -> int:
        return self._gpu

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<GpuArray: {self.dtype} {list(self.shape)} on GPU {self.gpu}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise UsageError("the array is on a GPU, so NumPy must copy it")
        array = np.empty(self.shape, self.dtype)
        _read(self.gpu, self._address, array)
        return array if dtype is None else array.astype(dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self.gpu

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The values are complete, so no stream has to wait for them."""
        if copy or (dl_device and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"the array can only be shared, on GPU {self.gpu}; copy it then")
        # A capsule needs a destructor and a deleter in C, which may run in any thread or while an
        # exception is raised. So NumPy makes it, for a stand-in that keeps this array alive.
        is_bool, rank = self.dtype == np.bool_, len(self.shape)
        stand_in = _StandIn(
            self.shape, np.uint8 if is_bool else self.dtype, bytearray(8), 0, (0,) * rank
        )
        stand_in.array = self
        capsule = stand_in.__dlpack__()
        tensor = _tensor_in(capsule)
        tensor.data, tensor.byte_offset = self._address, 0
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        if is_bool:
            tensor.code = _BOOL
        for axis, stride in enumerate(_dense_strides(self.shape) if tensor.strides else ()):
            tensor.strides[axis] = stride
        return capsule
