"""One call that a test made into the module, and what its results were compared with."""

from __future__ import annotations

import contextlib
import copy
import math
import pickle
import random
import sys
from collections.abc import Mapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from .._examples.arrays import Array
from .._examples.template import module_of
from .._shipping.patches import Reach
from .._shipping.steps import leaves, rebuilt, result_leaves
from .frames import Call
from .values import Step, Value, is_tensor

_MOST_ELEMENTS = 1 << 27  # in one example
_OF_MEMORY = frozenset(
    "data_ptr stride strides as_strided empty empty_like new_empty empty_strided ctypes".split()
)


class Comparison(NamedTuple):
    other: Value
    wanted: Array  # a sample of it


def copy_of(value: Any) -> Any:
    if not is_tensor(value):
        return value
    if not hasattr(value, "detach"):
        return value.copy()
    return value.detach().clone().requires_grad_(value.requires_grad)


def holder_of(function: Any) -> Any:
    """The object whose state a call may read; None for a plain function."""
    if isinstance(function, MethodType):
        return None if isinstance(function.__self__, type) else function.__self__
    is_object = isinstance(type(function).__call__, FunctionType)
    return function if is_object and type(function).__module__ != "torch._ops" else None


def frozen(function: Any) -> Any:
    """As it is now, whatever the test goes on to do to its object."""
    with contextlib.suppress(Exception):
        return function if holder_of(function) is None else copy.deepcopy(function)
    return function


def _generators() -> bytes:
    states: list[Any] = [random.getstate(), np.random.get_state()]
    torch = sys.modules.get("torch")
    if torch:
        on_gpu = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states += [state.numpy().tobytes() for state in (torch.get_rng_state(), *on_gpu)]
    return pickle.dumps(states)


def _handles_memory(function: Any) -> bool:
    return not _OF_MEMORY.isdisjoint(Reach(function).words)


class KernelCall:
    def __init__(self, name: str, call: Call, step: Step) -> None:
        self.name, self.step = name, step
        self.left_out: str | None = None  # why it is no example
        self.comparisons: dict[tuple[str, int], Comparison] = {}  # by a Value's kind and place
        module = module_of(call.function)
        tensors = [t for t in leaves((call.args, call.kwargs)) if is_tensor(t)]
        tensors += [] if module is None else list(module.parameters())
        self._given = leaves((call.args, call.kwargs))
        if sum(math.prod(tensor.shape) for tensor in tensors) > _MOST_ELEMENTS:
            self.left_out = f"its tensors have more than the limit of {_MOST_ELEMENTS:,} elements"
        else:
            args, kwargs = rebuilt((call.args, call.kwargs), copy_of)
            self.example = Call(frozen(call.function), args, kwargs)
        self._generators = _generators()

    def finish(self, returned: Any, results: dict[int, Value], changed: list[int]) -> None:
        self.is_random = _generators() != self._generators
        self.results, self.changed = results, changed
        items = result_leaves(returned)
        # For each result: its number among those that a form has, and the argument that it is.
        counted = [p for p, v in enumerate(items) if is_tensor(v) or isinstance(v, (int, float))]
        self.numbers = {place: number for number, place in enumerate(counted)}
        self.aliases = {p: a for p in results for a in changed if items[p] is self._given[a]}
        self._given = []
        if not results and not changed:
            self.left_out = "it makes no tensor, and changes none"

    def compare(
        self, ours: Value, theirs: Value, wanted: Array, calls: Mapping[Any, KernelCall]
    ) -> None:
        """Of two functions of the module, the kernel is the one that handles memory, or the one
        that is given first."""
        other = calls.get(theirs.original.step)
        if other and other.name == self.name:
            return
        if other:
            is_taken = any(c.other.original.step is self.step for c in other.comparisons.values())
            is_plainer = _handles_memory(self.step.function) < _handles_memory(other.step.function)
            if is_taken or is_plainer:
                return
            if not other.comparisons:
                other.left_out = f"it is the reference of {self.name}"
        key = ours.original.kind, ours.original.place
        self.comparisons.setdefault(key, Comparison(theirs, wanted))
