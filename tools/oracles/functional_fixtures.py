"""Has PyTorch write tests/fixtures/tensors/functional.safetensors: the ops of detc/functional.h.

usage: python tools/oracles/functional_fixtures.py

A case is named OP.WHAT, and CASE.options holds its scalar arguments. Input i is either stored as
CASE.xi, or is the tests' random stream i + 1 in the shape CASE.xi.shape. So is dy, with stream 9.
CASE.y and the gradients CASE.dxi are computed in fp64, and stored folded: see `fold`. Needs torch,
numpy and safetensors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

PATH = Path(__file__).resolve().parents[2] / "tests/fixtures/tensors/functional.safetensors"
BINS = 251
DY_SEED, SIGN_SEED = 9, 10

Input: TypeAlias = tuple[int, ...] | Tensor | None


@dataclass
class Case:
    inputs: list[Input]
    options: tuple[float, ...] = (0,)


def mix(x: Any) -> Any:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def random(shape: tuple[int, ...], seed: int) -> Tensor:
    """As test_random: uniform in (-1, 1), and exact in bf16 and fp16."""
    steps = np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys = mix(mix(np.array([seed], dtype=np.uint64)) + steps)
    return torch.from_numpy((2.0 * (keys % np.uint64(256)) - 255) / 256).reshape(shape)


def fold(x: Tensor) -> Tensor:
    """Adds value i to bin i % BINS with a random sign, so every value counts in a small file."""
    signed = x.detach().flatten() * random((x.numel(),), SIGN_SEED).sign()
    bins = torch.zeros(min(x.numel(), BINS), dtype=torch.float64)
    return bins.index_add(0, torch.arange(x.numel()) % BINS, signed).float()


def channels_first(op: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return op(x.movedim(-1, 1)).movedim(1, -1)


def layer_norm(x: list[Any], eps: float) -> Tensor:
    return functional.layer_norm(x[0], x[0].shape[-1:], x[1], x[2], eps)


def group_norm(x: list[Any], eps: float, groups: float) -> Tensor:
    return channels_first(lambda z: functional.group_norm(z, int(groups), x[1], x[2], eps), x[0])


def batch_norm(x: list[Any], eps: float, training: float, momentum: float) -> Tensor:
    return channels_first(
        lambda z: functional.batch_norm(z, x[3], x[4], x[1], x[2], bool(training), momentum, eps),
        x[0],
    )


def attention(x: list[Any], scale: float, causal: float, mask_kind: float) -> Tensor:
    q, k, v = (z.transpose(1, 2) for z in x[:3])
    mask = torch.zeros(*q.shape[:3], k.shape[2], dtype=torch.float64)
    if mask_kind == KEEPS:
        mask = mask.masked_fill(x[3] == 0, -math.inf)
    elif mask_kind != NO_MASK:
        mask = mask + x[3]
    if causal:
        mask = mask.masked_fill(torch.ones(mask.shape[2:], dtype=torch.bool).triu(1), -math.inf)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        y = functional.scaled_dot_product_attention(q, k, v, mask, scale=scale or None)
    return y.transpose(1, 2)


def deformable(x: list[Any], *sizes: float) -> Tensor:
    value, locations, weights = x
    shapes = [(int(h), int(w)) for h, w in zip(sizes[::2], sizes[1::2], strict=True)]
    maps = value.split([h * w for h, w in shapes], dim=1)
    terms = []
    for level, shape in enumerate(shapes):
        for head in range(value.shape[2]):
            image = maps[level][:, :, head].unflatten(1, shape).movedim(-1, 1)
            grid = 2 * locations[:, :, head, level] - 1
            read = functional.grid_sample(image, grid, align_corners=False)
            terms.append(torch.einsum("bdqp,bqp->bqd", read, weights[:, :, head, level]))
    return torch.stack(terms, 2).unflatten(2, (len(shapes), -1)).sum(2)


def conv2d(x: list[Any], *options: float) -> Tensor:
    stride, pad, dilation, groups = map(int, options)
    return channels_first(
        lambda z: functional.conv2d(z, x[1], x[2], stride, pad, dilation, groups), x[0]
    )


def pool(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *window: channels_first(lambda z: op(z, *map(int, window)), x[0])


def interpolate(x: list[Any], *options: float) -> Tensor:
    height, width, mode, corners, antialias = map(int, options)
    name = ("nearest", "bilinear", "bicubic")[mode]
    aligns = bool(corners) if mode else None
    return channels_first(
        lambda z: functional.interpolate(
            z.contiguous(), (height, width), None, name, aligns, antialias=bool(antialias)
        ),
        x[0],
    )


OPS: dict[str, Callable[..., Tensor]] = {
    "linear": lambda x, _: functional.linear(*x),
    "matmul": lambda x, _: torch.atleast_1d(x[0] @ x[1]),
    "layer_norm": layer_norm,
    "group_norm": group_norm,
    "batch_norm": batch_norm,
    "attention": attention,
    "deformable": deformable,
    "conv2d": conv2d,
    "max_pool2d": pool(functional.max_pool2d),
    "avg_pool2d": pool(functional.avg_pool2d),
    "global_avg_pool2d": lambda x, _: x[0].mean((1, 2)),
    "interpolate": interpolate,
}


def product_cases() -> dict[str, Case]:
    return {
        "linear.aligned": Case([(2, 50, 64), (96, 64), (96,)]),
        "linear.odd": Case([(3, 11, 37), (91, 37), (91,)]),
        "linear.odd_outputs": Case([(100, 32), (4, 32), (4,)]),
        "linear.no_bias": Case([(17, 40), (24, 40), None]),
        "linear.many_rows": Case([(4099, 24), (16, 24), (16,)]),
        "linear.vector": Case([(13,), (7, 13), (7,)]),
        "linear.one_output": Case([(9, 16), (1, 16), (1,)]),
        "linear.one_input": Case([(9, 1), (5, 1), (5,)]),
        "matmul.matrices": Case([(33, 19), (19, 21)]),
        "matmul.shared_second": Case([(2, 3, 8, 16), (1, 16, 24)]),
        "matmul.batched": Case([(2, 3, 40, 32), (2, 3, 32, 48)]),
        "matmul.batched_odd": Case([(5, 7, 9), (5, 9, 3)]),
        "matmul.many_batches": Case([(66000, 2, 3), (66000, 3, 2)]),
        "matmul.shared_first": Case([(6, 8), (3, 8, 5)]),
        "matmul.broadcast": Case([(2, 1, 3, 1, 4, 5), (3, 1, 2, 5, 6)]),
        "matmul.more_axes": Case([(4, 5), (1, 1, 5, 6)]),
        "matmul.vector_first": Case([(7,), (2, 7, 5)]),
        "matmul.vector_second": Case([(2, 5, 7), (7,)]),
        "matmul.vectors": Case([(11,), (11,)]),
    }


def norm_cases() -> dict[str, Case]:
    def affine(*shape: int) -> list[Input]:
        return [shape, shape[-1:], shape[-1:]]

    def tracked(*shape: int) -> list[Input]:
        return [*affine(*shape), shape[-1:], random(shape[-1:], 5) + 1.5]

    return {
        "layer_norm.tokens": Case(affine(2, 67, 384), (1e-6,)),
        "layer_norm.odd": Case(affine(301, 37), (1e-2,)),
        "layer_norm.wide": Case(affine(3, 1100), (1e-5,)),
        "layer_norm.narrow": Case(affine(2100, 8), (1e-5,)),
        "layer_norm.vector": Case([(9,), (9,), None], (1e-5,)),
        "layer_norm.bare": Case([(2, 3, 5, 24), None, None], (1e-5,)),
        "group_norm.map": Case(affine(2, 19, 23, 64), (1e-5, 32)),
        "group_norm.odd": Case(affine(3, 5, 7, 15), (1e-2, 3)),
        "group_norm.wide": Case(affine(2, 90, 328), (1e-5, 4)),
        "group_norm.rows": Case([(5, 12), None, None], (1e-5, 1)),
        "batch_norm.map": Case(tracked(2, 19, 23, 64), (1e-5, 1, 0.1)),
        "batch_norm.odd": Case(tracked(3, 41, 43, 5), (1e-2, 1, 0.3)),
        "batch_norm.wide": Case(tracked(7, 264), (1e-5, 1, 1)),
        "batch_norm.wide_odd": Case(tracked(2, 150, 75), (1e-5, 1, 0.1)),
        "batch_norm.frozen": Case(tracked(2, 19, 23, 24), (1e-5, 0, 0.1)),
        "batch_norm.frozen_odd": Case(tracked(1, 7), (1e-2, 0, 0.1)),
    }


NO_MASK, ADDS, LEARNED, KEEPS = range(4)


def attention_cases() -> dict[str, Case]:
    def case(
        sizes: tuple[int, int, int, int, int],
        mask: Input = None,
        kind: int = NO_MASK,
        causal: bool = False,
        sharp: bool = True,
    ) -> Case:
        """The inputs are small, so it takes a large scale to make some keys stand out."""
        batch, queries, keys, heads, size = sizes
        q, k = (batch, queries, heads, size), (batch, keys, heads, size)
        return Case([q, k, k, mask], (6 / math.sqrt(size) if sharp else 0, causal, kind))

    padding = (torch.arange(203) < torch.tensor([[203], [70], [0]])).reshape(3, 1, 1, 203)
    late = torch.arange(150) >= 131
    holes = random((70, 131), 4) > 0
    holes[[0, 37, 69]] = False
    additive = (4 * random((2, 1, 67, 70), 4)).masked_fill(random((67, 70), 5) > 0.5, -math.inf)
    additive[0, 0, 5] = -math.inf
    additive[1, 0, :, 40:] = torch.finfo(torch.bfloat16).min
    return {
        "attention.heads_32": case((2, 100, 333, 3, 32)),
        "attention.heads_64": case((2, 257, 257, 2, 64)),
        "attention.whole_tiles": case((1, 128, 256, 2, 64), sharp=False),
        "attention.heads_128": case((1, 70, 90, 2, 128)),
        "attention.heads_8": case((3, 5, 3, 2, 8), sharp=False),
        "attention.heads_48": case((1, 131, 33, 3, 48)),
        "attention.heads_80": case((1, 33, 131, 1, 80), causal=True),
        "attention.heads_7": case((2, 67, 35, 3, 7)),
        "attention.heads_70": case((1, 35, 67, 2, 70), (35, 67), LEARNED),
        "attention.heads_256": case((1, 67, 70, 1, 256), causal=True),
        "attention.one_query": case((2, 1, 77, 2, 32)),
        "attention.causal": case((2, 261, 261, 2, 64), causal=True),
        "attention.causal_few_keys": case((1, 200, 70, 2, 32), causal=True),
        "attention.causal_few_queries": case((1, 70, 300, 2, 32), causal=True),
        "attention.padding": case((3, 100, 203, 2, 32), padding, KEEPS),
        "attention.late_keys": case((1, 150, 150, 2, 64), late, KEEPS, causal=True),
        "attention.holes": case((2, 70, 131, 2, 64), holes, KEEPS),
        "attention.additive": case((2, 67, 70, 3, 32), additive, ADDS),
        "attention.hidden_queries": case((1, 70, 40, 2, 32), random((70, 1), 4) > 0, KEEPS),
        "attention.position_bias": case((2, 49, 49, 3, 32), (3, 49, 49), LEARNED),
        "attention.key_bias": case((2, 70, 200, 2, 64), (2, 1, 1, 200), LEARNED, causal=True),
    }


def deformable_cases() -> dict[str, Case]:
    def case(batch: int, queries: int, heads: int, size: int, points: int, *sizes: int) -> Case:
        """Some locations lie past each edge."""
        cells = sum(h * w for h, w in zip(sizes[::2], sizes[1::2], strict=True))
        samples = (batch, queries, heads, len(sizes) // 2, points)
        locations = 0.5 + 0.7 * random((*samples, 2), 2)
        return Case([(batch, cells, heads, size), locations, samples], sizes)

    return {
        "deformable.one_map": case(2, 70, 4, 16, 2, 9, 7),
        "deformable.pyramid": case(2, 31, 2, 32, 4, 8, 12, 4, 6, 2, 3, 1, 1),
        "deformable.odd": case(3, 11, 3, 5, 3, 1, 6, 5, 1),
        "deformable.crowded": case(1, 1500, 1, 8, 2, 3, 4),
    }


def conv_cases() -> dict[str, Case]:
    def case(
        images: tuple[int, int, int, int],
        out: int,
        kernel: tuple[int, int],
        stride: int = 1,
        pad: int = 0,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> Case:
        weight = (out, images[3] // groups, *kernel)
        return Case([images, weight, (out,) if bias else None], (stride, pad, dilation, groups))

    return {
        "conv2d.aligned": case((2, 14, 15, 32), 40, (3, 3), pad=1),
        "conv2d.odd": case((2, 17, 12, 3), 5, (7, 7), 2, 3),
        "conv2d.oblong": case((1, 9, 11, 6), 16, (1, 5), pad=2),
        "conv2d.no_bias": case((2, 9, 8, 16), 24, (3, 3), 2, 1, bias=False),
        "conv2d.pointwise": case((2, 7, 6, 16), 13, (1, 1), 2),
        "conv2d.pointwise_no_bias": case((2, 7, 6, 24), 16, (1, 1), bias=False),
        "conv2d.whole": case((5, 3, 4, 7), 9, (3, 4)),
        "conv2d.dilated": case((2, 13, 14, 16), 16, (3, 3), pad=2, dilation=2),
        "conv2d.dilated_strided": case((1, 19, 16, 5), 8, (3, 2), 2, 1, 3),
        "conv2d.patches_4": case((2, 16, 24, 3), 32, (4, 4), 4),
        "conv2d.patches_14": case((2, 28, 42, 3), 20, (14, 14), 14),
        "conv2d.patches_16": case((2, 32, 48, 3), 48, (16, 16), 16),
        "conv2d.patches_with_a_rest": case((1, 14, 17, 3), 16, (4, 4), 4),
        "conv2d.depthwise": case((2, 15, 14, 48), 48, (3, 3), pad=1, groups=48),
        "conv2d.depthwise_large": case((2, 40, 37, 16), 16, (3, 3), pad=1, groups=16),
        "conv2d.depthwise_7": case((2, 12, 13, 16), 16, (7, 7), pad=3, groups=16, bias=False),
        "conv2d.depthwise_odd": case((2, 13, 12, 5), 5, (5, 5), 2, 2, groups=5),
        "conv2d.depthwise_dilated": case((1, 13, 12, 24), 24, (3, 3), 1, 0, 2, 24),
        "conv2d.depthwise_pointwise": case((2, 5, 6, 8), 8, (1, 1), 2, groups=8),
        "conv2d.depthwise_doubled": case((1, 9, 8, 32), 64, (3, 3), pad=1, groups=32),
        "conv2d.groups_narrow": case((2, 9, 8, 128), 128, (3, 3), pad=1, groups=32),
        "conv2d.groups_wide": case((1, 9, 8, 64), 96, (3, 3), 2, 1, groups=2, bias=False),
        "conv2d.groups_odd": case((2, 8, 7, 9), 6, (3, 3), dilation=2, groups=3),
        "conv2d.groups_pointwise": case((3, 1, 1, 128), 64, (1, 1), groups=4),
    }


def resize_cases() -> dict[str, Case]:
    cases = {
        "global_avg_pool2d.map": Case([(2, 19, 23, 72)]),
        "global_avg_pool2d.odd": Case([(3, 2, 5, 7)]),
        "interpolate.nearest_up": Case([(2, 7, 6, 16)], (14, 17, 0, 0, 0)),
        "interpolate.nearest_down": Case([(2, 23, 12, 3)], (5, 12, 0, 0, 0)),
    }
    for op in ("max_pool2d", "avg_pool2d"):
        cases[f"{op}.map"] = Case([(2, 13, 12, 16)], (3, 2, 1))
        cases[f"{op}.odd"] = Case([(2, 9, 11, 3)], (5, 1, 2))
        cases[f"{op}.gaps"] = Case([(1, 10, 9, 8)], (2, 3, 0))
    sizes = {
        "up": ((2, 7, 5, 8), (18, 20)),
        "down": ((1, 37, 29, 3), (8, 13)),
        "mixed": ((1, 1, 9, 5), (4, 2)),
        "to_a_row": ((1, 6, 2, 1), (1, 7)),
    }
    for mode, name in ((1, "bilinear"), (2, "bicubic")):
        for flags, kind in enumerate(("", "_corners", "_antialias", "_corners_antialias")):
            for what, (shape, size) in sizes.items():
                options = (*size, mode, flags % 2, flags // 2)
                cases[f"interpolate.{name}{kind}_{what}"] = Case([shape], options)
    return cases


def evaluate(name: str, case: Case) -> dict[str, Tensor]:
    op = name.split(".")[0]
    values = {"options": torch.tensor(case.options, dtype=torch.float32)}
    inputs: list[Any] = []
    for i, given in enumerate(case.inputs):
        if isinstance(given, tuple):
            values[f"x{i}.shape"] = torch.tensor(given, dtype=torch.float32)
            inputs.append(random(given, i + 1))
        elif given is None:
            inputs.append(None)
        else:
            values[f"x{i}"] = given.bfloat16()
            inputs.append(given.bfloat16().double())
        if given is not None and (i < 3 or (op == "attention" and case.options[2] == LEARNED)):
            inputs[i].requires_grad_()
    y = OPS[op](inputs, *values["options"].tolist())
    y.backward(random(tuple(y.shape), DY_SEED))
    values |= {"y": fold(y), "y.shape": torch.tensor(y.shape, dtype=torch.float32)}
    for i, x in enumerate(inputs):
        if x is not None and x.requires_grad:
            values[f"dx{i}"] = fold(x.grad)
        elif op == "batch_norm":
            values[f"x{i}.after"] = fold(x)
    assert not any(x.isnan().any() for x in values.values()), name
    return {f"{name}.{key}": x.contiguous() for key, x in values.items()}


def main() -> None:
    values: dict[str, Tensor] = {}
    cases = product_cases() | norm_cases() | attention_cases() | conv_cases() | resize_cases()
    cases |= deformable_cases()
    for name, case in cases.items():
        values |= evaluate(name, case)
    save_file(values, PATH)


if __name__ == "__main__":
    main()
