"""A FlashInfer-Bench definition: its axes, tensors and constraints, and a call that meets them."""

from __future__ import annotations

import ast
import contextlib
import itertools
import keyword
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from .._examples.form import Point, evaluate, names_in, renamed
from .._target import BadExample
from .building import read_json

_DTYPES = "float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 bool".split()
_MOST_ELEMENTS = 1 << 28  # in all its inputs
_MOST_POINTS = 2000
_COUNTS = (3, 5, 7, 11, 13, 17)  # so that no two axes are equal by chance
_TOTAL = 19  # of an axis that offsets divide
_SCALE = 0.125  # for a float that is passed as a number

_ENDS_AT = re.compile(r"(\w+)\[-1\](?:\.item\(\))?")
_ARITHMETIC = (ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Mod, ast.UnaryOp, ast.USub, ast.Load)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def field(holder: Any, key: str, kind: type, place: str) -> Any:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        words = {str: "text", dict: "an object", list: "a list", int: "a whole number"}
        raise BadExample(f"{place}{key}: expected {words.get(kind, 'true or false')}")
    return value


class Definition:
    def __init__(self, path: Path) -> None:
        found, self.place = read_json(path), f"{path}: "
        self.name = field(found, "name", str, self.place)
        self.reference = field(found, "reference", str, self.place)
        self.takes_probabilities = found.get("op_type") == "sampling"
        self.extents = self._read_axes(field(found, "axes", dict, self.place))
        self.inputs = self._read_tensors(found, "inputs")
        self.outputs = self._read_tensors(found, "outputs")
        self.offsets: dict[str, str] = {}  # the axis that each list of them divides
        self.requires: list[str] = []
        self.constraints: list[Any] = []
        listed = field(found, "constraints", list, self.place) if found.get("constraints") else []
        for number, text in enumerate(listed):
            place = f"{self.place}constraints[{number}]"
            try:
                self._read_constraint(text, place)
            except ZeroDivisionError:
                raise BadExample(f"{place}: it divides by 0") from None
        used = [self.shape(axes) for axes, _ in self.inputs.values() if axes]
        self.sizes = list(dict.fromkeys(n for shape in used for e in shape for n in names_in(e)))
        self.requires = [c for c in renamed(self.requires, self.extents) if self._is_of_sizes(c)]
        for name, (axes, _) in self.outputs.items():
            if not all(self._is_of_sizes(e) or isinstance(e, int) for e in self.shape(axes or [])):
                raise BadExample(f"{self.place}outputs.{name}: no input tells the size of an axis")

    def _is_of_sizes(self, expression: int | str) -> bool:
        return bool(names_in(expression)) and set(names_in(expression)) <= set(self.sizes)

    def _is_formula(self, tree: ast.expr) -> bool:
        """Of axes and whole numbers, in the part of Python that the engine shares."""
        return all(
            isinstance(node, _ARITHMETIC)
            or (isinstance(node, ast.Name) and node.id.isascii() and node.id in self.extents)
            or (isinstance(node, ast.Constant) and type(node.value) is int)
            for node in ast.walk(tree)
        )

    def _check_name(self, name: str, place: str) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w{0,27}", name, re.ASCII) or keyword.iskeyword(name):
            raise BadExample(f"{place}: expected a name of up to 28 letters, digits and _")

    def _read_axes(self, axes: dict[str, Any]) -> dict[str, int | str]:
        extents: dict[str, int | str] = {}
        for name, axis in axes.items():
            place = f"{self.place}axes.{name}"
            kind = field(axis, "type", str, f"{place}.")
            if kind not in ("const", "var"):
                raise BadExample(f'{place}.type: expected "const" or "var"')
            if kind == "var":
                self._check_name(name, place)
            extents[name] = name if kind == "var" else field(axis, "value", int, f"{place}.")
            if kind == "const" and axis["value"] < 0:
                raise BadExample(f"{place}.value: it is negative")
        return extents

    def _read_tensors(self, found: Any, key: str) -> dict[str, tuple[list[str] | None, str]]:
        """A number has no axes, not even an empty list of them."""
        tensors = {}
        for name, tensor in field(found, key, dict, self.place).items():
            place = f"{self.place}{key}.{name}"
            self._check_name(name, place)
            dtype = field(tensor, "dtype", str, f"{place}.")
            if dtype not in _DTYPES:
                raise BadExample(f"{place}.dtype: {dtype:.40} is none of {', '.join(_DTYPES)}")
            is_number = tensor.get("shape") is None
            axes = None if is_number else field(tensor, "shape", list, f"{place}.")
            for axis in axes or ():
                if not isinstance(axis, str) or axis not in self.extents:
                    raise BadExample(f"{place}.shape: there is no axis {axis!r:.40}")
            tensors[name] = axes, dtype
        return tensors

    def _read_constraint(self, text: Any, place: str) -> None:
        """The reference is held to each. Those that the engine can meet are told to it too."""
        try:
            tree = ast.parse(text.strip(), mode="eval")
            self.constraints.append((text, compile(tree, place, "eval")))
        except (SyntaxError, ValueError, AttributeError, RecursionError):
            raise BadExample(f"{place}: expected a Python expression") from None
        test = tree.body
        if not isinstance(test, ast.Compare) or len(test.ops) > 1:
            return
        sides = [test.left, test.comparators[0]]
        for left, right in (sides, sides[::-1]) if isinstance(test.ops[0], ast.Eq) else ():
            axis, other = ast.unparse(left), ast.unparse(right)
            ends = _ENDS_AT.fullmatch(other)
            if ends and ends[1] in self.inputs and axis in self.extents:
                self.offsets[ends[1]] = axis
                return
            if self.extents.get(axis) == axis and self._is_formula(right):
                formula = renamed(other, self.extents)
                if axis not in names_in(formula):
                    formula = formula if names_in(formula) else evaluate(formula, {})
                    self.extents = {n: renamed(e, {axis: formula}) for n, e in self.extents.items()}
                    return
        if isinstance(test.ops[0], _COMPARISONS) and all(map(self._is_formula, sides)):
            self.requires.append(ast.unparse(test))

    def shape(self, axes: list[str]) -> list[int | str]:
        return [self.extents[axis] for axis in axes]

    def check(self, arguments: tuple[Any, ...]) -> None:
        names = dict(zip(self.inputs, arguments))
        values = {axis: e for axis, e in self.extents.items() if isinstance(e, int)}
        for name, (axes, _) in self.inputs.items():
            values.update(zip(axes or (), getattr(names[name], "shape", ())))
        for text, code in self.constraints:
            try:
                holds = eval(code, {"torch": torch, "math": math, **values, **names})
            except NameError:  # of an axis that no input has
                continue
            if not holds:
                raise ValueError(f"it breaks the constraint {text}")

    def point(self) -> Point:
        """Small sizes that meet the constraints."""
        divided = {self.extents[axis] for axis in self.offsets.values()}
        start = {
            size: _COUNTS[n % len(_COUNTS)] + _TOTAL * (size in divided)
            for n, size in enumerate(self.sizes)
        }
        choices = [(n, 2 * n, 8, 16, 64, 256, 1, 4096) for n in start.values()]
        for values in itertools.islice(itertools.product(*choices), _MOST_POINTS):
            point = dict(zip(start, values))
            with contextlib.suppress(ZeroDivisionError):
                extents = itertools.chain(*self.shapes_at(point).values())
                if min(extents, default=0) >= 0 and all(evaluate(c, point) for c in self.requires):
                    return point
        constraints = ", ".join(text for text, _ in self.constraints)
        raise BadExample(f"{self.place}no sizes were found that meet {constraints}")

    def shapes_at(self, point: Point) -> dict[str, list[int]]:
        return {
            name: [evaluate(extent, point) for extent in self.shape(axes or [])]
            for name, (axes, _) in self.inputs.items()
        }

    def _values(self, name: str, point: Point, variety: int) -> Any:
        axes, dtype_name = self.inputs[name]
        dtype = getattr(torch, dtype_name)
        if axes is None:
            return (
                _SCALE
                if dtype.is_floating_point
                else bool(variety)
                if dtype == torch.bool
                else variety
            )
        shape = self.shapes_at(point)[name]
        if name in self.offsets:
            end = evaluate(self.extents[self.offsets[name]], point)
            return (torch.linspace(0, 1, math.prod(shape)) ** 1.25 * end).round().to(dtype)
        if dtype.is_floating_point:
            values = torch.randn(shape)
            if self.takes_probabilities:
                values = values.softmax(-1) if len(shape) > 1 else values.sigmoid()
            return (values.abs() if variety == 2 else values).to(dtype)
        if dtype in (torch.bool, torch.int8):
            return torch.randint(
                -128 * (dtype == torch.int8), 2 if dtype == torch.bool else 128, shape
            ).to(dtype)
        # Indices, with no repeats if there is room, or else lengths.
        counts = torch.arange(math.prod(shape)).flip(0).reshape(shape)
        room = [max(point.values(), default=2), min(point.values(), default=2), 2][variety]
        return (counts % max(room - 1, 1) + (variety < 2)).to(dtype)

    def examples(self, point: Point) -> Iterator[tuple[Any, ...]]:
        """A definition does not say what its integers hold, so there are several guesses."""
        elements = sum(map(math.prod, self.shapes_at(point).values()))
        if elements > _MOST_ELEMENTS:
            raise BadExample(
                f"{self.place}its smallest inputs have {elements:,} elements, "
                f"more than the limit of {_MOST_ELEMENTS:,}"
            )
        for variety in range(3):
            torch.manual_seed(0)
            yield tuple(self._values(name, point, variety) for name in self.inputs)
