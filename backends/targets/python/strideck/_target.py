"""The decorator, and what it records of a function."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._frameworks import FRAMEWORKS
from ._state import state_of

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Target:
    function: Callable[..., Any]
    framework: str
    settings: dict[str, Any]  # a spec's keys, which C checks
    backend: str | None = None
    reference: Callable[..., Any] | None = None
    file: str | None = None  # in which it was declared
    source: str | None = None  # a bundled target has its function's text instead
    version: str | None = None  # and its library's version
    state: dict[str, str] = field(default_factory=dict)  # what it read when it was declared


@dataclass(frozen=True)
class Signature:
    """What a function takes by name."""

    takes: list[str]
    needs: list[str]  # those with no default
    takes_all: bool  # it has **kwargs, which gets every input and parameter

    @staticmethod
    def of(function: Callable[..., Any]) -> Signature:
        found = inspect.signature(function).parameters.values()
        named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return Signature(
            [p.name for p in named],
            [p.name for p in named if p.default is p.empty],
            any(p.kind is p.VAR_KEYWORD for p in found),
        )


# Every target so far, in order of definition.
registered: list[Target] = []


def _declaring_file() -> str | None:
    """The file whose top level is running, even if a helper from another applies the decorator."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return os.path.realpath(frame.f_code.co_filename) if frame else None


def target(
    *,
    op: str | None = None,
    framework: Literal["torch", "cupy", "numpy"],
    backend: Literal["cuda", "cpu"] | None = None,
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Sequence[float | str | bool | None]] | None = None,
    independent: str | None = None,
    reference: Callable[..., Any] | None = None,
    **settings: Any,
) -> Callable[[Function], Function]:
    """Marks a function as the code under test for `op`, and returns it unchanged.

    Operands and parameters arrive by name. A function that takes an output is handed it; any other
    returns its result. `inputs` and `outputs` define an op that the catalogue lacks, and the other
    keywords are those of a kernel spec, such as `dtypes` and `requires`.
    """
    if framework not in FRAMEWORKS:
        raise ValueError(f"framework is {framework!r}: expected one of {', '.join(FRAMEWORKS)}")
    backends = FRAMEWORKS[framework].backends
    if backend is not None and backend not in backends:
        raise ValueError(f"backend is {backend!r}: {framework} runs on {' or '.join(backends)}")
    given: dict[str, object] = {
        "inputs": inputs,
        "outputs": outputs,
        "params": params,
        "independent": independent,
    }
    given["reference"] = None if reference is None else "a Python function"
    own = {key: value for key, value in given.items() if value is not None}
    if outputs is None and own:
        raise ValueError("an op of your own needs outputs=")
    if outputs is None and op is None:
        raise ValueError("give op=, or define an op with inputs= and outputs=")
    if reference is not None and not callable(reference):
        raise ValueError("reference must be a function of NumPy arrays")

    def register(function: Function) -> Function:
        name = settings.get("name", getattr(function, "__name__", None))
        if name is None:
            raise ValueError(f"{function!r} has no name: give name=")
        keys = {**settings, "name": name, "op": {"name": op or name, **own} if own else op}
        file, state = _declaring_file(), state_of(function)
        registered.append(Target(function, framework, keys, backend, reference, file, state=state))
        return function

    return register
