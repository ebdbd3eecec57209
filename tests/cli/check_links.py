"""Prints each dead link in the README and docs/ of a folder, and fails if there is one."""

import re
import sys
from pathlib import Path


def prose(page):
    """A page without its fenced code."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub names its headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that is not to the web."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path if path else page).resolve(), anchor


def main():
    root = Path(sys.argv[1]).resolve()
    pages = [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    faults, linked = [], {pages[0]}
    for page in pages:
        for file, anchor in links(page):
            if not file.exists() or (anchor and anchor not in anchors(file)):
                faults.append(f"{page}: {file}{anchor and '#' + anchor} does not exist")
            if file != page:
                linked.add(file)
    files = (file for file in (root / "docs").rglob("*") if file.is_file())
    faults += [f"{file}: no page links to it" for file in files if file not in linked]
    sys.exit("\n".join(faults) or None)


main()
