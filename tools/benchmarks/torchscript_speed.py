"""Times traced ResNet-50 and ViT-B/16 at batch 1, under torch.jit and under detc, on GPU 0.

usage: python tools/benchmarks/torchscript_speed.py build/libdetc.so [--cpu] [MODEL]...

Both sides run the same file in the same precision, on an input that is on the device already, and
wait for each result. In bf16 and fp16 PyTorch's weights are converted once, which is faster than
autocast. It prints the median milliseconds, and how far the outputs differ. It needs a PyTorch that
has torch.jit. --cpu times a few fp32 calls on the CPU, to try the script itself.

This has not yet been run on a GPU.
"""

import ctypes
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor

MODELS = ["resnet50", "vit_b_16"]
# The values of dc_precision.
PRECISIONS = {
    "fp32": (2, torch.float32),
    "tf32": (1, torch.float32),
    "bf16": (0, torch.bfloat16),
    "fp16": (3, torch.float16),
}


class Pointer(ctypes.c_void_p):
    """ctypes would turn a result of the base class into an int."""


def milliseconds(call: Callable[[], object], on_gpu: bool) -> float:
    warm_up, timed = (50, 500) if on_gpu else (1, 2)
    times = []
    for _ in range(warm_up + timed):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def time_torch(path: Path, x: Tensor, precision: str, on_gpu: bool) -> tuple[float, Tensor]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    device, dtype = "cuda" if on_gpu else "cpu", PRECISIONS[precision][1]
    model, x = torch.jit.load(path, device).to(dtype), x.to(device, dtype)

    def call() -> None:
        model(x)
        if on_gpu:
            torch.cuda.synchronize()

    with torch.no_grad():
        return milliseconds(call, on_gpu), model(x).float().cpu()


def time_detc(dc: Any, path: Path, x: Tensor, precision: str, on_gpu: bool) -> tuple[float, Tensor]:
    ctx = dc.dc_ctx_new()
    device = dc.dc_device_new_at(ctx, 0 if on_gpu else -1, PRECISIONS[precision][0])
    script, tape = dc.dc_script_open(device, bytes(path)), dc.dc_tape_new(device)
    given = dc.dc_tensor_new(tape, 4, (ctypes.c_int * 4)(*x.shape), Pointer(x.data_ptr()))
    result, plan, y = Pointer(), Pointer(), torch.empty(1, 1000)
    dc.dc_script_forward(tape, script, 1, ctypes.byref(given), 1, ctypes.byref(result))
    dc.dc_keep(result)
    if dc.dc_plan_new(ctypes.byref(plan), tape):
        sys.exit(dc.dc_error(ctx).decode())
    taken = milliseconds(lambda: (dc.dc_plan_run(plan), dc.dc_device_wait(device)), on_gpu)
    if dc.dc_read(tape, result, Pointer(y.data_ptr())):
        sys.exit(dc.dc_error(ctx).decode())
    dc.dc_plan_free(plan)
    dc.dc_script_free(script)
    dc.dc_device_close(device)
    dc.dc_ctx_free(ctx)
    return taken, y


def main() -> None:
    dc, on_gpu = ctypes.CDLL(sys.argv[1]), "--cpu" not in sys.argv
    for name in "ctx_new", "device_new_at", "script_open", "tape_new", "tensor_new":
        getattr(dc, f"dc_{name}").restype = Pointer
    dc.dc_error.restype = ctypes.c_char_p
    print("| Model | Precision | torch.jit, ms | detc, ms | Ratio | Relative difference |")
    print("|---|---|---|---|---|---|")
    for name in [word for word in sys.argv[2:] if word != "--cpu"] or MODELS:
        torch.manual_seed(0)
        model, x = torchvision.models.get_model(name).eval(), torch.randn(1, 3, 224, 224)
        list(model.modules())[-1].reset_parameters()  # a ViT's last layer starts as zeros
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            path = Path(folder) / "model.pt"
            torch.jit.trace(model, x, check_trace=False).save(path)
            for precision in PRECISIONS if on_gpu else ["fp32"]:
                theirs, expected = time_torch(path, x, precision, on_gpu)
                ours, y = time_detc(dc, path, x, precision, on_gpu)
                error = (y - expected).abs().max() / expected.abs().max()
                times = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}"
                print(f"| {name} | {precision} | {times} | {error:.1e} |", flush=True)


if __name__ == "__main__":
    main()
