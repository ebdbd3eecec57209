"""Checks the entries of `detc models` that are mmdetection's against mmdetection itself.

For each, it compares the address and the AP with the package's metafile.yml. It then builds the
stock config with seeded weights, saves those where detc caches the model, and compares what the
two detect in a photo.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from checkpoint_in_mmdet import BOUND, errors
from mmdet_model import STOCK_CONFIGS
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.fileio import load
from mmengine.registry import DATASETS, MODELS, init_default_scope
from mmengine.runner import save_checkpoint
from parity import Oracle, give_start
from pycocotools import mask as coco_mask

LEAST_MASK_IOU = 0.99


def stock_config(entry: dict[str, Any]) -> Any:
    """Of the model that mmdetection publishes at the entry's address, whose figures it checks."""
    family = entry["url"].split("/")[-3]
    models = load(STOCK_CONFIGS / family / "metafile.yml")["Models"]
    (model,) = (m for m in models if m.get("Weights") == entry["url"])
    figures = {k: v for result in model["Results"] for k, v in result["Metrics"].items()}
    assert (entry["box_ap"], entry["mask_ap"]) == (figures["box AP"], figures.get("mask AP"))
    assert entry["url"].endswith(f"-{entry['sha256']}.pth")
    return Config.fromfile(STOCK_CONFIGS.parent / model["Config"])


def detect_in_mmdetection(config: Any, image: Path, checkpoint: Path) -> Any:
    model = MODELS.build(config.model).eval()
    give_start(Oracle(0), model, {"model.backbone.pretrained": "None"})
    checkpoint.parent.mkdir(exist_ok=True)
    state = {"meta": {"cfg": config.pretty_text}, "state_dict": model.state_dict()}
    save_checkpoint(state, str(checkpoint))
    steps = [s for s in config.test_dataloader.dataset.pipeline if s.type != "LoadAnnotations"]
    batch = pseudo_collate([Compose(steps)({"img_path": str(image), "img_id": 0})])
    with torch.no_grad():
        return model.test_step(batch)[0].pred_instances


def mask_iou(found: Any, theirs: Any, rows: list[Any], ours: Any) -> float:
    """Over all pairs of masks together."""
    weights = torch.tensor([1, 1, 1, 1, 1000, 1])
    partners = torch.cdist(theirs * weights, ours * weights, torch.inf).argmin(1)
    masks = np.stack([coco_mask.decode(rows[i]["segmentation"]) for i in partners]).astype(bool)
    return float((masks & found.masks.numpy()).sum() / (masks | found.masks.numpy()).sum())


def check(detc: Path, entry: dict[str, Any], image: Path) -> bool:
    checkpoint = Path(entry["path"])
    found = detect_in_mmdetection(stock_config(entry), image, checkpoint)
    command = [str(detc), "detect", entry["name"], str(image), "--json", "--score", "0"]
    rows = json.loads(subprocess.check_output(command))
    names = DATASETS.get("mmdet.CocoDataset").METAINFO["classes"]
    ours = torch.tensor([[*r["bbox"], names.index(r["label"]), r["score"]] for r in rows])
    ours[:, 2:4] += ours[:, :2]
    theirs = torch.column_stack([found.bboxes, found.labels, found.scores])
    boxes, scores = errors(ours, theirs)
    iou = mask_iou(found, theirs, rows, ours) if entry["mask_ap"] else None
    print(
        f"{entry['name']}: {checkpoint.stat().st_size} bytes; {len(ours)} detections, and "
        f"{len(theirs)} in mmdetection; error of boxes {boxes:.2g}, of scores {scores:.2g}"
        + ("" if iou is None else f"; IoU of masks {iou:.5f}"),
        flush=True,
    )
    return max(boxes, scores) <= BOUND and (iou is None or iou >= LEAST_MASK_IOU)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detc", type=Path, help="the program")
    parser.add_argument("image", type=Path)
    args = parser.parse_args()

    init_default_scope("mmdet")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        entries = json.loads(subprocess.check_output([args.detc, "models", "--json"]))
        passed = [check(args.detc, e, args.image) for e in entries if "openmmlab" in e["url"]]
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
