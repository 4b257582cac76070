"""Reads a solution's files, and runs its top level in a build folder of its own, with a limit."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import _trials
from .._frameworks import Unavailable, require
from .._target import BadExample
from .._trace import summary, user_traceback

_LARGEST_FILE = 16 << 20
_LOADING_CALLS = 4  # loading may take as long as so many calls, compiling aside
_MOST_ERROR_LINES = 3


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise BadExample(f"{path}: it is not a regular file")
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BadExample(f"{path}: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise BadExample(f"{path}: it is larger than the limit of {_LARGEST_FILE >> 20} MiB")
    return content


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(read_limited(path))
    except json.JSONDecodeError as error:
        raise BadExample(
            f"{path}: line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadExample(f"{path}: it is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise BadExample(f"{path}: expected a JSON object")
    return found


def _why_it_failed(error: BaseException) -> str:
    """A compiler's first errors say more than the start or the end of its log."""
    lines = [line for line in str(error).splitlines()[1:] if "error" in line.lower()]
    if "Error building extension" in str(error) or "ninja" in str(error):
        return "\n".join([summary(error)[:100], *(ln[-200:] for ln in lines[:_MOST_ERROR_LINES])])
    return f"{summary(error)}\n{user_traceback(error).rstrip()}"


@contextlib.contextmanager
def running(what: str, more_seconds: float = 0) -> Iterator[None]:
    """For the top level of someone's file. `what` says what it means if that raises."""
    try:
        with _trials.limited(_LOADING_CALLS, more_seconds):
            yield
    except (BadExample, Unavailable):
        raise
    except BaseException as error:
        lacks_gpu = not require("torch").cuda.is_available() and any(
            words in str(error) for words in ("NVIDIA driver", "with CUDA enabled", "No CUDA GPUs")
        )
        if lacks_gpu:
            raise Unavailable("it needs a GPU, and torch sees none") from None
        raise BadExample(f"{what}: {_why_it_failed(error)}") from None


@contextlib.contextmanager
def build_folder(solution: Path) -> Iterator[Path]:
    """Solutions give their extensions the same names, and would load each other's.

    It is locked meanwhile, so a lock of torch's in it was left by a process that was killed.
    """
    version = f"{sys.version} {require('torch').__version__}".encode()
    key = hashlib.sha256(version + read_limited(solution)).hexdigest()[:24]
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("STRIDECK_CACHE") or Path(cache, "strideck"), "solutions", key)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise Unavailable(f"{folder}: {error.strerror}. Name another in STRIDECK_CACHE") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for stale in folder.glob("extensions/*/lock"):
            stale.unlink()
        os.environ["TORCH_EXTENSIONS_DIR"] = str(folder.resolve() / "extensions")
        yield folder.resolve()
    finally:
        os.close(lock)
