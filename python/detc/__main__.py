"""The `detc` command, which is the native program."""

import os
import sys

from ._library import PROGRAM


def main() -> None:
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
