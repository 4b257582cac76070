"""What an example's integers show by themselves: offsets, counts, and numbers that sum them up."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Array
from .probe import Probe, Slot

_LEAST_EVIDENCE = 3  # smaller numbers are equal by chance


def integer_operands(probe: Probe) -> list[str]:
    return [n for n in probe.shapes if not probe.is_float(n) and probe.dtypes[n] != "bool"]


def _axis_of_extent(probe: Probe, extent: int, but: str) -> Slot | None:
    """The outermost."""
    slots = [
        Slot(name, shape.index(extent))
        for name, shape in probe.shapes.items()
        if name != but and extent in shape
    ]
    return min(slots, key=lambda slot: slot.axis or 0, default=None)


def _relate_list(probe: Probe, name: str, values: Array, earlier: dict[str, Array]) -> None:
    about = probe.form.operands()[name]
    rises = bool((np.diff(values) >= 0).all())
    last, total = (_axis_of_extent(probe, int(n), name) for n in (values[-1], values.sum()))
    twin = next((n for n, other in earlier.items() if np.array_equal(values, other)), None)
    counted = (n for n, other in earlier.items() if np.array_equal(values, other.cumsum() - other))
    lengths = next(counted, None)
    if rises and values[0] == 0 and last and values[-1] > 0:
        about["holds"] = "offsets"
        probe.ends[name] = last
    elif lengths:
        about["keeps"] = {"starts_of": lengths}
    elif total and total.axis == 0 and values.sum() > _LEAST_EVIDENCE and values.min() >= 0:
        about["keeps"] = {"sum": f"{total.name}.shape[0]"}
    elif (
        rises
        and last
        and last.axis == 0
        and values[-1] > _LEAST_EVIDENCE
        and probe.is_float(last.name)
    ):
        about["keeps"] = {"rises_to": f"{last.name}.shape[0]"}
    if twin and values.max() >= _LEAST_EVIDENCE:
        about["keeps"] = {"equals": twin}


def _derive_numbers(probe: Probe, lists: dict[str, Array]) -> None:
    rules: dict[int, str] = {}
    extents = {extent for shape in probe.shapes.values() for extent in shape}
    for name, shape in probe.shapes.items():
        if math.prod(shape) not in extents:
            rules.setdefault(math.prod(shape), f"{name}.numel")
    for name, values in lists.items():
        if name in probe.ends:
            rules[int(np.diff(values).max())] = f"{name}.longest"
    for name, values in lists.items():
        if name not in probe.ends and values.max() not in extents:
            rules.setdefault(int(values.max()), f"{name}.max")
    for name, value in probe.numbers.items():
        is_given = name in probe.subject.options.get("params", ())
        if type(value) is int and value >= _LEAST_EVIDENCE and value in rules and not is_given:
            probe.form.derived[name] = rules[value]


def find_relations(probe: Probe) -> None:
    lists = {n: probe.seen[n] for n in integer_operands(probe) if probe.seen[n].ndim == 1}
    lists = {name: values for name, values in lists.items() if len(values)}
    # Lengths come before the starts that follow from them.
    earlier: dict[str, Array] = {}
    for name in sorted(lists, key=lambda name: bool(lists[name][0] == 0)):
        if len(lists[name]) > 1:
            _relate_list(probe, name, lists[name], earlier)
            earlier[name] = lists[name]
    _derive_numbers(probe, lists)
