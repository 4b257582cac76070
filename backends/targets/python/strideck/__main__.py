"""The `strideck` command of an installed wheel, whose targets run in the same environment."""

import os
import signal
import sys
from pathlib import Path

from ._check import find_program


def main() -> None:
    os.environ.setdefault("STRIDECK_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    # The wheel's own comes first, since $STRIDECK may well name this very command.
    own = Path(__file__).resolve().parent / "bin/strideck"
    os.execv(own if own.exists() else find_program(), ["strideck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
