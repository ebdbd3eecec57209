"""Writes tests/fixtures/augment: four small images, and what mosaics, turns and flips make of them.

    python tools/oracles/augment_cases.py

It needs mmdetection 3.3. The mosaics are its Mosaic's, and the turns and flips are NumPy's.
"""

import json
from pathlib import Path
from typing import Any

import cv2
import mmcv
import numpy as np
from pycocotools import mask as coco_mask

mmcv.__version__ = "2.1.0"  # mmdetection refuses 2.2, though it works
from mmdet.datasets.transforms import Mosaic  # noqa: E402
from mmdet.structures.bbox import HorizontalBoxes  # noqa: E402

FOLDER = Path(__file__).parents[2] / "tests/fixtures/augment"
WIDTH, HEIGHT = 36, 24  # of a sample
SIZES = [(48, 32), (40, 20), (30, 30), (12, 9)]
PIECE_SIZES = [(18, 12), (18, 9), (12, 12), (16, 12)]  # at half of the sample's scale
# The centre of the mosaic or None, quarter turns to the left, and the flips across and down.
CASES = [
    (None, 0, False, True),
    (None, 1, False, False),
    (None, -1, False, False),
    (0.25, 0, False, False),
    (0.75, 0, True, False),
    (0.25, 1, True, False),
    (0.75, -1, True, True),
    (0.75, 0, False, True),
]

Array = np.ndarray[Any, Any]
Sample = tuple[Array, Array, list[Array]]  # pixels, boxes and masks


def make_source(rng: np.random.Generator, width: int, height: int) -> Sample:
    """Its objects are in opposite corners, and their masks are noise."""
    boxes = [[1, 0, width * 2 // 3, height // 3], [width // 2, height // 2, width, height - 1]]
    masks = [np.zeros((height, width), np.uint8) for _ in boxes]
    for (x1, y1, x2, y2), mask in zip(boxes, masks, strict=True):
        mask[y1:y2, x1:x2] = rng.random((y2 - y1, x2 - x1)) < 0.7
    return rng.integers(0, 256, (height, width, 3), np.uint8), np.array(boxes, np.float32), masks


def nearest(mask: Array, size: tuple[int, int]) -> Array:
    return np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST))


def resized(source: Sample) -> Sample:
    pixels, boxes, masks = source
    size = (WIDTH, HEIGHT)
    return (
        cv2.resize(pixels, size),
        boxes * WIDTH / pixels.shape[1],
        [nearest(mask, size) for mask in masks],
    )


def run_mosaic(images: list[Array], boxes: list[Array], centre: float, pad: int) -> Any:
    """A box's label is its place among all the boxes."""
    parts = [
        {
            "img": image,
            "gt_bboxes": HorizontalBoxes(own.copy()),
            "gt_bboxes_labels": np.arange(2) + 2 * i,
            "gt_ignore_flags": np.zeros(2, bool),
        }
        for i, (image, own) in enumerate(zip(images, boxes, strict=True))
    ]
    mosaic = Mosaic((WIDTH // 2, HEIGHT // 2), (2 * centre, 2 * centre), pad_val=pad)
    return mosaic.transform({**parts[0], "mix_results": parts[1:]})


def mosaic_of(sources: list[Sample], centre: float) -> Sample:
    """Mosaic has no masks, so each goes through it as an image that needs no resizing."""
    boxes = [source[1] for source in sources]
    result = run_mosaic([source[0] for source in sources], boxes, centre, 114)
    masks = []
    for label in result["gt_bboxes_labels"]:
        planes = [np.zeros((height, width), np.uint8) for width, height in PIECE_SIZES]
        planes[label // 2] = nearest(sources[label // 2][2][label % 2], PIECE_SIZES[label // 2])
        masks.append(run_mosaic(planes, boxes, centre, 0)["img"])
    return result["img"], result["gt_bboxes"].numpy(), masks


def turned_left(sample: Sample) -> Sample:
    pixels, boxes, masks = sample
    x1, y1, x2, y2 = boxes.T
    width = pixels.shape[1]
    turned = np.stack([y1, width - x2, y2, width - x1], 1)
    return np.rot90(pixels), turned, [np.rot90(mask) for mask in masks]


def flipped(sample: Sample, axis: int) -> Sample:
    pixels, boxes, masks = sample
    mirrored = HorizontalBoxes(boxes.copy())
    mirrored.flip_(pixels.shape[:2], ["vertical", "horizontal"][axis])
    return np.flip(pixels, axis), mirrored.numpy(), [np.flip(mask, axis) for mask in masks]


def write_sources(sources: list[Sample]) -> None:
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    for i, (pixels, boxes, masks) in enumerate(sources):
        cv2.imwrite(str(FOLDER / f"{i}.png"), pixels[..., ::-1])
        images.append({"id": i, "file_name": f"{i}.png"})
        for (x1, y1, x2, y2), mask in zip(boxes.tolist(), masks, strict=True):
            runs = coco_mask.encode(np.asfortranarray(mask))
            objects.append(
                {
                    "image_id": i,
                    "category_id": 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                }
            )
    labels = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]}
    (FOLDER / "labels.json").write_text(json.dumps(labels) + "\n")


def main() -> None:
    rng = np.random.default_rng(0)
    sources = [make_source(rng, *size) for size in SIZES]
    FOLDER.mkdir(exist_ok=True)
    write_sources(sources)
    lines = []
    for centre, turns, across, down in CASES:
        sample = mosaic_of(sources, centre) if centre else resized(sources[0])
        for _ in range(turns % 4):
            sample = turned_left(sample)
        for axis in [1] * across + [0] * down:
            sample = flipped(sample, axis)
        pixels, boxes, masks = sample
        case = {
            "centre": centre or 0,
            "turns": turns,
            "flip": int(across),
            "vertical_flip": int(down),
            "height": pixels.shape[0],
            "width": pixels.shape[1],
            "boxes": boxes.astype(float).round(4).ravel().tolist(),
            "pixels": pixels.tobytes().hex(),
            # Bit i of a pixel's byte is object i's mask.
            "masks": np.packbits(masks, axis=0, bitorder="little").tobytes().hex(),
        }
        lines.append(json.dumps(case))
    (FOLDER / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
