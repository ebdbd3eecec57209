"""Runs exported ops in ONNX Runtime, and compares the results with detc's.

usage: python tools/oracles/onnx_functional.py CASE.onnx...

Beside each model lie the raw values of its inputs and its output, as CASE.input, CASE.input1 and so
on, and CASE.output. tests/cli/test_functional_onnx.sh makes them.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime


def read(model: Path, port: Any) -> Any:
    is_int = port.type == "tensor(int64)"
    values = np.fromfile(model.with_suffix("." + port.name), np.int32 if is_int else np.float32)
    return values.astype(np.int64 if is_int else np.float32).reshape(port.shape)


def main() -> None:
    for model in map(Path, sys.argv[1:]):
        onnx.checker.check_model(str(model), full_check=True)
        session = onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
        (found,) = session.run(None, {x.name: read(model, x) for x in session.get_inputs()})
        expected = read(model, session.get_outputs()[0])
        assert found.shape == expected.shape, model
        np.testing.assert_allclose(found, expected, 2e-5, 2e-5, equal_nan=False, err_msg=str(model))
    print(f"ONNX Runtime agrees on {len(sys.argv) - 1} models")


if __name__ == "__main__":
    main()
