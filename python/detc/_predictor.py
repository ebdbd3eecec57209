"""A dc_predictor: images go in, and results come out."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arguments import c_text
from ._dlpack import STREAM, Allocator, Borrowed, GpuArray, borrow
from ._handles import Context, Handle
from ._images import Pixels, address, copied, gpu_pixels_of, pixels_of, rgb_of
from ._library import lib
from ._result import GpuResult, Result

# A dc_pixel_format for the bytes from one pixel to the next, and from one colour to the next.
_FORMATS = {(3, 1): 0, (3, -1): 1, (1, 0): 2, (4, 1): 3, (4, -1): 4}
_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)


class File(NamedTuple):
    path: bytes


Source = File | bytes | Pixels | Borrowed


def source_of(image: object, bgr: bool, gpu: int | None) -> Source:
    if type(image) is np.ndarray:
        return rgb_of(image, bgr)
    if borrowed := borrow(image):
        borrowed.expect_on(gpu, "the image", "detector")
        return gpu_pixels_of(borrowed, bgr)
    if isinstance(image, str | os.PathLike):
        return File(c_text(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    return pixels_of(image, bgr)


class _Room:
    """Where C leaves an image's objects. It serves every call."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._memory = bytearray(24 * capacity)
        self.labels = memoryview(self._memory)[20 * capacity :].cast("i")
        start = address(np.frombuffer(self._memory, np.uint8))
        self.for_c = capacity, start, start + 16 * capacity, start + 20 * capacity

    def copy(self, count: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The boxes, scores and labels. NumPy takes longer to copy them itself."""
        own, capacity = self._memory[:], self.capacity
        return (
            np.ndarray((count, 4), _FLOAT, own),
            np.ndarray((count,), _FLOAT, own, 16 * capacity),
            np.ndarray((count,), _INT, own, 20 * capacity),
        )


class Predictor:
    """One thread uses it at a time."""

    def __init__(self, detector: Handle, classes: Sequence[str], batch_size: int) -> None:
        self._classes = classes
        self._has_masks: bool = lib.dc_detector_has_masks(detector)
        self._context = Context()
        self._handle = self._context.own(
            lib.dc_predictor_new(self._context, detector, batch_size), lib.dc_predictor_free
        )
        self._room = _Room(1)
        self._allocator: Allocator | None = None

    def detect(self, sources: Sequence[Source], least_score: float) -> list[Result | GpuResult]:
        """After a detc.Error it works again. Any other exception may leave images waiting."""
        predictor = self._handle.pointer
        for source in sources:
            if isinstance(source, np.ndarray):
                self._add_pixels(source)
            elif isinstance(source, Borrowed):
                height, width, _ = source.shape
                lib.dc_predictor_add_device_pixels(
                    predictor, source.address, width, height, *source.strides, source.stream
                )
            elif isinstance(source, File):
                lib.dc_predictor_add_file(predictor, source.path)
            else:
                lib.dc_predictor_add_encoded(predictor, source, len(source))
        self._context.check_after(lib.dc_predict(predictor))
        return [self._result(i, source, least_score) for i, source in enumerate(sources)]

    def _add_pixels(self, rgb: Pixels) -> None:
        height, width, _ = rgb.shape
        row, pixel, colour = rgb.strides
        layout = _FORMATS.get((pixel, colour))
        if layout is None or -width * pixel < row < width * pixel:
            return self._add_pixels(rgb.copy())
        first = address(rgb) - (2 if colour < 0 else 0)
        lib.dc_predictor_add_pixels(self._handle.pointer, first, width, height, row, layout)

    def _decoded(self, index: int) -> Pixels:
        width = lib.dc_found_image_width(self._handle, index)
        height = lib.dc_found_image_height(self._handle, index)
        pixels = lib.dc_found_image_pixels(self._handle, index)
        return copied(pixels, height * width * 3, np.uint8).reshape(height, width, 3)

    def _gpu_result(self, index: int, image: Borrowed, names: list[str]) -> GpuResult:
        count, (height, width, _), gpu = len(names), image.shape, image.gpu
        if self._allocator is None:
            self._allocator = Allocator(self._context, gpu)
        room = 4 * count + -4 * count % Allocator.ALIGNMENT
        memory, at = self._allocator.take(6 * room + self._has_masks * count * height * width)
        masks = at + 6 * room if self._has_masks else None
        self._context.check_after(
            lib.dc_found_copy_to_device(
                self._handle.pointer, index, count, at, at + 4 * room, at + 5 * room, masks, STREAM
            )
        )
        return GpuResult(
            GpuArray(memory, at, gpu, (count, 4), np.float32),
            GpuArray(memory, at + 4 * room, gpu, (count,), np.float32),
            GpuArray(memory, at + 5 * room, gpu, (count,), np.int32),
            names,
            GpuArray(memory, masks, gpu, (count, height, width), np.bool_) if masks else None,
            image,
        )

    def _result(self, index: int, source: Source, least_score: float) -> Result | GpuResult:
        found, classes, room = (self._handle.pointer, index), self._classes, self._room
        count = lib.dc_found_copy(*found, least_score, *room.for_c)
        if count > room.capacity:
            self._room = _Room(2 * count)
            return self._result(index, source, least_score)
        names = [classes[label] for label in room.labels[:count]]
        if isinstance(source, Borrowed):
            return self._gpu_result(index, source, names)
        boxes, scores, labels = room.copy(count)
        image, path = source, None
        if not isinstance(image, np.ndarray):
            path = os.fsdecode(os.path.abspath(image.path)) if isinstance(image, File) else None
            image = self._decoded(index)
        masks = None
        if self._has_masks:
            masks = np.empty((count, *image.shape[:2]), np.bool_)
            for i, mask in enumerate(masks):
                lib.dc_found_mask(*found, i, address(mask), mask.size)
            self._context.check()
        return Result(boxes, scores, labels, names, masks, image, path)
