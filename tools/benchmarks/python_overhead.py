"""Prints what the Python package adds to a detection in one array, beside the time spent in C.

usage: python3 python_overhead.py CKPT IMAGE [GPU]
"""

import statistics
import sys
import time
from collections.abc import Callable

import detc
from detc._library import lib

CALLS, WARM_UP = 300, 10


def main(checkpoint: str, path: str, gpu: int | None) -> None:
    in_c: list[float] = []

    def timed(function: Callable[..., int]) -> Callable[..., int]:
        def call(*arguments: object) -> int:
            start = time.perf_counter()
            status = function(*arguments)
            in_c[-1] += time.perf_counter() - start
            return status

        return call

    detector = detc.Detector(checkpoint, gpu, score=0)
    image = detector(path).image
    for name in ("dc_predictor_add_pixels", "dc_predict"):
        setattr(lib, name, timed(getattr(lib, name)))
    added = []
    for _ in range(WARM_UP + CALLS):
        in_c.append(0)
        start = time.perf_counter()
        result = detector(image)
        added.append(time.perf_counter() - start - in_c[-1])
    c, python = (statistics.median(times[WARM_UP:]) * 1e6 for times in (in_c, added))
    print(f"{len(result)} objects: {c:.0f} us in C, and {python:.0f} us in Python")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else None)
