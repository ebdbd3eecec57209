"""Has PyTorch write tests/fixtures/tensors: what its modules and optimisers compute.

usage: python tools/oracles/tensor_fixtures.py            writes the fixtures
       python tools/oracles/tensor_fixtures.py FILE.pt    loads what examples/classifier saved

network.pt is a network's first state, and training.safetensors has its batches and what each
optimiser makes of them. Images are [N,H,W,C].
Needs torch and safetensors.
"""

import sys
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures/tensors"
STEPS = 4


def network() -> nn.Sequential:
    """Its first names are a ResNet's, which a detector's loader would change."""
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(2, 3, 3, padding=1, bias=False),
            bn1=nn.BatchNorm2d(3),
            body=nn.Sequential(nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(3, 2, 2), nn.AvgPool2d(2, 1)),
            flatten=nn.Flatten(),
            hidden=nn.Sequential(nn.Tanh(), nn.Linear(8, 5, bias=False), nn.BatchNorm1d(5)),
            fc=nn.Linear(5, 3),
        )
    )


def training_values(start: dict[str, Tensor]) -> dict[str, Tensor]:
    optimisers: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "sgd": lambda p: torch.optim.SGD(p, 0.1),
        "momentum": lambda p: torch.optim.SGD(p, 0.1, momentum=0.9, weight_decay=0.1),
        "adam": lambda p: torch.optim.Adam(p, 0.1, (0.8, 0.99), 1e-3, weight_decay=0.1),
        "adamw": lambda p: torch.optim.AdamW(p, 0.1, (0.8, 0.99), 1e-3, weight_decay=0.1),
    }
    images, labels = torch.randn(STEPS, 6, 2, 8, 8), torch.tensor([0, 1, 2, 2, 1, 0])
    values = {f"images.{step}": images[step].permute(0, 2, 3, 1) for step in range(STEPS)}
    for name, make in optimisers.items():
        net = network()
        net.load_state_dict(start)
        optimiser, losses = make(net.parameters()), []
        for step in range(STEPS):
            optimiser.param_groups[0]["lr"] = 0.1 / (1 + step)
            optimiser.zero_grad()
            losses.append(functional.cross_entropy(net(images[step]), labels))
            losses[-1].backward()
            optimiser.step()
        values[f"{name}.losses"] = torch.stack(losses)
        values[f"{name}.evaluated"] = net.eval()(images[0])
        values |= {f"{name}.{key}": value for key, value in net.state_dict().items()}
    return values


def save(values: dict[str, Tensor], name: str) -> None:
    save_file({key: x.detach().contiguous().clone() for key, x in values.items()}, FOLDER / name)


def load_classifier(path: str) -> None:
    def stage(before: int, after: int) -> list[nn.Module]:
        conv = nn.Conv2d(before, after, 3, padding=1, bias=False)
        return [conv, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]

    net = nn.Sequential(*stage(1, 6), *stage(6, 12), nn.Flatten(), nn.Dropout(), nn.Linear(108, 3))
    print(net.load_state_dict(torch.load(path, weights_only=True)["state_dict"]))


def main() -> None:
    if len(sys.argv) > 1:
        load_classifier(sys.argv[1])
        return
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    start = network().state_dict()
    torch.save(start, FOLDER / "network.pt")
    save(training_values(start), "training.safetensors")


if __name__ == "__main__":
    main()
