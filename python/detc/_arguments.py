"""Python's values as libdetc takes them. ctypes alone would cut large numbers and texts short."""

import json
import operator
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import Array, c_char_p
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, UsageError

PathLike = str | os.PathLike[str]
Settings = Mapping[str, Any]
Config = PathLike | Settings
Size = int | Sequence[int]

F32, I32 = 0, 3  # of dc_dtype

_CPU = -1
_PRECISIONS = ("bf16", "tf32", "fp32", "fp16")  # in the order of dc_precision


def c_text(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a NUL character")
    return encoded


def c_optional_text(text: PathLike | None) -> bytes | None:
    return None if text is None else c_text(text)


def refuse_to_overwrite(output: PathLike | None, *inputs: Config | None) -> None:
    """The library guards the files that one call reads. This is for those of an earlier call."""
    if output is None or not os.path.exists(output):
        return
    for path in inputs:
        if not isinstance(path, str | os.PathLike) or not os.path.exists(path):
            continue
        if os.path.samefile(output, path):
            raise UsageError(f"that would overwrite {path}, which is an input")


def c_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < 2**31:
        raise UsageError(f"{name} is a whole number from 0, not {value!r}")
    return operator.index(value)


def c_gpu(gpu: int | None) -> int:
    return _CPU if gpu is None else c_count("gpu", gpu)


def c_precision(precision: str) -> int:
    if precision not in _PRECISIONS:
        raise UsageError(f"precision is one of {_PRECISIONS}, not {precision!r}")
    return _PRECISIONS.index(precision)


def sides_of(name: str, size: Size) -> tuple[int, int]:
    sides = np.ravel(size).tolist() * (1 if np.ndim(size) else 2)
    if len(sides) != 2:
        raise UsageError(f"{name} is a side, or a width and a height, not {size!r}")
    return c_count(name, sides[0]), c_count(name, sides[1])


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a config cannot hold {value!r}")


def _json(value: object) -> str:
    return json.dumps(value, allow_nan=False, default=_plain)


def c_overrides(*groups: Settings | None) -> "Array[c_char_p]":
    texts = []
    for group in groups:
        if not isinstance(group, Mapping | None):
            raise TypeError(f'overrides are a dict, such as {{"total_epochs": 4}}, not {group!r}')
        texts += [c_text(f"{key}={_json(value)}") for key, value in (group or {}).items()]
    return (c_char_p * (len(texts) + 1))(*texts)


@contextmanager
def config_file(config: Config | None) -> Iterator[PathLike | None]:
    """The config's path. A dict is written to a file that lasts for the block."""
    if not isinstance(config, Mapping):
        yield config
        return
    tree = dict(config)
    base = tree.get("base")
    if isinstance(base, str | os.PathLike) and not os.fspath(base).startswith("detc:"):
        tree["base"] = os.path.abspath(base)
    with tempfile.TemporaryDirectory(prefix="detc-") as folder:
        path = Path(folder, "config.json")
        path.write_text(_json(tree))
        try:
            yield path
        except Error as error:
            error.args = (str(error).replace(str(path), "the config"),)
            raise
