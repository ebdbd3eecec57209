"""Checks `detc export --onnx`: every runtime must find what `detc test` finds, in both forms.

onnx_cases.py DETC MODEL CFG CKPT FOLDER [--all]

Each case changes some keys of the config. CKPT is a small model of make_shapes' classes. MODEL
names its list of cases. The files go to FOLDER. OpenVINO takes a second to open a file, so without
--all it gets only a model's first case and those of OPENVINO_CASES.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx_results import Json, detect
from onnx_rules import K_LIMIT, faults
from onnx_runtimes import Array

CLASSES = ["circle", "square", "triangle"]
# Height and width. 96x128 is halved, 48x64 stays as it is, and the thinnest shrink to one pixel.
SIZES = [(48, 64), (96, 128), (128, 96), (64, 64), (37, 53), (375, 500), (333, 77), (7, 5)]
SIZES += [(1, 1), (1, 300), (300, 1), (2, 41), (1001, 9)]
# The static form is given three images in batches of two. They need padding, but no resizing.
STATIC_SIZES, BATCH = [(53, 75)] * 3, 2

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
THRESHOLD = "model.rcnn_head.mask_head.test_opts.mask_thr_binary"
DENSE = "model.bbox_head.test_opts"
MODELS: dict[str, dict[str, Json]] = {
    "faster_rcnn": CASES | EMPTY_CASES,
    "cascade": {"every level": LEVELS, "no proposals": EMPTY_CASES["no proposals"]},
    "masks": {
        "every level": LEVELS,
        "low threshold": {THRESHOLD: 0.3},
        "no proposals": EMPTY_CASES["no proposals"],
        "no detections": EMPTY_CASES["no detections"],
    },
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
OPENVINO_CASES = {"RoIPool", "extra level", "no proposals", "no detections"}

SCORE_TOLERANCE = 1e-5
BOX_TOLERANCE = 1e-5  # of the image's longer side
# Two logits may differ by less than their rounding, and so change places at a cut or in NMS.
MOST_UNMATCHED = 0.01
ONE_SWAP = 2 * len(CLASSES)
MOST_WRONG = 1e-3  # of the masks' pixels: a barely trained model leaves many at the threshold


def draw_images(folder: Path, sizes: list[tuple[int, int]]) -> Json:
    """Writes noisy images with some rectangles, and their COCO labels, which it returns."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    images = []
    for number, (height, width) in enumerate(sizes):
        pixels = random.integers(0, 128, (height, width, 3), np.uint8)
        for y, x in zip(random.integers(0, height, 3), random.integers(0, width, 3), strict=True):
            pixels[y : y + height // 3, x : x + width // 3] = random.integers(0, 256, 3)
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        images.append(
            {"id": number, "file_name": f"{number}.png", "height": height, "width": width}
        )
    categories = [{"id": 10 - i, "name": name} for i, name in enumerate(CLASSES)]
    labels = {"images": images, "annotations": [], "categories": categories}
    (folder / "labels.json").write_text(json.dumps(labels))
    return labels


def expand(text: str) -> list[int]:
    """COCO's compressed counts as plain ones."""
    counts: list[int] = []
    number = bits = 0
    for code in (ord(c) - ord("0") for c in text):
        number |= (code & 31) << bits
        bits += 5
        if code < 32:
            number -= (code >> 4) << bits
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = bits = 0
    return counts


def pixels_of(result: Json) -> NDArray[np.bool_]:
    counts = result["segmentation"]["counts"]
    counts = expand(counts) if isinstance(counts, str) else counts
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts)


def pair(a: list[Json], b: list[Json], side: int, slack: float = 1) -> Array:
    """Which of one image's detections are equal, as a matrix."""
    units = [0.5, SCORE_TOLERANCE * slack, *[BOX_TOLERANCE * slack * side] * 4]
    x, y = (
        np.array([[r["category_id"], r["score"], *r["bbox"]] for r in one]).reshape(-1, 6) / units
        for one in (a, b)
    )
    return np.asarray(np.all(np.abs(x[:, None] - y[None]) <= 1, axis=2))


def differences(expected: list[Json], found: list[Json], labels: Json) -> Iterator[str]:
    unmatched = pixels = wrong = 0
    for image in labels["images"]:
        a, b = ([r for r in one if r["image_id"] == image["id"]] for one in (expected, found))
        same = pair(a, b, max(image["height"], image["width"]))
        unmatched += max(abs(len(a) - len(b)), int(np.sum(~same.any(0)) + np.sum(~same.any(1))))
        for i in np.flatnonzero(same.any(1)):
            if "segmentation" in a[i]:
                x, y = pixels_of(a[i]), pixels_of(b[same[i].argmax()])
                pixels, wrong = pixels + int(x.sum()), wrong + int((x != y).sum())
    if unmatched > ONE_SWAP * bool(expected) + MOST_UNMATCHED * (len(expected) + len(found)):
        yield f"{unmatched} of {len(expected)} and {len(found)} detections are unmatched"
    if any("segmentation" in result for result in expected) and wrong >= MOST_WRONG * pixels:
        yield f"{wrong} of the masks' {pixels} pixels differ"
    if any(min(result["bbox"][2:]) <= 0 for result in expected + found):
        yield "a box is empty"


@dataclass
class Subject:
    detc: Path
    config: Path
    checkpoint: Path
    folder: Path

    def run(self, keys: Json, *words: str | Path) -> None:
        options = [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        run = subprocess.run([self.detc, *words, *options], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr

    def test(self, keys: Json) -> list[Json]:
        data = {
            "data.test_ann": str(self.folder / "labels.json"),
            "data.test_imgs": str(self.folder),
        }
        out = self.folder / "detc.json"
        self.run(keys | data, "test", self.config, self.checkpoint, "--out", out)
        return list(json.loads(out.read_text()))

    def export(self, keys: Json, *options: str) -> Path:
        model = self.folder / "model.onnx"
        self.run(keys, "export", self.checkpoint, "--onnx", model, *options)
        onnx.checker.check_model(model, full_check=True)
        return model


def check(subject: Subject, name: str, keys: Json, static: bool, openvino: bool) -> Iterator[str]:
    labels = draw_images(subject.folder, STATIC_SIZES if static else SIZES)
    options, runtimes = [], ["onnxruntime", *["openvino"] * openvino]
    if static:
        height, width = STATIC_SIZES[0]
        keys = keys | {SCALE: [width, height]}
        if keys.get(f"{BOX}.max_per_img") == -1:
            keys[f"{BOX}.max_per_img"] = K_LIMIT - 1
        options = [f"--size={width}x{height}", f"--batch={BATCH}"]
        runtimes += ["opencv"] * (keys.get(f"{ROI}.type") != "RoIPool")
    expected, model = subject.test(keys), subject.export(keys, *options)
    if bool(expected) == (name in EMPTY_CASES):
        yield f"detc finds {len(expected)} objects"
    if static:
        yield from (fault for fault in faults(model) if "MaxRoiPool of" not in fault)
    for runtime in runtimes:
        found, _ = detect(model, runtime, labels, subject.folder)
        yield from (f"{runtime}: {fault}" for fault in differences(expected, found, labels))


def keep_all(kind: str) -> Json:
    """So that every image has detections to compare."""
    return {f"{DENSE if kind in ('retinanet', 'detr', 'rf_detr') else BOX}.score_thr": 0}


def main() -> None:
    kind = sys.argv.pop(2)
    subject = Subject(*map(Path, sys.argv[1:5]))
    failed = False
    for index, (name, keys) in enumerate(MODELS[kind].items()):
        openvino = "--all" in sys.argv or index == 0 or name in OPENVINO_CASES
        for static in (False, True):
            found = list(check(subject, name, keep_all(kind) | keys, static, openvino))
            print(
                f"{kind}, {name}{', static' * static}: {'; '.join(found) or 'agrees'}", flush=True
            )
            failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
