"""Writes tests/fixtures/script: tiny TorchScript models, and what PyTorch computes with them.

usage: torchscript_fixtures.py FOLDER
It needs a PyTorch that has torch.jit. Each model is run on other shapes than it was traced with.
"""

import io
import sys
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def normalised(channels: int, width: int, stride: int) -> nn.Module:
    conv = nn.Conv2d(channels, width, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.branch = normalised(3, 8, 2), normalised(8, 8, 1)
        self.pool, self.fc = nn.MaxPool2d(3, 2, 1), nn.Linear(8, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool(self.stem(x))
        y = self.branch(x).clone()
        y += x
        logits: Tensor = self.fc(functional.adaptive_avg_pool2d(y.relu_(), 1).flatten(1))
        return logits


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = normalised(3, 4, 2)
        self.stages = nn.ModuleList([normalised(4, 4, 2) for _ in range(4)])

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        x, maps = self.stem(x), {}
        for i, stage in enumerate(self.stages):
            x = maps[str(i)] = stage(x)
        return maps


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.each = nn.ModuleList(
            [
                nn.Conv2d(4, 2, (1, 3), padding=(0, 1)),
                nn.Conv2d(4, 4, 3, 2, 2, dilation=2, groups=2),
                nn.Conv2d(4, 2, 2, padding="same"),
                nn.MaxPool2d(3, 2, ceil_mode=True),
                nn.MaxPool2d(2, 2, 1, ceil_mode=True),
                nn.AvgPool2d(3, 2, 1, ceil_mode=True),
                nn.AvgPool2d(3, 2, 1, count_include_pad=False),
                nn.AdaptiveAvgPool2d((4, 3)),
                nn.GroupNorm(2, 4),
                nn.BatchNorm2d(4, affine=False),
                nn.Upsample(scale_factor=2),
                nn.Upsample((3, 4), mode="bilinear", align_corners=True),
                nn.Upsample((3, 4), mode="bicubic"),
                nn.ZeroPad2d((1, -2, 0, 1)),
                nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3, 2, 1)),
                nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.LayerNorm([4, 2, 2])),
            ]
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [layer(x) for layer in self.each]


class Assorted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(5, 3)

    def forward(self, x: Tensor, ids: Tensor) -> tuple[Tensor, ...]:
        f, y, positive = functional, x.permute(2, 0, 1), x.abs() + 0.5
        activations = [f.gelu(y), f.gelu(y, approximate="tanh"), f.silu(y), f.hardswish(y)]
        activations += [f.hardsigmoid(y), f.relu6(4 * y), f.leaky_relu(y, 0.2), f.hardtanh(y)]
        arithmetic = [2 - x, 2 / positive, x % 0.7, x // 0.3, 3**x, positive.rsqrt(), x.ceil()]
        arithmetic += [x.div(0.3, rounding_mode="trunc"), x.add(positive, alpha=3), x.square()]
        arithmetic += [x.sin(), x.cos(), x.exp(), positive.log(), x.clamp(max=0.2), x.tril(-1)]
        return (
            torch.stack(activations, 1),
            torch.cat(arithmetic, -1),
            torch.where((x > 0) & ~(x >= 1), x, ids[:, :1, None].float()),
            y.mean((0, 2)) + y.sum() + y.amax((0, 2)) + y.amin(),
            *y.max(1),
            y.argmin(),
            *y.topk(2, 0),
            y.softmax(1) + y.log_softmax(0) + y.cumsum(2) + f.normalize(y, dim=0),
            (ids > 2).any(1),
            self.table(ids),
            x[:, :, ids % 3 - 1],
            x.gather(1, x.argmax(1, keepdim=True)),
            x.index_select(2, torch.arange(x.size(2) - 1, -1, -2)),
            torch.einsum("b i d, b j d -> j b i", x, positive[:, 1:]),
            torch.baddbmm(x[:, :, :1], x, y.permute(1, 0, 2), alpha=2),
            f.scaled_dot_product_attention(x, positive, x, is_causal=True, scale=0.3),
            x.repeat(2, 1, 2, 1).narrow(2, 1, 3).unbind(0)[1],
        )


class Fused(nn.Module):
    """Without gradients, these layers are each one op of PyTorch's."""

    def __init__(self) -> None:
        super().__init__()
        self.post = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
        self.pre = nn.TransformerEncoderLayer(4, 2, 6, 0, "gelu", batch_first=True, norm_first=True)

    def forward(self, x: Tensor, padding: Tensor) -> tuple[Tensor, ...]:
        causal = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
        return (
            self.post(x, src_key_padding_mask=padding),
            self.pre(x, causal),
            *self.pre.self_attn(x, x, x, key_padding_mask=padding),
        )


class Views(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        y = x.clone()
        row = y[1]
        y.transpose(0, 2)[1:3].mul_(-2)
        y[:, ::2, -1] = 7
        row += 1
        y[0, 2:2].fill_(9)
        mask = x.new_zeros(x.shape[1:])
        mask[1:, :-1] = x[0, 1:, 1:]
        first, second = y.chunk(2, 2)
        second.zero_()
        wide = x[:, :1].expand(-1, 4, -1)
        return [
            y,
            row,
            first.permute(2, 0, 1).reshape(-1, 2),
            mask.unsqueeze_(0),
            x[:, 1::2, ::3],
            x.roll((1, -2), (1, 2)),
            wide + wide,
            x.split([1, x.size(1) - 1], 1)[1].flatten(1),
        ]


class Pair(NamedTuple):
    total: Tensor
    absent: Tensor | None


class Control(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.steps, self.scales = [1, 2], {"tall": 2.0, "wide": -0.5}
        self.dropout = nn.Dropout()

    def forward(self, x: Tensor, shift: Tensor | None = None) -> tuple[Pair, dict[str, Tensor]]:
        if x.dim() != 2:
            raise ValueError(f"expected a matrix, not {x.shape}")
        scale = self.scales["tall" if x.size(0) > x.size(1) else "wide"]
        total = self.dropout(x)
        for i in range(1, x.size(0), self.steps[-1]):
            total = total * scale + x[i]
        while x.size(1) > max(self.steps):
            x = x[:, 1:] - x[:, :-1]
        if shift is not None:
            x = x + shift
        return Pair(total, None), {"differences": x}


class Missing(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.erfinv(x.sort()[0]).relu() + torch.lgamma(x).erfinv()


def enlivened(model: nn.Module) -> nn.Module:
    for name, values in model.state_dict().items():
        if values.ndim == 1:
            values += 0.3 * (torch.rand_like if "var" in name else torch.randn_like)(values)
    return model.eval()


def save(script: torch.jit.ScriptModule, path: Path) -> None:
    """Without the records of source lines, which are most of a tiny file."""
    whole = io.BytesIO()
    torch.jit.save(script, whole)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(path, "w") as new:
        for record in old.infolist():
            if not record.filename.endswith((".debug_pkl", "serialization_id")):
                new.writestr(
                    zipfile.ZipInfo(record.filename), old.read(record), record.compress_type
                )


def flatten(value: object) -> list[Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [x for item in value for x in flatten(item)]
    return [value] if isinstance(value, Tensor) else []


def main() -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    folder, expected, randn = Path(sys.argv[1]), {}, torch.randn
    folder.mkdir(parents=True, exist_ok=True)

    def case(name: str, model: nn.Module, *inputs: Tensor | None) -> list[Tensor]:
        outputs = flatten(model.eval()(*inputs))
        for kind, tensors in ("input", inputs), ("output", outputs):
            for i, x in enumerate(tensors):
                if x is not None:
                    expected[f"{name}.{kind}{i}"] = x.detach().contiguous().clone()
        return outputs

    def trace(name: str, model: nn.Module, *inputs: Tensor) -> None:
        save(
            torch.jit.trace(model, inputs, strict=False, check_trace=False),
            folder / f"{name}_traced.pt",
        )

    def script(name: str, model: nn.Module) -> None:
        save(torch.jit.script(model), folder / f"{name}_scripted.pt")

    model = enlivened(Residual())
    trace("residual", model, randn(1, 3, 8, 8))
    script("residual", model)
    save(torch.jit.freeze(torch.jit.script(model)), folder / "residual_frozen.pt")
    case("residual", model, randn(2, 3, 9, 12))[0].sum().backward()
    expected["residual.gradient"] = dict(model.named_parameters())["stem.0.weight"].grad

    model = enlivened(Layers())
    trace("layers", model, randn(2, 4, 8, 8))
    script("layers", model)
    case("layers", model, randn(1, 4, 6, 5))

    model = Assorted().eval()
    trace("assorted", model, randn(3, 4, 5), torch.randint(5, (3, 3)))
    case("assorted", model, randn(2, 3, 4), torch.randint(5, (2, 2)))

    trace("views", Views().eval(), randn(2, 4, 6))
    script("views", Views().eval())
    case("views", Views(), randn(2, 5, 7))

    layer = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
    model = enlivened(nn.TransformerEncoder(layer, 1))
    trace("encoder", model, randn(3, 4, 8))
    script("encoder", model)
    case("encoder", model, randn(2, 5, 8))
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    case("padded", model, randn(2, 5, 8), None, padding)

    model = enlivened(Fused())
    with torch.no_grad():
        trace("fused", model, randn(2, 5, 4), padding)
    case("fused", model, randn(2, 5, 4), padding)

    script("control", Control().train())
    case("tall", Control(), randn(6, 4), randn(2))
    x = torch.arange(15.0).reshape(3, 5) ** 2
    for i, y in enumerate([x, *case("wide", Control(), x)]):
        np.save(folder / f"wide{i}.npy", y.numpy())
    np.save(folder / "wide_fortran_double.npy", np.asfortranarray(x.double().numpy()))
    np.save(folder / "sequences.npy", expected["padded.input0"].numpy())
    np.save(folder / "padding.npy", padding.numpy())

    model = enlivened(Backbone())
    trace("backbone", model, randn(1, 3, 64, 64))
    torch.jit.trace(Missing().eval(), randn(2)).save(folder / "missing.pt")
    torch.save(expected, folder / "expected.pth")


if __name__ == "__main__":
    main()
