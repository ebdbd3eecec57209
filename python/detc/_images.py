"""The forms in which Python holds an image, and copying arrays out of C."""

import importlib
import os
import sys
from ctypes import addressof, c_char
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arguments import PathLike
from ._dlpack import Borrowed, OnDevice
from ._errors import UsageError

Pixels = NDArray[np.uint8]

_BYTES = np.dtype(np.uint8)
_Memory = c_char * 2**40  # longer than any array
_LONGEST_SIDE = 65500  # libdetc's too, but ctypes would cut a far longer one short


class _HasInterface(Protocol):
    @property
    def __array_interface__(self) -> dict[str, Any]: ...


class _HasArray(Protocol):
    def __array__(self) -> Any: ...


HostImage = PathLike | bytes | NDArray[Any] | _HasInterface
Image = HostImage | _HasArray | OnDevice


def is_image(value: object) -> bool:
    """Whether it is one image, rather than several."""
    kind = type(value)
    return (
        hasattr(kind, "__array__")
        or isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)
        or hasattr(kind, "__dlpack_device__")
        or hasattr(kind, "__array_interface__")
        or hasattr(value, "__array_interface__")
    )


def _from_pil(image: Any) -> Pixels:
    if image.mode.startswith(("I", "F")):
        raise UsageError(
            f"a PIL image of mode {image.mode} has more than 8 bits; pass its file's path, so that "
            "it is scaled as in training"
        )
    upright = importlib.import_module("PIL.ImageOps").exif_transpose(image)
    return np.asarray(upright.convert("RGB"))


def host_array(value: Any) -> NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    return np.from_dlpack(value) if only_dlpack else np.asarray(value)


def _not_bytes(dtype: object) -> UsageError:
    return UsageError(f"an image's dtype must be uint8, from 0 to 255, and is {dtype}")


def _checked(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) != 3 or shape[2] not in (1, 3, 4) or 0 in shape:
        advice = "; pass a batch as list(batch)" if len(shape) == 4 else ""
        if len(shape) == 3 and shape[0] in (1, 3, 4):
            advice = "; move the channels to the end, as permute(1, 2, 0) does"
        raise UsageError(
            "an image's shape is (height, width) or (height, width, 1, 3 or 4 channels), not "
            f"{shape}{advice}"
        )
    if shape[0] > _LONGEST_SIDE or shape[1] > _LONGEST_SIDE:
        raise UsageError(f"the image is {shape[1]} x {shape[0]}; a side's limit is {_LONGEST_SIDE}")
    return shape


def gpu_pixels_of(image: Borrowed, bgr: bool) -> Borrowed:
    """As pixels_of, for an array on a GPU."""
    red, dtype, shape, strides = image.address, image.dtype, image.shape, image.strides
    if dtype != "uint8":
        raise _not_bytes(dtype)
    if len(shape) == 2:
        shape, strides = (*shape, 1), (*strides, 0)
    height, width, channels = _checked(shape)
    if channels == 3 and not bgr:
        return image
    row, pixel, colour = strides
    if channels == 1:
        colour = 0
    elif bgr:
        red, colour = red + 2 * colour, -colour
    return image._replace(address=red, shape=(height, width, 3), strides=(row, pixel, colour))


def pixels_of(image: object, bgr: bool) -> Pixels:
    """An array's or a PIL image's RGB, [height, width, 3]: a view, where that can be."""
    if not isinstance(image, np.ndarray):
        pil = sys.modules.get("PIL.Image")
        if pil and isinstance(image, pil.Image):
            return _from_pil(image)
        if not is_image(image):
            raise TypeError(
                "an image is a path, a file's bytes, an array or a PIL image, "
                f"not {type(image).__name__}"
            )
    return rgb_of(host_array(image), bgr)


def rgb_of(array: NDArray[Any], bgr: bool) -> Pixels:
    if array.dtype is not _BYTES and array.dtype != _BYTES:
        raise _not_bytes(array.dtype)
    if array.ndim == 2:
        array = array[:, :, None]
    height, width, channels = _checked(array.shape)
    if channels == 1:
        return np.broadcast_to(array, (height, width, 3))
    if bgr:
        return array[:, :, 2::-1]
    return array if channels == 3 else array[:, :, :3]


def address(array: NDArray[Any]) -> int:
    """Of its first item. The caller keeps the array alive."""
    buffer: Any = array  # NumPy's types call it one only from Python 3.12
    try:
        return addressof(c_char.from_buffer(buffer))
    except (TypeError, ValueError):  # the quick way takes no gaps, and nothing read-only or empty
        return int(array.ctypes.data)


def copied(pointer: int | None, count: int, dtype: DTypeLike) -> NDArray[Any]:
    """A copy of `count` items of C's."""
    if not pointer:
        return np.empty(0, dtype)
    return np.frombuffer(memoryview(_Memory.from_address(pointer)), dtype, count).copy()
