"""Labels as other programs read them, and as detc does, in one form that can be compared.

Each reader imports its library itself, so that only the one in use has to be installed.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as rle

Json = dict[str, Any]


@dataclass
class Object:
    name: str
    box: Sequence[float]  # left, top, right, bottom
    mask: Json | None = None  # as pycocotools encodes it


@dataclass
class Picture:
    size: tuple[int, int] | None  # width and height, if the reader gives them
    objects: list[Object]


Labels = dict[str, Picture]  # by the images' stems


def around(points: Any) -> list[float]:
    xy = np.reshape(np.array(points, dtype=float), (-1, 2))
    return [*xy.min(0), *xy.max(0)]


def encode(pixels: Any) -> Json:
    return dict(rle.encode(np.asfortranarray(pixels, dtype=np.uint8)))


def fill(segmentation: Any, size: tuple[int, int]) -> Json:
    if isinstance(segmentation, list):
        return dict(rle.merge(rle.frPyObjects(segmentation, size[1], size[0])))
    if isinstance(segmentation["counts"], list):
        return dict(rle.frPyObjects(segmentation, size[1], size[0]))
    return dict(segmentation)


def painted(name: str, mask: Json) -> Object:
    x, y, w, h = rle.toBbox(mask)
    return Object(name, [x, y, x + w, y + h], mask)


def drawn(name: str, polygons: list[Any], size: tuple[int, int]) -> Object:
    flat = [np.ravel(polygon).astype(float).tolist() for polygon in polygons]
    return Object(name, around(np.concatenate(flat)), fill(flat, size))


def coco(path: str) -> Labels:
    from pycocotools.coco import COCO

    index, labels = COCO(path), {}
    for image in index.imgs.values():
        size, objects = (image["width"], image["height"]), []
        for item in index.imgToAnns[image["id"]]:
            x, y, w, h = item["bbox"]
            mask = fill(item["segmentation"], size) if item.get("segmentation") else None
            objects.append(
                Object(index.cats[item["category_id"]]["name"], [x, y, x + w, y + h], mask)
            )
        labels[Path(image["file_name"]).stem] = Picture(size, objects)
    return labels


def detc(program: str, *source: str) -> Labels:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        command = [program, "data", "convert", *source, "--out", file.name]
        subprocess.run(command, check=True, stdout=sys.stderr)
        return coco(file.name)


def datumaro(path: str, format_name: str, subset: str | None = None) -> Labels:
    """A group is one object. COCO has no place for difficult objects, so they are left out."""
    import datumaro as dm

    dataset, labels = dm.Dataset.import_from(path, format_name), {}
    names, is_voc = dataset.categories()[dm.AnnotationType.label], format_name.startswith("voc")
    for item in dataset.get_subset(subset) if subset else dataset:
        size, groups = item.media.size[::-1], defaultdict(list)
        for i, shape in enumerate(item.annotations):
            kind = shape.type.name
            if kind == "mask" and names[shape.label].name in ("background", "ignored"):
                continue
            if is_voc and kind in ("bbox", "mask"):  # boxes count from 0, and masks from 1
                groups[shape.group - (kind == "mask")].append(shape)
            elif kind in ("bbox", "polygon", "mask"):
                groups[shape.group or -i - 1].append(shape)
        objects = []
        for shapes in groups.values():
            if any(shape.attributes.get("difficult") in (True, 1, "1") for shape in shapes):
                continue
            boxes = [shape for shape in shapes if shape.type.name == "bbox"]
            masks = [encode(shape.image) for shape in shapes if shape.type.name == "mask"]
            polygons = [shape.points for shape in shapes if shape.type.name == "polygon"]
            made = Object(names[(boxes or shapes)[0].label].name, [])
            if masks or polygons:
                made = painted(made.name, masks[0]) if masks else drawn(made.name, polygons, size)
            if boxes:
                made.box = list(boxes[0].points)
            if boxes and is_voc:  # Datumaro ignores that VOC counts from 1
                made.box = [made.box[0] - 1, made.box[1] - 1, *made.box[2:]]
            objects.append(made)
        labels[Path(item.id).name] = Picture(size, objects)
    return labels


def ultralytics(images: str) -> Labels:
    from ultralytics.data.utils import img2label_paths, verify_image_label

    paths = [str(p) for p in Path(images).rglob("*") if p.suffix.lower() in (".jpg", ".png")]
    labels = {}
    for path, text in zip(paths, img2label_paths(paths), strict=True):
        _, rows, shape, polygons, *_, fault = verify_image_label(
            (path, text, "", False, 10**5, 0, 0, False)
        )
        if rows is None:
            sys.exit(fault)
        size, objects = shape[::-1], []
        for i, (number, *box) in enumerate(rows):
            centre, half = np.multiply(box[:2], size), np.multiply(box[2:], size) / 2
            mask = drawn("", [polygons[i] * size], size).mask if polygons else None
            objects.append(Object(str(int(number)), [*(centre - half), *(centre + half)], mask))
        labels[Path(path).stem] = Picture(size, objects)
    return labels


def labelme(folder: str) -> Labels:
    """LabelMe fills a shape with its outline, so its masks are half a pixel wider all round."""
    from labelme import LabelFile
    from labelme.utils import shape_to_mask

    labels = {}
    for path in Path(folder).rglob("*.json"):
        file, groups = LabelFile(str(path)), defaultdict(list)
        size = Image.open(path.parent / file.imagePath).size
        for i, shape in enumerate(file.shapes):
            encloses = shape["shape_type"] in ("rectangle", "polygon", "circle", "mask")
            if encloses and shape["label"] not in ("__ignore__", "_background_"):
                group = -i - 1 if shape["group_id"] is None else shape["group_id"]
                groups[shape["label"], group].append(shape)
        objects = []
        for (name, _), shapes in groups.items():
            kind, points = shapes[0]["shape_type"], shapes[0]["points"]
            if kind == "rectangle":
                objects.append(Object(name, around(points)))
            elif kind == "polygon":
                objects.append(drawn(name, [shape["points"] for shape in shapes], size))
            elif kind == "circle":
                objects.append(painted(name, encode(shape_to_mask(size[::-1], points, kind))))
            else:
                pixels, (x, y) = np.zeros(size[::-1]), map(int, points[0])
                part = shapes[0]["mask"]
                pixels[y : y + part.shape[0], x : x + part.shape[1]] = part
                objects.append(painted(name, encode(pixels)))
        labels[path.stem] = Picture(size, objects)
    return labels


def label_studio(path: str) -> Labels:
    """Each task's last annotation, with the geometry of Label Studio's own converter."""
    from label_studio_converter.brush import decode_rle
    from label_studio_converter.utils import convert_annotation_to_yolo_obb

    labels = {}
    for task in json.loads(Path(path).read_text()):
        picture = labels[Path(task["data"]["image"]).stem] = Picture(None, [])
        for result in task["annotations"][-1]["result"]:
            size = picture.size = result["original_width"], result["original_height"]
            value = result["value"]
            name = value[result["type"]][0]
            if "rle" in value:
                alpha = decode_rle(value["rle"]).reshape(size[1], size[0], 4)[..., 3]
                picture.objects.append(painted(name, encode(alpha >= 128)))
            elif "points" in value:
                picture.objects.append(
                    drawn(name, [np.multiply(value["points"], size) / 100], size)
                )
            else:
                corners = convert_annotation_to_yolo_obb(result | value)
                picture.objects.append(Object(name, around(np.multiply(corners, size))))
    return labels


def tensorflow_csv(path: str) -> Labels:
    labels: Labels = {}
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            empty = Picture((int(row["width"]), int(row["height"])), [])
            box = [float(row[title]) for title in ("xmin", "ymin", "xmax", "ymax")]
            labels.setdefault(Path(row["filename"]).stem, empty).objects.append(
                Object(row["class"], box)
            )
    return labels


def png(folder: str) -> Labels:
    labels = {}
    for path in Path(folder).glob("*.png"):
        image = Image.open(path)
        pixels = np.array(image)
        values = [value for value in np.unique(pixels) if value not in (0, 255)]
        objects = [painted("object", encode(pixels == value)) for value in values]
        labels[path.stem.removesuffix("_mask")] = Picture(image.size, objects)
    return labels


def compare(title: str, ours: Labels, theirs: Labels, pixels: float, least_iou: float) -> bool:
    """Pairs each object with the nearest box, and prints the worst differences."""
    faults = [f"{stem} is in only one" for stem in sorted(ours.keys() ^ theirs.keys())]
    gaps, ious, classes = [0.0], [], set()
    for stem in sorted(ours.keys() & theirs.keys()):
        own, other = ours[stem], theirs[stem]
        if len(own.objects) != len(other.objects):
            faults.append(f"{stem} has {len(own.objects)} objects, not {len(other.objects)}")
            continue
        if own.size and other.size and tuple(own.size) != tuple(other.size):
            faults.append(f"{stem} is {own.size}, not {other.size}")
        free = list(other.objects)
        for a in own.objects:
            apart = [float(np.abs(np.subtract(a.box, b.box)).max()) for b in free]
            nearest = min(
                range(len(free)), key=lambda i: (round(apart[i], 2), free[i].name != a.name)
            )
            b = free.pop(nearest)
            gaps.append(apart[nearest])
            classes.add((a.name.casefold(), b.name.casefold()))
            if a.mask and b.mask and rle.area(a.mask) + rle.area(b.mask):
                ious.append(float(rle.iou([a.mask], [b.mask], [0])[0, 0]))
            if gaps[-1] > pixels or (b.mask and (not a.mask or (ious and ious[-1] < least_iou))):
                faults.append(f"{stem}: the {a.name} at {np.round(a.box, 2)} differs")
    # A reader may know only a class's number, but then two classes must not share one.
    one_to_one = len(classes) == len({a for a, _ in classes}) == len({b for _, b in classes})
    if not one_to_one or any(a != b and not b.isdigit() for a, b in classes):
        faults.append(f"the classes differ: {sorted(c for c in classes if c[0] != c[1])}")
    masks = f", {len(ious)} masks with IoU {min(ious):.3f} or more" if ious else ""
    print(f"{title}: {len(ours)} images, {len(gaps) - 1} boxes within {max(gaps):.2g} px{masks}")
    for fault in faults[:5]:
        print(f"  FAILED ({len(faults)} in all): {fault}")
    return not faults
