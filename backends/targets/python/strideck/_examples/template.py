"""An example call with a name for each tensor and number in it, so that others can stand in."""

from __future__ import annotations

import inspect
import random
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._target import BadExample, Subject
from .arrays import Library, library_of

Arguments = dict[str, Any]

_PLAIN = (type(None), bool, int, float, str)
_LONGEST_NAME = 28  # the engine takes 40, and gradients and sizes add to it
_LONGEST_SPREAD_LIST = 8


@dataclass(frozen=True)
class Leaf:
    name: str

    def __repr__(self) -> str:
        return self.name


def map_leaves(tree: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """Through lists, tuples and dicts."""
    if isinstance(tree, Mapping):
        prefix = f"{path}_" if path else ""
        return {key: map_leaves(item, change, f"{prefix}{key}") for key, item in tree.items()}
    is_long = isinstance(tree, (list, tuple)) and len(tree) > _LONGEST_SPREAD_LIST
    if not isinstance(tree, (list, tuple)) or (is_long and all(type(x) in _PLAIN for x in tree)):
        return change(path, tree)
    items = [map_leaves(item, change, f"{path}_{i}") for i, item in enumerate(tree)]
    if hasattr(tree, "_make"):
        return tree._make(items)
    return items if isinstance(tree, list) else tuple(items)


def operand_name(parameter: str) -> str:
    word = re.sub(r"\W", "_", parameter, flags=re.ASCII)[-_LONGEST_NAME:]
    return word if word[:1].isalpha() else f"p{word}"


def module_of(function: Any) -> Any:
    """The nn.Module that it is, or whose method it is; else None."""
    owner = getattr(function, "__self__", function)
    torch = sys.modules.get("torch")
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def _parameters_of_autograd(kind: Any) -> dict[str, inspect.Parameter]:
    """`apply` takes no keywords, so none has a default. `forward` may take a context first."""
    takes_context = kind.setup_context is sys.modules["torch"].autograd.Function.setup_context
    found = list(parameters_of(kind.forward).values())[takes_context:]
    return {p.name: p.replace(default=p.empty) for p in found}


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    """Empty where it has no signature, as a compiled extension may not."""
    function = getattr(function, "_orig_mod", function)  # from torch.compile
    if module_of(function) is function:
        function = function.forward
    owner = getattr(function, "__self__", None)
    # By name, since a pickle holds a copy of a class's method.
    if isinstance(owner, type) and hasattr(owner, "_backward_cls") and function.__name__ == "apply":
        return _parameters_of_autograd(owner)
    schema = getattr(getattr(function, "default", None), "_schema", None)
    schema = schema or getattr(getattr(function, "_opoverload", function), "_schema", None)
    if hasattr(schema, "arguments"):
        kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        return {
            a.name: inspect.Parameter(
                a.name, kind, default=a.default_value if a.has_default_value() else empty
            )
            for a in getattr(schema, "arguments", [])
        }
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {p.name: p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _made(examples: list[Any], place: int) -> Any:
    """A function is called once, from fixed seeds, so that a case id stands for the same data."""
    if callable(examples[place]):
        random.seed(0)
        np.random.seed(0)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(0)
        examples[place] = examples[place]()
    return examples[place]


class Template:
    def __init__(self, subject: Subject, place: int) -> None:
        example = _made(subject.examples, place)
        if not isinstance(example, (tuple, list, Mapping)):
            example = (example,)
        positional, keywords = (
            ((), dict(example)) if isinstance(example, Mapping) else (example, {})
        )
        keywords.update(subject.known.get("keywords", {}))
        ours = parameters_of(subject.kernel)
        theirs = parameters_of(subject.reference) if callable(subject.reference) else ours
        names = list(ours if len(ours) >= len(positional) else theirs)[: len(positional)]
        names += [f"arg{i}" for i in range(len(names), len(positional))]
        self.defaults = {
            name: p.default
            for name, p in ours.items()
            if type(p.default) in _PLAIN and name in theirs and theirs[name].default == p.default
        }
        given = {*names, *list(theirs)[: len(positional)], *keywords}
        wanted = {
            **self.defaults,
            **{n: None for n in subject.options.get("params", ()) if n in ours},
        }
        keywords.update({n: ours[n].default for n in wanted if n not in given})

        self.leaves: Arguments = {}
        self.positional = [map_leaves(v, self._add, name) for name, v in zip(names, positional)]
        self.keywords = {name: map_leaves(v, self._add, name) for name, v in keywords.items()}
        self.weights = self._add_weights(subject)
        self.library = self._find_library()
        self.compared = subject.known.get("results")
        self.is_eager = subject.known.get("is_eager", False)

    def fresh(self, name: str) -> str:
        while name in self.leaves:
            name += "_"
        return name

    def _add(self, path: str, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) not in _PLAIN and not library_of(value):
            return value
        name = self.fresh(operand_name(path))
        self.leaves[name] = value
        return Leaf(name)

    def _add_weights(self, subject: Subject) -> dict[str, str]:
        """A module's parameters are operands: the operand for each path under `kernel` and
        `reference`."""
        ours, theirs = module_of(subject.kernel), module_of(subject.reference)
        if ours is None:
            return {}
        own = {p.removeprefix("_orig_mod."): (p, w) for p, w in ours.named_parameters()}
        names = {short: self._add(short, weight).name for short, (_, weight) in own.items()}
        paths = {f"kernel.{path}": names[short] for short, (path, _) in own.items()}
        other = {} if theirs is None else dict(theirs.named_parameters())
        if other and theirs is not ours:
            order = list(other) if other.keys() == own.keys() else list(own)
            if [w.shape for w in other.values()] != [own[short][1].shape for short in order]:
                raise BadExample(
                    f"the kernel's parameters ({', '.join(own)}) do not match "
                    f"the reference's ({', '.join(other)}), by name or in order"
                )
            paths.update({f"reference.{path}": names[short] for path, short in zip(other, order)})
        return paths

    def _find_library(self) -> Library:
        found = {name: library_of(value) for name, value in self.tensors().items()}
        if not found:
            raise BadExample("it holds no tensor: expected a tuple of arguments, or a dict")
        (first, library), *others = found.items()
        assert library
        for name, other in others:
            if other and other.name != library.name:
                raise BadExample(f"{first} is from {library.name}, but {name} from {other.name}")
        return library

    def tensors(self) -> Arguments:
        return {name: value for name, value in self.leaves.items() if library_of(value)}

    def build(self, arguments: Arguments) -> tuple[list[Any], Arguments]:
        """What `arguments` lacks stays as in the example."""

        def fill(_: str, item: Any) -> Any:
            if not isinstance(item, Leaf):
                return item
            return arguments.get(item.name, self.leaves[item.name])

        def filled(item: Any) -> Any:
            return fill("", item) if type(item) is Leaf else map_leaves(item, fill)

        return [*map(filled, self.positional)], {n: filled(v) for n, v in self.keywords.items()}

    def result_names(self, count: int) -> list[str]:
        names = ["out"] if count == 1 else [f"out{i}" for i in range(count)]
        return [name.replace("out", "result") if name in self.leaves else name for name in names]

    def gradient(self, name: str) -> str:
        return self.fresh(f"grad_{name}")
