"""What torch's own ops may do in a narrow dtype, beyond what a fused kernel may."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from .arrays import Array, is_float_array, largest_finite
from .noise import MODELLED
from .rounding import PRECISIONS, Rounding
from .spread import Spread
from .template import Arguments
from .wide import ADDED_PRODUCTS, PRODUCTS, Facts, Wide, facts_of, map_tensors, tensors_in

# Of a kernel whose steps are unknown, in roundings: a recurrence or a factorisation takes many.
_STEPS_IN_F32, _STEPS_IN_16_BITS = 2048, 16
HEADROOM = 16  # how far its intermediate values may lie above its results
CONVOLUTIONS = frozenset(["convolution", "convolution_backward"])
_ANY_PRODUCTS = PRODUCTS | ADDED_PRODUCTS | {"mul"}


def _in_f64(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return torch.float64 if value.is_floating_point else value
    return map_tensors(lambda tensor: tensor.to(_in_f64(tensor.dtype), copy=True), value)


class Eager(Wide):
    """Runs a composition of torch's ops in the case's dtypes, as if each op were exact.

    So each result may overflow or vanish, and a default such as an epsilon is that dtype's.
    """

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        facts, kwargs = facts_of(op), kwargs or {}
        if facts.is_view or not tensors_in(args):
            return op(*args, **kwargs)
        if facts.name == "floor_divide":  # it rounds its quotient first
            return op(*args, **kwargs)
        exact = op(*map(_in_f64, args), **{key: _in_f64(value) for key, value in kwargs.items()})
        result = op(*args, **kwargs)
        for tensor, values in zip(tensors_in(result), tensors_in(exact)):
            tensor.copy_(values)
        return result


class RoundingScalars(Eager):
    """So an epsilon may cancel an element exactly, where errors at random only come near."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        floats = [tensor for tensor in tensors_in(args) if tensor.is_floating_point()]
        if floats and facts_of(op).is_pointwise:
            args = [floats[0].new_tensor(a).item() if type(a) is float else a for a in args]
        return super().__torch_dispatch__(op, types, args, kwargs)


class OverflowingEarly(Wide):
    """Runs in the case's dtypes. A product may err by much of its value if its terms cancel, and a
    kernel may scale it sooner. So one in the upper half of f16's range may overflow."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        for product in tensors_in(result) if facts_of(op).name in _ANY_PRODUCTS else ():
            if product.dtype == torch.float16:
                product.mul_(2).div_(2)
        return result


class SpreadingSpecials(Wide):
    """An op without a model gives NaN for all that may hang on an operand that is not finite. So
    does a convolution, which may work on padded or transformed tiles."""

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        may_spread = facts.name in CONVOLUTIONS or facts.name not in MODELLED
        marks = [~tensor.isfinite() for tensor in tensors_in(args)] if may_spread else []
        result = op(*args, **kwargs)
        for tensor in (t for t in tensors_in(result) if t.is_floating_point() or t.is_complex()):
            for mark in marks:
                tensor.masked_fill_(mark if facts.is_pointwise else mark.any(), np.nan)
        return result


def _floats_in(arguments: Arguments) -> list[Array]:
    return [a for a in arguments.values() if isinstance(a, np.ndarray) and is_float_array(a)]


def swamps_one(rounding: Rounding, arguments: Arguments) -> bool:
    """Whether the data is so large that 1, added to it, may be rounded away."""
    return max(map(largest_finite, _floats_in(arguments)), default=0) * rounding.steps.unit >= 1


def unknown_errors(spread: Spread, rounding: Rounding, arguments: Arguments) -> float:
    """What an op without a model may add to each element. Its terms may cancel, and be near 1."""
    if spread.dtype not in PRECISIONS:
        return 0
    data = _floats_in(arguments)
    largest, *others = map(largest_finite, (spread.want, *data))
    if largest * HEADROOM > rounding.steps.largest:
        return np.inf
    steps = _STEPS_IN_F32 if rounding.steps.unit <= PRECISIONS["f32"].unit else _STEPS_IN_16_BITS
    terms = max([1, *(a.size / max(spread.want.size, 1) for a in data)])
    cancelled = min(max(others, default=0), 1) * math.sqrt(terms)
    return steps * rounding.steps.unit * max(largest, cancelled)
