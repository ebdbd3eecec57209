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

WEAKEST_TRACKED: float = lib.dc_tracker_weakest_score()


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
            lib.dc_tracker_new_at_rate(self._context, rate), lib.dc_tracker_free
        )

    def follow(self, found: Result, least_score: float) -> Result:
        """The objects that score enough, with their tracks. Weaker ones keep a track alive."""
        height, width, _ = found.image.shape
        shown = int(np.count_nonzero(found.scores.astype(np.float64) >= least_score))
        found.tracks = np.zeros(len(found), np.int64)
        lib.dc_tracker_update_frame(
            self._handle,
            width,
            height,
            address(found.boxes),
            address(found.labels),
            len(found),
            shown,
            address(found.tracks),
        )
        self._context.check()
        return found[:shown]
