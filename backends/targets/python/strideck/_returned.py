"""Tells the tracer where a function made its results: see backends/targets/returned.h."""

from __future__ import annotations

import ctypes
from typing import Any

wanted = ctypes.c_bool(False)
_note: Any = None


def install(library: ctypes.CDLL) -> None:
    global wanted, _note
    wanted = ctypes.c_bool.in_dll(library, "sd_returned_is_wanted")
    _note = library.sd_returned_note
    _note.argtypes, _note.restype = [ctypes.c_uint64] * 3, None


def note(operand: int, address: int, size: int) -> None:
    _note(operand, address, size)
