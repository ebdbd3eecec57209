"""Times the loading of labels and the scoring of results, in detc and in pycocotools.

Run it in the source root, with a Python that has pycocotools. It writes 1.1 GB of temporary files.
docs/speed.md has the method.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

Json = dict[str, Any]
VOC = Path("data/VOCdevkit/VOC2007")
DETECTIONS = 100  # for each image
COCO_IMAGES, COCO_OBJECTS, COCO_CLASSES = 118_287, 860_001, 80  # as in train2017

LOAD = "import sys; from pycocotools.coco import COCO; labels = COCO(sys.argv[1])"
SCORE = f"""{LOAD}
from pycocotools.cocoeval import COCOeval
scorer = COCOeval(labels, labels.loadRes(sys.argv[2]), "bbox")
scorer.evaluate(); scorer.accumulate(); scorer.summarize()"""


def write_array(file: TextIO, items: Iterable[Json]) -> None:
    """One item at a time: a child's peak memory is never less than this program's."""
    file.write("[")
    for i, item in enumerate(items):
        file.write("," * (i > 0) + json.dumps(item, separators=(",", ":")))
    file.write("]")


def write_labels(path: Path, **arrays: Iterable[Json]) -> Path:
    with path.open("w") as file:
        file.write('{"info":{}')
        for name, items in arrays.items():
            file.write(f',"{name}":')
            write_array(file, items)
        file.write("}")
    return path


def repeat_labels(path: Path, voc: Json, times: int) -> Path:
    def repeat(items: list[Json], *ids: str) -> Iterator[Json]:
        for copy in range(times):
            yield from (item | {key: item[key] + copy * 10**6 for key in ids} for item in items)

    images, objects = repeat(voc["images"], "id"), repeat(voc["annotations"], "id", "image_id")
    return write_labels(path, images=images, annotations=objects, categories=voc["categories"])


def repeat_xml(folder: Path, voc: Json, times: int) -> Path:
    folder.mkdir()
    for image in voc["images"]:
        stem = Path(image["file_name"]).stem
        text = (VOC / f"Annotations/{stem}.xml").read_text()
        for copy in range(times):
            (folder / f"{copy}{stem}.xml").write_text(text.replace(stem, f"{copy}{stem}"))
    return folder


def detections(voc: Json, times: int) -> Iterator[Json]:
    """Each is a true box, moved and stretched; four in five get a random class."""
    objects = defaultdict(list)
    for item in voc["annotations"]:
        objects[item["image_id"]].append(item)
    for copy in range(times):
        for image, items in objects.items():
            for item in random.choices(items, k=DETECTIONS):
                x, y, w, h = item["bbox"]
                dx, dy, dw, dh = (random.uniform(-0.3, 0.3) for _ in range(4))
                box = [round(v, 5) for v in (x + dx * w, y + dy * h, w + dw * w, h + dh * h)]
                other = random.choice(voc["categories"])["id"]
                yield {
                    "bbox": box,
                    "category_id": other if random.random() < 0.8 else item["category_id"],
                    "image_id": image + copy * 10**6,
                    "score": round(random.random(), 7),
                }


def write_like_coco(path: Path) -> Path:
    def numbers(count: int) -> list[float]:
        return [random.randrange(100, 32000) / 100 for _ in range(count)]

    images = (
        {"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 640}
        for i in range(COCO_IMAGES)
    )
    objects = (
        {
            "segmentation": [numbers(2 * random.randint(10, 50))],
            "area": numbers(1)[0],
            "iscrowd": 0,
            "image_id": random.randrange(COCO_IMAGES),
            "bbox": numbers(4),
            "category_id": random.randrange(COCO_CLASSES),
            "id": i + 1,
        }
        for i in range(COCO_OBJECTS)
    )
    classes = ({"id": i, "name": f"class {i}"} for i in range(COCO_CLASSES))
    return write_labels(path, images=images, annotations=objects, categories=classes)


def measure(name: str, runs: int, *command: str | Path) -> None:
    """Prints the least CPU time of the runs, and the greatest peak memory."""
    seconds, kibibytes = [], []
    for _ in range(runs):
        program = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(program.pid, 0)
        if status:
            sys.exit(f"{name} failed")
        seconds.append(usage.ru_utime + usage.ru_stime)
        kibibytes.append(usage.ru_maxrss)
    print(f"{name:44} {min(seconds):7.2f} s {max(kibibytes) / 1024:6.0f} MiB", flush=True)


def run(detc: str, folder: Path, runs: int) -> None:
    converted, nothing, results = (folder / f"{name}.json" for name in ("voc", "none", "results"))
    convert = [detc, "data", "convert", f"{VOC}/ImageSets/Main/test.txt", "--out", str(converted)]
    subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
    voc = json.loads(converted.read_text())
    nothing.write_text("[]")
    for times in 1, 10:
        labels = repeat_labels(folder / "labels.json", voc, times)
        xml = repeat_xml(folder / f"xml{times}", voc, times)
        with results.open("w") as file:
            write_array(file, detections(voc, times))
        measure(f"VOC x {times}: detc loads XML", runs, detc, "eval", xml, nothing)
        measure(f"VOC x {times}: detc loads JSON", runs, detc, "eval", labels, nothing)
        measure(f"VOC x {times}: detc scores", runs, detc, "eval", labels, results)
        if times == 1:
            measure(
                "VOC x 1: pycocotools scores", runs, sys.executable, "-c", SCORE, labels, results
            )

    labels = write_like_coco(folder / "labels.json")
    size = f"{labels.stat().st_size / 1e6:.0f} MB"
    measure(f"{size}: detc loads", runs, detc, "eval", labels, nothing)
    measure(f"{size}: pycocotools loads", runs, sys.executable, "-c", LOAD, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detc")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    random.seed(0)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        run(args.detc, Path(folder), args.runs)


if __name__ == "__main__":
    main()
