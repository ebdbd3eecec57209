"""Checks `detc export --onnx`: ONNX Runtime must find what `detc test` finds.

onnx_cases.py DETC MODEL CFG CKPT FOLDER

Each case changes some keys of the config, and runs on images of many sizes. CKPT is a small model
of make_shapes' classes. MODEL names its list of cases. The files go to FOLDER.
"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx_results import Json, write_results

CLASSES = ["circle", "square", "triangle"]
# Height and width. 96x128 is halved, 48x64 stays as it is, and the thinnest shrink to one pixel.
SIZES = [(48, 64), (96, 128), (128, 96), (64, 64), (37, 53), (375, 500), (333, 77), (7, 5)]
SIZES += [(1, 1), (1, 300), (300, 1), (2, 41), (1001, 9)]

RPN = "model.rpn_head.test_opts"
ROI = "model.rcnn_head.roi_extractor_opts"
BOX = "model.rcnn_head.test_opts"
SCALE = "data.test_transforms.img_scale"
# Lets the coarse anchors through, and spreads a small image's boxes over every level.
LEVELS = {f"{ROI}.finest_scale": 6, f"{RPN}.nms_pre": 8, f"{RPN}.nms_post": 32}
CASES: dict[str, Json] = {
    "plain": {},
    "threshold": {f"{BOX}.score_thr": 0.05},
    "every level": LEVELS,
    "fixed sampling": LEVELS | {f"{ROI}.sampling_ratio": 2},
    "one level": {f"{ROI}.featmap_strides": [4]},
    # Neighbours often pool the very same cells, and rounding alone would then decide their NMS.
    "RoIPool": LEVELS | {f"{ROI}.type": "RoIPool", f"{BOX}.nms_thr": 1},
    "stretched": {"data.test_transforms.keep_ratio": False, SCALE: [50, 75]},
    "no padding": {"data.test_transforms.pad_divisor": 1, SCALE: [75, 50]},
    "maps of one cell": {SCALE: [16, 12], "data.test_transforms.pad_divisor": 4},
    "extra level": {
        "model.neck.num_outs": 5,
        "model.rpn_head.anchor_opts.anchor_strides": [4, 8, 16, 32, 64],
        "model.rpn_head.anchor_opts.center_offset": 0.5,
        "model.rcnn_head.bbox_coder_opts.means": [0.1, -0.2, 0.3, 5],
        f"{RPN}.nms_post": 200,
        SCALE: [150, 100],
    },
    "no limits": {f"{RPN}.nms_pre": 0, f"{RPN}.nms_post": 0, f"{BOX}.max_per_img": -1},
    "tight limits": {f"{RPN}.min_bbox_size": 14, f"{BOX}.max_per_img": 5},
    "linear Soft-NMS": {f"{BOX}.soft_nms.min_score": 0.02, f"{BOX}.nms_thr": 0.2},
    "Gaussian Soft-NMS": {f"{BOX}.soft_nms.method": "gaussian"},
}
EMPTY_CASES: dict[str, Json] = {
    "no proposals": {f"{RPN}.min_bbox_size": 1000},
    "no proposals to pool": {f"{RPN}.min_bbox_size": 1000, f"{ROI}.type": "RoIPool"},
    "no detections": {f"{BOX}.score_thr": 1},
    "no proposals to soften": {f"{RPN}.min_bbox_size": 1000, f"{BOX}.soft_nms": {}},
}
DENSE = "model.bbox_head.test_opts"
MODELS: dict[str, dict[str, Json]] = {
    "faster_rcnn": CASES | EMPTY_CASES,
    "cascade": {"every level": LEVELS, "no proposals": EMPTY_CASES["no proposals"]},
    "caffe": {"plain": {}},
    "hybrid": {name: CASES[name] for name in ("plain", "no padding")},
    "dinov2": {
        "larger": {SCALE: [200, 150]},
        "no windows": {"model.backbone.num_windows": 1},
    },
    "detr": {
        "plain": {},
        "no padding": CASES["no padding"],
        "tight limits": {f"{DENSE}.max_per_img": 2},
        "no detections": {f"{DENSE}.score_thr": 1},
    },
    "rf_detr": {
        "plain": {},
        "wide": {SCALE: [224, 16], f"{DENSE}.max_per_img": -1},
        "padded": {SCALE: [21, 35], "data.test_transforms.interpolation": "opencv"},
        "no detections": {f"{DENSE}.score_thr": 1},
    },
    "retinanet": {
        "plain": {},
        "no limits": {f"{DENSE}.nms_pre": 0, f"{DENSE}.max_per_img": -1},
        "Soft-NMS": {f"{DENSE}.soft_nms.method": "linear", f"{DENSE}.max_per_img": 30},
        "no detections": {f"{DENSE}.score_thr": 1},
    },
}

SCORE_TOLERANCE = 1e-5
BOX_TOLERANCE = 1e-5  # of the image's longer side
# Two logits may differ by less than their rounding, and so change places at a cut or in NMS.
MOST_UNMATCHED = 0.01
ONE_SWAP = 2 * len(CLASSES)


def draw_images(folder: Path) -> Json:
    """Writes noisy images with some rectangles, and returns their COCO labels."""
    random = np.random.default_rng(0)
    images = []
    for number, (height, width) in enumerate(SIZES):
        pixels = random.integers(0, 128, (height, width, 3), np.uint8)
        for y, x in zip(random.integers(0, height, 3), random.integers(0, width, 3), strict=True):
            pixels[y : y + height // 3, x : x + width // 3] = random.integers(0, 256, 3)
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        images.append(
            {"id": number, "file_name": f"{number}.png", "height": height, "width": width}
        )
    categories = [{"id": 10 - i, "name": name} for i, name in enumerate(CLASSES)]
    return {"images": images, "annotations": [], "categories": categories}


def rows_of(results: list[Json], image: int) -> NDArray[np.float64]:
    """One image's detections, scaled so that equal ones differ by at most 1 in every column."""
    pixel = BOX_TOLERANCE * max(SIZES[image])
    mine = [result for result in results if result["image_id"] == image]
    rows = np.array([[r["category_id"], r["score"], *r["bbox"]] for r in mine]).reshape(-1, 6)
    return np.asarray(rows / [0.5, SCORE_TOLERANCE, pixel, pixel, pixel, pixel])


def count_unmatched(expected: list[Json], found: list[Json]) -> int:
    """The detections, of either list, that the other lacks."""
    unmatched = 0
    for image in range(len(SIZES)):
        a, b = rows_of(expected, image), rows_of(found, image)
        same = np.all(np.abs(a[:, None] - b[None]) <= 1, axis=2)
        unmatched += max(abs(len(a) - len(b)), np.sum(~same.any(0)) + np.sum(~same.any(1)))
    return unmatched


def run_both(
    detc: Path, config: Path, checkpoint: Path, folder: Path, keys: Json
) -> tuple[list[Json], list[Json]]:
    """The results of detc, and of ONNX Runtime, for the folder's labels.json."""
    labels, model = folder / "labels.json", folder / "model.onnx"
    by_detc, by_runtime = folder / "detc.json", folder / "runtime.json"
    data: Json = {"data.test_ann": str(labels), "data.test_imgs": str(folder)}
    options = [f"--set={key}={json.dumps(value)}" for key, value in (data | keys).items()]
    for command in (
        ["test", str(config), str(checkpoint), "--out", str(by_detc)],
        ["export", str(checkpoint), "--onnx", str(model)],
    ):
        run = subprocess.run([detc, *command, *options], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
    write_results(model, labels, folder, by_runtime, jobs=1)
    return json.loads(by_detc.read_text()), json.loads(by_runtime.read_text())


def main() -> None:
    kind = sys.argv.pop(2)
    detc, config, checkpoint, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "labels.json").write_text(json.dumps(draw_images(folder)))
    failed = []
    # So that every image has detections to compare.
    keep_all: Json = {f"{DENSE if kind in ('retinanet', 'detr', 'rf_detr') else BOX}.score_thr": 0}
    for name, keys in MODELS[kind].items():
        expected, found = run_both(detc, config, checkpoint, folder, keep_all | keys)
        total, unmatched = len(expected) + len(found), count_unmatched(expected, found)
        print(f"{name}: {len(expected)} and {len(found)} detections, {unmatched} unmatched")
        if unmatched > ONE_SWAP + MOST_UNMATCHED * total or (total == 0) != (name in EMPTY_CASES):
            failed.append(name)
        if any(min(result["bbox"][2:]) <= 0 for result in expected + found):
            failed.append(f"{name} (a box is empty)")
    if failed:
        raise SystemExit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
