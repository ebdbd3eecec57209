"""Checks DINOv2 and the simple feature pyramid against `transformers`, `rfdetr` and PyTorch.

dinov2.py fixtures
    writes a tiny seeded model and what it computes, for tests/models/test_dinov2.c.
dinov2.py real BACKBONE_FEATURES IMAGE WEIGHTS...
    prints how far the program build/tests/backbone_features is from the others, on the
    model.safetensors of facebook/dinov2-small and facebook/dinov2-base.

Needs torch, transformers, safetensors and Pillow. Of rfdetr it reads one file, so that may be
installed without its dependencies.
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Backbone, Dinov2Config

FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures/tensors"
PATCH, STRIDE = 14, 23
State = dict[str, Tensor]
# The names in the published files, and those that later versions of transformers use in memory.
RENAMED = {
    "attention.query": "q_proj",
    "attention.key": "k_proj",
    "attention.value": "v_proj",
    "output.dense": "o_proj",
}


def published(name: str) -> str:
    for old, new in RENAMED.items():
        name = name.replace(new, old)
    return name


def load(net: nn.Module, state: State) -> nn.Module:
    stored = {published(name): x for name, x in state.items()}
    assert len(stored) == len(net.state_dict())
    net.load_state_dict({name: stored[published(name)] for name in net.state_dict()})
    return net.eval()


def sizes_of(state: State, heads: int, outputs: list[int]) -> dict[str, Any]:
    _, positions, width = state["embeddings.position_embeddings"].shape
    return {
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_hidden_layers": sum(name.endswith("norm1.weight") for name in state),
        "patch_size": PATCH,
        "image_size": PATCH * round((positions - 1) ** 0.5),
        "out_indices": [block + 1 for block in outputs],
    }


def plain(state: State, heads: int, outputs: list[int]) -> nn.Module:
    return load(Dinov2Backbone(Dinov2Config(**sizes_of(state, heads, outputs))), state)


def windowed(
    state: State, heads: int, outputs: list[int], windows: int, global_blocks: list[int]
) -> nn.Module:
    package = importlib.util.find_spec("rfdetr")
    assert package and package.origin, "rfdetr is not installed"
    path = Path(package.origin).parent / "models/backbone/dinov2_with_windowed_attn.py"
    spec = importlib.util.spec_from_file_location("windowed", path)
    assert spec and spec.loader
    module = sys.modules["windowed"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sizes = sizes_of(state, heads, outputs)
    config = module.WindowedDinov2WithRegistersConfig(
        **sizes,
        num_register_tokens=0,
        num_windows=windows,
        window_block_indexes=sorted(set(range(sizes["num_hidden_layers"])) - set(global_blocks)),
    )
    return load(module.WindowedDinov2WithRegistersBackbone(config), state)


def with_patches_shrunk(images: Tensor, side: int) -> Tensor:
    """Resizes each patch of `side` pixels, on its own, to the size that DINOv2 takes."""
    patches = images.unfold(2, side, side).unfold(3, side, side)
    small = functional.interpolate(patches.reshape(-1, 1, side, side), PATCH, mode="bicubic")
    small = small.reshape(*patches.shape[:4], PATCH, PATCH)
    return small.transpose(3, 4).flatten(4, 5).flatten(2, 3)


class ChannelNorm(nn.LayerNorm):  # type: ignore[misc,unused-ignore]
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def normed_conv(inputs: int, outputs: int, side: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm_layer=ChannelNorm(outputs, 1e-6)))


class Pyramid(nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, width: int, maps: int, out: int) -> None:
        super().__init__()
        self.fpn1 = nn.Sequential(
            nn.ConvTranspose2d(maps * width, width // 2, 2, 2),
            ChannelNorm(width // 2, 1e-6),
            nn.GELU(),
            nn.ConvTranspose2d(width // 2, width // 4, 2, 2),
        )
        self.fpn2 = nn.Sequential(nn.ConvTranspose2d(maps * width, width // 2, 2, 2))
        widths = width // 4, width // 2, maps * width, maps * width
        self.lateral_convs = nn.ModuleList(normed_conv(w, out, 1) for w in widths)
        self.fpn_convs = nn.ModuleList(normed_conv(out, out, 3) for _ in widths)

    def forward(self, maps: tuple[Tensor, ...]) -> list[Tensor]:
        x = torch.cat(maps, 1)
        scaled = self.fpn1(x), self.fpn2(x), x, functional.max_pool2d(x, 2)
        levels = [self.fpn_convs[i](self.lateral_convs[i](y)) for i, y in enumerate(scaled)]
        return [*levels, levels[-1][:, :, ::2, ::2]]


def pattern(batch: int, channels: int, height: int, width: int) -> Tensor:
    """From -1 to 1, in the order of [N,H,W,C]."""
    i = torch.arange(batch * channels * height * width)
    values = ((i * i * 31 + i * 7) % 1021 % 257 / 128 - 1).double()
    return values.reshape(batch, height, width, channels).permute(0, 3, 1, 2)


def seeded(net: nn.Module) -> State:
    """Values that make every part matter, and that are exact in fp16."""
    state = {}
    for name, p in net.state_dict().items():
        is_scale = p.dim() == 1 and not name.endswith("bias")
        spread = p[0].numel() ** -0.5 if p.dim() in (2, 4) else 0.3
        state[name] = (torch.randn(p.shape) * spread + is_scale).half()
    return state


def results(case: str, nets: dict[str, nn.Module], maps: list[Tensor]) -> State:
    """The maps, and every STRIDE-th value of the gradients of a weighted sum of them."""
    torch.autograd.backward(sum((x * pattern(*x.shape)).sum() for x in maps))
    found = {f"{case}.{i}": x.permute(0, 2, 3, 1) for i, x in enumerate(maps)}
    for prefix, net in nets.items():
        for name, p in net.named_parameters():
            if p.grad is not None:
                found[f"{case}.{prefix}.{published(name)}"] = p.grad.flatten()[::STRIDE]
    return {name: x.detach().float().contiguous() for name, x in found.items()}


def write_fixtures() -> None:
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=3, num_attention_heads=2, image_size=70)
    state = seeded(Dinov2Backbone(config))
    # The first block keeps the later names, so that the tests read both kinds.
    state = {(k if ".layer.0." in k else published(k)): x for k, x in state.items()}
    save_file(state, FOLDER / "dinov2_weights.safetensors")

    net = plain(state, 2, [0, 2]).double()
    found = results("plain", {"backbone": net}, net(pattern(2, 3, 42, 98)).feature_maps)
    net = windowed(state, 2, [1, 2], 2, [1]).double()
    found |= results("windows", {"backbone": net}, net(pattern(2, 3, 56, 84)).feature_maps)

    net, neck = plain(state, 2, [1, 2]).double(), Pyramid(32, 2, 8).double()
    net.embeddings.patch_embeddings.projection.weight.requires_grad = False  # it has another shape
    neck_state = seeded(neck)
    neck.load_state_dict(neck_state)
    maps = neck(net(with_patches_shrunk(pattern(2, 3, 64, 96), 16)).feature_maps)
    found |= results("pyramid", {"backbone": net, "neck": neck}, maps)
    found |= {f"neck.{name}": x for name, x in neck_state.items()}
    save_file(found, FOLDER / "dinov2.safetensors")


def by_detc(program: str, keys: dict[str, Any], precision: str, image: Tensor) -> Tensor:
    with tempfile.TemporaryDirectory() as folder:
        config, pixels, maps = (Path(folder) / name for name in ("config.json", "in", "out"))
        config.write_text(json.dumps(keys))
        pixels.write_bytes(image[0].permute(1, 2, 0).contiguous().numpy().tobytes())
        sides = map(str, image.shape[2:])
        subprocess.run([program, config, precision, *sides, pixels, maps], check=True)
        return torch.from_numpy(np.fromfile(maps, np.float32))


def photo(path: str, width: int, height: int) -> Tensor:
    pixels = np.array(Image.open(path).convert("RGB").resize((width, height)), np.float32)
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
    return ((torch.from_numpy(pixels) - mean) / deviation).permute(2, 0, 1)[None]


def features(net: nn.Module, image: Tensor) -> Tensor:
    return torch.cat([x.permute(0, 2, 3, 1).flatten() for x in net(image).feature_maps]).float()


def report(name: str, found: Tensor, expected: Tensor) -> None:
    error = found - expected
    share, largest = error.norm() / expected.norm(), error.abs().max()
    print(f"{name}: {share:.1e} of the length; at most {largest:.1e}", flush=True)


def check_real(program: str, path: str, weights: str) -> None:
    state = load_file(weights)
    heads = state["layernorm.weight"].numel() // 64
    keys: dict[str, Any] = {"type": f"dinov2_{'small' if heads == 6 else 'base'}"}
    print(keys["type"])
    keys["pretrained"] = weights
    net, image = plain(state, heads, [11]), photo(path, 336, 224)
    expected = features(net, image)
    for precision in ("fp32", "fp16", "bf16"):
        report(precision, by_detc(program, keys, precision, image), expected)
    with torch.autocast("cpu", torch.bfloat16):
        report("PyTorch's own bf16", features(net, image), expected)

    larger = photo(path, 384, 256)
    found = by_detc(program, keys | {"patch_size": 16}, "fp32", larger)
    report("patches of 16", found, features(net, with_patches_shrunk(larger, 16)))
    report("the same against patches of 14 on the smaller image", found, expected)

    outputs = [1, 4, 7, 10]
    keys |= {"num_windows": 4, "out_indices": outputs, "position_antialias": True}
    expected = features(windowed(state, heads, outputs, 4, [2, 5, 8, 11]), image)
    report("RF-DETR Base's windows", by_detc(program, keys, "fp32", image), expected)


def main() -> None:
    if sys.argv[1:] == ["fixtures"]:
        write_fixtures()
    elif len(sys.argv) > 4 and sys.argv[1] == "real":
        with torch.no_grad():
            for weights in sys.argv[4:]:
                check_real(sys.argv[2], sys.argv[3], weights)
    else:
        raise SystemExit(__doc__)


if __name__ == "__main__":
    main()
