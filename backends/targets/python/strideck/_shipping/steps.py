"""A reference that is replayed as a test computed it. It travels by value, as rebuild.py does."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any


class Slot:
    """A value of the call: an `argument` or `weight` of the kernel, or a step's `result` or
    `operand`. `key` is its place or path, after the step's number for the last two."""

    def __init__(self, kind: str, *key: Any) -> None:
        self.kind, self.key = kind, key

    def __repr__(self) -> str:
        return f"{self.kind}{list(self.key)}"


def rebuilt(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: rebuilt(tree[key], change) for key in sorted(tree, key=str)}
    if not isinstance(tree, (list, tuple)):
        return change(tree)
    items = [rebuilt(item, change) for item in tree]
    if hasattr(tree, "_make"):
        return tree._make(items)
    return items if isinstance(tree, list) else tuple(items)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    rebuilt(tree, found.append)
    return found


def fields_of(item: Any) -> Any:
    """A dataclass as a list. Anything else stays as it is."""
    if not dataclasses.is_dataclass(type(item)):
        return item
    return [getattr(item, field.name) for field in dataclasses.fields(item)]


def result_leaves(returned: Any) -> list[Any]:
    """Results may come in a dataclass, where among arguments one is a setting."""
    found = []
    for leaf in leaves(returned):
        fields = fields_of(leaf)
        found += [leaf] if fields is leaf else result_leaves(fields)
    return found


def _call_with(module: Any, weights: dict[str, Any], args: Any, kwargs: Any) -> Any:
    """A backward pass may run the module again, so it keeps the weights if one can follow."""
    torch = importlib.import_module("torch")
    for path, weight in weights.items() if torch.is_grad_enabled() else ():
        owner, _, name = path.rpartition(".")
        module.get_submodule(owner)._parameters[name] = weight
    return torch.func.functional_call(module, weights, args, kwargs)


class Steps:
    def __init__(self, owner: Any) -> None:
        self.owner = owner  # the kernel's module, whose weights stand for the case's meanwhile
        self.steps: list[tuple[Any, Any, dict[str, Slot]]] = []  # function, arguments, weights
        self.results: list[Slot] = []
        self.writes: list[tuple[Slot, Slot]] = []  # an argument, and what it gets

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        known: dict[str, Any] = {"argument": leaves((args, kwargs)), "result": [], "operand": []}

        def filled(item: Any) -> Any:
            if not isinstance(item, Slot):
                return item
            if item.kind == "weight":
                return functools.reduce(getattr, item.key[0].split("."), self.owner)
            return functools.reduce(lambda items, place: items[place], item.key, known[item.kind])

        for function, arguments, weights in self.steps:
            given, keywords = rebuilt(arguments, filled)
            if weights:
                returned = _call_with(function, rebuilt(weights, filled), given, keywords)
            else:
                returned = function(*given, **keywords)
            known["result"].append(result_leaves(returned))
            known["operand"].append(leaves((given, keywords)))
        for argument, value in self.writes:
            filled(argument)[...] = filled(value)
        results = tuple(map(filled, self.results))
        return results[0] if len(results) == 1 else results
