"""The decorator, and what it records of a function."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict, TypeVar

from ._frameworks import FRAMEWORKS
from ._state import state_of

Function = TypeVar("Function", bound=Callable[..., Any])

A_FUNCTION = "a Python function"  # what the engine is told in place of one


class BadExample(Exception):
    """An example, or an option that is about one, cannot be used as it is."""


class Known(TypedDict, total=False):
    """What a suite or a file format tells of an example, so that it is not inferred."""

    keywords: dict[str, Any]  # beside its tuple of arguments
    results: list[int]  # the places of those of the kernel's that the reference gives
    fixed: list[str]  # arguments that get no other value, and are never left out
    fixed_extents: list[int]  # axes of these lengths stay as they are
    settings: list[int]  # that the reference was built with: so do these, unless they lead
    is_random: bool
    may_lack_gradients: bool  # nobody asked for those that the kernel does not give
    is_eager: bool  # it is made of torch's ops, and only those are under test
    shapes: dict[str, list[int | str]]  # of all operands and results, with `sizes` as their point
    sizes: dict[str, int]
    kin: str  # examples make one sweep only if this is equal
    source: str  # Python that gets its function as `kernel`
    refine: Callable[[Any], list[Any]]  # from the Probe that has found a form, to those to sweep


@dataclass(frozen=True)
class Subject:
    """A kernel, its reference and example calls, from which the description is inferred."""

    kernel: Callable[..., Any]
    reference: Callable[..., Any] | str | None
    examples: list[Any]  # each may be a function that returns one
    options: dict[str, Any]
    known: Known = field(default_factory=Known)
    # If the examples were gathered, each has a subject of its own, and may be left out if it fails.
    parts: Sequence[Subject] = ()

    @staticmethod
    def gathered(parts: Sequence[Subject], options: dict[str, Any]) -> Subject:
        examples = [part.examples[0] for part in parts]
        return Subject(parts[0].kernel, parts[0].reference, examples, options, parts=parts)

    def at(self, place: int) -> Subject:
        """With the functions and options of that example."""
        if not self.parts:
            return self
        part = self.parts[place]
        return replace(part, examples=self.examples, options={**part.options, **self.options})

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            raise TypeError(f"kernel is a {type(self.kernel).__name__}: expected a callable")
        reference = self.reference
        if not (callable(reference) or reference is None or str(reference) == "cpu"):
            raise TypeError(f'reference is {reference!r:.60}: expected a callable, "cpu" or None')
        if not self.examples:
            raise TypeError("examples: give at least one, as a tuple of arguments or a dict")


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
    makers: dict[str, Callable[..., Any]] = field(default_factory=dict)  # each operand's `make`
    subject: Subject | None = None  # then `settings` has only the name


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


def take_makers(operands: Any, makers: dict[str, Callable[..., Any]]) -> Any:
    """Moves each `make` into `makers`, since JSON cannot hold it."""
    if not isinstance(operands, Mapping):
        return operands
    plain = dict(operands)
    for name, operand in operands.items():
        if isinstance(operand, Mapping) and "make" in operand:
            if not callable(operand["make"]):
                raise ValueError(f"{name}: make must be a function of (rng, sizes)")
            makers[name] = operand["make"]
            plain[name] = {**operand, "make": A_FUNCTION}
    return plain


def register_subject(subject: Subject, name: str, file: str | None, source: str | None) -> None:
    makers: dict[str, Callable[..., Any]] = {}
    options = dict(subject.options)
    for key in options.keys() & {"inputs", "outputs"}:
        options[key] = take_makers(options[key], makers)
    registered.append(
        Target(
            subject.kernel,
            "",
            {"name": name},
            file=file,
            source=source,
            state=state_of(subject.kernel),
            makers=makers,
            subject=replace(subject, options=options),
        )
    )


def _name_of(function: object, settings: dict[str, Any]) -> str:
    name: str | None = settings.get("name", getattr(function, "__name__", None))
    if name is None:
        raise ValueError(f"{function!r} has no name: give name=")
    return name


def target(
    *,
    op: str | None = None,
    framework: Literal["torch", "cupy", "numpy"] | None = None,
    backend: Literal["cuda", "cpu"] | None = None,
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Sequence[float | str | bool | None]] | None = None,
    independent: str | None = None,
    reference: Callable[..., Any] | Literal["cpu"] | None = None,
    example: Any = None,
    examples: Sequence[Any] = (),
    **settings: Any,
) -> Callable[[Function], Function]:
    """Marks a function as the code under test for `op`, and returns it unchanged.

    Operands and parameters arrive by name. A function that takes an output is handed it; any other
    returns its result. `inputs` and `outputs` define an op that the catalogue lacks, and the other
    keywords are those of a kernel spec, such as `dtypes` and `requires`.

    With `example` or `examples` the op is inferred, as by `strideck.compare`.
    """
    makers: dict[str, Callable[..., Any]] = {}
    given: dict[str, object] = {
        "inputs": inputs,
        "outputs": outputs,
        "params": params,
        "independent": independent,
    }

    def register_by_example(function: Function) -> Function:
        options = {k: v for k, v in {**settings, **given, "op": op}.items() if v is not None}
        calls = [*([] if example is None else [example]), *examples]
        subject = Subject(function, reference, calls, options)
        register_subject(subject, _name_of(function, settings), _declaring_file(), None)
        return function

    if example is not None or examples:
        return register_by_example
    if framework not in FRAMEWORKS:
        raise ValueError(f"framework is {framework!r}: expected one of {', '.join(FRAMEWORKS)}")
    backends = FRAMEWORKS[framework].backends
    if backend is not None and backend not in backends:
        raise ValueError(f"backend is {backend!r}: {framework} runs on {' or '.join(backends)}")
    given.update(inputs=take_makers(inputs, makers), outputs=take_makers(outputs, makers))
    given["reference"] = None if reference is None else A_FUNCTION
    own = {key: value for key, value in given.items() if value is not None}
    if outputs is None and own:
        raise ValueError("an op of your own needs outputs=")
    if outputs is None and op is None:
        raise ValueError("give op=, or define an op with inputs= and outputs=")
    if reference is not None and not callable(reference):
        raise ValueError("reference must be a function of NumPy arrays")

    def register(function: Function) -> Function:
        name = _name_of(function, settings)
        keys = {**settings, "name": name, "op": {"name": op or name, **own} if own else op}
        file, state = _declaring_file(), state_of(function)
        registered.append(
            Target(function, framework, keys, backend, reference, file, state=state, makers=makers)
        )
        return function

    return register
