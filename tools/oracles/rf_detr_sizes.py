"""Compares detc with `rfdetr` 1.11.2 at RF-DETR's full sizes, on seeded weights with COCO's head.

rf_detr_sizes.py BUILD IMAGE SIZE... [--half]

A SIZE is nano, small, base, medium or large. Both programs open one file, detect in the image, and
take a training step on it with made-up boxes. With --half, both then detect in fp16 and bf16,
which takes minutes on a CPU.
"""

import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import rfdetr
import torch
from PIL import Image
from rf_detr_model import (
    LOSSES,
    Json,
    gradients,
    options_of,
    rates_and_decays,
    read_batch,
    seeded_model,
    train_step,
    with_our_names,
)
from rfdetr.assets.coco_classes import COCO_CLASSES
from rfdetr.models.postprocess import PostProcess
from torch import Tensor

IDS = sorted(COCO_CLASSES)
OUR_ROWS = IDS + [i for i in range(91) if i not in IDS]
BOXES, COMPARED, LEAST_GAP, MOST_NUDGES, RATE = 7, 100, 3e-5, 200, 100


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def write_labels(path: Path, image: Path) -> None:
    width, height = Image.open(image).size
    torch.manual_seed(1)
    boxes = (0.05 + 0.4 * torch.rand(BOXES, 4)) * torch.tensor([width, height] * 2)
    coco = {
        "images": [{"id": 1, "file_name": image.name, "width": width, "height": height}],
        "categories": [{"id": i, "name": name} for i, name in COCO_CLASSES.items()],
        "annotations": [
            {"id": i + 1, "image_id": 1, "category_id": IDS[11 * i], "bbox": box}
            for i, box in enumerate(boxes.round().tolist())
        ],
    }
    path.write_text(json.dumps(coco))


def write_config(path: Path, size: str, side: int, labels: Path, images: Path) -> None:
    """After one step of plain SGD, a parameter's momentum is its gradient."""
    data: Json = {"train_ann": str(labels), "test_ann": str(labels), "batch_size": 1}
    data |= {"train_imgs": str(images), "test_imgs": str(images)}
    data["train_transforms"] = {"img_scale": [side, side], "flip_ratio": 0, "zoom": None}
    config: Json = {"base": f"detc:rf_detr_{size}_coco", "data": data, "ema": None}
    config["optimizer"] = {"type": "SGD", "lr": RATE, "weight_decay": 0, "clip_norm": None}
    config |= {"load_from": str(path.with_name("model.pth")), "total_epochs": 1, "log_period": 1}
    path.write_text(json.dumps(config))


def part_near_ties(model: Any, pixels: Tensor) -> None:
    """Nudges each group's first class head until rounding in fp32 cannot reorder its best cells."""
    with torch.no_grad():
        cells = model.backbone[0].projector(model.backbone[0].encoder(pixels))[0].flatten(2).mT[0]
    t = model.transformer
    heads = zip(t.enc_output, t.enc_output_norm, t.enc_out_class_embed, strict=True)
    for linear, norm, head in heads:
        x = norm(linear(cells)).detach()
        for _ in range(MOST_NUDGES):
            gaps = -head(x).amax(1).topk(t.num_queries + 1).values.diff()
            if gaps.min() > LEAST_GAP:
                break
            (slope,) = torch.autograd.grad(gaps[gaps <= LEAST_GAP].sum(), head.weight)
            head.weight.data += slope * LEAST_GAP / x.shape[1]


def our_rows(results: Path) -> Tensor:
    """Rows of x1, y1, x2, y2, COCO id and score."""
    found = json.loads(results.read_text())
    rows = torch.tensor([[*d["bbox"], d["category_id"], d["score"]] for d in found])
    rows[:, 2:4] += rows[:, :2]
    return rows


def best_of(boxes: Any, ids: Any, scores: Any) -> Tensor:
    rows = torch.column_stack([torch.as_tensor(x).float() for x in (boxes, ids, scores)])
    rows = rows[torch.isin(rows[:, 4], torch.tensor(IDS))]
    return rows[(rows[:, 2:4] > rows[:, :2]).all(1)]


def describe(found: Tensor, expected: Tensor) -> str:
    """How far the best expected detections are from the nearest that is found in their class."""
    d = (expected[:COMPARED, None] - found).abs()
    pixels, nearest = (d[..., :4].amax(2) + 1e4 * d[..., 4]).min(1)
    scores = d[torch.arange(len(d)), nearest, 5]
    return (
        f"pixels {pixels.median():.2g} (median), {pixels.max():.2g} (most), "
        f"{int((pixels < 2).sum())} of {len(d)} within 2; "
        f"scores {scores.median():.2g}, {scores.max():.2g}"
    )


def describe_gradients(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str:
    """The length of the difference, as a share of the gradient's."""
    error = torch.stack([(found[name] - x).norm() for name, x in expected.items()])
    size = torch.stack([x.norm() for x in expected.values()])
    each = error / size
    return (
        f"{error.norm() / size.norm():.2g}, and by parameter {each.median():.2g} (median), "
        f"{each.max():.2g} (most)"
    )


def in_our_layout(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Without the keys' biases, whose gradients are zero but for rounding."""
    kept = {n: x for n, x in tensors.items() if not n.endswith(("key.bias", "k_proj.bias"))}
    return {name: x[OUR_ROWS] if "class_embed" in name else x for name, x in kept.items()}


def compare_step(model: Any, options: Any, pixels: Tensor, targets: list[Json], work: Path) -> None:
    """rfdetr in fp64 shows how much rounding does, by moving a few values across a ReLU's kink."""
    exact = copy.deepcopy(model).double()
    train_step(
        exact, options, pixels.double(), [t | {"boxes": t["boxes"].double()} for t in targets]
    )
    losses = train_step(model, options, pixels, targets)
    logged = json.loads((work / "scalars.json").read_text().splitlines()[0])
    shares = torch.tensor([logged[name] for name in LOSSES]) / losses
    print(f"  losses: {(shares - 1).abs().max():.2g}")

    saved = torch.load(work / "epoch_1.pt")
    theirs, in_fp64 = in_our_layout(gradients(model)), in_our_layout(gradients(exact))
    ours = {name: saved["optimizer_state"][f"{name}.moment1"] for name in theirs}
    print(f"  gradients: {describe_gradients(ours, theirs)}")
    print(f"  from fp64's, detc: {describe_gradients(ours, in_fp64)}")
    print(f"  from fp64's, rfdetr: {describe_gradients(theirs, in_fp64)}")

    before = in_our_layout(with_our_names(model.state_dict()))
    groups, errors = rates_and_decays(model, options), []
    for name, x in ours.items():
        rate = ((before[name] - saved["state_dict"][name]) * x).sum() / x.square().sum()
        errors.append(abs(rate / RATE / groups[name][0] - 1))
    print(f"  rates: {max(errors):.2g}", flush=True)


def compare_precisions(build: Path, model: Any, pixels: Tensor, image: Path, folder: Path) -> None:
    """A trained model's result hardly depends on the order of its queries, which rounding changes.
    To make that so here, all queries get the same embeddings."""
    model.requires_grad_(False)
    for table in (model.query_feat, model.refpoint_embed):
        table.weight.copy_(table.weight[0].clone())
    torch.save({"model": model.state_dict()}, folder / "model.pth")
    size = torch.tensor([Image.open(image).size[::-1]])
    theirs = {}
    for name, dtype in {"fp32": torch.float, "fp16": torch.half, "bf16": torch.bfloat16}.items():
        out = copy.deepcopy(model).eval().to(dtype)(pixels.to(dtype))
        r = PostProcess()({key: out[key].float() for key in ("pred_logits", "pred_boxes")}, size)[0]
        theirs[name] = best_of(r["boxes"], r["labels"], r["scores"])
    for name in ("fp16", "bf16"):
        files = folder / "config.json", folder / "model.pth"
        run(build / "tests/rounded_test", *files, name, folder / "found.json")
        print(f"  {name}, detc: {describe(our_rows(folder / 'found.json'), theirs['fp32'])}")
        print(f"  {name}, rfdetr: {describe(theirs[name], theirs['fp32'])}", flush=True)


def compare(build: Path, image: Path, size: str, half: bool, folder: Path) -> None:
    weights, labels, config = folder / "model.pth", folder / "labels.json", folder / "config.json"
    options = options_of(getattr(rfdetr.config, f"RFDETR{size.title()}Config")())
    write_labels(labels, image)
    write_config(config, size, options.resolution, labels, image.parent)
    pixels, targets = read_batch(labels, image.parent, options.resolution, options.resolution)
    model = seeded_model(options)
    part_near_ties(model, pixels)
    torch.save({"model": model.state_dict(), "args": vars(options)}, weights)

    detector = getattr(rfdetr, f"RFDETR{size.title()}")(pretrain_weights=str(weights), device="cpu")
    theirs = detector.predict(str(image), threshold=0)
    run(build / "detc", "test", config, weights, "--out", folder / "found.json")
    expected = best_of(theirs.xyxy, theirs.class_id, theirs.confidence)
    print(f"{size}\n  fp32: {describe(our_rows(folder / 'found.json'), expected)}", flush=True)

    run(build / "detc", "train", config, "--work-dir", folder / "work")
    compare_step(model, options, pixels, targets, folder / "work")
    if half:
        compare_precisions(build, model, pixels, image, folder)


def main() -> None:
    build, image, *sizes = (word for word in sys.argv[1:] if word != "--half")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(build), Path(image), size, "--half" in sys.argv, Path(folder))


if __name__ == "__main__":
    main()
