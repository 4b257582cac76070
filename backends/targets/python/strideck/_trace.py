"""Words an exception for a finding: the user's frames, without strideck's."""

from __future__ import annotations

import os
import sys
import traceback
from typing import NoReturn

_PACKAGE = os.path.dirname(__file__) + os.sep
_MOST_CHARACTERS = 980  # a finding keeps little more of what a worker printed


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [f for f in frames if not f.filename.startswith((_PACKAGE, "<frozen", "<strideck"))]


def user_traceback(error: BaseException) -> str:
    last = "".join(traceback.format_exception_only(type(error), error))[: _MOST_CHARACTERS // 3]
    # As plain tuples the frames get no lines of carets.
    lines = traceback.format_list(
        [(f.filename, f.lineno or 0, f.name, f.line) for f in _frames(error)]
    )
    if not lines:
        return last
    while len(lines) > 2 and sum(map(len, lines)) + len(last) > _MOST_CHARACTERS:
        del lines[len(lines) // 2]  # the user's call and the place of the error matter most
    return "".join(["Traceback (most recent call last):\n", *lines, last.rstrip("\n"), "\n"])


def summary(error: BaseException) -> str:
    """One line."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def end_in_the_reference(error: BaseException) -> NoReturn:
    """The supervisor sees what the worker was doing, and does not blame the kernel."""
    sys.stderr.write(user_traceback(error))
    os._exit(1)
