"""The `strideck` command of an installed wheel, whose targets run in the same environment."""

import os
import sys

from ._check import find_program


def main() -> None:
    os.environ.setdefault("STRIDECK_PYTHON", sys.executable)
    os.execv(find_program(), ["strideck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
