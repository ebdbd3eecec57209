"""A dc_predictor: images go in, and results come out."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from operator import neg
from typing import NamedTuple

import numpy as np

from ._arguments import c_text
from ._handles import Context, Handle
from ._images import Pixels, address, copied, pixels_of
from ._library import lib
from ._result import Result

# A dc_pixel_format for the bytes from one pixel to the next, and from one colour to the next.
_FORMATS = {(3, 1): 0, (3, -1): 1, (1, 0): 2, (4, 1): 3, (4, -1): 4}


class File(NamedTuple):
    path: bytes


Source = File | bytes | Pixels


def source_of(image: object, bgr: bool) -> Source:
    if isinstance(image, np.ndarray):
        return pixels_of(image, bgr)
    if isinstance(image, str | os.PathLike):
        return File(c_text(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    return pixels_of(image, bgr)


class Predictor:
    """One thread uses it at a time."""

    def __init__(self, detector: Handle, classes: Sequence[str], batch_size: int) -> None:
        self._classes = classes
        self._has_masks: bool = lib.dc_detector_has_masks(detector)
        self._context = Context()
        self._handle = self._context.own(
            lib.dc_predictor_new(self._context, detector, batch_size), lib.dc_predictor_free
        )

    def detect(self, sources: Sequence[Source], least_score: float) -> list[Result]:
        """After a detc.Error it works again. Any other exception may leave images waiting."""
        for source in sources:
            if isinstance(source, File):
                lib.dc_predictor_add_file(self._handle, source.path)
            elif isinstance(source, bytes):
                lib.dc_predictor_add_encoded(self._handle, source, len(source))
            else:
                self._add_pixels(source)
        lib.dc_predict(self._handle)
        self._context.check()
        return [self._result(i, source, least_score) for i, source in enumerate(sources)]

    def _add_pixels(self, rgb: Pixels) -> None:
        height, width, _ = rgb.shape
        row, pixel, colour = rgb.strides
        if (pixel, colour) not in _FORMATS or abs(row) < width * pixel:
            rgb, row, pixel, colour = np.ascontiguousarray(rgb), 0, 3, 1
        first = address(rgb) + min(2 * colour, 0)
        lib.dc_predictor_add_pixels(
            self._handle, first, width, height, row, _FORMATS[pixel, colour]
        )

    def _decoded(self, index: int) -> Pixels:
        width = lib.dc_found_image_width(self._handle, index)
        height = lib.dc_found_image_height(self._handle, index)
        pixels = lib.dc_found_image_pixels(self._handle, index)
        return copied(pixels, height * width * 3, np.uint8).reshape(height, width, 3)

    def _result(self, index: int, source: Source, least_score: float) -> Result:
        found = self._handle, index
        scores = copied(lib.dc_found_scores(*found), lib.dc_found_count(*found), np.float32)
        count = bisect_right(scores.data, -least_score, key=neg)  # they descend
        boxes = copied(lib.dc_found_boxes(*found), 4 * count, np.float32).reshape(count, 4)
        labels = copied(lib.dc_found_labels(*found), count, np.int32)
        names = [self._classes[label] for label in labels.tolist()]
        image = source if isinstance(source, np.ndarray) else self._decoded(index)
        masks = None
        if self._has_masks:
            masks = np.empty((count, *image.shape[:2]), np.bool_)
            for i, mask in enumerate(masks):
                lib.dc_found_mask(*found, i, address(mask), mask.size)
            self._context.check()
        path = os.fsdecode(os.path.abspath(source.path)) if isinstance(source, File) else None
        return Result(boxes, scores[:count], labels, names, masks, image, path)
