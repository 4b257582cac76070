"""Runs a torch reference in f64, and errs after each op as a right kernel might.

The spread of an element over such runs is its bound. ops/README.md has the model.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table

from .arrays import Array, largest_finite
from .perturb import Dice
from .picks import PICKS, OtherPicks
from .rounding import F32, Precision, Rounding
from .wide import PRODUCTS, Facts, map_tensors, tensors_in

# Results are copies of operands' elements, or constants.
_EXACT = frozenset(
    """_to_copy clone copy contiguous cat stack flip roll repeat repeat_interleave index
    index_select gather take embedding masked_select masked_fill masked_scatter where tril triu
    constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    index_copy index_fill select_backward slice_backward select_scatter slice_scatter
    diagonal_backward diag_embed unfold_copy pixel_shuffle pixel_unshuffle im2col fill zero zeros
    zeros_like new_zeros ones ones_like new_ones full full_like new_full scalar_tensor eye
    lift_fresh_copy neg abs sign sgn copysign relu clamp clamp_min clamp_max hardtanh threshold
    threshold_backward hardtanh_backward maximum minimum fmax fmin max min amax amin aminmax sort
    topk median kthvalue cummax cummin round floor ceil trunc nan_to_num max_pool2d_with_indices
    max_pool3d_with_indices adaptive_max_pool2d convert_element_type eq ne lt le gt ge isnan isinf
    isneginf isposinf argmax argmin any all nonzero _local_scalar_dense logical_not logical_and
    logical_or searchsorted bucketize""".split()
)
_DIFFERENCES = frozenset("add sub rsub".split())
_ARITHMETIC = frozenset("mul div reciprocal arange linspace".split())
_FUNCTIONS = frozenset("exp exp2 sqrt rsqrt pow sigmoid sinh cosh tan atan atan2 erfc".split())
# Kernels make these from others, such as tanh from exp, which loses what is small beside 1.
_FUNCTIONS_NEAR_ONE = frozenset("log log2 log10 log1p expm1 tanh erf sin cos".split())
_SUMS = frozenset("sum nansum mean cumsum".split())
_SCATTERED_SUMS = frozenset("index_add scatter_add index_put _unsafe_index_put scatter".split())
SOFTMAXES = frozenset("_softmax _safe_softmax _log_softmax".split())
_SPREADS = frozenset("var var_mean std std_mean".split())
_WHOLE = _SPREADS | frozenset("prod cumprod linalg_vector_norm".split())
MODELLED = _EXACT.union(
    _DIFFERENCES, _ARITHMETIC, _FUNCTIONS, _FUNCTIONS_NEAR_ONE, _SUMS, _SCATTERED_SUMS, SOFTMAXES
).union(_WHOLE, PRODUCTS)

_CHUNK = 64  # steps of a scan that a kernel takes together


def _softmax_backward(gradient: Any, probability: Any, dim: int, _: Any) -> Any:
    """It uses the gradient twice, as flash attention gets the second term by another route. torch
    on CUDA rounds the first term before it subtracts."""
    return gradient * probability - probability * (gradient * probability).sum(dim, keepdim=True)


def _whole_quotient(a: Any, b: Any, rounding_mode: str | None = "floor") -> Any:
    """The quotient is rounded first, and may so reach the next whole number."""
    return getattr(torch, rounding_mode)(a / b) if rounding_mode else a / b


_OPENED: dict[Any, Callable[..., Any]] = {
    **decomposition_table,
    torch.ops.aten._softmax_backward_data.default: _softmax_backward,
    torch.ops.aten.div.Tensor_mode: _whole_quotient,
    torch.ops.aten.div.Scalar_mode: _whole_quotient,
    torch.ops.aten.floor_divide.default: _whole_quotient,
    torch.ops.aten.round.decimals: lambda x, decimals: (x * 10.0**decimals).round()
    / 10.0**decimals,
}


def _key(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def array_of(tensor: Any) -> Array:
    values: Array = tensor.detach().numpy()
    return values


def _is_wide(tensor: Any) -> bool:
    return bool(tensor.dtype == torch.float64)


def _on_floats(change: Callable[[Any], Any], items: Any) -> Any:
    return map_tensors(lambda tensor: change(tensor) if _is_wide(tensor) else tensor, items)


def _terms(name: str, args: Any, result: Any) -> float:
    """How many make one element of a sum or a product."""
    first = args[0]
    if name == "convolution_backward":
        return float(first.numel() / max(first.shape[1], 1) + args[2].numel())
    if name == "convolution":
        return float(args[1].numel() / max(len(args[1]), 1))
    if name in PRODUCTS or name in ("cumsum", "cumprod"):
        return float(first.shape[-1 if name in PRODUCTS else args[1]]) if first.dim() else 1.0
    return float(first.numel() / max(result.numel(), 1))


class Noise(OtherPicks):
    def __init__(
        self,
        rounding: Rounding,
        seed: int,
        gain: float,
        incoming: float = 1,
        backward_sums: dict[str, Array] | None = None,
    ) -> None:
        """`incoming` is the largest incoming gradient. Runs hand `backward_sums` on to the next."""
        super().__init__(seed)
        self.rounding, self.gain, self.incoming = rounding, gain, incoming
        self.backward_sums = {} if backward_sums is None else backward_sums
        self.sums_met = 0
        self.random = np.random.default_rng(seed)
        # In a kernel, equal numbers round alike if they take one route, and apart if not.
        self.dice = Dice(seed, gain=gain, by_value=seed % 2 == 0)
        self.largest_maximum = 0.0  # that was subtracted from itself
        self.lse_size = 0.0  # the same, once an exponential has followed
        self.data: set[int] = set()  # the storages that hang on the call's operands
        self.exponentials: set[int] = set()  # their storages
        self.log_decays: dict[Any, Array] = {}  # over the last chunk, by the factor's shape
        self.product_sizes: dict[int, tuple[Any, Any]] = {}  # the product, and its terms' norm

    def take(self, tensors: list[Any]) -> None:
        self.data.update(map(_key, tensors))

    def follow(self, source: Any, result: Any) -> None:
        for tensor in tensors_in(result):
            (self.data.add if _key(source) in self.data else self.data.discard)(_key(tensor))

    def _round(self, values: Array, precision: Precision, largest: float) -> None:
        self.dice.round(values, precision, largest, self.incoming if self.in_backward else 1)

    def _rounded(self, tensor: Any, precision: Precision) -> Any:
        copy = tensor.clone()
        self._round(array_of(copy), precision, precision.largest)
        return copy

    def _recomputed(self, tensor: Any) -> Any:
        """A backward pass may get a product anew, and with another error, at each use."""
        if _key(tensor) not in self.product_sizes:
            return tensor
        norm = self.product_sizes[_key(tensor)][1]
        copy = tensor.clone()
        size = norm.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        self.dice.shift(array_of(copy), array_of(size) * self.rounding.factors.unit)
        return copy

    def largest_part(self) -> float:
        """That a sum or a product can hold on its way."""
        return max(self.rounding.accumulator.largest, F32.largest)

    def _spoil(self, result: Array, part: Array) -> None:
        """Where a part of a finite result overflows, some order of the work gives NaN."""
        np.copyto(result, np.nan, where=(part > self.largest_part()) & np.isfinite(part))

    def _add_up(self, total: Array, norm: Array, terms: Array | float, step: Precision) -> None:
        """Each term was rounded. A plain loop's errors add as its length if its terms repeat."""
        unit = self.rounding.accumulator.unit
        drift = terms / 8 if self.dice.by_value else np.sqrt(terms)
        lean = self.random.uniform(-self.gain, self.gain) * unit * drift / 2
        self.dice.shift(total, norm * (step.unit + unit * (np.sqrt(terms) + drift)))
        self.dice.shift(total, np.abs(total) * unit * drift)
        total *= 1 + lean
        self._spoil(total, norm)

    def _sum_by_another_route(self, total: Array) -> None:
        """A fused backward pass gets its sums in closed form, so they cancel no error of their
        terms. That of the run before stands for one."""
        self.sums_met += 1
        key, own = f"{self.sums_met} {total.shape}", total.copy()
        total[...] = self.backward_sums.get(key, own)
        self.backward_sums[key] = own

    def _sum(self, op: Any, name: str, args: Any, kwargs: Any, step: Precision) -> Any:
        is_product = name in PRODUCTS
        if is_product:
            step = self.rounding.factors
            args = _on_floats(lambda factor: self._rounded(factor, step), args)
        squares = op(*_on_floats(torch.square, args), **kwargs)
        result = op(*args, **kwargs)
        for total, square in zip(tensors_in(result), tensors_in(squares)):
            if not _is_wide(total):
                continue
            terms = _terms(name, args, total)
            norm = (square / max(terms, 1) if name == "mean" else square).sqrt_()
            self._add_up(array_of(total), array_of(norm), terms, step)
            if is_product and self.in_backward and norm.stride() == total.stride():
                self.product_sizes[_key(total)] = total, norm
            if name == "sum" and self.in_backward:
                self._sum_by_another_route(array_of(total))
        return result

    def _scattered_sum(self, op: Any, args: Any, kwargs: Any, step: Precision) -> Any:
        """Atomic additions round at every step. Elements that get no term stay as they are."""
        adds = "add" in str(op) or any(arg is True for arg in args) or kwargs.get("reduce")
        if not adds or not _is_wide(args[0]):
            return op(*args, **kwargs)
        mass, terms = (
            array_of(op(torch.zeros_like(args[0]), *_on_floats(change, args[1:]), **kwargs))
            for change in (torch.abs, torch.ones_like)
        )
        result = op(*args, **kwargs)
        total = array_of(result)
        size = np.abs(mass) + np.abs(total)
        self.dice.shift(total, step.unit * np.sqrt(np.abs(terms)) * size)
        self._spoil(total, size / 2)  # the terms of one sign may all come first
        return result

    def _softmax(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        """Kernels take x - lse, with each held in f32."""
        result, scores = op(*args, **kwargs), args[0]
        if result.numel() == 0 or result.dim() == 0:
            return result
        size = array_of(scores.abs() + scores.amax(args[1], keepdim=True).abs())
        error = np.zeros(result.shape)
        error += self.dice.chances(array_of(scores)) * np.nan_to_num(size, posinf=0) * 2
        error += self.random.uniform(-self.gain, self.gain) * (4 + scores.shape[args[1]] / 8)
        error *= self.rounding.accumulator.unit
        error += self.dice.chances(array_of(scores)) * self.rounding.function_unit
        values = array_of(result)
        values[...] = values + error if name == "_log_softmax" else values * np.exp(error)
        return result

    def _difference(self, op: Any, args: Any, kwargs: Any) -> Any:
        """A kernel may scale the two sides first, or fuse one with its product."""
        if kwargs.get("alpha", args[2] if len(args) > 2 else 1) != 1:  # that product is rounded too
            at = 0 if "rsub" in str(op) else 1
            scaled = _on_floats(lambda term: self._rounded(term, self.rounding.steps), args[at])
            args = (*args[:at], scaled, *args[at + 1 :])
        first = np.abs(array_of(args[0])) if isinstance(args[0], torch.Tensor) else abs(args[0])
        result = op(*args, **kwargs)
        if _is_wide(result):
            values = array_of(result)
            self.dice.shift(values, self.rounding.accumulator.unit * first * (values != 0))
            cancelled = np.broadcast_to(first, values.shape)[values == 0]
            self.largest_maximum = max(self.largest_maximum, largest_finite(cancelled))
        return result

    def _quotient(self, op: Any, args: Any, kwargs: Any) -> Any:
        """It may end a softmax that is written out, which a kernel takes as exp(x - lse)."""
        result = op(*args, **kwargs)
        if self.lse_size and _is_wide(result):
            values = array_of(result)
            chance = self.dice.chances(values) + self.random.uniform(-self.gain, self.gain)
            values *= np.exp(chance * self.lse_size * self.rounding.accumulator.unit)
        return result

    def _function(self, op: Any, facts: Facts, args: Any, kwargs: Any) -> Any:
        if facts.name in ("exp", "exp2"):
            self.lse_size = self.largest_maximum
        if isinstance(args[0], torch.Tensor) and _is_wide(args[0]):
            argument = args[0] if facts.mutates else args[0].clone()
            self._round(array_of(argument), self.rounding.accumulator, np.inf)
            args = (argument, *args[1:])
        result = op(*args, **kwargs)
        if _is_wide(result):
            values = array_of(result)
            near_one = self.rounding.loses_small_values and facts.name in _FUNCTIONS_NEAR_ONE
            self.dice.shift(values, self.rounding.function_unit * (np.abs(values) + near_one / 2))
        return result

    def _decayed(self, op: Any, args: Any, kwargs: Any) -> Any:
        """A chunked scan takes a run of factors exp(g) as differences of a running sum of g."""
        result = op(*args, **kwargs)
        for factor in filter(_is_wide, tensors_in(args)):
            if _key(factor) not in self.exponentials:
                continue
            values, before = array_of(factor), self.log_decays.get(factor.shape)
            with np.errstate(all="ignore"):
                size = np.nan_to_num(np.abs(np.log(values)), posinf=0)
            if before is not None:
                error = self.dice.chances(size) * before * self.rounding.accumulator.unit
                array_of(result)[...] *= 1 + error
                size += before * (1 - 1 / _CHUNK)
            self.log_decays[factor.shape] = size
        return result

    def constant_within(self, op: Any, args: Any) -> float:
        """The largest that an op without a model may add its operands to."""
        return 0

    def _miss_the_mean(self, result: Any, name: str, args: Any) -> None:
        """A mean that is rounded gives even equal values a variance."""
        spread = array_of(result)
        size = array_of(args[0].abs().mean(args[1] if len(args) > 1 else None)).reshape(
            spread.shape
        )
        steps = 2 + _terms(name, args, result) / 8
        error = np.square(steps * self.dice.chances(size) * self.rounding.accumulator.unit * size)
        spread[...] = spread + error if name.startswith("var") else np.sqrt(spread**2 + error)

    def _opaque(self, op: Any, facts: Facts, args: Any, kwargs: Any, step: Precision) -> Any:
        """What cancels inside it shows only through its operands."""
        self.met_unknown_op |= facts.name not in _WHOLE
        kept = int(facts.mutates)
        size = 0 if facts.name in _WHOLE else self.constant_within(op, args)

        saved = tensors_in(args[2:]) if self.in_backward else []
        masks = {id(tensor) for tensor in saved if ((tensor == 0) | (tensor == 1)).all()}

        def shaken(operand: Any) -> Any:
            if id(operand) in masks:  # the op may refuse any other value
                return operand
            copy = self._rounded(operand, step)
            if size:
                self.dice.shift(array_of(copy), step.unit * size)
            return copy

        result = op(*args[:kept], *_on_floats(shaken, args[kept:]), **kwargs)
        if facts.name in _SPREADS and args[0].numel():
            self._miss_the_mean(tensors_in(result)[0], facts.name, args)
        for tensor in filter(_is_wide, tensors_in(result)):
            values, unit = array_of(tensor), self.rounding.accumulator.unit
            terms = _terms(facts.name, args, tensor) if facts.name in _WHOLE else 8
            self.dice.shift(values, unit * (2 + terms / 8) * np.abs(values))
            if facts.name in ("prod", "cumprod") and not kept:
                factors = args[0].abs().nan_to_num(posinf=1).clamp(min=1)
                self._spoil(values, array_of(op(factors, *args[1:], **kwargs).nan_to_num()))
            if facts.name not in _WHOLE and not facts.is_pointwise and values.size:
                self.dice.shift(values, 8 * unit * float(np.abs(np.nan_to_num(values)).mean()))
        return result

    def _inexact(self, op: Any, facts: Facts, args: Any, kwargs: Any, step: Precision) -> Any:
        name = facts.name
        if name in _SUMS or name in PRODUCTS:
            return self._sum(op, name, args, kwargs, step)
        if name in SOFTMAXES:
            return self._softmax(op, name, args, kwargs)
        if name in _DIFFERENCES:
            return self._difference(op, args, kwargs)
        if name in _FUNCTIONS or name in _FUNCTIONS_NEAR_ONE:
            return self._function(op, facts, args, kwargs)
        if name in ("div", "reciprocal"):
            return self._quotient(op, args, kwargs)
        if name == "mul" and self.exponentials and not self.in_backward:
            return self._decayed(op, args, kwargs)
        if name in _ARITHMETIC:
            return op(*args, **kwargs)
        return self._opaque(op, facts, args, kwargs, step)

    def _is_opened(self, op: Any, facts: Facts) -> bool:
        """A fused op that is rounded only at its end hides the cancellation inside it."""
        return op in _OPENED and facts.name not in MODELLED

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        operands = tensors_in(args)
        is_data = any(_key(tensor) in self.data for tensor in operands)
        has_floats = any(map(_is_wide, operands))
        if is_data and has_floats and self._is_opened(op, facts):
            with self:
                result = _OPENED[op](*args, **kwargs)
            if result is not NotImplemented:
                return result
        if self.product_sizes:
            if facts.mutates:
                self.product_sizes.pop(_key(args[0]), None)
            elif facts.name in ("_to_copy", "clone") and _key(args[0]) in self.product_sizes:
                copy = self._copy_product(op, args[0], kwargs)
                if copy is not None:
                    return copy
            args = _on_floats(self._recomputed, args)

        # Tables of positions and the like are made in f32, whatever the data's dtype.
        step = self.rounding.steps if is_data else self.rounding.accumulator
        is_exact = facts.name in _EXACT or not (has_floats or facts.name == "div")
        if facts.name in _SCATTERED_SUMS:
            result, is_exact = self._scattered_sum(op, args, kwargs, step), True
        elif facts.name in PICKS:  # rounding makes new ties
            result = super().compute(op, facts, args, kwargs)
        elif is_exact or not is_data and _is_whole(op, facts, args, kwargs):
            result, is_exact = op(*args, **kwargs), True
        else:
            result = self._inexact(op, facts, args, kwargs, step)
        for tensor in tensors_in(result):
            (self.data.add if is_data else self.data.discard)(_key(tensor))
            is_exponential = facts.name in ("exp", "exp2")
            (self.exponentials.add if is_exponential else self.exponentials.discard)(_key(tensor))
            if not is_exact and _is_wide(tensor):
                self._round(array_of(tensor), step, max(step.largest, self.largest_part()))
        return result

    def _copy_product(self, op: Any, product: Any, kwargs: Any) -> Any:
        norm = self.product_sizes[_key(product)][1]
        copy = op(product, **kwargs)
        if not _is_wide(copy):
            return None
        view = norm.as_strided(product.shape, product.stride(), product.storage_offset())
        self.product_sizes[_key(copy)] = copy, torch.empty_like(copy).copy_(view)
        self.data.add(_key(copy))
        return copy


def _is_whole(op: Any, facts: Facts, args: Any, kwargs: Any) -> bool:
    """Constants that are whole numbers may be counts or positions, which must stay exact."""
    copies = map_tensors(torch.clone, args) if facts.mutates else args
    floats = filter(_is_wide, tensors_in(op(*copies, **kwargs)))
    return all(bool((tensor == tensor.round()).all()) for tensor in floats)
