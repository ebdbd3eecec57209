"""Runs an exported detector in a runtime, and writes COCO results for `detc eval`.

onnx_results.py MODEL LABELS --images DIR --out FILE [--runtime NAME] [--jobs N]

LABELS is a COCO file, which gives the images and the ids. `detc data convert` makes one of a VOC
split list. NAME is onnxruntime, the default; openvino; or opencv. Each job takes one thread.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from onnx_runtimes import RUNTIMES, Array, Detector

Json = dict[str, Any]


def category_ids(detector: Detector, labels: Json) -> list[Any]:
    """The id of each of the model's labels, found by its name."""
    ids = {category["name"]: category["id"] for category in labels["categories"]}
    names = json.loads(detector.metadata["classes"])
    if missing := [name for name in names if name not in ids]:
        raise SystemExit(f"the labels have no category for {missing}")
    return [ids[name] for name in names]


def plain_rle(mask: Any) -> Json:
    """COCO's uncompressed form."""
    edges = np.flatnonzero(np.diff(mask.flatten("F"), prepend=0))
    return {"size": mask.shape, "counts": np.diff([0, *edges, mask.size]).tolist()}


def read_rgb(path: Path) -> Array:
    bgr = cv2.imread(str(path))
    if bgr is None:
        raise SystemExit(f"cannot read {path}")
    return np.ascontiguousarray(bgr[:, :, ::-1])


def results_of(found: list[Array], ids: list[Any], image: Json, rgb: Array) -> list[Json]:
    boxes, scores, labels, *masks = found
    assert boxes.shape == (len(scores), 4) and labels.shape == scores.shape
    assert np.all(np.diff(scores) <= 0), "the scores do not descend"
    boxes[:, 2:] -= boxes[:, :2]
    results = [
        {"image_id": image["id"], "category_id": ids[label], "bbox": box, "score": score}
        for box, score, label in zip(boxes.tolist(), scores.tolist(), labels.tolist(), strict=True)
    ]
    if masks:
        assert masks[0].shape == (len(scores), *rgb.shape[:2]) and masks[0].dtype == np.uint8
        for result, mask in zip(results, masks[0], strict=True):
            result["segmentation"] = plain_rle(mask)
    return results


def detect(model: Path, runtime: str, labels: Json, folder: Path) -> tuple[list[Json], list[float]]:
    """The results for the labels' images, and the CPU time of each batch."""
    detector = Detector(model, runtime)
    ids = category_ids(detector, labels)
    results, times = [], []
    for start in range(0, len(labels["images"]), detector.batch):
        images = labels["images"][start : start + detector.batch]
        pixels = [read_rgb(folder / image["file_name"]) for image in images]
        before = time.process_time()
        found = detector(pixels)
        times.append(time.process_time() - before)
        for one, image, rgb in zip(found, images, pixels, strict=True):
            results += results_of(one, ids, image, rgb)
    return results, times


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runtime", choices=RUNTIMES, default="onnxruntime")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    labels = json.loads(args.labels.read_text())
    shares = [labels | {"images": labels["images"][i :: args.jobs]} for i in range(args.jobs)]
    with ProcessPoolExecutor(args.jobs) as pool:
        done = list(pool.map(partial(detect, args.model, args.runtime, folder=args.images), shares))
    args.out.write_text(json.dumps([result for results, _ in done for result in results]))
    median = np.median([seconds for _, times in done for seconds in times])
    print(f"{args.runtime} took a median of {1000 * median:.1f} ms of CPU time for a batch")


if __name__ == "__main__":
    main()
