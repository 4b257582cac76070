"""Along which axes the reference keeps its slices apart."""

from __future__ import annotations

import itertools

import numpy as np

from ..arrays import Array, is_float_array
from ..form import names_in
from ..keeps import keep_all
from ..reference import Results
from ..template import Arguments
from .probe import Probe, are_alike, tiled

_PLACES = (0.5, 0.05, 0.3, 0.8)  # at which a NaN is planted, until one reaches a result


def _reach(probe: Probe, arguments: Arguments, before: Results, name: str) -> dict[str, Array]:
    """Where one NaN in the operand ends up, and what it moves, as it does in a sort."""
    for place in _PLACES:
        values = arguments[name].copy()
        values[tuple(int(extent * place) for extent in values.shape)] = np.nan
        found = probe.ask({**arguments, name: values}) or {}
        nans = {n: np.isnan(found[n]) for n in probe.form.outputs if n in found}
        if any(marks.any() for marks in nans.values()):
            alike = [n for n in nans if n in before and before[n].shape == found[n].shape]
            return {**nans, **{n: ~np.isclose(found[n], before[n], 1e-9, 0) for n in alike}}
    return {}


def _stays_apart(probe: Probe, arguments: Arguments, source: str, label: str, hit: Array) -> bool:
    """In one slice; or in all, if they share the source, which is as plain."""
    form, places = probe.form, np.flatnonzero(hit)
    for name in probe.ends:
        if str(form.operands()[name]["range"]) == label:
            places = np.unique(np.searchsorted(arguments[name], places, side="right"))
    is_shared = label not in map(str, form.operands()[source]["shape"])
    return len(places) <= 1 or (is_shared and bool(hit.all()))


def find_slices(probe: Probe) -> None:
    form = probe.form
    if not probe.reference.is_traced:
        return
    arguments = probe.at(
        {size: 3 for size, value in form.example_sizes.items() if value == 1}, True
    )
    if probe.accepted(arguments) is None:
        arguments = probe.at({}, True)
    spread: set[tuple[str, int]] = set()
    switches = [
        {n: c}
        for n, choices in form.params.items()
        for c in choices[1:]
        if isinstance(c, (bool, str))
    ]
    sources = [n for n in probe.shapes if is_float_array(arguments[n]) and arguments[n].size]
    calls = [{**arguments, **switch} for switch in [{}, *switches]]
    for (call, before), source in itertools.product(zip(calls, map(probe.ask, calls)), sources):
        for name, marks in _reach(probe, call, before or {}, source).items():
            for axis, extent in enumerate(form.outputs[name]["shape"]):
                hit = marks.any(axis=tuple(a for a in range(marks.ndim) if a != axis))
                if not _stays_apart(probe, arguments, source, str(extent), np.asarray(hit)):
                    spread.add((name, axis))
    for name, about in form.outputs.items():
        shape = about["shape"]
        form.slices[name] = [
            None
            if (name, axis) in spread or extent == 1 or shape.count(extent) > 1
            else str(extent)
            for axis, extent in enumerate(shape)
        ]


def _axis_of(probe: Probe, name: str, size: str) -> list[int]:
    shape = probe.form.operands()[name]["shape"]
    return [axis for axis, extent in enumerate(shape) if size in names_in(extent)]


def _is_independent(probe: Probe, size: str) -> bool:
    """Twice the slices must give twice the results, and the first alone its own."""
    form, count = probe.form, probe.form.example_sizes[size]
    for name, about in form.operands().items():
        axes = _axis_of(probe, name, size)
        is_structured = about.keys() & {"unique", "sorted"} or isinstance(about.get("keeps"), dict)
        if size in names_in(str(about.get("range", ""))) or len(axes) > 1:
            return False
        if axes and (about["shape"][axes[0]] != size or is_structured):
            return False
        if name in form.outputs and not axes:
            return False
    example = probe.at({})
    whole = probe.ask(example)
    for other in (2 * count, 1):
        # An example that was made smaller would grow by its further rows, and not by repeats.
        point = {**form.example_sizes, size: other}
        repeated = {name: tiled(example[name], form.shape(name, point)) for name in probe.shapes}
        arguments = {**example, **repeated}
        keep_all(form, arguments)
        found = probe.ask(arguments)
        if whole is None or found is None:
            return False
        for name in form.outputs.keys() & whole.keys():
            places = np.arange(other) % count
            if not are_alike(whole[name].take(places, _axis_of(probe, name, size)[0]), found[name]):
                return False
    return True


def find_independent_size(probe: Probe) -> None:
    form = probe.form
    free = [size for size in form.example_sizes if size not in form.sizes]
    found = (size for size in free if _is_independent(probe, size))
    form.independent, form.also_independent = next(found, None), next(found, None)
