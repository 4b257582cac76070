"""A sweep as a test: the program does the work, in processes of its own."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _load
from ._target import registered

_FOUND_FAULTS = 1


def find_program() -> str:
    """$STRIDECK, else the one that this package came with, else the one on PATH."""
    package = Path(__file__).resolve().parent
    # In a wheel, in the build folder, and in a checkout.
    near = [package / "bin", package.parent.parent, package / "../../../../build"]
    found = os.environ.get("STRIDECK") or shutil.which(
        "strideck", path=os.pathsep.join([*map(str, near), os.environ.get("PATH", "")])
    )
    if not found:
        raise RuntimeError("cannot find the strideck program: run `make`, or name it in STRIDECK")
    return found


def _origins(subject: Callable[..., Any] | str | os.PathLike[str]) -> list[str]:
    if not callable(subject):
        return [os.fspath(subject)]
    targets = [target for target in registered if target.function is subject]
    if not targets:
        raise TypeError(f"{subject!r} is not decorated with @strideck.target")
    if any(target.file is None or not os.path.isfile(target.file) for target in targets):
        raise TypeError(f"{subject!r} must be defined in a file, since workers import it again")
    return list(dict.fromkeys(f"{t.file}::{t.settings['name']}" for t in targets))


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif callable(value):
            words += [flag, _origins(value)[0]]
        elif value is not None and value is not False:
            is_list = isinstance(value, (list, tuple))
            words += [flag, ",".join(map(str, value)) if is_list else str(value)]
    return words


def check(subject: Callable[..., Any] | str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Sweeps a decorated function, or any other target by its path, and returns the report.

    The options are those of `strideck run`, as in `scale="small", cases=500`. It raises
    AssertionError with the findings, and RuntimeError if the sweep could not run.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if _load.is_loading:
        return {}
    environment = {
        **os.environ,
        "STRIDECK_PYTHON": os.environ.get("STRIDECK_PYTHON") or sys.executable,
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
    }
    with tempfile.TemporaryDirectory(prefix="strideck-") as folder:
        report = Path(options.pop("json", None) or Path(folder, "report.json"))
        words = [find_program(), "run", *_origins(subject), *_flags(options), "--json", str(report)]
        run = subprocess.run(
            words, env=environment, capture_output=True, text=True, errors="replace"
        )
        lines = (run.stdout + run.stderr).strip().splitlines()
        said = "\n".join(line for line in lines if folder not in line)
        if run.returncode == _FOUND_FAULTS:
            raise AssertionError(said)
        if run.returncode != 0:
            raise RuntimeError(said)
        return dict(json.loads(report.read_text()))
