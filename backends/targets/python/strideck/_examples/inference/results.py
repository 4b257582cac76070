"""The shapes of the results, as expressions of the sizes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from ..arrays import Unsupported
from ..form import Point, bracketed, evaluate, plus, product
from ..reference import Results
from .probe import Probe, tiled

Samples = list[tuple[Point, int]]  # the example's comes first

_MOST_ELEMENTS = 1 << 22


def _shapes(probe: Probe, found: Results) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in found.items() if name not in probe.shapes}


def _refuse_shapes_of_data(probe: Probe, before: Results) -> None:
    """Integers are also crowded, since an even spread may always give one count."""
    random, redrawn, crowded = np.random.default_rng(0), probe.at({}), {}
    for name in (name for name in probe.shapes if name not in probe.ends):
        values, about = redrawn[name], probe.form.operands()[name]
        if values.size and not about.get("keeps"):
            redrawn[name] = random.choice(values.ravel()[: 1 + values.size // 2], values.shape)
            if not probe.is_float(name) and about.get("unique") is not True and values.ndim:
                crowded[name] = tiled(values[:1], values.shape)
    for arguments in [redrawn, *([probe.at({}) | crowded] if crowded else [])]:
        found = probe.ask(arguments)
        if found is not None and _shapes(probe, found) != _shapes(probe, before):
            raise Unsupported("the data decides the shape of a result")


def _points(probe: Probe) -> Iterator[Point]:
    sizes = probe.form.example_sizes
    for size, value in sizes.items():
        for other in (3 * value, value + 1, value + 2, 2, 4 * value + 129, 4 * value + 256):
            point = {**sizes, size: other}
            if other != value and probe.is_within(point, _MOST_ELEMENTS - 1):
                yield point


def _guesses(samples: Samples, known: list[int | str]) -> Iterator[int | str]:
    (base, extent), *others = samples
    yield from [extent, *known]
    # For each size that matters: its largest step alone, and the extent there.
    moved = {s: (p[s], e) for p, e in others for s in base if p[s] != base[s] and e != extent}
    monomial = product(*moved)
    ratio = Fraction(extent, evaluate(monomial, base))
    scaled = product(ratio.numerator, monomial)
    yield scaled if ratio.denominator == 1 else f"{scaled} / {ratio.denominator}"
    yield from (product(a, b) for a, b in itertools.combinations_with_replacement(known, 2))
    slopes = {size: Fraction(e - extent, value - base[size]) for size, (value, e) in moved.items()}
    linear = " + ".join(str(product(round(slope), size)) for size, slope in slopes.items())
    yield plus(linear.replace("+ -1 * ", "- "), extent - evaluate(linear, base))
    for a, b in itertools.combinations([*moved, *dict.fromkeys(e for _, e in samples)], 2):
        yield from (f"min({a}, {b})", f"max({a}, {b})")
    signed = " + ".join(f"{'-' * (slope < 0)}{size}" for size, slope in slopes.items())
    for term in dict.fromkeys([*moved, signed.replace("+ -", "- ")]):
        for step in (*range(2, 9), *(1 << power for power in range(4, 11))):
            quotient, at = f"cdiv({term}, {step})", evaluate(term, base)
            yield from (quotient, f"{quotient} * {step}")
            yield from (product(other, quotient) for other in moved if other != term)
            for shift in range(extent * step - at, (extent + 1) * step - at):
                yield f"{bracketed(plus(term, shift))} / {step}"


def _fit(samples: Samples, known: list[int | str]) -> int | str | None:
    fits = (g for g in _guesses(samples, known) if all(evaluate(g, p) == e for p, e in samples))
    return next(fits, None)


def find_result_shapes(probe: Probe) -> dict[str, list[int | str]]:
    """A size on which some extent depends in a way that cannot be written is pinned."""
    form, before = probe.form, probe.ask(probe.at({}))
    assert before is not None
    _refuse_shapes_of_data(probe, before)
    shapes = _shapes(probe, before)
    ranks = {name: len(shape) for name, shape in shapes.items()}
    tried = [(dict(form.example_sizes), shapes)]
    counted: set[str] = set()  # the sizes on which the number of results depends
    points = list(_points(probe))
    # Nothing is known of a size that is too dear to change.
    untried = {s for s, value in form.example_sizes.items() if all(p[s] == value for p in points)}
    for point in points:
        found = probe.accepted(probe.at(point))
        if found is not None and _shapes(probe, found).keys() != shapes.keys():
            counted.update(size for size in point if point[size] != tried[0][0][size])
        elif found is not None and {n: len(s) for n, s in _shapes(probe, found).items()} == ranks:
            tried.append((point, _shapes(probe, found)))

    while True:
        known = list(dict.fromkeys(e for about in form.operands().values() for e in about["shape"]))
        fitted: dict[str, list[int | str]] = {name: [] for name in shapes}
        pinned = (counted | untried) & form.example_sizes.keys()
        for name, axis in ((n, a) for n in shapes for a in range(ranks[n])):
            samples = [(point, found[name][axis]) for point, found in tried]
            extent = _fit(samples, known)
            if extent is not None:
                fitted[name].append(extent)
                continue
            base, first = samples[0]
            pinned.update(s for p, e in samples for s in base if e != first and p[s] != base[s])
        if not pinned:
            return fitted
        form.notes.append(
            f"the results' shapes could not be told for other {', '.join(sorted(pinned))}"
        )
        tried = [(p, s) for p, s in tried if all(p[size] == tried[0][0][size] for size in pinned)]
        form.pin(pinned)
