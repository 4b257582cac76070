"""What is noted of a test's tensors: how each came about, and a mark of its values."""

from __future__ import annotations

import math
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._examples.arrays import Array, Unsupported, library_of
from .._examples.template import module_of
from .._shipping.steps import rebuilt

_MOST_MARKED = 1 << 18  # elements; of a larger tensor, a sample
_AGREEMENT = 0.1  # looser than any test's tolerance, as a share of the values' RMS
_COPIES = frozenset(
    """clone detach contiguous cpu cuda to type type_as float double half bfloat16 numpy
    requires_grad_ __array__ data""".split()
)


def sample_of(tensor: Any) -> Array:
    library = library_of(tensor)
    assert library
    step = math.prod(tensor.shape) // _MOST_MARKED | 1
    return library.values(tensor.reshape(-1)[::step]).astype(np.float64) + 0.0


def agree(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    finite = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        error, size = (np.linalg.norm(v[finite]) for v in (first - second, second))
    return bool(finite.any() and error <= _AGREEMENT * size)


def mark_of(tensor: Any) -> object:
    """Equal for equal shapes and values, whatever the dtype, the layout and the device."""
    try:
        return tuple(tensor.shape), zlib.crc32(sample_of(tensor).tobytes())
    except Unsupported:
        return id(tensor)


def name_of(function: Any) -> str:
    """A property of a tensor reaches a torch function mode as its `__get__`."""
    name = getattr(function, "__name__", "")
    return str(getattr(function.__self__, "__name__", name) if name == "__get__" else name)


@dataclass(eq=False)
class Step:
    """One call. It holds no tensor, but a Value for each."""

    function: Any
    arguments: Any  # the positional ones, and the keywords
    weights: dict[str, Value]  # of a module
    is_torch: bool = False  # so it is no function of the user's
    follows_escape: bool = False  # Python had read some tensor's values, and may have passed them
    gives_one: bool = False  # it returned one tensor, and nothing else

    @property
    def is_copy(self) -> bool:
        return self.is_torch and name_of(self.function) in _COPIES


@dataclass(eq=False)
class Value:
    mark: object
    dtype: str
    step: Step | None = None
    kind: str = "result"  # or "operand", if the step wrote into it
    place: int = 0
    had_gradient: bool = False
    is_from_kernel: bool = False  # by any way

    def lineage(self) -> Iterator[Value]:
        """Itself, what it is a copy of, and so on."""
        value: Any = self
        while isinstance(value, Value):
            yield value
            value = value.step and value.step.is_copy and value.step.arguments[0][0]

    @property
    def original(self) -> Value:
        return list(self.lineage())[-1]


@dataclass
class Values:
    by_tensor: dict[int, tuple[weakref.ref[Any], Value]] = field(default_factory=dict)

    def put(self, tensor: Any, **how: Any) -> Value:
        value = Value(mark_of(tensor), str(tensor.dtype), **how)
        self.by_tensor[id(tensor)] = weakref.ref(tensor), value
        if getattr(tensor, "grad_fn", None) is not None:
            tensor.register_hook(lambda _: setattr(value, "had_gradient", True))
        return value

    def of(self, tensor: Any) -> Value:
        """One that was changed unseen is a new value."""
        holder, value = self.by_tensor.get(id(tensor), (None, None))
        if holder and value and holder() is tensor and value.mark == mark_of(tensor):
            return value
        return self.put(tensor)

    def step(self, function: Any, args: Any, kwargs: Any, **how: Any) -> Step:
        arguments = rebuilt((args, kwargs), lambda v: self.of(v) if is_tensor(v) else v)
        module = module_of(function)
        held = [] if module is None else [*module.named_parameters(), *module.named_buffers()]
        return Step(function, arguments, {path: self.of(tensor) for path, tensor in held}, **how)


def is_tensor(value: Any) -> bool:
    return library_of(value) is not None and not isinstance(value, np.generic)
