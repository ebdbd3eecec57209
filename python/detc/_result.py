"""What a detector found in one image."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_char_p, create_string_buffer
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arguments import PathLike, c_text, refuse_to_overwrite
from ._dlpack import Borrowed, GpuArray
from ._errors import UsageError
from ._handles import Context
from ._images import Pixels, address, pixels_of
from ._library import lib


def _for_c(name: str, values: object, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """The fields are the user's to change, so C is given none unchecked."""
    array = np.ascontiguousarray(values, dtype)
    if array.shape != shape:
        raise UsageError(f"the shape of `{name}` is {array.shape}, and should be {shape}")
    return array


def _run_lengths(masks: NDArray[np.bool_]) -> Iterator[dict[str, Any]]:
    """Only a mask that outgrows the room is encoded twice."""
    context, text = Context(), create_string_buffer(1 << 16)
    for mask in masks:
        pixels = np.ascontiguousarray(mask, np.bool_)
        height, width = pixels.shape
        given = context, address(pixels), width, height
        while (size := lib.dc_mask_encode(*given, text, len(text))) > len(text):
            text = create_string_buffer(2 * size)
        context.check()
        yield {"size": [height, width], "counts": text.value.decode()}


def _summary(names: list[str], shape: tuple[int, ...]) -> str:
    found = ", ".join(f"{count} {name!r}" for name, count in Counter(names).items())
    return f"{found or 'nothing'} in {shape[1]} x {shape[0]}"


@dataclass(eq=False, repr=False)
class Result:
    """The objects in an image, by descending score. `result[result.scores > 0.8]` keeps some."""

    boxes: NDArray[np.float32]
    """[count, 4]: left, top, right and bottom, in the image's pixels."""
    scores: NDArray[np.float32]
    labels: NDArray[np.int32]
    """Indices into the detector's `classes`."""
    names: list[str]
    """Each object's class."""
    masks: NDArray[np.bool_] | None
    """[count, height, width], or None from a model without masks."""
    image: Pixels
    """RGB, [height, width, 3]. Of an array it is a view, not a copy."""
    path: str | None = None
    """The image's file, if it came from one."""
    frame: int | None = None
    """Its number in a video, from 0."""
    time: float | None = None
    """Its seconds from the video's first frame."""
    tracks: NDArray[np.int64] | None = None
    """With `track=True`, the number that each object keeps through the video."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: int | slice | Sequence[int] | NDArray[Any]) -> "Result":
        """The objects that an index, a slice, a list of indices or an array of bools picks."""
        kept = np.atleast_1d(np.arange(len(self))[which])
        return replace(
            self,
            boxes=self.boxes[kept],
            scores=self.scores[kept],
            labels=self.labels[kept],
            names=[self.names[i] for i in kept],
            masks=None if self.masks is None else self.masks[kept],
            tracks=None if self.tracks is None else self.tracks[kept],
        )

    def __iter__(self) -> Iterator["Result"]:
        """Each object, as a result of its own."""
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<Result: {_summary(self.names, self.image.shape)}>"

    def draw(self) -> Pixels:
        """A new RGB array: the image with the objects on it, as `detc detect --draw` draws them."""
        picture = np.array(pixels_of(self.image, bgr=False), order="C")
        count, (height, width, _) = len(self.names), picture.shape
        boxes = _for_c("boxes", self.boxes, np.float32, count, 4)
        scores = _for_c("scores", self.scores, np.float32, count)
        labels = _for_c("labels", self.labels, np.int32, count)
        names = (c_char_p * count)(*(name.encode() for name in self.names))
        masks, tracks = self.masks, self.tracks
        if masks is not None:
            masks = _for_c("masks", masks, np.bool_, count, height, width)
        if tracks is not None:
            tracks = _for_c("tracks", tracks, np.int64, count)
        context = Context()
        lib.dc_picture_draw(
            context,
            address(picture),
            width,
            height,
            count,
            address(boxes),
            address(scores),
            address(labels),
            names,
            None if masks is None else address(masks),
            None if tracks is None else address(tracks),
        )
        context.check()
        return picture

    def save(self, path: PathLike) -> None:
        """Writes what `draw` gives: as a PNG if the path ends in .png, and otherwise as a JPEG."""
        refuse_to_overwrite(path, self.path)
        context, picture = Context(), self.draw()
        height, width, _ = picture.shape
        lib.dc_picture_save(context, address(picture), width, height, c_text(path))
        context.check()

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        with tempfile.TemporaryDirectory(prefix="detc-") as folder:
            path = Path(folder, "result.jpg")
            self.save(path)
            return path.read_bytes()

    def to_coco(
        self,
        image_id: int | str = 0,
        category_ids: Mapping[str, int | str] | None = None,
    ) -> list[dict[str, Any]]:
        """The objects as rows of a COCO results file, with any masks as run lengths.

        `category_ids` gives each class name's id in your labels. Without it, an id is the label
        plus one.
        """
        rows = []
        for i, name in enumerate(self.names):
            left, top, right, bottom = self.boxes[i].tolist()
            row: dict[str, Any] = {
                "image_id": image_id,
                "category_id": category_ids[name] if category_ids else int(self.labels[i]) + 1,
                "bbox": [left, top, right - left, bottom - top],
                "score": float(self.scores[i]),
            }
            rows.append(row)
        if self.masks is not None:
            for row, segmentation in zip(rows, _run_lengths(self.masks), strict=True):
                row["segmentation"] = segmentation
        return rows


@dataclass(eq=False, repr=False)
class GpuResult:
    """The objects in an image that is on a GPU. Its arrays are there too, and are as a Result's."""

    boxes: GpuArray
    scores: GpuArray
    labels: GpuArray
    names: list[str]
    masks: GpuArray | None
    _image: Borrowed

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<GpuResult: {_summary(self.names, self._image.shape)}>"

    def cpu(self) -> Result:
        """Copies it to the host, with the image as that is now, to draw, pick or convert there."""
        return Result(
            np.asarray(self.boxes),
            np.asarray(self.scores),
            np.asarray(self.labels),
            list(self.names),
            None if self.masks is None else np.asarray(self.masks),
            self._image.read_bytes(),
        )
