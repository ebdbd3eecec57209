"""Checks the file that examples/vit exports: in ONNX Runtime, it must find the bright quarter.

usage: onnx_vit.py FILE.onnx
"""

import sys

import numpy as np
import onnxruntime

SIDE, PATCH = 16, 4


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    random = np.random.default_rng(0)
    right = 0
    for y, x in np.ndindex(SIDE, SIDE):
        image = random.uniform(-0.5, 0.5, (1, SIDE, SIDE, 3)).astype(np.float32)
        top, left = y // PATCH * PATCH, x // PATCH * PATCH
        image[0, top : top + PATCH, left : left + PATCH] += 1
        logits = session.run(None, {"input": image})[0]
        right += int(logits.argmax()) == 2 * (2 * y // SIDE) + 2 * x // SIDE
    print(f"{right} of {SIDE * SIDE} are right")
    sys.exit(right < 0.95 * SIDE * SIDE)


if __name__ == "__main__":
    main()
