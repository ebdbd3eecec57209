"""Writing a detector for other programs."""

from ._arguments import (
    Config,
    PathLike,
    Settings,
    c_optional_text,
    c_overrides,
    c_text,
    config_file,
)
from ._errors import UsageError
from ._handles import Context
from ._library import lib


def export(
    checkpoint: PathLike,
    onnx: PathLike | None = None,
    *,
    weights: PathLike | None = None,
    config: Config | None = None,
    overrides: Settings | None = None,
) -> None:
    """Writes either or both of two files, as `detc export` does.

    Args:
        checkpoint, config, overrides: As for `Detector`.
        onnx: The whole detector, from pixels to boxes.
        weights: A checkpoint without the optimiser's state, as .pt or .safetensors.
    """
    if onnx is None and weights is None:
        raise UsageError("there is nothing to write; pass onnx, weights or both")
    context = Context()
    with config_file(config) as path:
        lib.dc_export_detector(
            context,
            c_text(checkpoint),
            c_optional_text(path),
            c_overrides(overrides),
            c_optional_text(onnx),
            c_optional_text(weights),
        )
        context.check()
