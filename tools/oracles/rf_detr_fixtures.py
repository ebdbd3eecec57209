"""Has `rfdetr` 1.11.2 write tests/fixtures/rf_detr, for tests/engine/tiny_rf_detr.json.

model.pth is a seeded model of three classes, laid out as the package's best checkpoints are.
expected.safetensors holds its losses, every STRIDE-th value of its gradients, its parameters' rates
and decays, and its detections, on the images of ../detr/labels.json. Those are stretched so wide
that some cells lie within the first stage's margin. coco.pth holds a few tensors in the older
layout of the published files, and each row of its class heads is filled with its COCO id.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from rf_detr_model import (
    gradients,
    options_of,
    rates_and_decays,
    read_batch,
    seeded_model,
    train_step,
)
from rfdetr.config import RFDETRBaseConfig
from rfdetr.models.backbone import dinov2
from rfdetr.models.postprocess import PostProcess
from safetensors.torch import save_file
from torch import Tensor

FIXTURES = Path(__file__).resolve().parents[2] / "tests/fixtures"
FOLDER = FIXTURES / "rf_detr"
CLASSES = ["person", "dog", "toothbrush"]
WIDTH, HEIGHT, STRIDE, DETECTIONS = 224, 16, 3, 10


def tiny_options() -> Any:
    small = dinov2.get_config("small", False)
    small.update(hidden_size=16, num_attention_heads=2, num_hidden_layers=3)
    dinov2.get_config = lambda *_: dict(small)
    dinov2.size_to_width["small"] = 16
    options = options_of(RFDETRBaseConfig())
    vars(options).update(patch_size=4, positional_encoding_size=6, num_windows=2, hidden_dim=16)
    vars(options).update(out_feature_indexes=[1, 2], num_queries=6, group_detr=3, dec_layers=2)
    vars(options).update(sa_nheads=2, ca_nheads=4, dim_feedforward=24, num_classes=len(CLASSES))
    return options


def write_model(model: Any) -> None:
    """The tensors share one storage, which keeps the file small."""
    state = model.state_dict()
    floats = {name: x for name, x in state.items() if x.is_floating_point()}
    whole = torch.cat([x.flatten() for x in floats.values()]).half()
    parts = whole.split([x.numel() for x in floats.values()])
    state |= {name: part.view(floats[name].shape) for name, part in zip(floats, parts, strict=True)}
    wrapped = {f"model.{name}": x for name, x in state.items()}
    args = {"class_names": CLASSES, "lr": 1e-4, "resume": None}
    torch.save({"model": state, "state_dict": wrapped, "args": args}, FOLDER / "model.pth")


def write_coco() -> None:
    ids = torch.arange(91.0)
    state = {
        "backbone.0.encoder.encoder.embeddings.cls_token": torch.zeros(1, 1, 2),
        "class_embed.bias": ids,
        "transformer.enc_out_class_embed.12.weight": ids.expand(2, -1).T,
    }
    moments = {"state": {0: {"step": torch.tensor(1.0), "exp_avg": ids}}, "param_groups": [{}]}
    rest = {"optimizer": moments, "lr_scheduler": {"lr_lambdas": [None]}, "epoch": 7}
    args = argparse.Namespace(num_classes=90, output_dir=Path("out"), device=torch.device("cpu"))
    average = {name: -x for name, x in state.items()}
    torch.save({"model": state, **rest, "args": args, "ema_model": average}, FOLDER / "coco.pth")


def detections(model: Any, pixels: Tensor, labels: Path) -> Tensor:
    """Rows of x1, y1, x2, y2, class and score. The logit that is no class takes no part."""
    out = model.eval()(pixels)
    out["pred_logits"] = out["pred_logits"][..., : len(CLASSES)].contiguous()
    sizes = [[i["height"], i["width"]] for i in json.loads(labels.read_text())["images"]]
    images = []
    for r in PostProcess(num_select=1000)(out, torch.tensor(sizes)):
        rows = torch.cat([r["boxes"], r["labels"][:, None], r["scores"][:, None]], 1)
        images.append(rows[(rows[:, 2:4] > rows[:, :2]).all(1)][:DETECTIONS])
    return torch.stack(images)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    options = tiny_options()
    model = seeded_model(options)
    write_model(model)
    write_coco()
    labels = FIXTURES / "detr/labels.json"
    pixels, targets = read_batch(labels, FIXTURES / "parity", WIDTH, HEIGHT)
    expected = {"losses": train_step(model, options, pixels, targets)}
    groups = rates_and_decays(model, options)
    for name, x in gradients(model).items():
        expected[name] = torch.cat([groups[name], x.flatten()[::STRIDE]])
    expected["detections"] = detections(model, pixels, labels)
    save_file(expected, FOLDER / "expected.safetensors")


if __name__ == "__main__":
    main()
