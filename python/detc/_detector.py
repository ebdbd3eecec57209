"""Finding objects with a trained model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, overload

import numpy as np

from ._arguments import (
    Config,
    PathLike,
    Settings,
    Size,
    c_count,
    c_gpu,
    c_optional_text,
    c_overrides,
    c_text,
    config_file,
    sides_of,
)
from ._errors import DeviceError, Error, UsageError
from ._handles import Context, Handle
from ._images import HostImage, Image, is_image
from ._library import lib
from ._predictor import Predictor, Source, source_of
from ._result import Result
from ._video import WEAKEST_TRACKED, Tracker, Video


def open_detector(
    checkpoint: PathLike, gpu: int | None, config: Config | None, *overrides: Settings | None
) -> tuple[Handle, tuple[str, ...]]:
    """A dc_detector, and its classes' names."""
    context = Context()
    with config_file(config) as path:
        pointer = lib.dc_detector_open(
            context, c_text(checkpoint), c_optional_text(path), c_overrides(*overrides), c_gpu(gpu)
        )
        handle = context.own(pointer, lib.dc_detector_close)
    labels = range(lib.dc_detector_class_count(handle))
    names = (lib.dc_detector_class_name(handle, label) for label in labels)
    return handle, tuple(name.decode(errors="replace") for name in names)


def _fraction(score: float) -> float:
    if not 0 <= score <= 1:
        raise UsageError(f"score is a number from 0 to 1, not {score!r}")
    return float(score)


@dataclass
class _Model:
    handle: Handle
    process: int
    idle: list[Predictor]  # A call takes one out, or makes one, so threads need no lock.


class Detector:
    """A trained model. Call it with an image, or a list of them. Threads may share it.

    Args:
        checkpoint: A file, or a name from `detc models`, which is fetched if need be.
        gpu: A GPU's number, or None for the CPU.
        score: Objects that score less are left out.
        batch_size: How many images of a list run at once. More is faster on a GPU.
        tile: Find small objects in large images, in tiles of this side, or (width, height).
        tile_overlap: The share of a tile that the next one has too.
        config: The model's config, for a checkpoint that detc did not write.
        overrides: Config keys to change, such as {"precision": "fp32"}.
    """

    classes: tuple[str, ...]
    """The name of each label."""

    def __init__(
        self,
        checkpoint: PathLike,
        gpu: int | None = None,
        *,
        score: float = 0.3,
        batch_size: int = 1,
        tile: Size | None = None,
        tile_overlap: float | None = None,
        config: Config | None = None,
        overrides: Settings | None = None,
    ) -> None:
        self._gpu = gpu
        self._score = _fraction(score)
        self._batch_size = c_count("batch_size", batch_size)
        tiling: dict[str, object] = {}
        if tile is not None:
            tiling["data.tile_size"] = sides_of("tile", tile)
        if tile_overlap is not None:
            tiling["data.tile_overlap"] = tile_overlap
        handle, self.classes = open_detector(checkpoint, gpu, config, overrides, tiling)
        first = Predictor(handle, self.classes, self._batch_size)
        self._model: _Model | None = _Model(handle, os.getpid(), [first])

    # A str is an iterable of str too, and an array of arrays. A tensor's type does not say where it
    # is, and so not whether its result is a Result or a GpuResult.
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, images: HostImage, *, score: float | None = None, bgr: bool = False
    ) -> Result: ...
    @overload
    def __call__(self, images: Image, *, score: float | None = None, bgr: bool = False) -> Any: ...
    @overload
    def __call__(
        self, images: Iterable[HostImage], *, score: float | None = None, bgr: bool = False
    ) -> list[Result]: ...
    @overload
    def __call__(
        self, images: Iterable[Image], *, score: float | None = None, bgr: bool = False
    ) -> list[Any]: ...
    def __call__(self, images: Any, *, score: float | None = None, bgr: bool = False) -> Any:
        """Gives a result for one image, and a list of results for several.

        An image is a path, a file's bytes, a PIL image, or a uint8 array that is RGB, RGBA or grey.
        An array on the detector's GPU, such as PyTorch's or CuPy's, stays there, and gives a
        GpuResult. `bgr` says that arrays are in OpenCV's order. `score` replaces the detector's.
        """
        if isinstance(images, np.ndarray) or is_image(images) or not isinstance(images, Iterable):
            return self._detect([source_of(images, bgr, self._gpu)], self._least(score))[0]
        return list(self.stream(images, score=score, bgr=bgr))

    @overload
    def stream(
        self, images: Iterable[HostImage], *, score: float | None = None, bgr: bool = False
    ) -> Iterator[Result]: ...
    @overload
    def stream(
        self, images: Iterable[Image], *, score: float | None = None, bgr: bool = False
    ) -> Iterator[Any]: ...
    def stream(
        self, images: Iterable[Image], *, score: float | None = None, bgr: bool = False
    ) -> Iterator[Any]:
        """As a call with a list, but a batch at a time, so that the list need not fit in memory."""
        if isinstance(images, str | bytes | os.PathLike):
            raise UsageError("stream takes several images; for a video, call video")
        least, sources = self._least(score), (source_of(image, bgr, self._gpu) for image in images)
        # With two batches, a GPU works on one while the other is copied to it.
        while some := list(islice(sources, self._batch_size * (1 if self._gpu is None else 2))):
            yield from self._detect(some, least)

    def video(
        self, source: PathLike, *, track: bool = False, score: float | None = None
    ) -> Iterator[Result]:
        """Gives a result for each frame of a file, a camera such as /dev/video0, or a URL.

        With `track`, the results' `tracks` number the objects from one frame to the next.
        """
        least, video = self._least(score), Video(source)
        tracker = Tracker(video.rate) if track else None
        for number, (frame, time) in enumerate(video):
            [result] = self._detect([frame], min(least, WEAKEST_TRACKED) if track else least)
            result.frame, result.time = number, time
            yield tracker.follow(result, least) if tracker else result

    def close(self) -> None:
        """Frees the model, once any calls in other threads have ended. Results stay usable."""
        self._model = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _least(self, score: float | None) -> float:
        return self._score if score is None else _fraction(score)

    def _open_model(self) -> _Model:
        model = self._model
        if model is None:
            raise UsageError("the detector is closed")
        if model.process != os.getpid():
            if self._gpu is not None:
                raise DeviceError('CUDA does not survive a fork; start processes with "spawn"')
            model = self._model = _Model(model.handle, os.getpid(), [])
        return model

    def _detect(self, sources: Sequence[Source], least_score: float) -> list[Any]:
        model = self._open_model()
        try:
            predictor = model.idle.pop()
        except IndexError:
            predictor = Predictor(model.handle, self.classes, self._batch_size)
        try:
            results = predictor.detect(sources, least_score)
        except Error:
            model.idle.append(predictor)
            raise
        model.idle.append(predictor)
        return results
