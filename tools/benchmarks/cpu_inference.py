"""Times one detection on the CPU in detc, ONNX Runtime and OpenVINO, from RGB pixels to boxes.

cpu_inference.py BUILD CKPT IMAGE --size WxH [--threads N] [--rounds N] [--bf16]

BUILD is the folder of `detc` and `libdetc.so`. Both runtimes get both forms of `detc export`.
--size is the static one's, and must be what detc resizes the image to. All compute in fp32, and
take turns. One thread is timed by the process's CPU time, and several by the wall clock.
--bf16 adds OpenVINO in bf16, which is its default on a processor that has that type.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tools/oracles")]

WARM_UP = 2
PAUSE = 0.3  # seconds, after which the last contender's threads have stopped spinning

Scores = Callable[[], Any]


def contenders(args: argparse.Namespace, folder: Path) -> dict[str, Scores]:
    """Each detects in the image, and gives the scores."""
    os.environ |= {"DETC_BUILD_DIR": str(args.build), "OMP_NUM_THREADS": str(args.threads)}
    from onnx_results import read_rgb
    from onnx_runtimes import RUNTIMES, Detector, in_openvino

    import detc  # which reads those

    runtimes = ["onnxruntime", "openvino"]
    if args.bf16:
        runtimes.append("openvino bf16")
        RUNTIMES["openvino bf16"] = partial(in_openvino, precision="bf16")
    rgb = read_rgb(args.image)
    ours = detc.Detector(args.checkpoint, score=0)
    found: dict[str, Scores] = {"detc": lambda: ours(rgb).scores}
    for form, options in (("any size", []), ("static", ["--size", args.size])):
        path = folder / "model.onnx"
        export = [args.build / "detc", "export", args.checkpoint, "--onnx", path, *options]
        subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
        for runtime in runtimes:
            peer = Detector(path, runtime, args.threads)
            found[f"{runtime}, {form}"] = lambda peer=peer: peer([rgb])[0][1]  # type: ignore[misc]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("build", "checkpoint", "image"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--size", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--bf16", action="store_true")
    args = parser.parse_args()
    clock = time.process_time if args.threads == 1 else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        detectors = contenders(args, Path(folder))

    times: dict[str, list[float]] = {name: [] for name in detectors}
    scores = {}
    for _ in range(WARM_UP + args.rounds):
        for name, detect in detectors.items():
            time.sleep(PAUSE if args.threads > 1 else 0)
            start = clock()
            scores[name] = detect()
            times[name].append(1000 * (clock() - start))

    print(f"{'':23} {'median ms':>9} {'least':>7} {'most':>7} {'objects':>7} {'sum of scores':>13}")
    for name, taken in times.items():
        timed = taken[WARM_UP:]
        print(
            f"{name:23} {statistics.median(timed):9.1f} {min(timed):7.1f} {max(timed):7.1f} "
            f"{len(scores[name]):7} {sum(scores[name]):13.4f}"
        )


if __name__ == "__main__":
    main()
