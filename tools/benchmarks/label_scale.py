"""Times the reading and writing of each format of labels, at multiples of COCO's size.

label_scale.py DETC [--times 1 10] [--formats csv cvat ...] [--folder DIR]

Ten times COCO takes up to 3 GB of temporary files in a format of one file, and millions of files in
the others. Small files cost about three times as much from a disk as from the page cache, so
compare sizes with --folder on a RAM disk. docs/formats.md has the results.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from labels_and_scores import COCO_CLASSES, COCO_IMAGES, COCO_OBJECTS

IMAGE = Path(__file__).parents[2] / "tests/fuzz/seeds/image/rgb.bmp"
ONE_FILE, FILE_EACH = ("csv", "cvat", "label_studio"), ("yolo", "labelme", "voc")
Box = tuple[int, int, int]  # the class, and the corner of a square that is 2 pixels a side


def images(times: float) -> Iterator[tuple[str, list[Box]]]:
    for i in range(round(times * COCO_IMAGES)):
        first, end = (n * COCO_OBJECTS // COCO_IMAGES for n in (i, i + 1))
        yield f"{i:012}.bmp", [(n % COCO_CLASSES, n % 3, n % 2) for n in range(first, end)]


def csv_rows(name: str, boxes: list[Box]) -> str:
    return "".join(f"{name},640,480,class {k},{x}.5,{y},{x + 2}.5,{y + 2}\n" for k, x, y in boxes)


def cvat_image(name: str, boxes: list[Box]) -> str:
    shapes = "".join(
        f'<box label="class {k}" xtl="{x}.5" ytl="{y}" xbr="{x + 2}.5" ybr="{y + 2}"/>\n'
        for k, x, y in boxes
    )
    return f'<image name="{name}" width="640" height="480">\n{shapes}</image>\n'


def studio_task(name: str, boxes: list[Box]) -> str:
    results = ",".join(
        '{"original_width":640,"original_height":480,"type":"rectanglelabels","value":'
        f'{{"x":{x}.5,"y":{y},"width":2,"height":2,"rectanglelabels":["class {k}"]}}}}'
        for k, x, y in boxes
    )
    comma = "," if int(Path(name).stem) else ""
    return f'{comma}{{"data":{{"image":"{name}"}},"annotations":[{{"result":[{results}]}}]}}\n'


FILES: dict[str, tuple[str, str, Callable[[str, list[Box]], str], str]] = {
    "csv": ("labels.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", csv_rows, ""),
    "cvat": ("annotations.xml", "<annotations>\n", cvat_image, "</annotations>\n"),
    "label_studio": ("tasks.json", "[", studio_task, "]"),
}


def write_file(folder: Path, name: str, times: float) -> Path:
    file_name, start, text_of, end = FILES[name]
    with (folder / file_name).open("w") as file:
        file.write(start)
        file.writelines(text_of(*image) for image in images(times))
        file.write(end)
    return folder / file_name


def write_images(folder: Path, times: float) -> None:
    """Links, to a new copy now and then, since a file can have only so many."""
    for i, (name, _) in enumerate(images(times)):
        if i % 10_000:
            os.link(folder / f"{i - i % 10_000:012}.bmp", folder / name)
        else:
            (folder / name).write_bytes(IMAGE.read_bytes())


def measure(title: str, *command: str | Path) -> None:
    program = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(program.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    seconds, mebibytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    from_disk = f"{usage.ru_inblock / 2048:.0f} MiB from the disk"  # blocks of 512 bytes
    print(f"{title:30} {seconds:7.2f} s {mebibytes:6.0f} MiB, and {from_disk}", flush=True)


def run(detc: str, folder: Path, name: str, times: float) -> None:
    """Scoring no results does little but read the labels."""
    source = write_file(folder, name if name in ONE_FILE else "csv", times)
    if name in FILE_EACH:
        write_images(folder, times)
        convert = [detc, "data", "convert", "--format", name, "--out", str(folder / name)]
        measure(f"{name} x {times:g}: write", *convert, source)
        source = folder / name
    (folder / "none.json").write_text("[]")
    measure(f"{name} x {times:g}: read", detc, "eval", source, folder / "none.json")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("detc")
    parser.add_argument("--times", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--formats", nargs="+", default=ONE_FILE + FILE_EACH)
    parser.add_argument("--folder", help="for the temporary files")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in args.formats:
        for times in args.times:
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                run(args.detc, Path(folder), name, times)


if __name__ == "__main__":
    main()
