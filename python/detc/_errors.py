"""An exception for each of libdetc's statuses."""


class Error(Exception):
    """Something that detc refused or could not do. Its text names the cause."""

    __module__ = "detc"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "detc"


class UsageError(Error, ValueError):
    """A wrong call, such as one with an image of the wrong shape, or on a closed detector."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class DataError(Error, ValueError):
    """A file's content is malformed."""


class ConfigError(Error, ValueError):
    """A config key is missing, unknown or out of range."""


class OutOfMemoryError(Error, MemoryError):
    """The host's or the GPU's memory ran out."""


class DeviceError(Error, RuntimeError):
    """There is no such GPU, or a CUDA library failed."""


class NumericError(Error, ArithmeticError):
    """Training produced a value that is not finite."""


_BY_STATUS: dict[int, type[Error]] = {
    1: UsageError,
    2: FileError,
    3: DataError,
    4: ConfigError,
    5: OutOfMemoryError,
    6: DeviceError,
    7: NumericError,
}

# The phrases of src/base/advice.h that name something of C's.
_ADVICE = {
    "ask for DC_CPU instead": "pass gpu=None to use the CPU",
    "pass DC_TRAIN_RESUME": "pass resume=True",
    "dc_quantize_detector": "detc.quantize",
    "`out_path`": "`out`",
    "`onnx_path`": "`onnx`",
    "`weights_path`": "`weights`",
}


def error_of(status: int, message: str) -> Error:
    for phrase, ours in _ADVICE.items():
        message = message.replace(phrase, ours)
    return _BY_STATUS.get(status, Error)(message)
