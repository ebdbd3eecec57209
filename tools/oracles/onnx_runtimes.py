"""Opens an exported detector in ONNX Runtime, OpenVINO or OpenCV, on the CPU."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[Array], list[Array]]


def in_onnxruntime(path: Path, outputs: list[str], threads: int = 1) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda image: list(session.run(outputs, {"image": image}))


def in_openvino(path: Path, outputs: list[str], threads: int = 1, precision: str = "f32") -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so it reports nothing
    import openvino

    # Left to itself, it computes in bf16 on a CPU that has that.
    options = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()

    def run(image: Array) -> list[Array]:
        results = request.infer([image])
        return [results[name] for name in outputs]

    return run


def in_opencv(path: Path, outputs: list[str], threads: int = 1) -> Run:
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(str(path))

    def run(image: Array) -> list[Array]:
        net.setInput(image)
        return [np.array(result) for result in net.forward(outputs)]

    return run


RUNTIMES = {"onnxruntime": in_onnxruntime, "openvino": in_openvino, "opencv": in_opencv}


def shape_of(port: Any) -> list[int]:
    """A size that varies is 0."""
    return [dim.dim_value for dim in port.type.tensor_type.shape.dim]


def paste(grid: Array, box: Array, height: int, width: int) -> Array:
    """A mask's grid, stretched bilinearly over its box."""

    def shares(pixels: int, low: float, high: float, cells: int) -> Array:
        at = (np.arange(pixels) + 0.5 - low) * cells / (high - low) - 0.5
        return np.asarray(np.maximum(1 - np.abs(at[:, None] - np.arange(cells)), 0))

    down = shares(height, box[1], box[3], grid.shape[0])
    return np.asarray(down @ grid @ shares(width, box[0], box[2], grid.shape[1]).T)


class Detector:
    """Gives either form the results of the one that takes any size. For a static file, it does what
    the metadata says."""

    def __init__(self, path: Path, runtime: str, threads: int = 1) -> None:
        model = onnx.load(path)
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.shape = shape_of(model.graph.input[0])
        self.output_shapes = [shape_of(port) for port in model.graph.output]
        self.batch = self.shape[0] if len(self.shape) == 4 else 1
        self.run = RUNTIMES[runtime](path, [port.name for port in model.graph.output], threads)

    def __call__(self, images: list[Array]) -> list[list[Array]]:
        """Boxes, scores, labels and any masks, for each of up to `batch` RGB images."""
        if len(self.shape) == 3:
            return [self.run(image) for image in images]
        fill = np.array(self.metadata["fill"].strip("[]").split(","), np.float32)
        batch = np.tile(fill[:, None, None], [self.batch, 1, *self.shape[2:]])
        scales = [self.place(image, room) for image, room in zip(images, batch, strict=False)]
        results = self.run(batch)
        assert [list(result.shape) for result in results] == self.output_shapes
        return [
            self.restore([result[i] for result in results], scales[i], image)
            for i, image in enumerate(images)
        ]

    def place(self, image: Array, room: Array) -> Array:
        """Returns what takes a box back to the image."""
        source, size = np.array(image.shape[1::-1]), np.array(room.shape[:0:-1])
        if self.metadata["resize"] == "fit":
            size = np.maximum((source * min(size / source) + 0.5).astype(int), 1)
        room[:, : size[1], : size[0]] = cv2.resize(image, size.tolist()).transpose(2, 0, 1)
        return np.tile(source / size, 2)

    def restore(self, places: list[Array], scale: Array, image: Array) -> list[Array]:
        height, width = image.shape[:2]
        assert not any(result[places[1] == 0].any() for result in places), "unused, but not 0"
        boxes = np.clip(places[0] * scale, 0, [width, height] * 2)
        used = (places[1] > 0) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        results = [boxes[used], places[1][used], places[2][used].astype(np.int64)]
        if len(places) == 4:
            grids = zip(places[3][used], (places[0] * scale)[used], strict=True)
            chances = np.array([paste(grid, box, height, width) for grid, box in grids])
            masks = chances >= float(self.metadata["mask_threshold"])
            results.append(masks.astype(np.uint8).reshape(-1, height, width))
        return results
