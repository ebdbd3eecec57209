"""Plants errors in a split's COCO labels, and counts those that `detc report` lists.

Each kind is planted in the same number of images, one error to an image. The altered labels and the
report stay in the folder that --out names.
"""

import argparse
import html
import json
import random
import re
import subprocess
from pathlib import Path
from typing import Any

KINDS = ("Missing label", "Wrong class", "Misplaced box", "Spurious box")
ROW = re.compile(r"<tr><td>\d+<td>([^<]*)<td>[\d.]+<td><bdi>([^<]*)</bdi>")


def plant(coco: dict[str, Any], image: dict[str, Any], kind: str) -> None:
    labels = coco["annotations"]
    label = random.choice([a for a in labels if a["image_id"] == image["id"]])
    x, y, w, h = label["bbox"]
    if kind == "Missing label":
        labels.remove(label)
    elif kind == "Wrong class":
        others = [c["id"] for c in coco["categories"] if c["id"] != label["category_id"]]
        label["category_id"] = random.choice(others)
    elif kind == "Misplaced box":  # by half its width, towards the middle
        label["bbox"][0] += w / 2 if x + w / 2 < image["width"] / 2 else -w / 2
    else:
        x, y = random.uniform(0, image["width"] - w), random.uniform(0, image["height"] - h)
        labels.append(label | {"id": max(a["id"] for a in labels) + 1, "bbox": [x, y, w, h]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("detc", "config", "checkpoint", "labels", "images"):
        parser.add_argument(name)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--each", type=int, default=10, help="errors of each kind")
    args = parser.parse_args()

    random.seed(0)
    coco = json.loads(Path(args.labels).read_text())
    for label in coco["annotations"]:
        label.pop("segmentation", None)
    kinds = [k for k in KINDS if k != "Wrong class" or len(coco["categories"]) > 1] * args.each
    labelled = {label["image_id"] for label in coco["annotations"]}
    images = random.sample([i for i in coco["images"] if i["id"] in labelled], len(kinds))
    planted = set()
    for image, kind in zip(images, kinds, strict=True):
        plant(coco, image, kind)
        planted.add((kind, image["file_name"]))

    args.out.mkdir(parents=True, exist_ok=True)
    labels, report = args.out / "planted.json", args.out / "report.html"
    labels.write_text(json.dumps(coco))
    split = ["--set", f"data.test_ann={labels}", "--set", f"data.test_imgs={args.images}"]
    command = [args.detc, "report", args.config, args.checkpoint, "--out", report, *split]
    subprocess.run(command, check=True)
    listed = [(kind, html.unescape(name)) for kind, name in ROW.findall(report.read_text())]
    for kind in dict.fromkeys(kinds):
        found = sum(own == kind for own, _ in planted.intersection(listed))
        print(f"{kind}: {found} of {args.each} listed as such")
    on_top = len(planted.intersection(listed[: len(planted)]))
    print(f"{len(listed)} listed in all; of the first {len(planted)}, {on_top} were planted")


if __name__ == "__main__":
    main()
