"""Compares `detc script` with PyTorch on every family of torchvision's classifiers.

usage: torchscript_families.py DETC FOLDER [MODEL]...
It needs a PyTorch that has torch.jit, and prints the table of docs/torchscript.md. The
models stay in FOLDER, and a later run uses them again.
"""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

TOLERANCE = 1e-4
ENCODER = "TransformerEncoder"
# The smallest member of each family, and a side that it accepts.
SIDES = {
    "alexnet": 64,
    "convnext_tiny": 64,
    "densenet121": 64,
    "efficientnet_b0": 64,
    "efficientnet_v2_s": 64,
    "googlenet": 72,
    "inception_v3": 107,
    "maxvit_t": 224,
    "mnasnet0_5": 64,
    "mobilenet_v2": 64,
    "mobilenet_v3_small": 64,
    "regnet_x_400mf": 64,
    "regnet_y_400mf": 64,
    "resnet18": 64,
    "resnext50_32x4d": 64,
    "shufflenet_v2_x0_5": 64,
    "squeezenet1_1": 70,
    "swin_t": 64,
    "swin_v2_t": 96,
    "vgg11_bn": 64,
    "vit_b_16": 64,
    "wide_resnet50_2": 64,
}
OPTIONS: dict[str, dict[str, object]] = {
    "googlenet": {"init_weights": False, "transform_input": True},
    "inception_v3": {"init_weights": False, "transform_input": True},
    "vit_b_16": {"image_size": 64},
}


def enliven(model: nn.Module, x: torch.Tensor) -> None:
    """Some layers start as zeros or as the identity, which would hide a fault in them. Others
    shrink their input, until the output no longer depends on it."""
    for name, p in model.named_parameters():
        if p.ndim == 1 or not p.any() or "layer_scale" in name:
            p += 0.1 * torch.randn_like(p)
    for m in model.modules():
        if isinstance(m, nn.Conv2d):
            nn.init.kaiming_normal_(m.weight)
        if isinstance(m, nn.BatchNorm2d):
            m.momentum = 1.0
            m.train()
    model(torch.cat([x, 2 * torch.randn_like(x) - 0.5]))
    for name, statistic in model.named_buffers():
        if name.endswith("running_var"):
            statistic += 0.1 * statistic.mean()
    model.eval()


def build(name: str) -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    model: nn.Module
    if name == ENCODER:
        layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
        model, x = nn.TransformerEncoder(layer, 3, nn.LayerNorm(128)), torch.randn(2, 20, 128)
    else:
        model = torchvision.models.get_model(name, **OPTIONS.get(name, {}))
        x = torch.randn(2, 3, SIDES[name], SIDES[name])
    x[1] = 1.5 * x[1] + 0.5
    with torch.no_grad():
        enliven(model.eval(), x)
    return model, x


def write(name: str, folder: Path) -> None:
    model, x = build(name)
    torch.jit.trace(model, torch.randn_like(x), check_trace=False).save(folder / "traced.pt")
    torch.jit.script(model).save(folder / "scripted.pt")
    np.save(folder / "x.npy", x.numpy())
    with torch.no_grad():
        np.save(folder / "expected.npy", model(x).numpy())


def compare(detc: str, folder: Path, form: str) -> tuple[bool, str]:
    command = [detc, "script", folder / f"{form}.pt", folder / "x.npy", "--out", folder / "y.npy"]
    run = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if run.returncode:
        return False, f"fails: {run.stderr.strip()}"
    error = np.abs(np.load(folder / "y.npy") - np.load(folder / "expected.npy")).max()
    return error <= TOLERANCE, f"{error:.1e}"


def main() -> int:
    warnings.simplefilter("ignore")
    detc, root, names = sys.argv[1], Path(sys.argv[2]), sys.argv[3:] or [*SIDES, ENCODER]
    print("| Model | Input | Between inputs | Traced | Scripted |\n|---|---|---|---|---|")
    all_match = True
    for name in names:
        folder = root / name
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "expected.npy").exists():
            write(name, folder)
        results = [compare(detc, folder, form) for form in ("traced", "scripted")]
        all_match &= all(matches for matches, _ in results)
        shape = "x".join(map(str, np.load(folder / "x.npy").shape))
        spread = np.ptp(np.load(folder / "expected.npy"), axis=0).max()
        all_match &= spread > 10 * TOLERANCE
        print(
            f"| {name} | {shape} | {spread:.2f} | {results[0][1]} | {results[1][1]} |", flush=True
        )
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
