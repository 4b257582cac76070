"""Other values for the arguments that are no tensors, and tensors that may be left out."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from ..._state import codes_in
from ..form import MOST_CHOICES
from ..reference import Results
from ..template import Arguments, module_of, parameters_of
from .probe import Probe, tiled

# Values that a reference may just hand on to torch.
_TORCH_WORDS = ("none", "mean", "sum", "batchmean", "tanh")
_NONSENSE = "no such option"
_LONGEST_STRING = 200


def is_param(value: Any) -> bool:
    if isinstance(value, str):
        return len(value.encode(errors="replace")) <= _LONGEST_STRING and "\0" not in value
    return value is None or (math.isfinite(value) and abs(value) < 2**31)


def _code_of(function: Any) -> CodeType | None:
    function = function.forward if module_of(function) is function else function
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code if isinstance(code, CodeType) else None


def _words(probe: Probe, name: str) -> Iterator[str]:
    """Those that the reference tells from nonsense, which its last branch may take."""
    code = _code_of(probe.subject.reference)
    constants = [c for inner in codes_in(code) for c in inner.co_consts] if code else []
    constants += [
        item for c in constants if isinstance(c, (tuple, frozenset)) for item in sorted(c, key=str)
    ]
    words = [c for c in constants if isinstance(c, str) and c.isidentifier()]
    nonsense = probe.ask({**probe.at({}), name: _NONSENSE})
    for word in dict.fromkeys([*words, *_TORCH_WORDS]):
        if not probe.agree(nonsense, probe.ask({**probe.at({}), name: word})):
            yield word


def _guesses(probe: Probe, name: str) -> list[Any]:
    value = probe.numbers[name]
    if isinstance(value, str):
        return list(_words(probe, name))
    if isinstance(value, float):
        return (
            [float(f"{value * 100:g}") if abs(value) <= 1e-3 else value / 2] if value else [0.125]
        )
    if value is None:
        parameter = parameters_of(probe.subject.kernel).get(name)
        return [0.5] if parameter and "float" in str(parameter.annotation) else []
    return [value // 2] if type(value) is int and value >= 2 and not probe.ignores(name) else []


def _structure(probe: Probe, found: Results) -> object:
    shapes = {name: values.shape for name, values in found.items() if name not in probe.shapes}
    return shapes, bool(probe.trace and probe.trace.is_random)


class _Choices:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.example = probe, probe.at({})
        found = probe.ask(self.example)
        assert found is not None
        self.structure = _structure(probe, found)
        self.usual = probe.try_kernel(self.example)
        self.variants: list[Arguments] = []

    def _fits(self, name: str, value: Any, is_guess: bool) -> bool:
        """A value that gives other results than the example's needs a description of its own."""
        probe, arguments = self.probe, {**self.example, name: value}
        found = probe.accepted(arguments)
        if found is None:
            return False
        is_alike = _structure(probe, found) == self.structure
        answer = probe.try_kernel(arguments)
        if answer.refused or (is_guess and not answer.ran):
            return False
        if answer.ran and self.usual.dtypes:
            is_alike &= answer.results == self.usual.results
            is_alike &= all(self.usual.dtypes.get(n, d) == d for n, d in answer.dtypes.items())
        if (
            not is_alike
            and (isinstance(value, str) or not is_guess)
            and {name: value} not in self.variants
        ):
            self.variants.append({name: value})
        return is_alike

    def of_number(self, name: str) -> list[Any]:
        probe, value = self.probe, self.probe.numbers[name]
        given = probe.subject.options.get("params", {}).get(name)
        sure = [
            *([not value] if isinstance(value, bool) else []),
            probe.template.defaults.get(name, value),
        ]
        guesses = _guesses(probe, name) if probe.has_oracle and given is None else []
        choices = [value]
        for other in [*(sure if given is None else given), *guesses]:
            other = float(other) if type(other) is int and type(value) is float else other
            is_new = not any(type(c) is type(other) and c == other for c in choices)
            if is_new and is_param(other) and self._fits(name, other, other in guesses):
                choices.append(other)
        return choices[:MOST_CHOICES]

    def is_optional(self, name: str) -> bool:
        probe = self.probe
        parameter = parameters_of(probe.subject.kernel).get(name)
        if parameter is None or name not in probe.form.inputs:
            return False
        is_declared = parameter.default is None or any(
            word in str(parameter.annotation) for word in ("None", "Optional")
        )
        if any(name in str(rule) for rule in probe.form.derived.values()):
            return False
        arguments = {**self.example, name: None}
        found = probe.accepted(arguments) if is_declared or probe.has_oracle else None
        if found is None or _structure(probe, found) != self.structure:
            return False
        answer = probe.try_kernel(arguments)
        return not answer.refused if is_declared else answer.ran


def find_arguments(probe: Probe) -> list[Arguments]:
    """Returns the changes to the example that need a description of their own."""
    form, choices = probe.form, _Choices(probe)
    fixed = {*probe.subject.known.get("fixed", ())} - {*probe.subject.options.get("params", ())}
    for name, value in probe.numbers.items():
        if name not in form.derived and is_param(value):
            form.params[name] = [value] if name in fixed else choices.of_number(name)
    for name in filter(choices.is_optional, (n for n in probe.shapes if n not in fixed)):
        form.inputs[name]["optional"] = True
    return choices.variants


def _path_through(probe: Probe, code: CodeType, arguments: Arguments) -> set[object] | None:
    """The instructions that the reference runs in its own file; None if it refuses."""
    steps: set[object] = set()

    def follow(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename != code.co_filename:
            return None
        frame.f_trace_opcodes = True
        steps.add((frame.f_code, frame.f_lasti))
        return follow

    tracer = sys.gettrace()
    sys.settrace(follow)
    try:
        return None if probe.accepted(arguments) is None else steps
    finally:
        sys.settrace(tracer)


def other_ranks(probe: Probe) -> Iterator[Arguments]:
    """Operands that the reference also takes with another rank, in a branch of its own."""
    code, example = _code_of(probe.subject.reference), probe.example()
    if code is None or not any({"dim", "ndim", "len"} & {*c.co_names} for c in codes_in(code)):
        return
    usual = _path_through(probe, code, example) or set()
    given = probe.subject.options.get("inputs", {})
    for name in (n for n in probe.form.inputs if probe.is_float(n) and n not in given):
        shape = probe.shapes[name]
        for other in dict.fromkeys([*probe.shapes.values(), shape[1:]]):
            if len(other) == len(shape) or not probe.seen[name].size:
                continue
            values = tiled(probe.seen[name].ravel(), (math.prod(other),)).reshape(other)
            path = _path_through(probe, code, {**example, name: values})
            if path and path - usual and not probe.try_kernel({**example, name: values}).refused:
                yield {name: values}
                break
