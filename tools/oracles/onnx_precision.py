"""Checks `detc export --precision`: fp16 and int8 files must stay near what `detc test` finds.

onnx_precision.py DETC MODEL CFG CKPT FOLDER

The arguments are those of onnx_cases.py. `detc quantize` measures on the images that are compared.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx_cases import SCALE, STATIC_SIZES, Subject, draw_images, keep_all, pair
from onnx_results import Json, detect, read_rgb
from onnx_rules import faults
from onnx_runtimes import Array, in_onnxruntime

# How many times fp32's tolerance each may take, and the least share of detections that must pair.
# These models have barely trained, so their scores all but tie, and rounding sways their NMS.
SLACK = {"fp16": 100, "int8": 2000}
LEAST_PAIRED = {"fp16": 0.8, "int8": 0.7}
LEAST_PAIRED_WITH_ONNXRUNTIME = 0.85
# Against the scale that just reaches the largest value. Some layers have few values.
MOST_ERROR_RATIO = 1.5
WEIGHT_TYPES = {"fp16": TensorProto.FLOAT16, "int8": TensorProto.INT8}
# These place and rank the boxes.
ALWAYS_FP32 = {"Exp", "GridSample", "NonMaxSuppression", "RoiAlign", "TopK"}


def share_paired(expected: list[Json], found: list[Json], labels: Json, slack: float) -> float:
    paired = 0
    for image in labels["images"]:
        a, b = ([r for r in one if r["image_id"] == image["id"]] for one in (expected, found))
        paired += pair(a, b, max(image["height"], image["width"]), slack).any(1).sum()
    return paired / max(len(expected), len(found))


def check_types(path: Path, precision: str) -> None:
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    exact = [types[node.input[0]] for node in graph.node if node.op_type in ALWAYS_FP32]
    assert exact and TensorProto.FLOAT16 not in exact
    read = {
        node.input[node.op_type != "DequantizeLinear"]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm", "MatMul", "DequantizeLinear")
    }
    weights = [c for c in graph.initializer if c.name in read]
    small = sum(np.prod(c.dims) for c in weights if c.data_type == WEIGHT_TYPES[precision])
    assert small > 0.6 * sum(np.prod(c.dims) for c in weights), f"few weights are {precision}"


def check_pairs(model: Any) -> None:
    """Without VNNI, x86 adds the products of two neighbouring input channels in 16 bits."""
    constants = {c.name: numpy_helper.to_array(c) for c in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in constants:
            weight = constants[node.input[0]].astype(int)
            inputs = np.moveaxis(weight, -2 if node.attribute[0].i else 1, 0)
            sums = inputs[:-1:2] + inputs[1::2]
            assert 255 * np.abs(sums).max(initial=0) < 2**15, "a sum would saturate"


def int8_error(x: Array, scale: float) -> float:
    return float(np.linalg.norm(np.clip(np.round(x / scale), -128, 127) * scale - x))


def check_scales(model: Any, fp32: Path, images: list[Path]) -> None:
    """Each scale must suit what its layers take in, over all their uses. Values have the same
    names in the fp32 file."""
    constants = {c.name: numpy_helper.to_array(c) for c in model.graph.initializer}
    nodes = [node for node in model.graph.node if node.op_type == "QuantizeLinear"]
    names = list({node.input[0] for node in nodes})
    exact = onnx.load(fp32)
    exact.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(exact, fp32)
    batch = np.array([read_rgb(image) for image in images], np.float32).transpose(0, 3, 1, 2)
    values = dict(zip(names, in_onnxruntime(fp32, names)(batch), strict=True))
    taken: dict[float, list[Array]] = {}
    for node in nodes:
        taken.setdefault(float(constants[node.input[1]]), []).append(values[node.input[0]])
    assert len(taken) > 5
    for scale, parts in taken.items():
        x = np.concatenate(parts, axis=None)
        assert int8_error(x, scale) <= MOST_ERROR_RATIO * int8_error(x, np.abs(x).max() / 127), (
            scale
        )


def main() -> None:
    kind = sys.argv.pop(2)
    subject = Subject(*map(Path, sys.argv[1:]))
    folder, (height, width) = subject.folder, STATIC_SIZES[0]
    labels = draw_images(folder, STATIC_SIZES)
    keys = keep_all(kind) | {SCALE: [width, height]}
    expected = subject.test(keys)
    data = {"data.train_ann": str(folder / "labels.json"), "data.train_imgs": str(folder)}
    words = ["quantize", str(subject.config), str(subject.checkpoint), "--precision=int8"]
    subject.run(keys | data, *words, "--no-score", "--out", folder / "int8.pt")
    subject = replace(subject, checkpoint=folder / "int8.pt")
    assert subject.test(keys) == expected, "quantize has changed the weights"

    static = [f"--size={width}x{height}", f"--batch={len(STATIC_SIZES)}"]
    for precision, slack in SLACK.items():
        for options, runtimes in (
            ([], ["onnxruntime"]),
            (static, ["onnxruntime", "openvino", "opencv"]),
        ):
            model = subject.export({}, f"--precision={precision}", *options)
            check_types(model, precision)
            assert not options or not faults(model), faults(model)
            found = {runtime: detect(model, runtime, labels, folder)[0] for runtime in runtimes}
            for runtime, rows in found.items():
                share = share_paired(expected, rows, labels, slack)
                alike = share_paired(found["onnxruntime"], rows, labels, slack)
                name = f"{kind}, {precision}{', static' * bool(options)}, {runtime}"
                print(f"{name}: {share:.0%} as in detc, {alike:.0%} as in ONNX Runtime")
                assert share >= LEAST_PAIRED[precision]
                assert alike >= LEAST_PAIRED_WITH_ONNXRUNTIME
    images = [folder / image["file_name"] for image in labels["images"]]
    check_pairs(onnx.load(model))
    check_scales(onnx.load(model), subject.export({}, *static), images)


if __name__ == "__main__":
    main()
