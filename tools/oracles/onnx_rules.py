"""Holds a static file to the rules of that form, and to those of TensorRT's ONNX parser.

onnx_rules.py MODEL...

TensorRT's are from onnx-tensorrt 10.1 (commit 96e7811): the table in operators.md, and the
rule on uint8 in ModelImporter.cpp. They say what the parser accepts, not that an engine builds.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
ANY = NUMBERS | {TensorProto.BOOL}
# The types that an operator's data may have. Only those that detc can write are listed.
GROUPS = [
    (FLOATS, "AveragePool Clip Conv Cos CumSum Erf Exp Floor Gemm GlobalAveragePool GridSample"),
    (FLOATS, "HardSwish Log LogSoftmax MatMul MaxPool NonMaxSuppression Pow QuantizeLinear"),
    (FLOATS, "Reciprocal Resize RoiAlign Round Sigmoid Sin Softmax Softplus Sqrt Tanh"),
    (FLOATS, "LayerNormalization"),
    (NUMBERS, "Abs Add ArgMax ArgMin DepthToSpace Div Equal Greater GreaterOrEqual Less"),
    (NUMBERS, "LessOrEqual Max Min Mod Mul Neg Pad Range ReduceMax ReduceMean ReduceMin"),
    (NUMBERS, "ReduceProd ReduceSum Relu ScatterElements Sub TopK"),
    (ANY, "Cast Concat ConstantOfShape Expand Flatten Gather GatherElements GatherND Identity"),
    (ANY, "Reshape Shape Slice Split Squeeze Tile Transpose Unsqueeze Where"),
    ({TensorProto.BOOL}, "And Not Or"),
    ({TensorProto.INT8}, "DequantizeLinear"),
]
TYPES = {op: types for types, ops in GROUPS for op in ops.split()}
# The input that holds the axes, and must be stored in the file.
AXES = {"CumSum": 1, "Pad": 3, "ReduceSum": 1, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1}
CHOICES: dict[str, dict[str, list[Any]]] = {
    "Resize": {
        "mode": [b"nearest", b"linear"],
        "coordinate_transformation_mode": [b"half_pixel", b"asymmetric", b"align_corners"],
        "antialias": [0],
    },
    "TopK": {"sorted": [1]},
    "MaxPool": {"dilations": [[1, 1]]},
    "AveragePool": {"dilations": [[1, 1]]},
}
K_LIMIT, OPSETS = 3840, range(9, 21)
# From NMS's list of survivors to where that is filled up: Gather thrice, Mul, Add and Concat.
VARYING_PER_NMS = 6


def node_faults(node: Any, tensors: dict[str, Any], constants: dict[str, Any]) -> Iterator[str]:
    op = node.op_type
    data = tensors[node.input[op == "Where"]]
    if data.elem_type not in TYPES.get(op, set()):
        yield f"TensorRT has no {op} of {TensorProto.DataType.Name(data.elem_type)}"
    if any(
        tensors[name].elem_type in (TensorProto.DOUBLE, TensorProto.UINT8) for name in node.output
    ):
        yield "it gives doubles or uint8"
    for attribute in node.attribute:
        allowed = CHOICES.get(op, {}).get(attribute.name)
        if allowed and helper.get_attribute_value(attribute) not in allowed:
            yield f"TensorRT does not take its {attribute.name}"
    if op in AXES and any(name not in constants for name in node.input[AXES[op] :][:1]):
        yield "its axes are computed"
    if op == "TopK" and not np.all(constants.get(node.input[1], K_LIMIT) < K_LIMIT):
        yield f"K is not a constant under {K_LIMIT}"
    if op.endswith("uantizeLinear") and np.any(constants.get(node.input[2], 1)):
        yield "its zero point is not 0"
    if op in ("GridSample", "MaxPool", "AveragePool") and len(data.shape.dim) != 4:
        yield "its input is not a map"
    if op in ("MaxPool", "LayerNormalization") and len(node.output) > 1:
        yield "TensorRT gives only its first output"


def faults(path: Path) -> list[str]:
    model = onnx.shape_inference.infer_shapes(onnx.load(path), check_type=True, strict_mode=True)
    graph = model.graph
    constants = {c.name: numpy_helper.to_array(c) for c in graph.initializer}
    tensors = {v.name: v.type.tensor_type for v in [*graph.input, *graph.value_info, *graph.output]}
    for c in graph.initializer:
        tensors[c.name] = helper.make_tensor_type_proto(c.data_type, c.dims).tensor_type
    found = [
        f"{node.name}: {fault}"
        for node in graph.node
        for fault in node_faults(node, tensors, constants)
    ]
    varying = [
        name
        for name, tensor in tensors.items()
        if not tensor.HasField("shape")
        or not all(d.HasField("dim_value") for d in tensor.shape.dim)
    ]
    if len(varying) > VARYING_PER_NMS * sum(n.op_type == "NonMaxSuppression" for n in graph.node):
        found.append(f"the shapes of {len(varying)} values are not fixed, from {varying[0]} on")
    if [opset.version in OPSETS for opset in model.opset_import] != [True]:
        found.append("TensorRT does not take its opset")
    return found


def main() -> None:
    found = [f"{path}: {fault}" for path in sys.argv[1:] for fault in faults(Path(path))]
    if found:
        raise SystemExit("\n".join(found))
    print(f"{len(sys.argv) - 1} files keep the rules")


if __name__ == "__main__":
    main()
