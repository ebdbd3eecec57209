"""Prints what the Python package adds to a detection in one array, beside the time that C takes.

usage: python3 python_overhead.py CKPT IMAGE [GPU]

Calls of the package alternate with the bare C functions that a program would call, and it prints
the median of each. With a GPU and PyTorch, it does the same for an image that is on the GPU.
"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from ctypes import c_void_p

import detc
from detc._library import lib

CALLS, WARM_UP = 500, 20


def compare(what: str, bare: Callable[[], int], package: Callable[[], object]) -> None:
    if bare():
        sys.exit("the C functions failed")
    times: tuple[list[float], list[float]] = [], []
    for _ in range(WARM_UP + CALLS):
        for call, taken in zip((bare, package), times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    c, python = (statistics.median(taken[WARM_UP:]) * 1e6 for taken in times)
    print(
        f"{what}: {c:.0f} us in C, and {python - c:.0f} us more from Python: {python / c - 1:.1%}"
    )


def main(checkpoint: str, path: str, gpu: int | None) -> None:
    detector = detc.Detector(checkpoint, gpu, score=0)
    first = detector(path)
    image, count, (height, width, _) = first.image, len(first), first.image.shape
    print(f"{count} objects in {width} x {height}")
    # Both sides use the same predictor, and so the same plan.
    predictor = c_void_p(detector._open_model().idle[0]._handle.pointer)
    pixels = image.ctypes.data

    def from_host() -> int:
        lib.dc_predictor_add_pixels(predictor, pixels, width, height, 0, 0)
        return int(lib.dc_predict(predictor))

    compare("on the host", from_host, lambda: detector(image))
    if gpu is None or not importlib.util.find_spec("torch"):
        return
    import torch

    tensor = torch.tensor(image, device=f"cuda:{gpu}")
    room = torch.empty(3, 4 * count, device=tensor.device)
    red, arrays = tensor.data_ptr(), [row.data_ptr() for row in room]

    def from_gpu() -> int:
        lib.dc_predictor_add_device_pixels(predictor, red, width, height, 3 * width, 3, 1, None)
        lib.dc_predict(predictor)
        return int(lib.dc_found_copy_to_device(predictor, 0, count, *arrays, None, None))

    compare("on the GPU", from_gpu, lambda: detector(tensor))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else None)
