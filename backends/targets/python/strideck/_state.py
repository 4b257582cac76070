"""The settings that a function reads, so that `check` can tell if a test has changed them."""

from __future__ import annotations

import dis
import inspect
import json
import os
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

_INSTALLED = tuple({os.path.realpath(sysconfig.get_path(p)) for p in ("stdlib", "purelib")})
_DEEPEST = 6
PLAIN = (type(None), bool, int, float, str, bytes)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def fingerprint(value: object) -> str:
    """The same in every process that has the same setting."""
    if isinstance(value, PLAIN):
        return repr(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(fingerprint, value))})"
    if isinstance(value, FunctionType):
        code = value.__code__
        return f"the function at {os.path.realpath(code.co_filename)}:{code.co_firstlineno}"
    return f"a {type(value).__name__}"


def free_values(function: FunctionType) -> dict[str, object]:
    """What it takes from its module and its closure, and never assigns."""
    steps = [step for code in codes_in(function.__code__) for step in dis.get_instructions(code)]
    read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    values = {name: function.__globals__[name] for name in read & function.__globals__.keys()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not yet assigned
            continue
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    return {name: value for name, value in values.items() if name not in assigned}


def named_parts(value: object, words: set[str]) -> dict[str, object]:
    """The attributes or items that the code names. No property or lazy import is set off."""
    if isinstance(value, dict):
        return {f"[{word!r}]": value[word] for word in words & value.keys()}
    if isinstance(value, (*PLAIN, tuple, FunctionType)):
        return {}
    if isinstance(value, ModuleType):
        return {f".{word}": vars(value)[word] for word in words & vars(value).keys()}
    found = {f".{word}": inspect.getattr_static(value, word, named_parts) for word in words}
    return {name: part for name, part in found.items() if part is not named_parts}


def state_of(function: object) -> dict[str, str]:
    """Each setting's fingerprint, by the path along which the function reaches it."""
    state: dict[str, str] = {}
    entered: set[int] = set()

    def visit(path: str, value: object, words: set[str], depth: int) -> None:
        state[path] = fingerprint(value)
        if depth == _DEEPEST or id(value) in entered:
            return
        parts = named_parts(value, words)
        if isinstance(value, FunctionType):
            entered.add(id(value))
            codes = list(codes_in(value.__code__))
            if not os.path.realpath(codes[0].co_filename).startswith(_INSTALLED):
                words = {w for c in codes for w in c.co_names + c.co_consts if isinstance(w, str)}
                parts = {f" > {name}": part for name, part in free_values(value).items()}
        for name in sorted(parts):
            visit(path + name, parts[name], words, depth + 1)

    visit(getattr(function, "__name__", "the function"), function, set(), 0)
    return state


def write_fresh_state(file: str, name: str, answer: str) -> None:
    """Runs in a new interpreter."""
    from . import _load

    _load.describe(file)
    states = [state_of(t.function) for t in _load.handles if t.settings["name"] == name]
    with open(answer, "w") as written:
        json.dump(states[0] if states else {}, written)
