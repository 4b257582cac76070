"""A sweep as a test: the program does the work, in processes of its own."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _load, _warm
from ._state import state_of
from ._target import Target, registered

_FOUND_FAULTS, _SIGNALLED = 1, 128
_PROGRESS = re.compile(r" *\d+%  |found: | {7}strideck replay ")


class Stopped(RuntimeError):
    """A signal ended the sweep, which may have written part of its report."""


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


def _refuse_changed_state(target: Target, environment: dict[str, str], answer: Path) -> None:
    """Workers import the file afresh, so they would sweep another function than the caller has."""
    now = state_of(target.function)
    changed = [path for path in now if now[path] != target.state.get(path)]
    if not changed:
        return
    # The rest of the file may have done it, and that will happen in a worker too.
    code = f"import sys, {__package__}._state as s; s.write_fresh_state(*sys.argv[1:])"
    words = [sys.executable, "-c", code, str(target.file), target.settings["name"], str(answer)]
    if subprocess.run(words, env=environment, capture_output=True).returncode != 0:
        return  # the sweep says why the file cannot be imported
    fresh = json.loads(answer.read_text())
    for path in changed:
        if fresh.get(path, now[path]) != now[path]:
            raise ValueError(
                f"{path} is {now[path]} here, but {fresh[path]} in the workers, which import "
                f"{target.file} afresh. Declare a target for each variant, or choose one through "
                "an environment variable"
            )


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


def worker_environment() -> dict[str, str]:
    return {
        **os.environ,
        "STRIDECK_PYTHON": os.environ.get("STRIDECK_PYTHON") or sys.executable,
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
    }


def sweep(origins: list[str], options: dict[str, Any], is_on_gpu: bool = False) -> dict[str, Any]:
    __tracebackhide__ = True  # pytest then shows the caller's line
    with tempfile.TemporaryDirectory(prefix="strideck-") as folder:
        report = Path(options.pop("json", None) or Path(folder, "report.json"))
        words = [find_program(), "run", *origins, *_flags(options), "--json", str(report)]
        hint = {"STRIDECK_LIKELY_BACKEND": "cuda"} if is_on_gpu else {}
        run = _warm.run(words, worker_environment() | hint)
        lines = (run.stdout + run.stderr).strip().splitlines()
        said = "\n".join(line for line in lines if folder not in line and not _PROGRESS.match(line))
        if run.returncode not in (0, _FOUND_FAULTS):
            raise (Stopped if run.returncode > _SIGNALLED else RuntimeError)(said)
        found = dict(json.loads(report.read_text()))
    if run.returncode == _FOUND_FAULTS:
        new = [f for f in found["findings"] if f["status"] in ("new", "worse")]
        headline = "; ".join(f"{f['target']}: {f['message']}" for f in new[:1])
        more = f" (and {len(new) - 1} more)" if len(new) > 1 else ""
        failure = AssertionError(f"{headline}{more}\n\n{said}")
        vars(failure)["report"] = found
        raise failure
    return found


def check(subject: Callable[..., Any] | str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Sweeps a decorated function, or any other target by its path, and returns the report.

    The options are those of `strideck run`, as in `scale="small", cases=500`. It raises
    AssertionError with the findings, and RuntimeError if the sweep could not run. Workers import
    the function's file afresh, so it raises ValueError if a setting that it reads has been patched.
    """
    __tracebackhide__ = True
    if _load.is_loading:
        return {}
    origins = _origins(subject)
    for target in registered:
        if any(target.function is given for given in (subject, *options.values())):
            with tempfile.TemporaryDirectory(prefix="strideck-") as folder:
                _refuse_changed_state(target, worker_environment(), Path(folder, "state.json"))
    return sweep(origins, options)
