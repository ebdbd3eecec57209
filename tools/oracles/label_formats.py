"""Compares the labels that detc reads and writes with what other programs make of the same files.

label_formats.py read DETC "SRC [OPTION]..." READER ARGUMENT...
    READER is a function of label_readers.py, as in: read build/detc my_set datumaro my_set cvat
label_formats.py found DETC CKPT IMAGES [OPTION]...
    runs `detect --labels` in each format, and compares the folders with what `--json` prints

It needs datumaro, ultralytics, labelme 5 and label-studio-converter.
docs/formats.md has the results.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import label_readers as readers
from label_readers import Labels, Object, Picture, compare
from PIL import Image
from pycocotools import mask as rle


def detect(detc: str, checkpoint: str, images: str, options: list[str]) -> Labels:
    command = [detc, "detect", checkpoint, images, "--json", *options]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    found = {path.stem: Picture(Image.open(path).size, []) for path in Path(images).iterdir()}
    for row in rows:
        x, y, w, h = row["bbox"]
        made = Object(row["label"], [x, y, x + w, y + h], row.get("segmentation"))
        if made.mask and not rle.area(made.mask):
            made.mask = None
        found[Path(row["file"]).stem].objects.append(made)
    return found


def as_polygons(found: Labels) -> Labels:
    """Where a polygon stands for an object, its box is the one around the mask."""

    def boxed(objects: list[Object]) -> list[Object]:
        return [readers.painted(o.name, o.mask) if o.mask else o for o in objects]

    return {stem: Picture(p.size, boxed(p.objects)) for stem, p in found.items()}


def as_one_map(found: Labels) -> Labels:
    """In a PNG, a pixel belongs to the smallest object that has it."""
    labels = {}
    for stem, picture in found.items():
        taken, objects = False, []
        for o in sorted(picture.objects, key=lambda o: rle.area(o.mask) if o.mask else 0):
            pixels = rle.decode(o.mask).astype(bool) if o.mask else None
            own = None if pixels is None else pixels > taken
            taken = taken if pixels is None else pixels | taken
            mask = readers.encode(own) if own is not None and own.any() else None
            objects.append(Object(o.name, o.box, mask))
        labels[stem] = Picture(picture.size, objects)
    return labels


def check_found(detc: str, checkpoint: str, images: str, options: list[str], out: str) -> bool:
    for name in "coco", "voc", "yolo", "labelme":
        writing = ["--labels", f"{out}/{name}", "--format", name]
        found = detect(detc, checkpoint, images, options + writing)
    has_masks = any(o.mask for picture in found.values() for o in picture.objects)
    outlined, near = as_polygons(found), 1.001 if has_masks else 0.01
    task = "voc_instance_segmentation" if has_masks else "voc_detection"
    checks = [
        ("coco, Datumaro", found, readers.datumaro(f"{out}/coco", "coco"), 0.01, 1.0),
        ("voc, Datumaro", as_one_map(found), readers.datumaro(f"{out}/voc", task), 0.01, 1.0),
        ("yolo, Ultralytics", outlined, readers.ultralytics(f"{out}/yolo/images"), near, 0.8),
        ("labelme, LabelMe", outlined, readers.labelme(f"{out}/labelme"), near, 0.8),
    ]
    if not has_masks:  # Datumaro reads no polygons of YOLO's
        checks.append(("yolo, Datumaro", found, readers.datumaro(f"{out}/yolo", "yolo"), 0.01, 1.0))
    return all([compare(*check) for check in checks])  # noqa: C419 (each prints its line)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--pixels", type=float, default=0.01, help="that two boxes may differ by")
    parser.add_argument("--iou", type=float, default=1, help="the least of two masks")
    parser.add_argument("task", choices=["read", "found"])
    parser.add_argument("detc")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    first, second, *rest = args.words
    if args.task == "read":
        ours, theirs = readers.detc(args.detc, *shlex.split(first)), getattr(readers, second)(*rest)
        sys.exit(not compare(f"{first}, {second}", ours, theirs, args.pixels, args.iou))
    with tempfile.TemporaryDirectory() as out:
        sys.exit(not check_found(args.detc, first, second, rest, out))


if __name__ == "__main__":
    main()
