"""What the program runs: _start.py work LIBRARY, _start.py describe LIBRARY SOURCE FD, or
_start.py collect LIBRARY REQUEST_FD ANSWER_FD.

It imports the package around it, which is the one that matches the program, whatever is installed.
"""

import importlib
import importlib.util
import os
import sys


def main() -> int:
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    spec = importlib.util.spec_from_file_location("strideck", os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    sys.modules["strideck"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["strideck"])
    worker = importlib.import_module("strideck._worker")
    mode, library, *rest = sys.argv[1:]
    del sys.argv[1:]  # a user's file may parse them
    if mode == "collect":
        return int(importlib.import_module("strideck._collections.describe").main(*rest))
    return int(worker.work(library) if mode == "work" else worker.describe(rest[0], int(rest[1])))


if __name__ == "__main__":
    os._exit(main())  # frameworks take long to shut down
