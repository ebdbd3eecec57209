"""Trains mmdetection for a few steps on a parity case, detects, and stores what it computed.

tests/parity/replay.c does the same in detc, and compares. docs/parity.md has the method.
"""

import argparse
import functools
import math
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet_model import (
    Keys,
    anchors_in_play,
    build_model,
    build_optimizer,
    has_masks,
    image_count,
    load_batch,
    load_pretrained,
    read_config,
)
from parity_margins import clear_relus
from parity_masks import mask_rows, pad_masks, target_margin
from parity_random import ANCHORS, FLIP, random_bits, random_key, random_uniform
from safetensors.torch import save_file

STEPS = 3
# The usual initial heads give nearly equal scores and no detections. These gains spread them out.
GAINS = {"rpn_cls": 1.0, "rpn_reg": 0.2, "fc_cls": 1.5, "fc_reg": 0.7, "neck": 0.8}
GAINS |= {"retina_cls": 2.0, "retina_reg": 0.5, "conv_logits": 6.0}


@functools.cache
def signs(count: int) -> Any:
    return (
        torch.from_numpy((random_bits(0, np.arange(count)) & np.uint64(1)).astype(np.int8)) * 2 - 1
    )


class Oracle:
    """The file's tensors. tests/parity/oracle.h lists their names."""

    def __init__(self, sketch_size: int) -> None:
        self.sketch_size = sketch_size
        self.tensors: dict[str, Any] = {}

    def store(self, name: str, values: Any) -> None:
        self.tensors[name] = torch.as_tensor(values).detach().float().clone().contiguous()

    def sketch(self, name: str, values: Any) -> None:
        """Adds element i, with a random sign, to sum i mod the sketch's size."""
        flat = values.detach().flatten().to(torch.float64, copy=True)
        count = len(flat)
        size = min(self.sketch_size or count, count)
        flat *= signs(1 << count.bit_length())[:count]
        self.store(name, torch.nn.functional.pad(flat, (0, -count % size)).view(-1, size).sum(0))

    def store_boxes(self, name: str, boxes: Any, labels: Any, values: Any) -> None:
        self.store(name, torch.column_stack([boxes, labels, values]))


def spread_of(name: str, tensor: Any) -> tuple[float, float]:
    """The centre and the half-width of a tensor's starting values."""
    if tensor.dim() > 1:
        gain = next((gain for part, gain in GAINS.items() if part in name), 1.2)
        return 0, gain * math.sqrt(3 / tensor[0].numel())
    if name.endswith("retina_cls.bias"):
        return -3.5, 0.2
    if name.endswith("running_var"):
        return 1, 0.5
    if name.endswith("weight"):
        return (0.25, 0.2) if "bn3" in name else (0.8, 0.3)
    return 0, 0.2


def give_start(oracle: Oracle, model: Any, keys: Keys) -> None:
    pretrained = load_pretrained(model, keys)
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 0 or (pretrained and name.startswith("backbone.")):
            continue
        oracle.store(f"start/{name}", spread_of(name, tensor))
        centre, reach = oracle.tensors[f"start/{name}"].tolist()
        key = random_key(keys.get("seed", 0), zlib.crc32(name.encode()))
        values = centre + reach * (2 * random_uniform(key, np.arange(tensor.numel())) - 1)
        tensor.copy_(torch.from_numpy(values).view(tensor.shape))


def listen(owner: Any, method: str) -> list[Any]:
    """Returns a list that will receive each result of the method."""
    inner: Callable[..., Any] = getattr(owner, method)
    results = []

    def outer(*arguments: Any, **named: Any) -> Any:
        results.append(inner(*arguments, **named))
        return results[-1]

    setattr(owner, method, outer)
    return results


def roi_samplers(model: Any) -> dict[str, Any]:
    """By the names of our stages."""
    samplers = model.roi_head.bbox_sampler if hasattr(model, "roi_head") else []
    if isinstance(samplers, list):
        return {f"stage{i}": sampler for i, sampler in enumerate(samplers)}
    return {"rcnn": samplers}


def name_losses(model: Any, losses: dict[str, Any]) -> dict[str, Any]:
    """From mmdetection's names, such as loss_rpn_cls and s1.loss_bbox, to ours."""
    named = {}
    for name, value in losses.items():
        if found := re.fullmatch(r"(?:s(\d)\.)?loss_(rpn_)?(\w+)", name):
            stage, rpn, kind = found.groups()
            plain = "rcnn_" if hasattr(model, "roi_head") else ""
            named[f"{f'stage{stage}_' if stage else rpn or plain}{kind}_loss"] = value
    return named


def fix_sampling(model: Any, image_keys: list[int]) -> None:
    """Where anchors do not all fit the sample, makes mmdetection pick those that detc would pick
    from the same candidates. It takes a key from the list for each image. RoIs must all fit."""
    rpn = model.rpn_head
    find_targets = rpn._get_targets_single

    def find_with_lottery(
        anchors: Any, valid: Any, truth: Any, meta: Any, *more: Any, **named: Any
    ) -> Any:
        stream = random_key(image_keys.pop(0), ANCHORS)
        numbers = anchors_in_play(rpn, anchors, valid, meta)

        def choose(candidates: Any, count: int) -> Any:
            tickets = random_bits(stream, numbers[candidates].numpy()) >> np.uint64(33)
            return candidates[np.argsort(tickets, kind="stable")[:count]]

        rpn.sampler.random_choice = choose
        return find_targets(anchors, valid, truth, meta, *more, **named)

    def refuse(*_: Any) -> None:
        raise ValueError("the RoIs do not all fit the sample: raise samp_num and pos_frac")

    rpn._get_targets_single = find_with_lottery
    for sampler in roi_samplers(model).values():
        sampler.random_choice = refuse


def store_drawn_anchors(oracle: Oracle, step: int, image: int, anchors: Any) -> None:
    labels, weights, *_, drawn = anchors
    positive = (labels == 0) & (weights > 0)
    targets = torch.zeros(len(labels), 4)
    targets[positive] = drawn.pos_gt_bboxes
    oracle.sketch(f"{step}/anchor_kinds.{image}", torch.where(positive, 1, -weights))
    oracle.sketch(f"{step}/anchor_targets.{image}", targets)


def store_matches(oracle: Oracle, step: int, image: int, anchors: Any) -> None:
    _, weights, _, box_weights, *_, drawn = anchors
    matches = torch.where(weights > 0, -1, -2)
    matches[box_weights[:, 0] > 0] = drawn.pos_assigned_gt_inds
    oracle.sketch(f"{step}/anchor_matches.{image}", matches)


def store_rois(oracle: Oracle, name: str, rois: Any) -> None:
    negatives = len(rois.neg_priors)
    labels = torch.cat([rois.pos_gt_labels, torch.full([negatives], -1)])
    targets = torch.cat([rois.pos_gt_bboxes, torch.zeros(negatives, 4)])
    oracle.store_boxes(name, rois.priors, labels, targets)
    print(f"  {name}: {len(rois.pos_priors)} of {len(labels)} RoIs are positive")


class Stages:
    """Collects what the stages of a training pass hand to one another."""

    def __init__(self, model: Any) -> None:
        head = model.rpn_head if hasattr(model, "rpn_head") else model.bbox_head
        self.levels = listen(model, "extract_feat")
        self.proposals = listen(head, "_predict_by_feat_single")
        self.anchors = listen(head, "_get_targets_single")
        self.rois = {name: listen(s, "sample") for name, s in roi_samplers(model).items()}

    def clear(self) -> None:
        for results in self.levels, self.proposals, self.anchors, *self.rois.values():
            results.clear()

    def store(self, oracle: Oracle, step: int, inputs: Any) -> None:
        oracle.sketch(f"{step}/images", inputs.permute(0, 2, 3, 1))
        for i, level in enumerate(self.levels[0]):
            oracle.sketch(f"{step}/neck.{i}", level.permute(0, 2, 3, 1))
        for i, anchors in enumerate(self.anchors):
            (store_drawn_anchors if self.rois else store_matches)(oracle, step, i, anchors)
            print(f"  image {i}: {len(anchors[4])} of {int(anchors[1].sum())} anchors are positive")
        for i, found in enumerate(self.proposals):
            oracle.store_boxes(f"{step}/proposals.{i}", found.priors, found.labels, found.scores)
            print(f"  image {i}: proposals score {found.scores[-1]:.3f} to {found.scores[0]:.3f}")
        for stage, images in self.rois.items():
            for i, rois in enumerate(images):
                store_rois(oracle, f"{step}/{stage}_samples.{i}", rois)


def training_batch(model: Any, keys: Keys, step: int) -> tuple[Any, list[int]]:
    """The images come in turn, again and again. Returns the batch and each image's key."""
    size = keys["data.batch_size"]
    positions = range(step * size, (step + 1) * size)
    image_keys = [random_key(keys.get("seed", 0), position) for position in positions]
    ratio = keys["data.train_transforms.flip_ratio"]
    images = [
        (position % image_count(keys, "train"), bool(random_uniform(key, FLIP)[0] < ratio))
        for position, key in zip(positions, image_keys, strict=True)
    ]
    print(f"step {step}: (image, flipped) {images}")
    return model.data_preprocessor(load_batch(keys, "train", images), True), image_keys


def train(oracle: Oracle, model: Any, keys: Keys) -> None:
    model.train()
    optimizer, warmup = build_optimizer(model, keys)
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    changes = {name: torch.zeros_like(p) for name, p in trained.items()}
    waiting_keys: list[int] = []
    if hasattr(model, "rpn_head"):
        fix_sampling(model, waiting_keys)
    stages = Stages(model)
    for step in range(STEPS):
        batch, image_keys = training_batch(model, keys, step)
        waiting_keys += image_keys
        pad_masks(batch["data_samples"])
        for name, nudge in clear_relus(model, batch["inputs"], batch["data_samples"]).items():
            oracle.store(f"{step}/nudge/{name}", nudge)
        stages.clear()
        total, losses = model.parse_losses(model(**batch, mode="loss"))
        stages.store(oracle, step, batch["inputs"])
        if has_masks(keys):
            margins = map(target_margin, stages.rois["rcnn"], batch["data_samples"])
            print(f"  mask targets are at least {min(margins):.2g} from their threshold")
        for name, value in name_losses(model, losses).items():
            oracle.sketch(f"{step}/{name}", value)
            print(f"  {name} {value:.5f}")

        optimizer.backward(total)
        before = {name: p.detach().clone() for name, p in trained.items()}
        optimizer.step()
        for name, p in trained.items():
            changes[name] += p.detach() - before[name]
            if step == 0:
                oracle.sketch(f"gradient/{name}", p.grad)
        optimizer.zero_grad()
        warmup.step()
    for name, p in trained.items():
        state = optimizer.optimizer.state[p]
        oracle.sketch(f"moment/{name}", state.get("momentum_buffer", state.get("exp_avg")))
        oracle.sketch(f"change/{name}", changes[name])


def detect(oracle: Oracle, model: Any, keys: Keys) -> None:
    model.eval()
    images = [(index, False) for index in range(keys.get("data.test_batch_size", 1))]
    logits = listen(model.roi_head.mask_head, "forward") if has_masks(keys) else None
    with torch.no_grad():
        results = model.test_step(load_batch(keys, "test", images))
    for i, found in enumerate(result.pred_instances for result in results):
        oracle.store_boxes(f"detections.{i}", found.bboxes, found.labels, found.scores)
        if logits:
            own, logits[0] = logits[0].tensor_split([len(found)])
            rows = mask_rows(found, own, signs(1024))
            oracle.store_boxes(f"masks.{i}", found.bboxes, found.labels, rows)
            print(f"image {i}: {int(found.masks.sum())} pixels are in masks")
        print(
            f"image {i}: {len(found)} detections of {len(found.labels.unique())} classes score "
            f"{found.scores[-1]:.3f} to {found.scores[0]:.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sketch", type=int, default=0, help="sums for a tensor; 0 keeps it whole")
    args = parser.parse_args()

    keys, oracle = read_config(args.config), Oracle(args.sketch)
    model = build_model(keys)
    oracle.store("steps", [STEPS])
    give_start(oracle, model, keys)
    train(oracle, model, keys)
    detect(oracle, model, keys)
    save_file(oracle.tensors, args.out)


if __name__ == "__main__":
    main()
