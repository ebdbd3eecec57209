"""A video's frames, and the tracks of the objects in them."""

import os
from collections.abc import Iterator
from ctypes import c_double, c_int

import numpy as np

from ._arguments import PathLike, c_text
from ._errors import UsageError
from ._handles import Context
from ._images import Pixels, address, copied
from ._library import lib
from ._result import Result

# As in `detc detect --track`.
WEAKEST_TRACKED = 0.1
_LEAST_GAP = 30


class Video:
    def __init__(self, source: PathLike) -> None:
        self._process = os.getpid()
        self._context = Context()
        self._handle = self._context.own(
            lib.dc_video_open(self._context, c_text(source)), lib.dc_video_close
        )
        self.rate: float = lib.dc_video_rate(self._handle)

    def __iter__(self) -> Iterator[tuple[Pixels, float]]:
        """Each frame, with its time."""
        width, height, time = c_int(), c_int(), c_double()
        while True:
            if self._process != os.getpid():
                raise UsageError("this video was opened before a fork; open it in the child")
            pixels = lib.dc_video_read(self._handle, width, height, time)
            self._context.check()
            if not pixels:
                return
            frame = copied(pixels, height.value * width.value * 3, np.uint8)
            yield frame.reshape(height.value, width.value, 3), time.value


class Tracker:
    def __init__(self, rate: float) -> None:
        self._context = Context()
        self._handle = self._context.own(
            lib.dc_tracker_new(self._context, 1, max(round(rate), _LEAST_GAP)), lib.dc_tracker_free
        )

    def follow(self, found: Result, least_score: float) -> Result:
        """The objects that score enough, with their tracks. Weaker ones keep a track alive."""
        height, width, _ = found.image.shape
        # In shares of the frame, so that tracks outlast a change of its size.
        boxes = found.boxes / np.array([width, height] * 2, np.float32)
        shown = found.scores.astype(np.float64) >= least_score
        scores = shown.astype(np.float32)
        found.tracks = np.zeros(len(found), np.int64)
        lib.dc_tracker_update(
            self._handle,
            address(boxes),
            address(scores),
            address(found.labels),
            len(found),
            address(found.tracks),
        )
        self._context.check()
        return found[shown]
