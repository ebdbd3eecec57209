"""Has PyTorch write tests/fixtures/tensors/vit.safetensors, for examples/vit_network.h.

It holds the loss and the gradients at a first state, and then the values and their average after
some steps of AdamW with groups, layer-wise decay, accumulation and clipping. The state and the
images come from a formula that tests/nn/test_transformer.c shares. Of each tensor, only every
STRIDE-th value is kept. Needs torch and safetensors.
"""

from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

PATH = Path(__file__).resolve().parents[2] / "tests/fixtures/tensors/vit.safetensors"
SIDE, PATCH, WIDTH, HEADS, CLASSES = 16, 4, 64, 2, 4
BATCH, STEPS, BATCHES, STRIDE = 4, 3, 2, 13


class Embed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.zeros(WIDTH))
        self.places = nn.Parameter(torch.zeros(1 + (SIDE // PATCH) ** 2, WIDTH))
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(images.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        return torch.cat([self.token.expand(len(images), 1, WIDTH), patches], 1) + self.places


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.mix = nn.Sequential(nn.LayerNorm(WIDTH, 1e-6), attention)
        wide = nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH, 1e-6), *wide)

    def forward(self, x: Tensor) -> Tensor:
        y = self.mix[0](x)
        x = x + self.mix[1](y, y, y)[0]
        return x + self.mlp(x)


def pattern(shape: torch.Size, seed: int) -> Tensor:
    """From -1 to 1."""
    i = torch.arange(shape.numel())
    return ((i * i * 31 + i * (2 * seed + 7) + seed) % 257 / 128 - 1).reshape(shape)


def loss_of(net: nn.Sequential, batch: int) -> Tensor:
    images = pattern(torch.Size([BATCH, SIDE, SIDE, 3]), 100 + batch).double()
    labels = (torch.arange(BATCH) + batch) % CLASSES
    return functional.cross_entropy(net(images)[:, 0], labels)


def groups(net: nn.Sequential) -> list[dict[str, object]]:
    depths = {"embed": 3, "1": 2, "2": 1, "norm": 1, "head": 0}
    found: list[dict[str, object]] = []
    for name, p in net.named_parameters():
        rate = 0.01 * 0.5 ** depths[name.split(".")[0]] * (2 if name.endswith("bias") else 1)
        is_norm = isinstance(net.get_submodule(name.rpartition(".")[0]), nn.LayerNorm)
        decay = 0 if is_norm or name == "embed.places" else 2.0
        found.append({"params": [p], "lr": rate, "weight_decay": decay})
    return found


def main() -> None:
    layers = {"embed": Embed(), "1": Block(), "2": Block(), "norm": nn.LayerNorm(WIDTH, 1e-6)}
    net = nn.Sequential(OrderedDict(layers | {"head": nn.Linear(WIDTH, CLASSES)})).double()
    named = dict(net.named_parameters())
    for seed, (name, p) in enumerate(named.items()):
        p.data = pattern(p.shape, seed).double() / 8 + (p.dim() == 1 and name.endswith("weight"))
    loss = loss_of(net, 0)
    gradients = torch.autograd.grad(loss, list(named.values()))
    values = {"loss": loss} | {f"grad.{n}": g for n, g in zip(named, gradients, strict=True)}

    optimiser = torch.optim.AdamW(groups(net), betas=(0.8, 0.99), eps=1e-4)
    average = torch.optim.swa_utils.AveragedModel(
        net, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.75)
    )
    for step in range(STEPS):
        optimiser.zero_grad()
        for batch in range(BATCHES):
            torch.autograd.backward(loss_of(net, step * BATCHES + batch) / BATCHES)
        print("norm", nn.utils.clip_grad_norm_(net.parameters(), 0.5).item())
        optimiser.step()
        average.update_parameters(net)
    values |= {f"trained.{name}": p for name, p in named.items()}
    values |= {f"average.{name}": p for name, p in average.module.named_parameters()}
    kept = {k: x.detach().flatten()[::STRIDE].float().contiguous() for k, x in values.items()}
    save_file(kept, PATH)


if __name__ == "__main__":
    main()
