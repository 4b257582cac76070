"""Errs after each op as torch's own kernel for it may, beyond what a fused kernel may."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import torch

from .arrays import Array, largest_finite
from .eager import HEADROOM
from .noise import SOFTMAXES, Noise, array_of
from .rounding import Precision
from .wide import Facts, facts_of, tensors_in

_HANG_ON_THE_RANK = frozenset(
    "linalg_pinv linalg_lstsq linalg_inv_ex _linalg_solve_ex _linalg_slogdet".split()
)
_GRID_GRADIENTS = frozenset(["grid_sampler_2d_backward", "grid_sampler_3d_backward"])
_GRID_PLACES = {"grid_sampler_2d": 1, "grid_sampler_3d": 1, **dict.fromkeys(_GRID_GRADIENTS, 2)}
_NEAREST, _BICUBIC = 1, 2  # modes of a grid's sampler
_CUBIC_TERMS = 4  # the size of the terms that cancel in a weight
_UNPOOLS = {"max_unpool2d": 2, "max_unpool3d": 3}  # the axes that an index spans
_STORES = frozenset([*_UNPOOLS, "index_put", "put", "scatter", "index_copy"])
_REDUCTIONS_BY_INDEX = {"index_reduce": torch.index_add, "scatter_reduce": torch.scatter_add}
_TRANSFORMS, _UNSCALED = frozenset(["_fft_c2c", "_fft_c2r", "_fft_r2c"]), 0
_PARTIAL_SUMS = 4  # how far one may lie above the norm of its terms


def _is_nearly_singular(matrices: Any, step: Precision) -> bool:
    """So that rounding decides which singular values count as 0."""
    values = torch.linalg.svdvals(matrices.nan_to_num())
    cut = values[..., :1] * (max(matrices.shape[-2:]) * HEADROOM * step.unit)
    return bool((values < cut).any())


def _near_the_edges(slack: float, x: Any, bins: int = 100, low: float = 0, high: float = 0) -> Any:
    """For each bin of `histc`, the elements that may enter or leave it by rounding."""
    x = x[x.isfinite()].sort().values
    low, high = (x[0], x[-1]) if low == high and len(x) else (low, high)
    edges, reach = torch.linspace(low, high, bins + 1).double(), slack * max(abs(low), abs(high))
    near = torch.searchsorted(x, edges + reach) - torch.searchsorted(x, edges - reach)
    near[[0, -1]] = 0  # whether an element counts at all is decided exactly
    return near[:-1] + near[1:]


def _displaced(grid: Any, slack: Any) -> Any:
    return grid + slack * (grid.abs().nan_to_num(0, 0) + 1)


def _across_the_pixels(slack: float, op: Any, place: int, args: Any, exact: Any) -> list[Any]:
    """How far a grid's rounding can move each result. Random errors may skip the next pixel."""
    grid = args[place]
    jumps = [torch.zeros_like(tensor) for tensor in exact]
    for along, share in itertools.product(torch.eye(grid.shape[-1]), (1, -1, 0.5, -0.5, 0.2, -0.2)):
        moved = _displaced(grid, along * share * slack)
        found = tensors_in(op(*args[:place], moved, *args[place + 1 :]))
        jumps = [j.fmax((a - b).abs()) for j, a, b in zip(jumps, found, exact)]
    return jumps


def _across_the_corners(slack: float, op: Any, args: Any) -> Any:
    """Each point takes its whole gradient to a pixel, so any of them may come or go alone."""
    incoming, image, grid, *others = args
    corners = torch.tensor(list(itertools.product((slack, -slack), repeat=grid.shape[-1])))
    grids = [_displaced(grid, corner) for corner in corners]
    masses = torch.stack([op(incoming.abs(), image, moved, *others)[0] for moved in grids])
    return (masses.amax(0) - masses.amin(0)).nan_to_num(0)


def _writes(name: str, args: Any, result: Any) -> Any:
    """How often a store by index writes each element; None if the order makes no difference."""
    aten, counts = torch.ops.aten, torch.zeros_like(result)
    if name in _UNPOOLS:
        places = args[1].flatten(-_UNPOOLS[name])
        ones = counts.new_ones(places.shape)
        return counts.flatten(-_UNPOOLS[name]).scatter_add(-1, places, ones).view(result.shape)
    if name in ("index_put", "put") and not any(arg is True for arg in args):
        return getattr(aten, name)(counts, args[1], torch.ones_like(args[2]), True)
    if name in ("scatter", "index_copy") and len(args) == 4 and torch.is_tensor(args[3]):
        add = aten.scatter_add if name == "scatter" else aten.index_add
        return add(counts, args[1], args[2], torch.ones_like(args[3]))
    return None


class EagerNoise(Noise):
    """An op may store a partial result or a scalar argument in the dtype, and one without a model
    may add operands to constants."""

    met_fraction = False

    def _scalar(self, argument: Any) -> Any:
        if type(argument) is not float or argument.is_integer():
            return argument
        self.met_fraction = True
        return argument * (1 + (-1) ** self.seed * self.gain * self.rounding.steps.unit)

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        if facts.is_pointwise:
            args = tuple(map(self._scalar, args))
        result = super().compute(op, facts, args, kwargs)
        if facts.name in _STORES and result.is_floating_point() and "reduce" not in kwargs:
            writes = _writes(facts.name, args, result)
            if writes is not None:  # any of several writes to one element may win
                result.masked_fill_(writes > 1, np.nan)
        elif facts.name in _TRANSFORMS and result.numel():
            self._overflow_before_scaling(op, args, result)
        return result

    def _overflow_before_scaling(self, op: Any, args: Any, result: Any) -> None:
        """An FFT is divided by its length only at the end. An infinity on the way spreads."""
        values, axes, _, last = args
        largest = op(values, axes, _UNSCALED, last).abs().amax(axes, keepdim=True)
        result.masked_fill_(2 * largest > self.largest_part(), np.nan)

    def _add_up(self, total: Array, norm: Array, terms: Array | float, step: Precision) -> None:
        super()._add_up(total, norm, terms, step)
        self._spoil(total, norm * np.minimum(np.sqrt(terms), _PARTIAL_SUMS))

    def largest_part(self) -> float:
        return self.rounding.steps.largest

    def _is_opened(self, op: Any, facts: Facts) -> bool:
        if facts.name in _GRID_PLACES:
            return False
        return super()._is_opened(op, facts) or facts.name in SOFTMAXES - {"_safe_softmax"}

    def _lose_a_subnormal_part(
        self, op: Any, args: Any, kwargs: Any, product: Array, step: Precision
    ) -> None:
        least = array_of(op(args[0].abs().clamp(max=1), *args[1:], **kwargs))
        self.dice.shift(product, abs(product) * np.minimum(step.least_step / least, 1))

    def _magnify_by_the_degree(self, degree: Any, values: Array, step: Precision) -> None:
        """Each step of a polynomial's recurrence magnifies the errors so far."""
        squares = array_of(torch.as_tensor(degree)) ** 2
        self.dice.shift(values, step.unit / self.gain * squares * np.maximum(abs(values), 1))

    def _add_up_pairs(self, classes: int, values: Array) -> None:
        """A loop over all pairs of classes may add one term again and again."""
        self.dice.shift(values, self.rounding.accumulator.unit * classes**2 / 8 * abs(values))

    def _misplace(self, op: Any, place: int, args: Any, results: Any, step: Precision) -> None:
        """A position in pixels is rounded, and may overflow."""
        slack, exact = self.gain * step.unit, tensors_in(op(*args))
        jumps = _across_the_pixels(slack, op, place, args, exact)
        if facts_of(op).name in _GRID_GRADIENTS and args[3] == _NEAREST and args[-1][0]:
            jumps[0] += _across_the_corners(slack, op, args)
        image, farthest = args[place - 1], largest_finite(array_of(args[place])) + 1
        for result, jump, right in zip(results, jumps, exact):
            result += jump.copysign(result - right)
            self._spoil(array_of(result), farthest * max(image.shape[2:]))

    def _cancel_neighbours(self, args: Any, slopes: Array, step: Precision) -> None:
        """The gradient of a grid is a difference of neighbours, in pixels."""
        incoming, image = (tensor.detach().nan_to_num(0, 0, 0).abs() for tensor in args[:2])
        largest = image.flatten(2).amax(2).view(*image.shape[:2], *[1] * (image.dim() - 2))
        terms = (incoming * largest).sum(1)[..., None] * torch.tensor(image.shape[:1:-1])
        weight = _CUBIC_TERMS if args[3] == _BICUBIC else 1
        self.dice.shift(slopes, step.unit * weight * array_of(terms))
        self._spoil(slopes, weight * array_of(terms))
        slopes[np.isnan(array_of(args[2]))] = np.nan  # no slope is right at a NaN

    def _lose_the_rank(self, name: str, results: list[Any]) -> None:
        """Pivots must stay valid. Callers may raise for a failure, so only some runs report one."""
        for tensor in results:
            if tensor.is_floating_point():
                tensor.fill_(np.nan)
            elif name == "linalg_lstsq":  # its rank
                tensor.fill_(-1)
        if name.endswith("_ex") and self.seed % 2:
            results[-1].fill_(1)

    def _opaque(self, op: Any, facts: Facts, args: Any, kwargs: Any, step: Precision) -> Any:
        name, result = facts.name, super()._opaque(op, facts, args, kwargs, step)
        if name in _GRID_PLACES and self.seed == 0:
            self._misplace(op, _GRID_PLACES[name], args, tensors_in(result), step)
        if name in ("prod", "cumprod") and not facts.mutates:
            self._lose_a_subnormal_part(op, args, kwargs, array_of(result), step)
        elif name in _REDUCTIONS_BY_INDEX and args[4] in ("sum", "mean") and not facts.mutates:
            start, dim, index, terms = args[:4]
            mass = _REDUCTIONS_BY_INDEX[name](start.abs(), dim, index, terms.abs())
            self._spoil(array_of(result), array_of(mass))
        elif name == "histc":
            result += _near_the_edges(self.gain * step.unit, *args, **kwargs)
        elif "_polynomial_" in name:
            self._magnify_by_the_degree(args[1], array_of(result), step)
        elif name.startswith("multilabel_margin_loss"):
            scores = args[name.endswith("backward")]
            self._add_up_pairs(math.prod(scores.shape[-1:]), array_of(tensors_in(result)[0]))
        elif name in _GRID_GRADIENTS and args[1].numel():
            self._cancel_neighbours(args, array_of(result[1]), step)
        elif name in _HANG_ON_THE_RANK and _is_nearly_singular(args[0], step):
            self._lose_the_rank(name, tensors_in(result))
        elif name == "geqrf" and _is_nearly_singular(args[0][..., : args[0].shape[-2]], step):
            self._lose_the_rank(name, tensors_in(result))  # rounding alone makes a reflector
        return result

    def constant_within(self, op: Any, args: Any) -> float:
        given = zip(op._schema.arguments, args)
        numbers = [abs(v) for a, v in given if str(a.type) in ("number", "float")]
        if not facts_of(op).is_pointwise:  # one element may be taken from another
            floats = [t for t in tensors_in(args) if t.is_floating_point() and t.numel()]
            numbers += [float(tensor.detach().abs().max()) for tensor in floats]
        # The backward error of a factorisation grows with the matrix.
        order = max(args[0].shape[-2:], default=1) if "linalg_" in facts_of(op).name else 1
        return float(max([1, *filter(np.isfinite, numbers)])) * math.sqrt(order)
