"""Widens the bounds of one case, step by step, until the kernel's results pass or cannot."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .arrays import Array, is_float
from .eager import (
    CONVOLUTIONS,
    HEADROOM,
    Eager,
    OverflowingEarly,
    RoundingScalars,
    SpreadingSpecials,
    swamps_one,
    unknown_errors,
)
from .eager_noise import EagerNoise
from .noise import SOFTMAXES, Noise
from .picks import PICKS, SELECTIONS, OtherPicks
from .reference import Case, Reference, Results
from .rounding import PRECISIONS, TF32, Rounding
from .spread import Spread
from .unfilled import TooCostly
from .wide import ADDED_PRODUCTS, PRODUCTS, Wide

_COARSE_GAIN = 4
# Fine and coarse runs, in all, after each step.
_STEPS = ((2, 0), (2, 1), (4, 1), (8, 2), (8, 4), (16, 4), (24, 12))
_SHORT_SURVEY = _STEPS[2]
# The step at which the sensitivity is taken, for references up to each cost in elements.
_SURVEYS = {1 << 19: _STEPS[4], 1 << 23: _SHORT_SURVEY, math.inf: _STEPS[1]}
_ELEMENTS_OF_A_CALL = 1000
# Where a small error may make a result jump, which only some runs show.
_JUMPS = SELECTIONS | frozenset(
    """round floor ceil trunc sign sgn abs lt le gt ge eq ne threshold_backward hardtanh_backward
    leaky_relu_backward remainder fmod floor_divide searchsorted bucketize
    round_decimals""".split()
)
_MOST_ELEMENTS = 1 << 26  # in all the runs of one case
_MOST_ELEMENTS_OWED = 1 << 29  # at a benchmark's own shapes, for which no smaller case stands in
_HOPELESS_COMMON_EXCESS = 1.3
_OTHER_PICKS = _EAGER_RUNS = 12
_TIES_SEEN_AFTER = 3


class Widening:
    def __init__(
        self, reference: Reference, case: Case, floors: Results, got: Results | None
    ) -> None:
        """`floors` are the least bounds."""
        assert case.trace
        self.reference, self.got, self.trace = reference, got, case.trace
        self.arguments, self.dtypes, self.runs = case.arguments, case.dtypes, case.errors
        self.spreads = {
            name: Spread(values.reshape(-1), case.dtypes[name], floors[name].reshape(-1))
            for name, values in case.want.items()
        }
        template, form = reference.function.template, reference.form
        self.gradients = {template.gradient(name): name for name in form.differentiated}
        incoming = (case.arguments.get(template.gradient(name)) for name in form.results)
        sizes = (np.abs(values[np.isfinite(values)]) for values in incoming if values is not None)
        self.largest_incoming = max((float(size.max(initial=0)) for size in sizes), default=0)
        self.has_products = bool(self.trace.names & (PRODUCTS | ADDED_PRODUCTS))
        self.allowed: list[Results] = []  # errors that count whatever the rounding
        self.bounds: Results = {}
        self.common_bounds: dict[str, float] = {}
        self.has_common_bounds, self.common_excess = True, 0.0
        self.allowed_tf32 = False

    def _errors(self, mode: Wide | None, native: bool = False) -> Results:
        """Empty if the run strays so far that the reference refuses it."""
        with contextlib.suppress(Exception):
            found = self.reference(self.arguments, self.dtypes, mode, native=native)
            return {
                name: spread.error_of(found[name].reshape(spread.want.shape))
                for name, spread in self.spreads.items()
                if name in found
            }
        return {}

    def _allow_other_picks(self) -> None:
        """Gradients are left to `_allow_split_gradients`, unless the pick changes the values."""
        has_ties = False
        for seed in range(_OTHER_PICKS):
            errors = self._errors(OtherPicks(seed))
            moved = {name: abs(e) > self.spreads[name].floor / 4 for name, e in errors.items()}
            results = [name for name in moved if name not in self.gradients and moved[name].any()]
            has_ties |= bool(results)
            changes_values = any(is_float(self.dtypes[name]) for name in results)
            for name in moved if changes_values else results:
                self.spreads[name].allow_any_value_at(moved[name])
            if seed + 1 == _TIES_SEEN_AFTER and not has_ties:
                return

    def _allow_split_gradients(self, got: Results) -> None:
        """Among equal inputs, and those equal but for their sign, only the sum is held."""
        names = [n for n, of in self.gradients.items() if self.arguments[of] is not None]
        if not names:
            return
        values = np.concatenate([self.arguments[self.gradients[n]].reshape(-1) for n in names])
        error = np.concatenate([self.spreads[n].error_of(got[n]) for n in names])
        units = (self.rounding.steps.unit * 2 * np.abs(got[n]) + self.bounds[n] for n in names)
        bound = np.concatenate(list(units))
        is_split = np.zeros(len(values), bool)
        for keys, signs in ((values, 1), (np.abs(values), np.where(values < 0, -1, 1))):
            _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
            is_right = np.abs(np.bincount(group, error * signs)) <= np.bincount(group, bound)
            is_split |= (is_right & (counts > 1))[group] & np.isfinite(error)
        ends = np.cumsum([len(got[name]) for name in names])
        for name, split in zip(names, np.split(is_split, ends)):
            split &= self.spreads[name].misses(got[name], self.bounds[name])
            self.spreads[name].allow_any_value_at(split)
            self.bounds[name] = np.where(split, np.inf, self.bounds[name])

    def _passes(self) -> bool:
        for spread in self.spreads.values() if self.trace.names & PICKS else ():
            if spread.dtype in ("i32", "i64"):  # one index is no nearer than another
                has_moved = np.any(
                    [np.zeros_like(spread.floor), *spread.fine, *spread.coarse], axis=0
                )
                spread.allow_any_value_at(has_moved)
        self.bounds = {name: spread.bound() for name, spread in self.spreads.items()}
        if self.got and self.trace.names & SELECTIONS:
            self._allow_split_gradients(self.got)
        passes, self.common_excess = True, 0.0
        is_coarse = self.rounding.factors.unit >= TF32.unit / 2  # finer bounds need no help
        for name, spread in self.spreads.items():
            got = self.got[name] if self.got else None
            if got is not None and spread.misses(got, self.bounds[name]).any():
                passes = False
            elif self.has_common_bounds and is_coarse:
                error, bound = spread.common_error(got, self.rounding.factors.unit)
                self.common_bounds[name] = bound
                if got is not None and error > bound:
                    self.common_excess = max(self.common_excess, error / bound)
                    # Missed by little, so that the diagnosis knows it for a slight error.
                    halves = (
                        np.maximum(bound * np.abs(spread.want), np.abs(spread.error_of(got))) / 2
                    )
                    tight = np.minimum(self.bounds[name], halves)
                    self.bounds[name] = np.where(np.isinf(self.bounds[name]), np.inf, tight)
                    passes = False
        return passes

    def _is_hopeless(self, coarse_runs: int) -> bool:
        """Whether further runs can be spared."""
        got, spreads = self.got, self.spreads
        may_jump = self.trace.float_names & _JUMPS or any(
            spread.dtype not in PRECISIONS for spread in spreads.values()
        )
        is_wild = any(spread.is_wild() for spread in spreads.values())
        if not got or coarse_runs < (4 if may_jump or is_wild else 1):
            return False
        if coarse_runs > 1 and self.common_excess > _HOPELESS_COMMON_EXCESS:
            return True
        return any(
            spread.is_grossly_wrong(got[name], self.bounds[name])
            or (not may_jump and spread.is_wrong_as_a_whole(got[name], self.bounds[name]))
            for name, spread in spreads.items()
        )

    def _add_runs(self, done: tuple[int, int], step: tuple[int, int]) -> None:
        for kind, gain, first, end in zip(("fine", "coarse"), (1, _COARSE_GAIN), done, step):
            for seed in range(first, end):
                run = self.rounding, 100 * gain + seed, gain
                if run not in self.runs:
                    sums = self.runs.setdefault((self.rounding, gain), {})
                    noise = Noise(*run, self.largest_incoming, sums)
                    self.runs[run] = self._errors(noise)
                    self.trace.met_unknown_op |= noise.met_unknown_op
                for name, error in self.runs[run].items():
                    getattr(self.spreads[name], kind).append(error)
        for spread in self.spreads.values():
            if not spread.fine:  # nothing shows how far a right kernel may err
                spread.allow_any_value()

    def _try(self, rounding: Rounding, is_thorough: bool) -> bool:
        self.rounding = rounding
        for name, spread in self.spreads.items():
            spread.fine = []
            spread.coarse = [errors[name] for errors in self.allowed if name in errors]
        cost = self.trace.elements + _ELEMENTS_OF_A_CALL * self.trace.ops
        survey = next(step for limit, step in _SURVEYS.items() if cost <= limit)
        most = _MOST_ELEMENTS_OWED if self.reference.form.shapes_are_owed else _MOST_ELEMENTS
        for done, step in zip([(0, 0), *_STEPS], _STEPS):
            if step > _SHORT_SURVEY and cost * sum(step) > most:
                raise TooCostly
            self._add_runs(done, step)
            if is_thorough and step < survey:
                continue
            if self._passes():
                return True
            if self._is_hopeless(step[1]):
                break
        return False

    def _allow_tf32(
        self, rounding: Rounding, options: Mapping[str, Any], is_thorough: bool
    ) -> bool:
        is_f32 = rounding.steps.unit == Rounding.of(["f32"], {}).steps.unit
        if self.has_products and is_f32 and options.get("math") != "strict":
            self.allowed_tf32 = self._try(rounding._replace(factors=TF32), is_thorough)
        return self.allowed_tf32

    def _allow(self, errors: Results) -> None:
        self.allowed.append(errors)
        for name, error in errors.items():
            self.spreads[name].coarse.append(error)

    def _allow_where_spoilt(
        self, mode: Wide, is_spoilt: Callable[[Array], Array], native: bool = False
    ) -> None:
        """An element that the kernel has spoilt passes if a run in this mode spoils it too."""
        spoilt = {name: is_spoilt(values) for name, values in (self.got or {}).items()}
        if any(marks.any() for marks in spoilt.values()):
            for name, error in self._errors(mode, native).items():
                spread = self.spreads[name]
                spread.allow_any_value_at(np.isinf(error) & spoilt[name])

    def _allow_what_the_reference_does(self) -> bool:
        """A kernel that is as near as the reference itself, in the call's dtypes, is right."""
        is_eager = self.reference.function.template.is_eager
        if self.reference.is_the_kernel and not (is_eager and self.reference.form.on_gpu):
            return False
        errors = self._errors(None, native=True)
        for name, error in errors.items() if self.reference.is_the_kernel else ():
            self.spreads[name].allow_like(error)
        self._allow(errors)
        if self.has_products and "f16" in self.dtypes.values():
            self._allow_where_spoilt(OverflowingEarly(), lambda x: ~np.isfinite(x), native=True)
        return self._passes()

    def _allow_for_a_lost_product(self) -> None:
        """torch gets the gradient by dividing a sum of products and incoming gradients, which may
        have left its range."""
        least, largest = self.rounding.steps.normal, self.rounding.steps.largest
        sizes = [abs(s.want) for name, s in self.spreads.items() if name not in self.gradients]
        most = max(map(np.nansum, sizes), default=0) * max(self.largest_incoming, 1)
        errors = self._errors(EagerNoise(self.rounding, 0, 1))
        is_lost = any(np.isinf(e).any() for name, e in errors.items() if name not in self.gradients)
        for name, got in (self.got or {}).items():  # a part of it may have vanished on the way
            if name not in self.gradients:
                is_lost |= ((got == 0) & (self.spreads[name].want != 0)).any()
        if is_lost or most > largest or any(((s > 0) & (s < least)).any() for s in sizes):
            for name in self.gradients:
                self.spreads[name].allow_any_value()

    def _allow_gradients_of_overflows(self, got: Results) -> None:
        """A result near the dtype's largest value may overflow, and its gradient then follows."""
        lost = {n: ~np.isfinite(got[n]) & np.isfinite(s.want) for n, s in self.spreads.items()}
        results = (abs(self.spreads[n].want[lost[n]]) for n in lost if n not in self.gradients)
        if any((sizes > self.rounding.steps.largest / HEADROOM).any() for sizes in results):
            for name in self.gradients:
                self.spreads[name].allow_any_value_at(lost[name])

    def _allow_what_eager_ops_do(self, is_thorough: bool) -> bool:
        # Whether such an op ignores NaN and infinity, torch does not say.
        if self.trace.met_unknown_op or self.trace.names & CONVOLUTIONS:
            self._allow_where_spoilt(SpreadingSpecials(), np.isnan)
        if self.gradients and self.trace.names & {"prod", "cumprod"}:
            self._allow_for_a_lost_product()
        if self.got:
            self._allow_gradients_of_overflows(self.got)
        self._allow(self._errors(Eager(), native=True))
        self._allow_where_spoilt(RoundingScalars(), lambda x: ~np.isfinite(x), native=True)
        # Under a dispatch mode, some gradients take another formula.
        self._allow(self._errors(None))
        for spread in self.spreads.values() if self.trace.met_unknown_op else ():
            spread.floor = spread.floor + unknown_errors(spread, self.rounding, self.arguments)
        self.has_common_bounds = not self.trace.met_unknown_op
        self.common_bounds.clear()
        has_more = self.trace.met_unknown_op or self.trace.names & SOFTMAXES
        may_lose_a_margin = self.trace.met_unknown_op and swamps_one(self.rounding, self.arguments)
        for seed in range(_EAGER_RUNS):
            if not is_thorough and self._passes():
                return True
            noise = EagerNoise(self.rounding, seed, _COARSE_GAIN)
            errors = self._errors(noise)
            for name, error in errors.items() if may_lose_a_margin else ():
                if self.spreads[name].is_changed_outright(error):
                    self.spreads[name].allow_any_value()
            self._allow(errors)
            if not has_more and seed >= noise.met_fraction:  # which is moved up, and then down
                break
        return self._passes() or (self.trace.met_unknown_op and self._allow_for_another_pivot())

    def _allow_for_another_pivot(self) -> bool:
        """Where rounding changes an index that an op picks, all that follows from it changes."""
        picks = (spread for spread in self.spreads.values() if spread.holds_picks())
        errors = (error for spread in picks for error in (*spread.fine, *spread.coarse))
        if not any((np.abs(error) > 0.5).any() for error in errors):
            return False
        for spread in self.spreads.values():
            spread.allow_any_value()
        return self._passes()

    def widen(self, options: Mapping[str, Any], is_thorough: bool) -> None:
        """Raises TooCostly if that would take too many runs of so dear a reference."""
        if self.trace.names & PICKS:
            self._allow_other_picks()
        rounding = Rounding.of({*self.dtypes.values(), *self.trace.casts}, options)
        try:
            passes = self._try(rounding, is_thorough)
        except TooCostly:
            if self._allow_tf32(rounding, options, is_thorough):
                return
            raise
        # A thorough case gives the sensitivity, which must not leave these out.
        if self.reference.function.template.is_eager and (is_thorough or not passes):
            passes = self._allow_what_eager_ops_do(is_thorough)
        if passes or self._allow_what_the_reference_does():
            return
        # The runs may have been cut short for an error that has since been allowed.
        if not (self.allowed and self._try(rounding, is_thorough)):
            self._allow_tf32(rounding, options, is_thorough)
