"""The description of one shape of call: what the engine is told, and what workers need too."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Operand = dict[str, Any]
Point = dict[str, int]  # a value for each size

MOST_CHOICES = 8  # of one parameter

_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*[(.])")
_FUNCTIONS = {"__builtins__": {}, "cdiv": lambda a, b: -(-a // b), "min": min, "max": max}


def names_in(expression: object) -> list[str]:
    return _NAME.findall(expression) if isinstance(expression, str) else []


def op_name(name: str) -> str:
    """One that the engine takes, with room for a number."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)[:36]
    return word if word[:1].isalpha() else f"op_{word}"[:36]


def evaluate(expression: int | str, values: Mapping[str, Any]) -> int:
    """The part of the engine's language that Python shares."""
    if not isinstance(expression, str):
        return expression
    return int(eval(expression.replace("/", "//"), _FUNCTIONS, values))


def bracketed(expression: int | str, may_divide: bool = False) -> str:
    """As a factor; or as a divisor, where a product needs brackets too."""
    loose = r"[-+/%*]" if may_divide else r"[-+/%]"
    return f"({expression})" if re.search(loose, str(expression)) else str(expression)


def product(*factors: int | str) -> int | str:
    kept = [factor for factor in factors if factor != 1]
    return kept[0] if len(kept) == 1 else " * ".join(map(bracketed, kept)) or 1


def plus(expression: int | str, number: int) -> int | str:
    if isinstance(expression, int):
        return expression + number
    return f"{expression} {'+' if number > 0 else '-'} {abs(number)}" if number else expression


def renamed(expression: Any, replacements: Mapping[str, int | str]) -> Any:
    if isinstance(expression, list):
        return [renamed(item, replacements) for item in expression]
    if not isinstance(expression, str) or expression in replacements:
        return replacements.get(expression, expression)

    def replacement(name: re.Match[str]) -> str:
        divides = expression[: name.start()].rstrip(" -").endswith(("/", "%"))
        return bracketed(replacements.get(name[0], name[0]), divides)

    return _NAME.sub(replacement, expression)


@dataclass
class Form:
    op: str
    example: int  # its place among the subject's
    library: str = "numpy"
    on_gpu: bool = False
    # The engine's keys.
    inputs: dict[str, Operand] = field(default_factory=dict)
    outputs: dict[str, Operand] = field(default_factory=dict)
    params: dict[str, list[Any]] = field(default_factory=dict)
    dtypes: list[str] = field(default_factory=list)
    operand_dtypes: dict[str, list[str]] = field(default_factory=dict)
    requires: list[str] = field(default_factory=list)
    sizes: dict[str, list[int]] = field(default_factory=dict)
    example_sizes: Point = field(default_factory=dict)
    work: str | None = None
    independent: str | None = None
    also_independent: str | None = None
    # Arguments that follow from the tensors, as in {"n": "x.shape[1]"}.
    derived: dict[str, str] = field(default_factory=dict)
    differentiated: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    returns_flat: bool = True  # one result, or a tuple of nothing else
    # For each output and axis, its extent if NaN stays within one index of it, else None.
    slices: dict[str, list[str | None]] = field(default_factory=dict)
    is_wide: bool = True  # the reference runs in f64
    has_ffts: bool = False  # in the reference
    most_ops: int = 0
    most_elements: int = 0
    most_cases: int = 0  # of one scale, in the quick preset; 0 for no limit
    only_memory: bool = False
    unsupported: str | None = None
    shapes_are_owed: bool | None = None  # of a benchmark's solution: whether they are the problem's
    notes: list[str] = field(default_factory=list)

    def declining(self, why: str) -> Form:
        """In its place, one whose every case is a skip."""
        form = Form(self.op, self.example, self.library, self.on_gpu, most_cases=1, unsupported=why)
        form.dtypes = self.dtypes[:1]
        return replace(form, inputs={"x": {"shape": [1]}}, outputs={"out": {"shape": [1]}})

    def operands(self) -> dict[str, Operand]:
        return {**self.inputs, **self.outputs}

    def shape(self, name: str, point: Point) -> tuple[int, ...]:
        values = {**{name: choices[0] for name, choices in self.params.items()}, **point}
        return tuple(evaluate(extent, values) for extent in self.operands()[name]["shape"])

    def replace_sizes(self, replacements: Mapping[str, int | str]) -> None:
        for operand in self.operands().values():
            for key in operand.keys() & {"shape", "range"}:
                operand[key] = renamed(operand[key], replacements)
        self.requires = renamed(self.requires, replacements)
        self.work = renamed(self.work, replacements)
        self.slices = {
            name: [label and str(label) for label in renamed(labels, replacements)]
            for name, labels in self.slices.items()
        }
        also = str(renamed(self.also_independent or "", replacements))
        self.also_independent = also if also.isidentifier() else None
        for size in replacements:
            self.example_sizes.pop(size, None)
            self.sizes.pop(size, None)

    def drop_unused_sizes(self) -> None:
        """Those that an override has replaced."""
        extents = [[about["shape"], about.get("range")] for about in self.operands().values()]
        used = set(names_in(str(extents)))
        self.pin([size for size in self.example_sizes if size not in used])
        if self.independent not in used:
            self.independent = None

    def second_independent_size(self) -> str | None:
        """Unless a correction has changed it, or a rule ties the elements along it."""
        size = self.also_independent
        if not self.independent or size == self.independent or size not in self.example_sizes:
            return None
        for about in self.operands().values():
            uses = names_in(str([about["shape"], about.get("range")])).count(size)
            is_plain = not about.keys() & {"keeps", "make", "holds", "unique", "sorted"}
            if uses and not (is_plain and uses == about["shape"].count(size) == 1):
                return None
        return size if all(size in about["shape"] for about in self.outputs.values()) else None

    def with_params(self, params: dict[str, list[Any]]) -> Form:
        return replace(self, params={**self.params, **params})

    def _skeleton(self) -> object:
        structure = ("shape", "dtype", "holds", "range", "keeps", "optional")
        operands = {
            n: [about.get(key) for key in structure] for n, about in self.operands().items()
        }
        kinds = {
            name: {isinstance(c, str) for c in choices} for name, choices in self.params.items()
        }
        return (
            operands,
            kinds,
            self.requires,
            self.derived,
            self.on_gpu,
            self.library,
            self.sizes.keys(),
        )

    def absorb(self, other: Form) -> bool:
        """Takes in the dtypes, listed sizes and parameters of a form that is otherwise the same."""
        if self._skeleton() != other._skeleton() or self.unsupported:
            return False
        params = {n: list(dict.fromkeys([*c, *other.params[n]])) for n, c in self.params.items()}
        if any(len(choices) > MOST_CHOICES for choices in params.values()):
            return False
        self.params, self.dtypes = params, list(dict.fromkeys([*self.dtypes, *other.dtypes]))
        self.sizes = {
            size: sorted({*values, *other.sizes[size]}) for size, values in self.sizes.items()
        }
        return True

    def pin(self, sizes: Iterable[str]) -> None:
        self.replace_sizes({size: self.example_sizes[size] for size in sizes})
