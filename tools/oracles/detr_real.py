"""Compares `detc detect` with transformers, on the real facebook/detr-resnet-50.

detr_real.py DETC FOLDER IMAGE...

FOLDER holds the model's config.json, preprocessor_config.json and model.safetensors. transformers
runs twice: on the pixels that detc gives its network, and with its own image processor. Needs
transformers, timm, scipy and OpenCV.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_convert
from transformers import DetrForObjectDetection, DetrImageProcessor

CONFIDENT = 0.9
WEIGHTS = torch.tensor([1, 1, 1, 1, 1, 100])  # of the columns, in pairing rows


def detc_rows(detc: str, folder: Path, image: str, ids: dict[str, int]) -> Tensor:
    """Rows of x1, y1, x2, y2, COCO id and score."""
    command = [detc, "detect", str(folder / "model.safetensors"), image, "--score", "0", "--json"]
    command += ["--config", "detc:detr_r50_coco"]
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    rows = torch.tensor([[*d["bbox"], ids[d["label"]], d["score"]] for d in found])
    rows[:, 2:4] += rows[:, :2]
    return rows


def their_rows(model: Any, pixels: Tensor, height: int, width: int) -> Tensor:
    """The same, clipped to the image as detc's are."""
    out = model(pixels)
    scores, labels = out.logits[0].softmax(-1)[:, :-1].max(-1, keepdim=True)
    boxes = box_convert(out.pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1)
    return torch.cat([boxes * torch.tensor([width, height] * 2), labels, scores], 1)


def differences(ours: Tensor, theirs: Tensor) -> Tensor:
    """For each of their rows: its score, and how far our nearest is in pixels, class and score."""
    a, b = linear_sum_assignment(torch.cdist(ours * WEIGHTS, theirs * WEIGHTS, p=1))
    d = (ours[a] - theirs[b]).abs()
    return torch.stack([theirs[b, 5], d[:, :4].amax(1), (d[:, 4] > 0).float(), d[:, 5]], 1)


def describe(title: str, rows: Tensor) -> None:
    print(
        f"{title}: {len(rows)} boxes, {int(rows[:, 2].sum())} of another class; "
        f"pixels {rows[:, 1].median():.2g} (median), {rows[:, 1].max():.2g} (most); "
        f"scores {rows[:, 3].median():.2g}, {rows[:, 3].max():.2g}"
    )


def main() -> None:
    detc, folder, images = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    torch.set_grad_enabled(False)
    model = DetrForObjectDetection.from_pretrained(folder).eval()
    processor = DetrImageProcessor.from_pretrained(folder)
    same: list[Tensor] = []
    own: list[Tensor] = []
    for image in images:
        rgb = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
        height, width = rgb.shape[:2]
        scale = min(1333 / max(height, width), 800 / min(height, width))
        resized = cv2.resize(rgb, (int(width * scale + 0.5), int(height * scale + 0.5)))
        ours = detc_rows(detc, folder, image, model.config.label2id)
        for rows, inputs in (
            (same, processor(resized, do_resize=False, return_tensors="pt")),
            (own, processor(rgb, return_tensors="pt")),
        ):
            rows.append(differences(ours, their_rows(model, inputs.pixel_values, height, width)))
    for title, rows in (("the same pixels", same), ("its own processor", own)):
        every = torch.cat(rows)
        describe(title, every)
        describe(f"{title}, above {CONFIDENT}", every[every[:, 0] > CONFIDENT])


if __name__ == "__main__":
    main()
