"""Times dc_attention and PyTorch's scaled_dot_product_attention on GPU 0.

usage: python tools/benchmarks/attention_speed.py build/libdetc.so

Both sides replay one CUDA graph of LAYERS calls, each of which takes the last one's result as its
queries. It prints the microseconds for one call: forward, then forward and backward. detc's include
a share of casting its fp32 inputs. Needs torch with CUDA.
"""

import ctypes
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

LAYERS, REPLAYS = 40, 5
# The values of dc_precision and dc_dtype.
PRECISIONS = {"bf16": (0, 1, torch.bfloat16), "fp32": (2, 0, torch.float32)}
# [B, length, heads, D], and whether the keys have a mask.
CASES = [
    ("bf16", (8, 1370, 6, 64), False),
    ("bf16", (4, 580, 6, 64), False),
    ("bf16", (8, 1000, 8, 32), False),
    ("bf16", (8, 1000, 8, 32), True),
    ("fp32", (4, 580, 6, 64), False),
]


class Pointer(ctypes.c_void_p):
    """ctypes would turn a result of the base class into an int."""


def microseconds(run: Callable[[], object], wait: Callable[[], object]) -> float:
    times = []
    for _ in range(3 + REPLAYS):
        start = time.perf_counter()
        run()
        wait()
        times.append(time.perf_counter() - start)
    return min(times[3:]) * 1e6 / LAYERS


def time_detc(lib: Any, precision: str, x: list[Tensor], backward: bool) -> float:
    def new(name: str, *arguments: object) -> Any:
        function = getattr(lib, "dc_" + name)
        function.restype = Pointer
        return function(*arguments)

    def tensor(values: Tensor) -> Any:
        dims = (ctypes.c_int * values.dim())(*values.shape)
        return new("tensor_new", tape, values.dim(), dims, Pointer(values.data_ptr()))

    ctx = new("ctx_new")
    device = new("device_new_at", ctx, 0, PRECISIONS[precision][0])
    tape, plan = new("tape_new", device), Pointer()
    y = q = new("require_grad", tape, tensor(x[0]))
    k, v = (new("cast", tape, tensor(z), PRECISIONS[precision][1]) for z in x[1:3])
    mask = tensor(x[3]) if x[3:] else None
    for _ in range(LAYERS):
        y = new("attention", tape, y, k, v, mask, False, ctypes.c_double(0))
    if backward:
        lib.dc_backward(tape, new("cast", tape, y, 0))
        y = new("grad", q)
    new("keep", y)
    lib.dc_plan_new(ctypes.byref(plan), tape)
    result = microseconds(lambda: lib.dc_plan_run(plan), lambda: lib.dc_device_wait(device))
    if lib.dc_ctx_status(ctx):
        sys.exit(ctypes.string_at(new("error", ctx)).decode())
    lib.dc_plan_free(plan)
    lib.dc_device_close(device)
    lib.dc_ctx_free(ctx)
    return result


def time_torch(backend: SDPBackend, precision: str, x: list[Tensor], backward: bool) -> float:
    x = [z.to("cuda", PRECISIONS[precision][2]) for z in x]
    q, k, v = (z.transpose(1, 2) for z in x[:3])

    def step() -> None:
        y = first = q.detach().requires_grad_(backward)
        for _ in range(LAYERS):
            y = torch.nn.functional.scaled_dot_product_attention(y, k, v, *x[3:])
        if backward:
            torch.autograd.grad(y, first, q)

    graph = torch.cuda.CUDAGraph()
    with sdpa_kernel(backend):
        step()
        with torch.cuda.graph(graph):
            step()
    return microseconds(graph.replay, torch.cuda.synchronize)


def main() -> None:
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    lib = ctypes.CDLL(sys.argv[1])
    for precision, shape, masked in CASES:
        x = [torch.randn(shape) for _ in range(3)]
        if masked:
            x.append(torch.zeros(shape[0], 1, 1, shape[1]))
            x[3][..., -100:] = -torch.inf
        flash = precision == "bf16" and not masked
        backends = [SDPBackend.FLASH_ATTENTION if flash else SDPBackend.EFFICIENT_ATTENTION]
        backends += [SDPBackend.CUDNN_ATTENTION] if precision == "bf16" else []
        times = {"detc": [time_detc(lib, precision, x, back) for back in (False, True)]}
        for backend in backends:
            times[backend.name] = [time_torch(backend, precision, x, b) for b in (False, True)]
        columns = (f"{name} {first:.0f} / {both:.0f}" for name, (first, both) in times.items())
        print(precision, shape, "masked" if masked else "plain", *columns, sep="  ", flush=True)


if __name__ == "__main__":
    main()
