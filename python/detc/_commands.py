"""What only the `detc` program does: writing a config, checking data and downloading."""

import json
import logging
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._arguments import Config, PathLike, Size, c_count, c_text, config_file, sides_of
from ._errors import Error, UsageError
from ._library import PROGRAM

_log = logging.getLogger("detc")


def _word(path: PathLike | None) -> str:
    """A path that the program will not take for an option."""
    text = os.fsdecode(c_text("" if path is None else path))
    return f"./{text}" if text.startswith("-") else text


def _run(*words: str, **options: PathLike | bool | None) -> tuple[str, Error | None]:
    """Returns what the program printed, and its error. Its notes are logged."""
    command = [PROGRAM, *words]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is not None and value is not False:
            command.append(flag if value is True else f"{flag}={_word(value)}")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    message = f"detc {words[0]} ended with status {done.returncode}"
    for line in done.stderr.split("\n"):
        if line.startswith("error: "):
            message = line.removeprefix("error: ")
        elif line and not line.startswith("usage: "):
            _log.warning("%s", line.removeprefix("note: "))
    kind = UsageError if done.returncode == 2 else Error
    return done.stdout, kind(message) if done.returncode else None


def pull(name: str) -> None:
    _log.warning("fetching %s, which is not in the cache", name)
    _, error = _run("pull", name)
    if error:
        raise error


def init(
    source: PathLike,
    out: PathLike,
    *,
    model: str | None = None,
    masks: bool = False,
    pretrained: PathLike | None = None,
    images: PathLike | None = None,
    tile: Size | None = None,
    seed: int = 0,
    skip_bad_images: bool = False,
    force: bool = False,
) -> Path:
    """Writes a config that suits the data set `source` to `out`, and returns its path.

    The arguments are the flags of `detc init`. `model` is "best", "small" or a name from
    `detc models`. What was chosen is logged at the level INFO.
    """
    summary, error = _run(
        "init",
        _word(source),
        out=out,
        model=model,
        masks=bool(masks),
        pretrained=pretrained,
        images=images,
        tile=None if tile is None else "{}x{}".format(*sides_of("tile", tile)),
        seed=str(c_count("seed", seed)),
        skip_bad_images=bool(skip_bad_images),
        force=bool(force),
    )
    if error:
        raise error
    _log.info("%s", summary.rstrip())
    return Path(out)


@dataclass(frozen=True)
class Check:
    """What `check` found. The lists are those of `detc data check --json`."""

    errors: int
    """How many problems would stop training."""
    notes: int
    """How many other problems there are."""
    problems: list[dict[str, Any]] = field(repr=False)
    """Each has "split", "severity", "kind", "file", "case" and "meaning"."""
    splits: list[dict[str, Any]] = field(repr=False)
    """Each split's counts of images, boxes and classes."""


def check(source: Config, *, images: PathLike | None = None) -> Check:
    """Lists every problem in a data set, or in the splits of a config.

    Problems are returned. An error is raised only if the check cannot start, as for a bad config.
    """
    with config_file(source) as path:
        text, error = _run("data", "check", _word(path), images=images, json=True)
        if error and not text.endswith("]}\n"):
            raise error
    found = json.loads(text)
    return Check(found["errors"], found["notes"], found["problems"], found["splits"])
