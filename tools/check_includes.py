#!/usr/bin/env python3
"""Fails unless includes run one way between the folders of src, and between their subfolders.

Beside subfolders, a folder's own files each count as one more part, with NAME.c and NAME.h as one.
usage: tools/check_includes.py [ROOT]
"""

import graphlib
import itertools
import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
SOURCES = {".c", ".h", ".cu", ".cuh"}

# For each part, the parts that it includes, with an example of each.
Graph = dict[str, dict[str, str]]


def parts_that_differ(src: Path, file: Path, header: Path) -> tuple[str, str] | None:
    """The parts that hold the two, just below the deepest folder that holds both."""
    folder = Path()
    for own, other in zip(file.parts, header.parts, strict=False):
        if own != other:
            break
        folder /= own
    parts = (str(folder / Path(own).stem), str(folder / Path(other).stem))
    has_subfolders = any(entry.is_dir() for entry in (src / folder).iterdir())
    return parts if has_subfolders and parts[0] != parts[1] else None


def read_graph(src: Path) -> Graph:
    graph: Graph = {}
    for path in sorted(src.rglob("*")):
        if path.suffix not in SOURCES:
            continue
        file = path.relative_to(src)
        for header in INCLUDE.findall(path.read_text(encoding="utf-8")):
            parts = parts_that_differ(src, file, Path(header)) if (src / header).is_file() else None
            if parts:
                graph.setdefault(parts[0], {}).setdefault(parts[1], f"{file} includes {header}")
    return graph


def take_circle(graph: Graph) -> list[str]:
    """Takes one circle out of the graph, and describes its steps. Empty if there is none."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [graph[a].pop(b) for a, b in itertools.pairwise(reversed(error.args[1]))]
    return []


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    graph = read_graph(root / "src")
    status = 0
    while steps := take_circle(graph):
        print("These includes run in a circle:", *steps, sep="\n    ")
        status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
