"""What the program runs: _start.py work LIBRARY, _start.py describe LIBRARY SOURCE FD, or
_start.py collect LIBRARY REQUEST_FD ANSWER_FD. A process that sweeps also runs _start.py warm: see
_warm.py.

It imports the package around it, which is the one that matches the program, whatever is installed.
"""

import importlib
import importlib.util
import os
import sys
from typing import Any

_FOLDER = os.path.dirname(os.path.realpath(__file__))
_WORKER_FDS = [3, 4]  # see harness/worker/mailbox.h


def _load(name: str, file: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, os.path.join(_FOLDER, file))
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _do_as_told() -> int:
    worker = importlib.import_module("strideck._worker")
    mode, library, *rest = sys.argv[1:]
    del sys.argv[1:]  # a user's file may parse them
    if mode == "collect":
        return int(importlib.import_module("strideck._collections.describe").main(*rest))
    return int(worker.work(library) if mode == "work" else worker.describe(rest[0], int(rest[1])))


def main() -> int:
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != _FOLDER]
    mode, environment = sys.argv[1], dict(os.environ)
    if "STRIDECK_WARM" in environment:
        given = sys.argv[-2:] if mode == "collect" else sys.argv[-1:]
        fds = _WORKER_FDS if mode == "work" else list(map(int, given))
        _load("strideck._warm", "_warm.py").hand_over([0, 1, 2, *fds])
    _load("strideck", "__init__.py")
    if mode != "warm":
        return _do_as_told()
    importlib.import_module("strideck._worker").share_the_cores()
    return int(importlib.import_module("strideck._warm").serve(environment, _do_as_told))


if __name__ == "__main__":
    os._exit(main())  # frameworks take long to shut down
