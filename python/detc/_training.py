"""Training a detector."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ._arguments import (
    Config,
    PathLike,
    Settings,
    c_gpu,
    c_optional_text,
    c_overrides,
    c_text,
    config_file,
)
from ._handles import Context
from ._library import ProgressFunction, lib

_EVENTS = ("starting", "stepped", "losses", "saved", "validating", "validated", "ended")


@dataclass(frozen=True)
class Progress:
    """Where a training run stands."""

    event: str
    """One of "starting", "stepped", "losses", "saved", "validating", "validated" and "ended"."""
    step: int
    """How many steps are finished."""
    steps: int
    epoch: int
    """From 1."""
    epochs: int
    numbers: dict[str, float]
    """Those that are known now, such as "lr", "loss" and its terms, "mAP" and "best_mAP"."""
    checkpoint: Path | None
    """The file that was just saved, or at the start the one that the run resumes from."""


@dataclass(frozen=True)
class Run:
    """What `train` left in the work folder."""

    checkpoint: Path | None
    """The newest weights, from which the run resumes. None only if it stopped before any step."""
    best: Path | None
    """The weights that validated best, if the config validates."""
    finished: bool
    """False if the callback stopped it early."""
    numbers: dict[str, float]
    """The last value of each of the progress's numbers."""


def _read(event: str, progress: int) -> Progress:
    numbers = {}
    for index in count():
        if not (name := lib.dc_progress_name(progress, index)):
            break
        if not math.isnan(value := lib.dc_progress_number(progress, name)):
            numbers[name.decode()] = value
    step, steps, epoch, epochs = (int(numbers.pop(n)) for n in ("step", "steps", "epoch", "epochs"))
    path = lib.dc_progress_checkpoint(progress)
    return Progress(event, step, steps, epoch, epochs, numbers, path and Path(os.fsdecode(path)))


def train(
    config: Config,
    work_dir: PathLike,
    gpu: int | None = None,
    *,
    overrides: Settings | None = None,
    resume: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Run:
    """Trains as `detc train` does on one device, with checkpoints and logs in `work_dir`.

    Ctrl-C, or an exception in `progress`, saves a checkpoint to resume from and is then raised.

    Args:
        config: A file, a shipped config such as "detc:shapes", or a dict with a file's content.
        gpu: A GPU's number, or None for the CPU.
        overrides: Config keys to change, such as {"optimizer.lr": 0.01}.
        resume: Go on from the folder's newest checkpoint. Without this, it must have none.
        progress: Is called at each event. If it returns True, the run saves and stops.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress is a function, not {progress!r}")
    context, best = Context(), Path(work_dir, "best.pt")
    run = Run(None, None, False, {})

    def report(_user: None, event: int, pointer: int) -> bool:
        nonlocal run
        try:
            context.log_notes()
            now = _read(_EVENTS[event], pointer)
            is_newest = now.checkpoint and now.checkpoint.name != best.name
            run = Run(
                now.checkpoint if is_newest else run.checkpoint,
                best if "best_epoch" in now.numbers else None,
                now.step == now.steps,
                run.numbers | now.numbers,
            )
            if progress and not context.raised and progress(now) is True:
                return True
        except BaseException as error:
            context.raised.append(error)
        return bool(context.raised)

    with config_file(config) as path:
        arguments = c_optional_text(path), c_overrides(overrides), c_gpu(gpu), c_text(work_dir)
        with context.keeping_signals():
            lib.dc_train(context, *arguments, bool(resume), ProgressFunction(report), None)
        context.check()
    return run
