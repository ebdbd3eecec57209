"""Trains torchvision's Mask R-CNN R50-FPN as detc trained its own, and writes COCO results.

The config is the resolved_config.json of a run that `detc init --masks` set up. From it come the
splits, the ImageNet weights, the image size, the flips, the batch, AdamW and the schedule. The
model's own settings are torchvision's. The labels must be COCO JSON with masks as RLE, and few
enough for every image to stay on the device. Score the results with `detc eval` or pycocotools.
"""

import argparse
import json
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms.functional import pil_to_tensor

Json = dict[str, Any]


@dataclass
class Sample:
    id: int | str
    pixels: torch.Tensor  # uint8 [3,H,W]
    boxes: torch.Tensor  # [N,4], as x1, y1, x2, y2
    labels: torch.Tensor  # from 1, in the order of the categories
    masks: torch.Tensor  # uint8 [N,H,W]


def decompress(text: str) -> list[int]:
    """A count is five bits a letter, low bits first. From the fourth on, it is a difference."""
    counts: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - ord("0")
        value |= (bits & 31) << shift
        shift += 5
        if bits & 32:
            continue
        if bits & 16:
            value -= 1 << shift
        counts.append(value + (counts[-2] if len(counts) > 2 else 0))
        value = shift = 0
    return counts


def decode_mask(rle: Json) -> torch.Tensor:
    if not isinstance(rle, dict):
        raise SystemExit("the labels' masks must be RLE, not polygons")
    height, width = rle["size"]
    counts = decompress(rle["counts"]) if isinstance(rle["counts"], str) else rle["counts"]
    values = (torch.arange(len(counts)) % 2).to(torch.uint8)
    return values.repeat_interleave(torch.tensor(counts)).reshape(width, height).T


def encode_mask(mask: torch.Tensor) -> Json:
    columns = mask.T.flatten()
    changes = torch.diff(columns, prepend=columns.new_zeros(1)).nonzero().flatten().tolist()
    edges = [0, *changes, len(columns)]
    return {"size": list(mask.shape), "counts": torch.tensor(edges).diff().tolist()}


def read_split(data: Json, split: str, device: torch.device) -> tuple[list[Sample], list[Any]]:
    """The images, and the categories' ids."""
    coco = json.loads(Path(data[f"{split}_ann"]).read_text())
    categories = [category["id"] for category in coco["categories"]]
    objects: dict[Any, list[Json]] = {image["id"]: [] for image in coco["images"]}
    for annotation in coco["annotations"]:
        if not annotation.get("iscrowd") and not annotation.get("ignore"):
            objects[annotation["image_id"]].append(annotation)
    samples = []
    for image in coco["images"]:
        own = objects[image["id"]]
        picture = Image.open(Path(data[f"{split}_imgs"]) / image["file_name"]).convert("RGB")
        boxes = torch.tensor([o["bbox"] for o in own], dtype=torch.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        labels = torch.tensor([categories.index(o["category_id"]) + 1 for o in own])
        masks = torch.stack([decode_mask(o["segmentation"]) for o in own]) if own else torch.ones(0)
        tensors = (pil_to_tensor(picture), boxes, labels, masks)
        samples.append(Sample(image["id"], *(tensor.to(device) for tensor in tensors)))
    return samples, categories


def build_model(config: Json, classes: int) -> MaskRCNN:
    keys = config["model"]["backbone"]
    backbone = resnet_fpn_backbone(
        backbone_name=keys["type"], weights=None, trainable_layers=4 - keys["frozen_stages"]
    )
    weights = load_file(keys["pretrained"])
    backbone.body.load_state_dict({k: v for k, v in weights.items() if not k.startswith("fc.")})
    size = config["data"]["train_transforms"]["img_scale"]
    return MaskRCNN(backbone, classes + 1, min_size=min(size), max_size=max(size))


def draw_batches(samples: list[Sample], size: int) -> list[list[Sample]]:
    """As in detc, wide images do not meet tall ones, and a few repeat to fill the last batches."""
    batches = []
    for is_wide in (False, True):
        group = [s for s in samples if (s.pixels.shape[2] > s.pixels.shape[1]) == is_wide]
        random.shuffle(group)
        for first in range(0, len(group), size):
            batches.append([group[i % len(group)] for i in range(first, first + size)])
    random.shuffle(batches)
    return batches


def inputs_of(sample: Sample, flips: bool) -> tuple[torch.Tensor, Json]:
    pixels, boxes, masks = sample.pixels / 255, sample.boxes, sample.masks
    if flips:
        left, top, right, bottom = boxes.unbind(1)
        width = pixels.shape[2]
        boxes = torch.stack([width - right, top, width - left, bottom], 1)
        pixels, masks = pixels.flip(2), masks.flip(2)
    return pixels, {"boxes": boxes, "labels": sample.labels, "masks": masks}


def rate_at(config: Json, epoch: int, step: int) -> float:
    optimizer, schedule = config["optimizer"], config["lr_opts"]
    rate: float = optimizer["lr"] * config["data"]["batch_size"] / optimizer["lr_batch_size"]
    rate *= 0.1 ** sum(epoch >= decay for decay in schedule["decay_epochs"])
    if step < schedule["warmup_steps"]:
        start = schedule["warmup_start"]
        rate *= start + (1 - start) * step / schedule["warmup_steps"]
    return rate


def train(model: MaskRCNN, samples: list[Sample], config: Json, most_steps: int | None) -> None:
    data = config["data"]
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, weight_decay=config["optimizer"]["weight_decay"])
    model.train()
    step, start = 0, time.perf_counter()
    for epoch in range(1, config["total_epochs"] + 1):
        for batch in draw_batches(samples, data["batch_size"]):
            optimizer.param_groups[0]["lr"] = rate_at(config, epoch, step)
            flip_ratio = data["train_transforms"]["flip_ratio"]
            inputs = [inputs_of(sample, random.random() < flip_ratio) for sample in batch]
            losses = model([pixels for pixels, _ in inputs], [target for _, target in inputs])
            loss = torch.stack(list(losses.values())).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if step == most_steps:
                break
        last_loss = loss.item()  # which waits for the device
        seconds = time.perf_counter() - start
        speed = step * data["batch_size"] / seconds
        print(f"epoch {epoch}, step {step}: loss {last_loss:.3f}, ", end="")
        print(f"{seconds:.1f} s, {speed:.1f} images/s", flush=True)
        if step == most_steps:
            break


def detect(model: MaskRCNN, sample: Sample, categories: list[Any]) -> list[Json]:
    with torch.no_grad():
        found = model([sample.pixels / 255])[0]
    return [
        {
            "image_id": sample.id,
            "category_id": categories[label - 1],
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "score": score,
            "segmentation": encode_mask(mask[0] >= 0.5),
        }
        for (x1, y1, x2, y2), label, score, mask in zip(
            found["boxes"].tolist(),
            found["labels"].tolist(),
            found["scores"].tolist(),
            found["masks"],
            strict=True,
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the COCO results file to write")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--steps", type=int, help="stop after this many, for a trial")
    args = parser.parse_args()
    config = json.loads(args.config.read_text())
    if config["optimizer"]["type"] != "AdamW" or config["lr_opts"].get("policy") == "cosine":
        raise SystemExit("the config must have AdamW and a step schedule, as plain init writes")

    random.seed(config["seed"])
    torch.manual_seed(config["seed"])
    # Not bf16: under autocast torchvision would decode its boxes in it, and lose accuracy.
    torch.set_float32_matmul_precision("high")
    samples, categories = read_split(config["data"], "train", args.device)
    model = build_model(config, len(categories)).to(args.device)
    train(model, [s for s in samples if len(s.boxes)], config, args.steps)

    model.eval()
    samples, _ = read_split(config["data"], "test", args.device)
    results = [result for sample in samples for result in detect(model, sample, categories)]
    args.out.write_text(json.dumps(results))
    print(f"Wrote {len(results)} detections to {args.out}")


if __name__ == "__main__":
    main()
