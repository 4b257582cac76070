"""The settings that a function reads from modules, which a test may have patched.

A module that can be imported travels by name, so these are set again in each worker.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .._state import PLAIN, codes_in, free_values, named_parts

Steps = list[tuple[bool, str]]

_FRAMEWORKS = {"torch", "numpy", "triton", "jax", "cupy", "strideck"}
_DEEPEST = 8


class Setting(NamedTuple):
    module: str
    steps: Steps
    value: Any


def _is_framework(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in _FRAMEWORKS or package in getattr(sys, "stdlib_module_names", ())


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in PLAIN


class Reach:
    """Everything that the functions name, and what that names in turn."""

    def __init__(self, *roots: object) -> None:
        self.settings: list[Setting] = []
        self.files: set[str] = set()
        self.words: set[str] = set()
        self._entered: set[int] = set()
        for root in roots:
            self._visit(root, None, [], set(), 0)

    def _enter(self, function: FunctionType, depth: int) -> None:
        codes = list(codes_in(function.__code__))
        words = {w for code in codes for w in code.co_names + code.co_consts if isinstance(w, str)}
        self.files.add(function.__code__.co_filename)
        self.words |= words
        for name, value in free_values(function).items():
            is_global = name not in function.__code__.co_freevars
            module = function.__globals__.get("__name__") if is_global else None
            self._visit(value, module, [(False, name)], words, depth + 1)

    def _callables_of(self, value: object) -> Iterator[object]:
        """What calling it may run: a wrapper's function, or a class's methods."""
        own = getattr(value, "__dict__", {})
        yield from (own[n] for n in ("fn", "__wrapped__", "_init_fn", "_backward_fn") if n in own)
        if not isinstance(value, FunctionType):
            yield from (getattr(value, n) for n in ("func", "__self__") if n in dir(type(value)))
        kind = value if isinstance(value, type) else type(value)
        if not _is_framework(kind.__module__):
            yield from (getattr(member, "__func__", member) for member in vars(kind).values())

    def _visit(
        self, value: Any, module: str | None, steps: Steps, words: set[str], depth: int
    ) -> None:
        is_own = isinstance(value, FunctionType) and not _is_framework(
            value.__globals__.get("__name__")
        )
        if module and steps and (is_own or (_is_plain(value) and not _is_framework(module))):
            self.settings.append(Setting(module, steps, value))
        if depth > _DEEPEST or _is_plain(value):
            return
        if isinstance(value, ModuleType):
            module, steps = value.__name__, []
        for label, part in named_parts(value, words).items():
            is_item = label.startswith("[")
            if not (isinstance(value, type) and callable(getattr(part, "__func__", part))):
                step = (is_item, label[2:-2] if is_item else label[1:])
                self._visit(part, module, [*steps, step], words, depth + 2)
        if id(value) in self._entered or isinstance(value, ModuleType):
            return
        self._entered.add(id(value))
        if is_own:
            self._enter(value, depth)
        for inner in self._callables_of(value):
            if callable(inner):
                self._visit(inner, None, [], set(), depth)
