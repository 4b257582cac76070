"""What the reference costs, as a polynomial in the sizes, by which the engine limits its cases."""

from __future__ import annotations

import itertools
import math
import sys
import tracemalloc
from collections import defaultdict
from typing import Any

from ..form import Form, Point, evaluate, product
from .probe import Probe

_ELEMENTS_OF_A_CALL = 200  # that cost as much as an op's overhead
_ELEMENTS_OF_A_LINE = 100
_USUAL_OPS = 8  # so that a plain reference has a work of about its elements
_LEAST_OPS, _LEAST_ELEMENTS = 12_000, 1 << 27
_GROWTH = 4
_QUICK_ELEMENTS, _FEWEST_CASES = 1 << 29, 3


def _costs(probe: Probe, sizes: Point) -> dict[object, float] | None:
    """By kind of op. Of a reference that cannot be traced, only its memory and lines."""
    arguments = probe.at(sizes, is_full=True)
    if probe.reference.is_traced:
        if probe.ask(arguments) is None or not probe.trace:
            return None
        return dict([*probe.trace.costs.items(), ("calls", probe.trace.ops * _ELEMENTS_OF_A_CALL)])
    probe.ask(arguments)  # so that what a library does once for each shape is not counted
    lines = itertools.count()

    def count_line(*_: object) -> Any:
        next(lines)
        return count_line

    tracer = sys.gettrace()
    tracemalloc.start()
    sys.settrace(count_line)
    found = probe.ask(arguments)
    sys.settrace(tracer)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return None if found is None else {"memory": peak, "lines": next(lines) * _ELEMENTS_OF_A_LINE}


def find_work(probe: Probe) -> None:
    form, sizes = probe.form, probe.form.example_sizes
    base = _costs(probe, {}) or {}
    ops, elements = (probe.trace.ops, probe.trace.elements) if probe.trace else (0, 0)
    factors: dict[object, list[str]] = {kind: [] for kind, cost in base.items() if cost}
    for size, value in sizes.items():
        grown = _costs(probe, {size: _GROWTH * value}) or {}
        for kind in factors.keys() & grown.keys():
            power = math.log(max(grown[kind] / base[kind], 1), _GROWTH)
            factors[kind] += [size] * int(power + 0.7)
    weights: dict[tuple[str, ...], float] = defaultdict(float)
    for kind, names in factors.items():
        if names:
            share = base[kind] / math.prod(sizes[name] for name in names) / _USUAL_OPS
            weights[tuple(names)] += share
    # As floats, since the products of a huge case pass 2^63.
    terms = [f"{weight:.1e} * {product(*names)}" for names, weight in sorted(weights.items())]
    form.work = " + ".join(terms) or None
    form.most_ops = max(_LEAST_OPS, 2 * ops)
    form.most_elements = max(_LEAST_ELEMENTS, 2 * elements)
    if probe.trace:
        fixed = sum(base[kind] for kind, names in factors.items() if not names)
        form.most_cases = affordable_cases(fixed + cost_at(form, dict.fromkeys(sizes, 1)))


def cost_at(form: Form, point: Point) -> int:
    """Roughly, in the elements by which a reference is cut off."""
    return _USUAL_OPS * evaluate(form.work or 0, point)


def affordable_cases(cost: float) -> int:
    return max(int(_QUICK_ELEMENTS / max(cost, 1)), _FEWEST_CASES)
