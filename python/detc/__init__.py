"""Train, score and run object detectors. This is a thin layer over libdetc, which is C.

>>> result = detc.Detector("detr-resnet-50")("photo.jpg")
>>> result.names, result.boxes

Notes about what was repaired or left out are warnings of the logger "detc".
"""

from ._commands import Check, check, init
from ._detector import Detector
from ._dlpack import GpuArray
from ._errors import (
    ConfigError,
    DataError,
    DeviceError,
    Error,
    FileError,
    NumericError,
    OutOfMemoryError,
    UsageError,
)
from ._evaluation import Scores, evaluate
from ._export import export, quantize
from ._library import lib as _lib
from ._result import GpuResult, Result
from ._script import Script
from ._training import Progress, Run, train

__version__: str = _lib.dc_version().decode()

__all__ = [
    "Check",
    "ConfigError",
    "DataError",
    "Detector",
    "DeviceError",
    "Error",
    "FileError",
    "GpuArray",
    "GpuResult",
    "NumericError",
    "OutOfMemoryError",
    "Progress",
    "Result",
    "Run",
    "Scores",
    "Script",
    "UsageError",
    "check",
    "evaluate",
    "export",
    "init",
    "quantize",
    "train",
]
