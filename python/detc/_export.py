"""Writing a detector for other programs."""

from collections.abc import Sequence
from ctypes import c_char_p, c_double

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
from ._errors import UsageError
from ._handles import Context
from ._library import lib

_PRECISIONS = ("fp32", "fp16", "int8", "fp8")  # in the order of dc_export_precision


def export(
    checkpoint: PathLike,
    onnx: PathLike | None = None,
    *,
    size: Size | None = None,
    batch: int = 1,
    precision: str = "fp32",
    weights: PathLike | None = None,
    config: Config | None = None,
    overrides: Settings | None = None,
) -> None:
    """Writes either or both of two files, as `detc export` does.

    Args:
        checkpoint, config, overrides: As for `Detector`.
        onnx: The whole detector, from pixels to boxes.
        size: For a file with fixed shapes, its images' side, or (width, height).
        batch: How many images such a file takes at once.
        precision: "fp32", "fp16", or "int8" for a checkpoint from `quantize`.
        weights: A checkpoint without the optimiser's state, as .pt or .safetensors.
    """
    if onnx is None and weights is None:
        raise UsageError("there is nothing to write; pass onnx, weights or both")
    if precision not in _PRECISIONS[:-1]:
        raise UsageError(f"precision is one of {_PRECISIONS[:-1]}, not {precision!r}")
    sides = (0, 0) if size is None else sides_of("size", size)
    form = (*sides, c_count("batch", batch), _PRECISIONS.index(precision))
    context = Context()
    with config_file(config) as path:
        lib.dc_export_detector_as(
            context,
            c_text(checkpoint),
            c_optional_text(path),
            c_overrides(overrides),
            c_optional_text(onnx),
            c_optional_text(weights),
            *form,
        )
        context.check()


def quantize(
    checkpoint: PathLike,
    out: PathLike,
    *,
    precision: str = "int8",
    gpu: int | None = None,
    images: int = 64,
    keep: Sequence[str] = (),
    score: bool = True,
    config: Config | None = None,
    overrides: Settings | None = None,
) -> tuple[float, float] | None:
    """Writes a checkpoint that runs in 8 bits, as `detc quantize` does.

    Args:
        checkpoint, gpu, config, overrides: As for `Detector`.
        precision: "fp8", or "int8", which can be exported too.
        images: How many of the config's training images to measure on, at most.
        keep: Patterns such as "neck.*", for weights whose layers stay in 16 bits.
        score: Whether to score the model on the validation split, or else the test split.

    Returns:
        The mAP before and the mAP after, if it was scored.
    """
    if precision not in ("fp8", "int8"):
        raise UsageError(f'precision is "fp8" or "int8", not {precision!r}')
    patterns = [c_text(pattern) for pattern in ([keep] if isinstance(keep, str) else keep)]
    scores = (c_double * 2)()
    context = Context()
    with config_file(config) as path:
        lib.dc_quantize_detector(
            context,
            c_text(checkpoint),
            c_optional_text(path),
            c_overrides(overrides),
            c_gpu(gpu),
            _PRECISIONS.index(precision),
            c_count("images", images),
            (c_char_p * (len(patterns) + 1))(*patterns),
            c_text(out),
            scores if score else None,
        )
        context.check()
    return (scores[0], scores[1]) if score else None
