"""Scoring a detector on its test split."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from ._arguments import Config, PathLike, Settings, c_optional_text, refuse_to_overwrite
from ._detector import open_detector
from ._errors import UsageError
from ._handles import Context, Handle
from ._library import ImagesDoneFunction, lib

_METRICS = ("coco", "voc07", "voc12", "segm")
_SIZES = ("small", "medium", "large")
_COCO_NAMES = (
    *("AP", "AP50", "AP75", *(f"AP_{size}" for size in _SIZES)),
    *("AR1", "AR10", "AR100", *(f"AR_{size}" for size in _SIZES)),
)
_ALL_CLASSES = -1


class Scores(Mapping[str, float]):
    """Scores from 0 to 1 by name, such as "AP" and "AP50". NaN where there is no object to find.

    Printing it gives the table of `detc test`.
    """

    classes: dict[str, dict[str, float]]
    """The same for each class."""
    masks: "Scores | None"
    """COCO's scores of the masks, if the model finds them."""

    def __init__(self, evaluation: Handle, names: Sequence[str], classes: Sequence[str]) -> None:
        def numbers(label: int) -> dict[str, float]:
            return {n: lib.dc_evaluation_number(evaluation, n.encode(), label) for n in names}

        self._numbers = numbers(_ALL_CLASSES)
        self._text: str = lib.dc_evaluation_text(evaluation).decode(errors="replace").rstrip("\n")
        self.classes = {name: numbers(label) for label, name in enumerate(classes)}
        self.masks = None

    def __getitem__(self, name: str) -> float:
        return self._numbers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __str__(self) -> str:
        return f"Boxes:\n{self._text}\n\nMasks:\n{self.masks}" if self.masks else self._text

    def __repr__(self) -> str:
        known = (f"{name} {value:.3f}" for name, value in self.items() if not math.isnan(value))
        return f"<Scores: {', '.join(known)}>"


def evaluate(
    checkpoint: PathLike,
    gpu: int | None = None,
    *,
    config: Config | None = None,
    overrides: Settings | None = None,
    metric: str = "coco",
    out: PathLike | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Scores:
    """Detects in the test split of the checkpoint's config and scores that, as `detc test` does.

    Args:
        checkpoint, gpu, config: As for `Detector`.
        overrides: Config keys to change. For other labels, {"data.test_ann": path}.
        metric: "coco", or VOC's "voc07" or "voc12", which have only "AP".
        out: A COCO results file to write the detections to.
        progress: Is told after each batch how many images are done, and how many there are.
    """
    if metric not in _METRICS[:3]:
        raise UsageError(f'metric is "coco", "voc07" or "voc12", not {metric!r}')
    out_path = c_optional_text(out)
    refuse_to_overwrite(out, checkpoint, config)
    detector, classes = open_detector(checkpoint, gpu, config, overrides)
    context = Context()
    split = context.own(lib.dc_dataset_read_test_split(context, detector), lib.dc_dataset_free)
    found = context.own(lib.dc_detections_new(context, split), lib.dc_detections_free, split)

    def report(_user: None, done: int, total: int) -> None:
        try:
            if progress and not context.raised:
                progress(done, total)
        except BaseException as error:
            context.raised.append(error)
        if context.raised:
            lib.dc_detections_cancel(found)

    def score(kind: str) -> Scores:
        pointer = lib.dc_evaluation_new(found, _METRICS.index(kind))
        names = ("AP",) if kind.startswith("voc") else _COCO_NAMES
        return Scores(context.own(pointer, lib.dc_evaluation_free), names, classes)

    with context.keeping_signals():
        lib.dc_detections_predict(found, detector, ImagesDoneFunction(report), None)
    context.check()
    if out_path is not None:
        lib.dc_detections_save(found, out_path)
    scores = score(metric)
    if lib.dc_detector_has_masks(detector):
        scores.masks = score("segm")
    return scores
