"""Gives the engine a case's wanted values, and their bounds."""

from __future__ import annotations

import contextlib
import copy
import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _abi
from .._invoke import value_arrays
from .._trace import summary
from .arrays import Array, is_float
from .calling import check_shape
from .reference import Case, Reference, Results
from .spread import rounding_bound
from .template import Arguments
from .unchecked import NOT_UNIQUE, find_unchecked
from .unfilled import TooCostly

_ANY_NUMBER = 1e300  # as a bound: NaN, and so poison, still fails
_KEPT_CASES = 12  # a batch is evaluated before any of it is judged


def _values_at(address: int, count: int, dtype: type = np.float64) -> Array:
    return np.asarray((ctypes.c_double * count).from_address(address or 8)).view(dtype)


class Wanted:
    def __init__(self, reference: Reference, options: Mapping[str, Any]) -> None:
        self.reference, self.form, self.options = reference, reference.form, options
        # By the number of their inputs, for when the engine asks for wider bounds.
        self.kept: dict[int, Case] = {}

    def _new_case(
        self, arguments: Arguments, dtypes: dict[str, str], outputs: Results, **how: Any
    ) -> Case:
        trace = self.reference.tracer()
        found, want = self.reference(arguments, dtypes, trace, **how), {}
        for name, out in outputs.items():
            values = (
                found[name] if name in self.form.results else found.get(name, np.zeros_like(out))
            )
            check_shape(name, values, out)
            want[name] = values.reshape(out.shape).astype(out.dtype, copy=False)
        return Case(arguments, dtypes, want, trace, {}, {})

    def _case(
        self, call: _abi.Call, arrays: Arguments, params: Arguments, bounding: _abi.Bounding
    ) -> Case:
        """Raises if the reference refuses it, or if its results do not fit the description."""
        form, names = self.form, list(arrays)
        if bounding.inputs in self.kept:
            self.kept[bounding.inputs] = self.kept.pop(bounding.inputs)
            return self.kept[bounding.inputs]
        dtypes = {name: view.dtype for name, view in zip(names, call.views()) if view}
        outputs = {name: arrays[name] for name in form.outputs}
        given = [*form.inputs, *(name for name in outputs if form.outputs[name].get("updated"))]
        arguments = {
            **params,
            **{n: None if arrays[n] is None else arrays[n].copy() for n in given},
        }
        if self.options.get("exact") and bounding.got and form.library == "torch":
            # The order of a sum, and so its last bit, may hang on the layout.
            tensors = zip(names, bounding.layouts.contents.tensors())
            layouts = {name: (t.stride[: t.rank], t.offset) for name, t in tensors}
            return self._new_case(arguments, dtypes, outputs, layouts=layouts)
        case = self._new_case(arguments, dtypes, outputs)
        if bounding.inputs:
            self.kept[bounding.inputs] = case
        if len(self.kept) > _KEPT_CASES:
            del self.kept[next(iter(self.kept))]
        return case

    def _widened(
        self, case: Case, floors: Results, names: list[str], bounding: _abi.Bounding
    ) -> Results:
        from .bounds import Widening

        got = {
            name: _values_at(bounding.got[names.index(name)], want.size, want.dtype.type)
            for name, want in case.want.items()
            if bounding.got
        }
        widening = Widening(self.reference, case, floors, got or None)
        try:
            widening.widen(self.options, bounding.effort == _abi.THOROUGH)
        except TooCostly:
            bounding.widening.gave_up = True
            return floors
        bounding.widening.allowed_tf32 = widening.allowed_tf32
        for name, common in widening.common_bounds.items():
            bounding.widening.scale_bound[names.index(name)] = common if common < 1 else 0
        return dict(widening.bounds)

    def _checks_only_memory(self, case: Case) -> bool:
        """A dropout is random only if two of its arguments both say so."""
        return self.form.only_memory or bool(case.trace and case.trace.is_random)

    def _floors(self, case: Case) -> Results:
        form, gradient = self.form, self.reference.function.template.gradient
        holds_nan = self.options.get("nan") is True
        unchecked = find_unchecked(form, case.arguments, case.want, holds_nan)
        if not holds_nan and any(np.isnan(case.want[name]).any() for name in form.results):
            for name in form.differentiated:  # torch's slope of `abs` at NaN happens to be 0
                if case.arguments[name] is not None:
                    unchecked[gradient(name)] |= np.isnan(case.arguments[name])
        if case.trace and case.trace.names & NOT_UNIQUE:
            # A factor has no gradient where two singular values meet, as rounding may make them.
            for name in map(gradient, form.differentiated):
                unchecked[name] = np.ones_like(unchecked[name])
        floors, only_memory = {}, self._checks_only_memory(case)
        for name, values in case.want.items():
            least = _ANY_NUMBER if only_memory else rounding_bound(values, case.dtypes[name])
            floors[name] = np.where(unchecked[name], np.inf, least)
        return floors

    def _overflows(self, case: Case) -> bool:
        """In the call's own dtypes, which may turn a right result into NaN."""
        try:
            found = self.reference(case.arguments, case.dtypes, None, native=True)
        except Exception:
            return False
        return any(
            (np.isfinite(want).ravel() & ~np.isfinite(found[name]).ravel()).any()
            for name, want in case.want.items()
            if name in found
        )

    def _add_own_error(
        self, call: _abi.Call, arrays: Arguments, params: Arguments, bounding: _abi.Bounding
    ) -> None:
        """Of a reference that runs in 16 bits, as far as a run in f32 shows it."""
        form, names = self.form, list(arrays)
        dtypes = {name: view.dtype for name, view in zip(names, call.views()) if view}
        following = (name for name in dtypes if "dtype" not in form.operands()[name])
        finer = {name: "f32" for name in following if dtypes[name] in ("f16", "bf16")}
        has_its_inputs = not any(about.get("updated") for about in form.outputs.values())
        if form.is_wide or not (finer and "f32" in form.dtypes and has_its_inputs):
            return
        arguments = {**params, **{name: copy.copy(arrays[name]) for name in form.inputs}}
        with contextlib.suppress(Exception):
            outputs = {name: arrays[name] for name in form.outputs}
            for name, values in self._new_case(arguments, dtypes | finer, outputs).want.items():
                error = np.nan_to_num(np.abs(values - arrays[name]).reshape(-1), posinf=0)
                if is_float(dtypes[name]):
                    _values_at(bounding.bound[names.index(name)], error.size)[:] += error

    def give(self, call: _abi.Call, params: Arguments, bounding: _abi.Bounding) -> None:
        form, arrays = self.form, value_arrays(call)
        names = list(arrays)
        is_opaque = not (self.reference.is_traced or self.options.get("exact") or form.only_memory)
        if is_opaque and bounding.got:
            self._add_own_error(call, arrays, params, bounding)
            return
        try:
            case = self._case(call, arrays, params, bounding)
        except (Exception, TooCostly) as error:
            bounding.refusal = f"the reference refused it: {summary(error)}".encode()[:200]
            return
        for name, values in case.want.items():
            arrays[name][...] = values
        if is_opaque:
            return  # the engine probes for the bounds

        if "floors" not in case.memo:
            case.memo["floors"] = self._floors(case)
        bounds, only_memory = case.memo["floors"], self._checks_only_memory(case)
        if case.trace is not None and bounding.effort != _abi.HASTY and not only_memory:
            bounds = self._widened(case, bounds, names, bounding)
        if only_memory and bounding.got and self._overflows(case):
            bounds = {name: np.full_like(bound, np.inf) for name, bound in bounds.items()}
        for name, bound in bounds.items():
            _values_at(bounding.bound[names.index(name)], bound.size)[:] = bound.reshape(-1)
