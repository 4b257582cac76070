"""The bounds of one output, from its errors in noisy runs of the reference."""

from __future__ import annotations

import numpy as np

from .arrays import Array, is_float, largest_finite
from .rounding import PRECISIONS

_SIGMAS = 8  # a right kernel errs by about a third of the model's sigma
_SIGMAS_OF_FEW_RUNS = 4
_ENOUGH_RUNS, _ENOUGH_RUNS_FOR_A_NORM = 8, 4
_COARSE_MARGIN, _LIKE_MARGIN = 1.5, 4
_GROSS, _GROSS_OF_ENOUGH_RUNS = 30, 2


def rounding_bound(want: Array, dtype: str) -> Array:
    """An ULP of the result, which needs no noisy run."""
    if dtype not in PRECISIONS:
        return np.zeros(want.shape)
    precision = PRECISIONS[dtype]
    size = np.where(np.isfinite(want), abs(want), 0)
    return np.asarray(2 * precision.unit * size + precision.least_step)


def _mean_square(errors: list[Array]) -> Array:
    return np.asarray(sum(map(np.square, errors)) / len(errors))


def _reach(fine: list[Array], coarse: list[Array]) -> Array:
    """Coarser runs show the jumps that a kernel may just reach, and that fine runs rarely do."""
    sigmas = _SIGMAS if len(fine) >= _ENOUGH_RUNS else _SIGMAS_OF_FEW_RUNS
    reach: Array = sigmas * np.sqrt(_mean_square(fine)) if fine else np.zeros(())
    return np.maximum(reach, _COARSE_MARGIN * np.max(np.abs(coarse), axis=0)) if coarse else reach


class Spread:
    def __init__(self, want: Array, dtype: str, floor: Array) -> None:
        """`floor` is the least bound of each element, and infinite where any value passes."""
        self.want, self.dtype, self.floor = want, dtype, floor
        self.fine: list[Array] = []
        self.coarse: list[Array] = []

    def error_of(self, values: Array) -> Array:
        agree = (values == self.want) | (np.isnan(values) & np.isnan(self.want))
        error = np.subtract(values, self.want, dtype=np.float64)
        return np.where(agree, 0, np.where(np.isnan(error), np.inf, error))

    def allow_any_value(self) -> None:
        self.floor = np.full(self.want.shape, np.inf)

    def allow_any_value_at(self, marks: Array) -> None:
        self.floor = np.where(marks, np.inf, self.floor)

    def allow_like(self, error: Array) -> None:
        """Where a right kernel errs beyond the bounds, another may do so at any other element."""
        beyond = np.abs(error[np.isfinite(error) & (np.abs(error) > self.bound())])
        self.floor = self.floor + _LIKE_MARGIN * beyond.max(initial=0)

    def bound(self) -> Array:
        if self.dtype in PRECISIONS:
            return np.asarray(self.floor + _reach(self.fine, self.coarse))
        # Integers and 8-bit floats move by whole steps, so the farthest that was seen is the bound.
        seen = np.max(np.abs([self.floor, *self.fine, *self.coarse]), axis=0)
        return np.asarray(seen * 1.01 if is_float(self.dtype) else seen)

    def misses(self, got: Array, bound: Array) -> Array:
        error = np.abs(self.error_of(got))
        if self.dtype in PRECISIONS:
            overflows = np.abs(self.want) + bound > PRECISIONS[self.dtype].largest
            error[overflows & (got * self.want == np.inf)] = 0
        return error > bound

    def holds_picks(self) -> bool:
        """As indices, or as a permutation matrix."""
        is_matrix = np.array_equal(np.unique(self.want), [0, 1])
        return self.dtype in ("i32", "i64") or is_matrix

    def is_changed_outright(self, error: Array) -> bool:
        return bool(0 < largest_finite(self.want) / 8 < np.abs(error).max(initial=0))

    def is_wild(self) -> bool:
        """By rounding alone, so that a few runs say little about the next."""
        return any(map(self.is_changed_outright, self.fine))

    def is_grossly_wrong(self, got: Array, bound: Array) -> bool:
        """Small elements are left out, since an exponential gives their errors long tails."""
        margin = (
            _GROSS if len(self.fine) < _ENOUGH_RUNS or self.is_wild() else _GROSS_OF_ENOUGH_RUNS
        )
        return bool(self.misses(got, margin * bound + largest_finite(self.want) / 100).any())

    def is_wrong_as_a_whole(self, got: Array, bound: Array) -> bool:
        """The norm of the error is known from fewer runs than that of each element is."""
        live = np.isfinite(bound)
        norms = [
            np.linalg.norm(errors[live]) for errors in (self.error_of(got), self.floor, *self.fine)
        ]
        is_known = len(self.fine) >= _ENOUGH_RUNS_FOR_A_NORM
        return bool(
            is_known and norms[0] > _SIGMAS * max(norms[1:]) and self.misses(got, bound).any()
        )

    def common_error(self, got: Array | None, unit: float) -> tuple[float, float]:
        """The relative error that all elements share, and its bound. Many elements show one that
        lies well within the bound of each."""
        if self.dtype not in PRECISIONS or not self.fine:
            return 0, np.inf
        variance = _mean_square(self.fine) + np.square(self.floor)
        largest = PRECISIONS[self.dtype].largest / 2
        live = (np.abs(self.want) < largest) & np.isfinite(self.bound()) & (variance > 0)
        weight = self.want[live] / variance[live]
        weight /= weight @ self.want[live]
        if not live.any() or not np.isfinite(weight).all():
            return 0, np.inf
        fine, coarse = ([weight @ e[live] for e in errors] for errors in (self.fine, self.coarse))
        error = 0 if got is None else weight @ self.error_of(got)[live]
        # Constants are rounded too, and a conversion may cut instead of rounding.
        shared = (
            2 * unit
            + np.abs(weight) @ np.minimum(self.floor, PRECISIONS[self.dtype].least_step)[live]
        )
        return abs(float(error)), float(shared + _reach(fine, coarse))
