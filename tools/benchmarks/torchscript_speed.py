"""Times traced ResNet-50 and ViT-B/16 at batch 1, under torch.jit and under detc, on GPU 0.

usage: python tools/benchmarks/torchscript_speed.py [--cpu] [MODEL]...

Both sides are called from Python with the same tensor, which is on the GPU already. They run the
same file in the same precision, and each call waits for its result. In bf16 and fp16 PyTorch's
weights are converted once, which saves it autocast's work. It prints the median milliseconds, and
how far the outputs differ. --cpu times a few fp32 calls on the CPU, to try the script itself.
"""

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

import detc

MODELS = ["resnet50", "vit_b_16"]
PRECISIONS = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "tf32": torch.float32,
    "fp32": torch.float32,
}
Call = Callable[[], Any]


def trace(name: str, path: Path) -> None:
    torch.manual_seed(0)
    model = torchvision.models.get_model(name).eval()
    list(model.modules())[-1].reset_parameters()  # a ViT's last layer starts as zeros
    torch.jit.trace(model, torch.randn(1, 3, 224, 224), check_trace=False).save(path)


def under_torch(path: Path, x: Tensor, precision: str) -> Call:
    model, x = torch.jit.load(path, x.device).to(PRECISIONS[precision]), x.to(PRECISIONS[precision])

    def call() -> Any:
        y = model(x)
        if x.is_cuda:
            torch.cuda.synchronize()
        return y

    return call


def under_detc(path: Path, x: Tensor, precision: str) -> Call:
    script = detc.Script(path, 0 if x.is_cuda else None, precision=precision)
    return lambda: script(x)


def milliseconds(call: Call, on_gpu: bool) -> float:
    warm_up, timed = (20, 200) if on_gpu else (1, 2)
    times = []
    for _ in range(warm_up + timed):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def print_row(name: str, precision: str, theirs: Call, ours: Call, on_gpu: bool) -> None:
    slow, fast = milliseconds(theirs, on_gpu), milliseconds(ours, on_gpu)
    expected = theirs().float()
    error = (torch.from_dlpack(ours()) - expected).abs().max() / expected.abs().max()
    times = f"{slow:.2f} | {fast:.2f} | {slow / fast:.1f}"
    print(f"| {name} | {precision} | {times} | {error:.1e} |", flush=True)


def main() -> None:
    on_gpu = "--cpu" not in sys.argv
    x = torch.randn(1, 3, 224, 224, device="cuda" if on_gpu else "cpu")
    print("| Model | Precision | torch.jit, ms | detc, ms | Ratio | Relative difference |")
    print("|---|---|---|---|---|---|")
    for name in [word for word in sys.argv[1:] if word != "--cpu"] or MODELS:
        for precision in PRECISIONS if on_gpu else ["fp32"]:
            # A trace keeps the convolutions' setting, whatever is set when it runs.
            torch.backends.cudnn.allow_tf32 = precision == "tf32"
            torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
            with tempfile.TemporaryDirectory() as folder, torch.no_grad():
                path = Path(folder) / "model.pt"
                trace(name, path)
                theirs, ours = under_torch(path, x, precision), under_detc(path, x, precision)
                print_row(name, precision, theirs, ours, on_gpu)


if __name__ == "__main__":
    main()
