"""Has PyTorch write tests/fixtures/tensors/ops.safetensors: what its general ops compute.

usage: python tools/oracles/op_fixtures.py

To add a case, name it here and in tests/autograd/test_ops.c. Another suite can have a fixture of
its own from `write`, which oracle_expect_cases reads. Each case has its inputs CASE.x0..., its
result CASE.y, a gradient CASE.dy for that, and the inputs' gradients CASE.dx0..., all computed in
fp32 from values that bf16 and fp16 hold exactly. CASE.about is as tests/autograd/oracle.c reads it.
Images are [N,H,W,C]. Needs torch and safetensors.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures/tensors"
DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.int32]  # as dc_dtype

Op = Callable[..., Tensor]


@dataclass
class Input:
    make: Callable[[], Tensor]
    dtype: torch.dtype | None = None  # or else each float type in turn


class Case:
    def __init__(self, op: Op, *inputs: Input, smooth: bool = True, fp32_only: bool = False):
        self.op, self.inputs, self.smooth, self.fp32_only = op, inputs, smooth, fp32_only


def spread_values(shape: tuple[int, ...]) -> Tensor:
    """In (-2, 2), far enough from each other and from 0 for finite differences."""
    count = math.prod(shape)
    half = (count + 1) // 2
    return ((torch.randperm(2 * half)[:count] - half + 0.5) * 2 / half).reshape(shape)


def spread(*shape: int, scale: float = 1, shift: float = 0) -> Input:
    return Input(lambda: spread_values(shape) * scale + shift)


def positive(*shape: int) -> Input:
    return Input(lambda: torch.rand(shape) + 0.5)


def given(*values: object, dtype: torch.dtype | None = None) -> Input:
    return Input(lambda: torch.tensor(values, dtype=torch.float32), dtype)


def ints(low: int, high: int, *shape: int) -> Input:
    return Input(lambda: torch.randint(low, high, shape), torch.int32)


def as_type(x: Input, dtype: torch.dtype) -> Input:
    return Input(x.make, dtype)


def channels_last(op: Op) -> Op:
    return lambda x, *rest: op(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def in_fp32(loss: Op, **options: object) -> Op:
    """As autocast runs a loss."""
    return lambda x, target: loss(x.float(), target.float(), **options)


def arithmetic_cases() -> dict[str, Case]:
    f32, f16, i32 = torch.float32, torch.float16, torch.int32
    left, right = given(-1, 0, 0, 0.5, 2, 3), given(-1, 0, 1, 0, 3, 2)
    cases = {
        "add": Case(torch.add, spread(2, 1, 3, 1), spread(4, 1, 2)),
        "add_alike": Case(torch.add, spread(3, 3), spread(3, 3)),
        "add_six_axes": Case(torch.add, spread(2, 1, 2, 1, 2, 1), spread(2, 1, 2, 1, 2)),
        "add_f32": Case(torch.add, spread(2, 8), as_type(spread(8), f32)),
        "add_f16": Case(torch.add, spread(2, 8), as_type(spread(2, 8), f16)),
        "add_ints": Case(torch.add, ints(-9, 9, 2, 3), ints(-9, 9, 3)),
        "sub": Case(torch.sub, spread(3), spread(2, 2, 3)),
        "sub_column": Case(torch.sub, spread(4, 3), spread(4, 1)),
        "sub_from_constant": Case(lambda x: 0.3 - x, spread(5)),
        "sub_from_int_constant": Case(lambda x: 1 - x, ints(0, 2, 5)),
        "mul": Case(torch.mul, spread(2, 3, 2, 2), spread(1, 3, 1, 2)),
        "mul_mask": Case(torch.mul, spread(2, 8), ints(0, 2, 2, 1)),
        "mul_constants": Case(lambda x: x * (1 / math.sqrt(7)), spread(8)),
        "mul_ints_by_constant": Case(lambda x: x * 0.5, ints(-9, 9, 5)),
        "div": Case(torch.div, spread(2, 1, 3), positive(4, 3)),
        "div_by_one": Case(torch.div, spread(5), positive(1)),
        "div_ints": Case(torch.div, ints(-9, 9, 6), ints(1, 5, 6)),
        "square": Case(lambda x: x.pow(2), spread(6)),
        "pow": Case(lambda x: x.pow(-1.5), positive(6)),
        "sqrt": Case(torch.sqrt, positive(6)),
        "sqrt_ints": Case(torch.sqrt, ints(0, 9, 6)),
        "log": Case(torch.log, positive(6)),
        "floor": Case(lambda x: x.detach().floor(), spread(8, scale=2)),
        "detach": Case(lambda x: x * x.detach(), spread(6), smooth=False),
        "abs_ints": Case(lambda x: x.neg().abs(), ints(-9, 9, 6)),
        "clip": Case(lambda x: x.clamp(-0.5, 1), given(-2, -0.5, 0, 1, 1.5), smooth=False),
        "clip_below": Case(lambda x: x.clamp(min=0), spread(6)),
        "clip_ints": Case(lambda x: x.clamp(-2, 3), ints(-9, 9, 12)),
        "maximum_ints": Case(torch.maximum, ints(-9, 9, 2, 4), ints(-9, 9, 4)),
        "eq_constant": Case(lambda x: x == 0.5, left),
        "lt_mixed": Case(torch.lt, ints(-2, 3, 4, 1), spread(6)),
        "logical_not": Case(torch.logical_not, left),
        "where": Case(
            lambda c, a, b: torch.where(c != 0, a, b), ints(0, 3, 3, 8), spread(8), spread(3, 1)
        ),
        "where_constant": Case(lambda x: torch.where(x > 0, x, -7.0), spread(8)),
        "where_ints": Case(
            lambda c, a: torch.where(c != 0, a, -1), ints(0, 2, 9), ints(0, 9, 2, 9)
        ),
        "cast_f32": Case(lambda x: x.float(), spread(9)),
        "cast_int": Case(lambda x: x.int(), spread(9, scale=3)),
        "cast_from_int": Case(lambda x: x.half(), ints(-99, 99, 9)),
    }
    for name in ("exp", "abs", "neg", "sin", "cos"):
        cases[name] = Case(getattr(torch, name), spread(8))
    for name in ("minimum", "maximum"):
        cases[name] = Case(getattr(torch, name), given([-1], [0], [2]), right, smooth=False)
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or"):
        cases[name] = Case(getattr(torch, name), left, right)
        cases[f"{name}_ints"] = Case(getattr(torch, name), ints(-1, 2, 24), ints(-1, 2, 24))
    for name in ("floor_divide", "remainder"):
        divisors = given([3], [-3], [1], dtype=i32)
        cases[name] = Case(getattr(torch, name), given(-7, -6, 0, 6, 7, dtype=i32), divisors)
    return cases


def activation_cases() -> dict[str, Case]:
    corners = given(-4, -3, -1, 0, 0.5, 3, 4, 6, 7)
    return {
        "relu": Case(torch.relu, spread(6)),
        "relu_ints": Case(torch.relu, ints(-9, 9, 6)),
        "relu6": Case(functional.relu6, corners, smooth=False),
        "leaky_relu": Case(lambda x: functional.leaky_relu(x, 0.2), spread(6)),
        "sigmoid": Case(torch.sigmoid, spread(8, scale=4)),
        "tanh": Case(torch.tanh, spread(8, scale=2)),
        "gelu": Case(functional.gelu, spread(8, scale=2)),
        "silu": Case(functional.silu, spread(8, scale=2)),
        "hardsigmoid": Case(functional.hardsigmoid, corners, smooth=False),
        "hardswish": Case(functional.hardswish, corners, smooth=False),
        "softmax": Case(lambda x: x.softmax(1), spread(2, 4, 3)),
        "log_softmax": Case(lambda x: x.log_softmax(-1), spread(3, 5, shift=100)),
    }


def reduction_cases() -> dict[str, Case]:
    ties = given([1, 3, 3, 1], [2, 2, 2, 2])
    return {
        "sum": Case(lambda x: x.sum(1), spread(2, 70, 2, scale=1 / 8)),
        "sum_all": Case(torch.sum, spread(3, 4, shift=1)),
        "sum_ints": Case(lambda x: x.sum(0), ints(-9, 9, 5, 3)),
        "mean": Case(lambda x: x.mean(-1, keepdim=True), spread(3, 4)),
        "mean_all_kept": Case(lambda x: x.mean().reshape(1, 1), spread(3, 4, shift=1)),
        "amax": Case(lambda x: x.amax(0), spread(67, 2)),
        "amax_ties": Case(lambda x: x.amax(1), ties, smooth=False),
        "amin": Case(lambda x: x.amin(1, keepdim=True), spread(2, 5, 3)),
        "amin_ints": Case(torch.amin, ints(-9, 9, 3, 4)),
        "argmax": Case(lambda x: x.argmax(1), ties),
        "argmax_all": Case(torch.argmax, spread(2, 3, 4)),
        "argmin": Case(lambda x: x.argmin(-1, keepdim=True), ties),
        "argmin_ints": Case(lambda x: x.argmin(0), ints(-3, 3, 9, 2)),
        "cumsum": Case(lambda x: x.cumsum(1), spread(2, 5, 3)),
        "cumsum_ints": Case(lambda x: x.cumsum(-1), ints(0, 2, 2, 7)),
    }


def shape_cases() -> dict[str, Case]:
    def split(x: Tensor) -> Tensor:
        first, _, third = x.split([2, 1, 2], 1)
        return first * third

    def chunk(x: Tensor) -> Tensor:
        return torch.cat(x.chunk(23, -1)[::-1], 0)

    return {
        "reshape": Case(lambda x: x.reshape(3, -1), spread(2, 3, 2)),
        "reshape_rows": Case(lambda x: x.reshape(2, 1, 1, 3).neg(), spread(2, 3)),
        "permute": Case(lambda x: x.permute(2, 0, 3, 1), spread(2, 3, 4, 2)),
        "permute_six_axes": Case(lambda x: x.permute(0, 1, 3, 2, 5, 4), spread(1, 2, 3, 2, 2, 2)),
        "transpose": Case(lambda x: x.transpose(0, -1), spread(2, 3, 4)),
        "transpose_ints": Case(lambda x: x.T, ints(-9, 9, 3, 4)),
        "flatten": Case(lambda x: x.permute(0, 3, 1, 2).flatten(1), spread(2, 2, 3, 2)),
        "expand": Case(lambda x: x.expand(2, -1, 4), spread(3, 1)),
        "slice": Case(lambda x: x[:, 1:-1], spread(2, 5, 2)),
        "slice_step": Case(lambda x: x[..., -6::2], spread(2, 7)),
        "slice_ints": Case(lambda x: x[-99:3], ints(-9, 9, 5, 2)),
        "pad": Case(lambda x: functional.pad(x, (0, 0, 2, 1), value=0.5), spread(2, 2, 3)),
        "pad_ints": Case(lambda x: functional.pad(x, (0, 2), value=-1), ints(0, 9, 2, 2)),
        "concat": Case(lambda a, b: torch.cat([a, b, a], 1), spread(2, 1, 3), spread(2, 2, 3)),
        "concat_mixed": Case(lambda a, b: torch.cat([a, b], -1), spread(2, 3), ints(0, 9, 2, 2)),
        "stack": Case(lambda a, b: torch.stack([a, b], -1), spread(2, 3), spread(2, 3)),
        "split": Case(split, spread(2, 5, 2)),
        "chunk_many": Case(chunk, spread(2, 23)),
    }


def indexing_cases() -> dict[str, Case]:
    def sort(x: Tensor, axis: int, largest: bool) -> Tensor:
        return x.sort(dim=axis, descending=largest, stable=True).indices

    def padded_embedding(indices: Tensor, weight: Tensor) -> Tensor:
        valid = (indices >= 0) & (indices < len(weight))
        return functional.embedding(indices * valid, weight) * valid[..., None]

    wild = given([0, -1, 3], [4, 99, 3], dtype=torch.int32)
    return {
        "gather": Case(lambda x, i: x.gather(1, i.long()), spread(2, 4, 3), ints(0, 4, 2, 6, 3)),
        "gather_fewer": Case(lambda x, i: x.gather(1, i.long()), spread(3, 4), ints(0, 4, 2, 2)),
        "gather_ints": Case(lambda x, i: x.gather(0, i.long()), ints(0, 9, 5), ints(0, 5, 7)),
        "scatter_add": Case(
            lambda x, i, values: x.scatter_add(1, i.long(), values),
            spread(2, 3),
            ints(0, 3, 2, 5),
            spread(2, 5),
        ),
        "index_select": Case(lambda x, i: x.index_select(1, i), spread(2, 4, 3), ints(0, 4, 6)),
        "embedding": Case(functional.embedding, ints(0, 4, 2, 3), spread(5, 8)),
        "embedding_out_of_range": Case(padded_embedding, wild, spread(4, 3)),
        "topk": Case(lambda x: x.topk(3, 1).values, spread(2, 7, 2)),
        "topk_smallest": Case(lambda x: x.topk(2, -1, largest=False).values, spread(3, 5)),
        "topk_ties": Case(lambda x: sort(x, 0, True)[:9], ints(0, 3, 12, 2)),
        "topk_smallest_ties": Case(lambda x: sort(x, 0, False), given(1, 0, -0.0, 1, 0, -1)),
    }


def loss_cases() -> dict[str, Case]:
    def entropy(x: Tensor, labels: Tensor) -> Tensor:
        rows = x.float().flatten(0, -2)
        return functional.cross_entropy(rows, labels.flatten().long(), ignore_index=-1)

    def giou(a: Tensor, b: Tensor) -> Tensor:
        """Of each pair of boxes [x1,y1,x2,y2], as DETR's matcher has it."""
        a, b = a.float()[:, None], b.float()
        low, high = (a[..., :2], b[..., :2]), (a[..., 2:], b[..., 2:])
        shared = (torch.minimum(*high) - torch.maximum(*low)).clamp(min=0).prod(-1)
        either = (high[0] - low[0]).prod(-1) + (high[1] - low[1]).prod(-1) - shared
        hull = (torch.maximum(*high) - torch.minimum(*low)).prod(-1)
        return shared / either - (hull - either) / hull

    bce, smooth = functional.binary_cross_entropy_with_logits, functional.smooth_l1_loss
    pair = given(-2, -0.25, 0, 0.5, 1, 3), given(0, 0, 0, 0.25, 1.5, 1)
    labels = torch.tensor([2, 0, 4, 2])
    boxes = (
        given([0, 0, 2, 2], [1, 0.5, 4, 3.5]),
        given([0.5, 1, 3, 2.5], [5, 4, 6, 7], [0, 0, 1, 1]),
    )
    return {
        "mse_loss": Case(in_fp32(functional.mse_loss), spread(4, 2), spread(4, 2)),
        "l1": Case(in_fp32(functional.l1_loss, reduction="sum"), *pair, smooth=False),
        "smooth_l1": Case(in_fp32(smooth, beta=0.5, reduction="none"), *pair, smooth=False),
        "smooth_l1_sharp": Case(in_fp32(smooth, beta=0), *pair, smooth=False),
        "bce_with_logits": Case(in_fp32(bce, reduction="none"), spread(8, scale=9), positive(8)),
        "bce_with_int_target": Case(in_fp32(bce), given(-99, 0, 1, 99), ints(0, 2, 4)),
        "cross_entropy": Case(lambda x: entropy(x, labels), spread(4, 5)),
        "cross_entropy_padded": Case(
            entropy, spread(2, 3, 4), given([0, 3, -1], [-1, 1, 1], dtype=torch.int32)
        ),
        "giou": Case(giou, *boxes, smooth=False),
    }


def layer_cases() -> dict[str, Case]:
    """Their own suites have the other precisions."""

    def layer(op: Op, *inputs: Input) -> Case:
        return Case(op, *inputs, fp32_only=True)

    def over_images(op: Op, *options: int, **named: int) -> Op:
        return channels_last(lambda *x: op(*x, *options, **named))

    return {
        "matmul": layer(torch.matmul, spread(2, 3, 5), spread(5, 3)),
        "matmul_square": layer(torch.matmul, spread(3, 8), spread(8, 8)),
        "linear": layer(functional.linear, spread(4, 3), spread(9, 3), spread(9)),
        "conv2d": layer(
            over_images(functional.conv2d, stride=2, padding=1),
            spread(2, 5, 4, 3),
            spread(5, 3, 3, 2, scale=1 / 4),
            spread(5),
        ),
        "conv2d_pointwise": layer(
            over_images(functional.conv2d, stride=2), spread(1, 3, 4, 2), spread(3, 2, 1, 1)
        ),
        "max_pool2d": layer(over_images(functional.max_pool2d, 3, 2, 1), spread(2, 5, 4, 3)),
        "avg_pool2d": layer(over_images(functional.avg_pool2d, 3, 2, 1), spread(2, 5, 4, 3)),
        "avg_pool2d_gaps": layer(over_images(functional.avg_pool2d, 2, 3), spread(1, 7, 6, 1)),
        "global_avg_pool2d": layer(lambda x: x.mean((1, 2)), spread(2, 3, 2, 3)),
    }


def record(case: Case) -> dict[str, Tensor]:
    def typed(x: Tensor, dtype: torch.dtype | None, default: torch.dtype) -> Tensor:
        return x.detach().to(dtype or default)

    inputs = [x.make().bfloat16().float() for x in case.inputs]
    about = [int(case.smooth), int(case.fp32_only)]
    for dtype in DTYPES[:3]:
        run_in = torch.float32 if case.fp32_only else dtype
        y = case.op(*(typed(x, i.dtype, run_in) for x, i in zip(inputs, case.inputs, strict=True)))
        about.append(DTYPES.index(y.dtype if y.is_floating_point() else torch.int32))
    about += [DTYPES.index(x.dtype) if x.dtype else -1 for x in case.inputs]
    inputs = [
        x.int() if i.dtype == torch.int32 else x.requires_grad_()
        for x, i in zip(inputs, case.inputs, strict=True)
    ]
    y = case.op(*inputs)
    values = {"about": torch.tensor(about), "y": y} | {f"x{i}": x for i, x in enumerate(inputs)}
    if y.requires_grad:
        values["dy"] = spread_values(y.shape).bfloat16().float()
        y.backward(values["dy"])
        values |= {f"dx{i}": x.grad for i, x in enumerate(inputs) if x.grad is not None}
    return values


def write(cases: dict[str, Case], path: Path) -> None:
    """A case's values depend on its name alone, so adding one changes no other."""
    values = {}
    for name, case in cases.items():
        torch.manual_seed(zlib.crc32(name.encode()))
        for key, x in record(case).items():
            values[f"{name}.{key}"] = x.detach().float().contiguous().clone()
    save_file(values, path)


def main() -> None:
    cases = arithmetic_cases() | activation_cases() | reduction_cases() | shape_cases()
    write(cases | indexing_cases() | loss_cases() | layer_cases(), FOLDER / "ops.safetensors")


if __name__ == "__main__":
    main()
