"""usage: same_detections.py A B. Fails unless two outputs of `detc detect --json` agree.

Each system has its own exp and log, so the last digits may differ, and with them the order of ties.
"""

import json
import sys
from pathlib import Path

MOST_PIXELS, MOST_SCORE = 0.02, 1e-4


def gaps(a, b):
    pixels = max(abs(x - y) for x, y in zip(a["bbox"], b["bbox"], strict=True))
    return pixels, abs(a["score"] - b["score"])


def kind(row):
    return Path(row["file"]).name, row["label"]


first, second = (json.loads(Path(name).read_bytes()) for name in sys.argv[1:])
assert len(first) == len(second) >= 20, f"there are {len(first)} and {len(second)} detections"
found = []
for row in first:
    twin = min((other for other in second if kind(other) == kind(row)), key=lambda b: gaps(row, b))
    second.remove(twin)
    found.append(gaps(row, twin))
pixels, score = map(max, zip(*found, strict=True))
print(f"{len(first)} detections differ by up to {pixels:.2g} pixels, and {score:.2g} in score")
sys.exit(pixels > MOST_PIXELS or score > MOST_SCORE)
