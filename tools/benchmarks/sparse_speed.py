"""Times spconv's benchmark network in fp16, in spconv and in detc, on one GPU.

usage: PYTHONPATH=tools/oracles sparse_speed.py DATA [--only detc]

Both start with the input on the GPU, find the neighbours in every forward pass, and wait after each
pass. A plan cannot run a backward pass alone, so detc's is the whole step less the forward pass.
Memory is what each took from the driver, with the weights and detc's graph. In brackets is the most
that spconv's tensors held of that. Errors are against detc's fp32.
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import spconv.pytorch as spconv
import spconv_benchmark as benchmark
import torch

from detc import sparse

MIB, WARM_UP, RUNS, SPARE = 2**20, 5, 25, 0.1


def milliseconds(run: Callable[[Any], object], prepare: Callable[[], Any] = lambda: None) -> float:
    times = []
    for _ in range(WARM_UP + RUNS):
        prepared = prepare()
        torch.cuda.synchronize()
        start = time.perf_counter()
        run(prepared)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
        del prepared
    return statistics.median(times[WARM_UP:])


def time_spconv(x: sparse.SparseTensor, state: Any, algorithm: Any, exact: Any) -> str:
    gc.collect()
    torch.cuda.empty_cache()
    before = np.array([torch.cuda.memory_reserved(), torch.cuda.memory_allocated()])
    net = benchmark.their_net(algorithm).half().cuda()
    net.load_state_dict(state)
    given = benchmark.their_input(x, "cuda", torch.half)

    def forward(_: object = None) -> Any:
        return net(spconv.SparseConvTensor(*given))

    def peak(run: Callable[[], object]) -> str:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        run()
        most = np.array([torch.cuda.max_memory_reserved(), torch.cuda.max_memory_allocated()])
        return "{:.0f} ({:.0f})".format(*(most - before) / MIB)

    with torch.no_grad():
        infer, infer_memory, y = milliseconds(forward), peak(forward), forward()
    rows = benchmark.rows_in(exact.indices, y.indices.cpu().numpy())
    error = benchmark.error(y.features.float().cpu().numpy()[rows], exact.features)
    dy = torch.rand_like(y.features) - 0.5
    del y
    backward = milliseconds(lambda y: y.features.backward(dy), forward)
    net.zero_grad()
    train_memory = peak(lambda: forward().features.backward(dy))
    return f"{infer:12.2f} {backward:12.2f} {infer_memory:>12} {train_memory:>12} {error:12.1e}"


def in_use() -> float:
    gc.collect()
    free, total = torch.cuda.mem_get_info()
    return float((total - free) / MIB)


def time_detc(x: sparse.SparseTensor, net: Any, exact: Any, int8: bool) -> str:
    layers, capacity = benchmark.our_net(x, SPARE), int(len(x.features) * (1 + SPARE))
    first = next(layers.children())[1]  # its input is coordinates, in metres

    def measure(call: Callable[[sparse.Model], Any]) -> tuple[Any, float, float]:
        with sparse.Model(sparse.Sequential(), 0):  # the code and the libraries' handles
            before = in_use()
        with sparse.Model(layers, 0, precision="fp16", capacity=capacity) as model:
            benchmark.copy_weights(net, model)
            if int8:
                model.quantize(x, keep=[first])
            result = call(model)
            return result, milliseconds(lambda _: model.replay()), in_use() - before

    y, infer, infer_memory = measure(lambda model: model(x))
    error = benchmark.error(y.features, exact.features)
    if int8:
        return f"{infer:12.2f} {'':12} {'':12} {'':12} {error:12.1e}"
    dy = np.random.default_rng(0).uniform(-0.5, 0.5, y.features.shape)
    _, step, train_memory = measure(lambda model: model.gradients(x, dy))
    memory = f"{infer_memory:12.0f} {train_memory:12.0f}"
    return f"{infer:12.2f} {step - infer:12.2f} {memory} {error:12.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=("detc",))
    options = parser.parse_args()
    torch.manual_seed(0)
    net = benchmark.their_net()
    print(torch.cuda.get_device_name())
    for x in (benchmark.small_cloud(options.data), benchmark.large_cloud(options.data)):
        with sparse.Model(benchmark.our_net(x), 0) as model:
            benchmark.copy_weights(net, model)
            exact = model(x)
        columns = " ".join(f"{c:>12}" for c in ("forward", "backward", "MiB", "training", "error"))
        print(f"{f'{len(x.features)} voxels':30} {columns}")
        print(f"{'detc fp16':30} {time_detc(x, net, exact, False)}")
        print(f"{'detc int8':30} {time_detc(x, net, exact, True)}", flush=True)
        for algorithm in () if options.only else spconv.ConvAlgo:
            row = time_spconv(x, net.state_dict(), algorithm, exact)
            print(f"{f'spconv {algorithm.name}':30} {row}", flush=True)


if __name__ == "__main__":
    main()
