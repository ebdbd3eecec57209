"""Importing this before mmdetection lets it run on mmcv-lite, which has no compiled operators.

mmcv has no build for current PyTorch. torchvision has the three operators that training needs.
With a whole mmcv, this does nothing.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from typing import Any, NoReturn

import torch
from torchvision import ops


def nms(boxes: Any, scores: Any, iou_threshold: float, offset: int) -> Any:
    assert offset == 0
    return ops.nms(boxes.float(), scores.float(), iou_threshold)


def roi_align(
    x: Any, rois: Any, size: Any, scale: float, samples: int, mode: str, aligned: bool
) -> Any:
    assert mode == "avg"
    return ops.roi_align(x, rois, size, scale, samples, aligned)


def focal_loss(
    logits: Any, labels: Any, gamma: float, alpha: float, weight: None, reduction: str
) -> Any:
    truth = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)
    return ops.sigmoid_focal_loss(logits, truth.to(logits.dtype), alpha, gamma, reduction)


def absent(name: str) -> Any:
    """mmcv checks that each operator is there, so only a call to one may fail."""
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"mmcv's {name} has no stand-in")

    return refuse


def install() -> None:
    compiled = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("mmcv._ext", None))
    vars(compiled).update(nms=nms, __getattr__=absent)
    sys.modules["mmcv._ext"] = compiled
    vars(importlib.import_module("mmcv.ops"))["sigmoid_focal_loss"] = focal_loss
    vars(sys.modules["mmcv.ops.roi_align"])["roi_align"] = roi_align


if importlib.util.find_spec("mmcv._ext") is None:
    install()
