"""Prints what the Python package adds to a call at batch 1, beside the time that C takes.

usage: python3 python_overhead.py CKPT IMAGE [GPU]
       python3 python_overhead.py SCRIPT.pt INPUT.npy [GPU]

A script has one input and one output, and runs in bf16.

Calls of the package alternate with the bare C functions that a program would call, and it prints
the median of each. With a GPU and PyTorch, it does the same for an array that is on the GPU.
"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from ctypes import c_void_p

import numpy as np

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


def time_detector(checkpoint: str, path: str, gpu: int | None) -> None:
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


def time_script(path: str, input_path: str, gpu: int | None) -> None:
    script, x = detc.Script(path, gpu, precision="bf16"), np.load(input_path).astype(np.float32)
    y = script(x)
    assert script._model
    [(plan, tape, [given], [output])] = script._model._plans.values()
    addresses = x.ctypes.data, y.ctypes.data

    def from_host() -> int:
        lib.dc_write(tape, given, addresses[0])
        lib.dc_plan_run(plan.pointer)
        return int(lib.dc_read(tape, output.tensor, addresses[1]))

    compare("on the host", from_host, lambda: script(x))
    if gpu is None or not importlib.util.find_spec("torch"):
        return
    import torch

    tensors = [torch.tensor(array, device=f"cuda:{gpu}") for array in (x, y)]
    there = [tensor.data_ptr() for tensor in tensors]

    def from_gpu() -> int:
        lib.dc_write_from_device(tape, given, there[0], 0, None, None)
        lib.dc_plan_run(plan.pointer)
        return int(lib.dc_read_to_device(tape, output.tensor, there[1], None))

    compare("on the GPU", from_gpu, lambda: script(tensors[0]))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    measure = time_script if sys.argv[2].endswith(".npy") else time_detector
    measure(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else None)
