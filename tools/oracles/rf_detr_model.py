"""Seeded models of the `rfdetr` package, and what it computes with them, for the other scripts.

Needs rfdetr[train].
"""

import json
import re
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from rfdetr._namespace import _namespace_from_configs
from rfdetr.config import TrainConfig
from rfdetr.models.lwdetr import build_criterion_and_postprocessors, build_model
from rfdetr.training.param_groups import get_param_dict
from torch import Tensor
from torchvision.ops import box_convert
from torchvision.transforms import functional

Json = dict[str, Any]
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
LOSSES = ["cls_loss", "bbox_loss", "iou_loss", "aux_loss", "enc_loss"]


def options_of(config: Any) -> Any:
    """With the package's default recipe. Naming weights keeps it from fetching DINOv2."""
    options = _namespace_from_configs(config, TrainConfig(dataset_dir=".", output_dir="."))
    options.pretrain_weights, options.device = "seeded", "cpu"
    return options


def seeded_model(options: Any) -> Any:
    """No tensor is left at zero, and every value is exact in fp16."""
    model = build_model(options)
    torch.manual_seed(0)
    for name, p in model.named_parameters():
        x = p.data
        if "query_feat" in name or "position_embeddings" in name:
            x.normal_(0, 1)
        elif "refpoint" in name:
            x.normal_(0.3, 0.4)
        elif x.dim() > 1:
            x.normal_(0, x[0].numel() ** -0.5 * (0.3 if ".layers.2.weight" in name else 1))
        elif "lambda" in name:
            x.uniform_(0.1, 0.5)
        elif "class_embed" in name:
            x.uniform_(-3.2, -2.8)
        else:
            x.uniform_(-0.2, 0.2).add_(name.endswith("weight"))
        x.copy_(x.half())
    return model


def read_batch(labels: Path, folder: Path, width: int, height: int) -> tuple[Tensor, list[Json]]:
    """The pixels as `predict` prepares them, and targets whose labels are the categories' ids."""
    coco = json.loads(labels.read_text())
    images, targets = [], []
    for image in coco["images"]:
        x = functional.to_tensor(Image.open(folder / image["file_name"]).convert("RGB"))
        x = functional.resize(x, [height, width], antialias=False)
        images.append(functional.normalize(x, MEAN, STD))
        own = [a for a in coco["annotations"] if a["image_id"] == image["id"]]
        xywh = torch.tensor([a["bbox"] for a in own]).reshape(-1, 4)
        sides = torch.tensor([image["width"], image["height"]] * 2)
        ids = torch.tensor([a["category_id"] for a in own], dtype=torch.long)
        targets.append({"boxes": box_convert(xywh / sides, "xywh", "cxcywh"), "labels": ids})
    return torch.stack(images), targets


def train_step(model: Any, options: Any, pixels: Tensor, targets: list[Json]) -> Tensor:
    """Leaves the gradients, and returns the losses as detc logs them."""
    criterion, _ = build_criterion_and_postprocessors(options)
    parts = criterion.train()(model.train()(pixels), targets)
    terms = {name: parts[name] * weight for name, weight in criterion.weight_dict.items()}
    losses = [terms[name] for name in ("loss_ce", "loss_bbox", "loss_giou")]
    for ending in (r"_\d+$", "_enc$"):
        losses.append(sum(x for name, x in terms.items() if re.search(ending, name)))
    torch.stack(losses).sum().backward()
    return torch.stack(losses).detach()


def with_our_names(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The class heads' rows stay as they are."""
    renamed = {}
    for name, x in tensors.items():
        name = name.replace("0.encoder.encoder.", "").replace("backbone.0.projector.", "neck.")
        if "in_proj_" not in name:
            renamed[name] = x
            continue
        for letter, part in zip("qkv", x.chunk(3), strict=True):
            renamed[name.replace("in_proj_", f"{letter}_proj.")] = part
    return renamed


def gradients(model: Any) -> dict[str, Tensor]:
    return with_our_names({n: p.grad for n, p in model.named_parameters() if p.grad is not None})


def rates_and_decays(model: Any, options: Any) -> dict[str, Tensor]:
    """Each parameter's rate and weight decay, as multiples of the recipe's."""
    of = {
        p: [
            g["lr"] / options.lr,
            g.get("weight_decay", options.weight_decay) / options.weight_decay,
        ]
        for g in get_param_dict(options, model)
        for p in g["params"]
    }
    trained = {name: p for name, p in model.named_parameters() if p.grad is not None}
    rows = with_our_names({name: torch.tensor([of[p]] * 3) for name, p in trained.items()})
    return {name: x[0] for name, x in rows.items()}
