#!/usr/bin/env python3
"""Fails unless includes run one way between the folders of src, and between their subfolders.

Beside subfolders, a folder's own files each count as one more part, with NAME.c and NAME.h as one.
It also fails where the library, a program or a unit test calls the system other than through
src/base/os, or where the first two use an extension of GCC's that MSVC lacks.
usage: tools/check_includes.py [ROOT]
"""

import graphlib
import itertools
import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
SOURCES = {".c", ".h", ".cu", ".cuh"}

SYSTEM_HEADERS = (
    "alloca|dirent|dlfcn|fcntl|fnmatch|glob|iconv|io|libgen|malloc|poll|pthread|pwd|sched|semaphore"
    r"|signal|spawn|strings|termios|threads|unistd|windows|(?:arpa|linux|netinet|sys)/\w+"
)
# These are in standard headers, but Windows lacks them, or takes no UTF-8 path with them.
SYSTEM_CALLS = (
    "aligned_alloc|v?asprintf|clock_gettime|fdopen|fileno|fmemopen|fopen|freopen|fseeko?|ftello?"
    "|getline|(?:gm|local)time_r|memmem|mk[ds]temp|nanosleep|newlocale|open_memstream|popen"
    "|posix_memalign|qsort_r|realpath|remove|rename|(?:un)?setenv|stpn?cpy|strcasestr|strn?dup"
    "|strn?casecmp|strsep|strtok_r|tmpfile|uselocale"
)
SYSTEM = re.compile(
    rf"#include <(?:{SYSTEM_HEADERS})\.h>|(?<![\w.>])(?:{SYSTEM_CALLS})(?=\()"
    r"|\b(?:_WIN32|_WIN64|__linux__|__unix__|__APPLE__)\b"
)
FOR_LINUX = {"fuzz", "host", "programs"}  # of the folders in tests
EXTENSION = re.compile(r"\b(?:__attribute__|__builtin_\w+)")
ASKS_FOR_COMPILER = re.compile(r"^#\s*(?:el)?if.*\b(?:__GNUC__|_MSC_VER)\b", re.MULTILINE)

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


def find_unportable(root: Path) -> list[str]:
    """Kernels are nvcc's business, so CUDA's files are left out."""
    faults = []
    tests = [path for path in root.glob("tests/*/*.[ch]") if path.parent.name not in FOR_LINUX]
    for path in sorted([*root.glob("src/**/*.[ch]"), *root.glob("apps/**/*.[ch]"), *tests]):
        file = path.relative_to(root).as_posix()
        text = path.read_text(encoding="utf-8")
        rules = []
        if path in tests:
            rules.append((SYSTEM, "differs between systems; use src/base/os or tests/support"))
        elif not file.startswith("src/base/os/"):
            rules.append((SYSTEM, "differs between systems; use src/base/os or src/base/text"))
        if path not in tests and not ASKS_FOR_COMPILER.search(text):
            rules.append((EXTENSION, "is not in MSVC; use src/base/macros.h, or test for __GNUC__"))
        for pattern, advice in rules:
            for match in pattern.finditer(text):
                line = text.count("\n", 0, match.start()) + 1
                faults.append(f"{file}:{line}: {match[0]} {advice}")
    return faults


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    graph = read_graph(root / "src")
    status = 0
    while steps := take_circle(graph):
        print("These includes run in a circle:", *steps, sep="\n    ")
        status = 1
    for fault in find_unportable(root):
        print(fault)
        status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
