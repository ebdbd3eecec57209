"""Times a training step of the VOC benchmark's model on the CPU, in detc and in mmdetection.

Run it in the source root, with a Python that has mmdetection. docs/speed.md has the method.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1]
WARM_UP = 2  # steps that are not timed


def write_config(folder: Path, steps: int) -> Path:
    """The benchmark's config, on a data set that repeats one 500 x 375 image of VOC."""
    script = TOOLS / "oracles/parity_images.py"
    subprocess.run([sys.executable, script, folder, "--voc", "data/VOCdevkit/VOC2007"], check=True)
    labels, config = folder / "labels.json", folder / "config.json"
    coco = json.loads(labels.read_text())
    boxes = [a for a in coco["annotations"] if a["image_id"] == 0]
    coco["images"] = [coco["images"][0] | {"id": i} for i in range(steps)]
    coco["annotations"] = [
        box | {"id": 1 + i * len(boxes) + k, "image_id": i}
        for i in range(steps)
        for k, box in enumerate(boxes)
    ]
    labels.write_text(json.dumps(coco))
    base = TOOLS.parent / "configs/faster_rcnn_r50_fpn_1x_voc.json"
    data = {"train_ann": str(labels), "test_ann": str(labels), "train_workers": 0}
    config.write_text(json.dumps({"base": str(base), "data": data, "log_period": 1}))
    return config


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def time_steps(command: list[str], threads: int, steps: int) -> list[tuple[float, float]]:
    """Returns the wall and CPU seconds between the lines that the program prints for its steps."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "PYTHONPATH": f"{TOOLS}/oracles"}
    stamps = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as program:
        for line in program.stdout or []:
            if "epoch[1][" in line:
                stamps.append((time.perf_counter(), cpu_seconds(program.pid)))
            if len(stamps) == steps:
                program.kill()
                return [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(stamps[WARM_UP - 1 :])]
    sys.exit(f"{command[0]} stopped after {len(stamps)} steps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detc")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--steps", type=int, default=3, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=3, help="in which the programs take turns")
    args = parser.parse_args()

    steps = WARM_UP + args.steps
    times: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        config = str(write_config(Path(folder), steps + 1))
        peer = [sys.executable, str(TOOLS / "benchmarks/mmdet_steps.py"), config]
        for i in range(args.rounds):
            for name, command in {
                "detc": [args.detc, "train", config, "--work-dir", f"{folder}/{i}"],
                "mmdetection": peer,
            }.items():
                times.setdefault(name, []).extend(time_steps(command, args.threads, steps))
                print(f"round {i + 1}, {name}: load average {os.getloadavg()[0]:.1f}", flush=True)

    print(f"Seconds for a step with {args.threads} thread(s), as median (least to most)")
    for name, pairs in times.items():
        wall, cpu = (
            f"{statistics.median(s):5.2f} ({min(s):.2f} to {max(s):.2f})"
            for s in zip(*pairs, strict=True)
        )
        print(f"{name:12} wall {wall}   CPU {cpu}")


if __name__ == "__main__":
    main()
