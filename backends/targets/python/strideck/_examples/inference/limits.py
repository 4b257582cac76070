"""How large an integer operand's values may be, and which sizes decide that."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..form import Point, bracketed, evaluate, names_in, product, renamed
from ..reference import Results
from .probe import Probe

_LARGEST = {"u8": 255, "i8": 127, "i16": 32767}
_SPARSEST = 64  # how far a product of two extents may lie above the example's values


class Limit(NamedTuple):
    extent: int | str
    is_length: bool  # so that the extent itself is a valid value
    raises: bool = True  # else larger values just stop having any effect


def _first(holds: Callable[[int], bool], low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return low


class Limits:
    def __init__(self, probe: Probe, name: str) -> None:
        self.probe, self.name = probe, name
        self.point = probe.form.example_sizes
        self.most = int(probe.values[name].max())

    def result(self, value: int, sizes: Point | None = None) -> Results | None:
        arguments = self.probe.at(sizes or {})
        arguments[self.name] = np.full_like(arguments[self.name], value)
        return self.probe.ask(arguments)

    def candidates(self) -> dict[int | str, int]:
        """With their values in the example. The outer axes of other operands come first."""
        operands = self.probe.form.operands()
        axes = [
            (name == self.name, axis, extent)
            for name in self.probe.shapes
            for axis, extent in enumerate(operands[name]["shape"])
        ]
        single = list(dict.fromkeys(extent for *_, extent in sorted(axes, key=lambda a: a[:2])))
        numbers = [v for v in self.probe.numbers.values() if type(v) is int and v > 1]
        pairs = list(itertools.combinations([*single, *numbers], 2))
        compound = [product(a, b) for a, b in pairs]
        compound += [f"{a} - {bracketed(b)}" for a, b in itertools.permutations(single, 2)]
        values = {extent: evaluate(extent, self.point) for extent in [*single, *compound]}
        return {
            extent: value
            for extent, value in values.items()
            if value >= self.most and (extent in single or value <= _SPARSEST * (self.most + 1))
        }

    def _follows(self, limit: Limit, sizes: list[str]) -> bool:
        """With these sizes grown, the last value below the new limit is valid, and no more."""
        grown = {size: 3 * self.point[size] for size in sizes}
        extent = evaluate(limit.extent, {**self.point, **grown})
        if not evaluate(limit.extent, self.point) != extent > 0:
            return False
        if extent > _LARGEST.get(self.probe.dtypes[self.name], extent):
            return True  # there is no way to tell
        last = self.result(extent - 1 + (limit.is_length and limit.raises), grown)
        beyond = self.result(extent + (limit.is_length and limit.raises), grown)
        return last is not None and (
            beyond is None if limit.raises else not self.probe.agree(last, beyond)
        )

    def _twins_needed(self, limit: Limit, size: str) -> list[str] | None:
        """Sizes that were told apart are one after all, if the same integers point into each."""
        if self._follows(limit, [size]):
            return []
        twins = [
            other
            for other, value in self.point.items()
            if value == self.point[size] and other != size
        ]
        if not twins or not self._follows(limit, [size, *twins]):
            return None
        for twin in list(twins):
            rest = [other for other in twins if other != twin]
            twins = rest if rest and self._follows(limit, [size, *rest]) else twins
        return twins

    def _explain(self, edge: int, kinds: list[bool], raises: bool) -> Limit:
        """`edge` is the first value that is refused, or that does what all larger ones do."""
        for is_length, (extent, value) in itertools.product(kinds, self.candidates().items()):
            limit, merges = Limit(extent, is_length, raises), dict[str, str]()
            if value != edge - (is_length and raises) or not names_in(extent):
                continue
            for size in names_in(str(extent).partition(" - ")[0]):
                twins = self._twins_needed(limit, size)
                if twins is None:
                    break
                merges.update({twin: size for twin in twins if size not in merges})
            else:
                self.probe.form.replace_sizes(merges)
                return limit._replace(extent=renamed(extent, merges))
        return Limit(edge, kinds == [True], raises)

    def by_asking(self) -> Limit | None:
        """None if larger values go on changing the result."""
        far = 2 * max([self.most, *self.candidates().values()]) + 3
        far = min(far, _LARGEST.get(self.probe.dtypes[self.name], far))
        at_far = self.result(far)
        if at_far is None:
            valid = _first(lambda value: self.result(value) is None, self.most, far)
            return self._explain(max(valid, self.most + 1), [False, True], raises=True)
        edge = _first(lambda value: self.probe.agree(at_far, self.result(value)), 0, far)
        if edge >= far - 1:
            return None
        is_label = self.probe.agree(at_far, self.result(-1))  # as in `experts == e`
        return self._explain(edge, [not is_label], raises=False)

    def by_looking(self) -> Limit | None:
        """For a reference that would not tell: the shortest axis that has room, cut to any
        number in the call that has room too, such as a count of experts."""
        candidates = self.candidates()
        own = self.probe.form.operands()[self.name]["shape"][:1]
        roomy = [
            e for e in candidates if " - " not in str(e) and (e not in own or len(candidates) == 1)
        ]
        extent = min(roomy, key=lambda e: (len(names_in(e)) > 1, candidates[e]), default=None)
        if extent is None:
            return None
        numbers = (
            v for n, v in self.probe.numbers.items() if n not in self.probe.template.defaults
        )
        counts = [v for v in numbers if type(v) is int and self.most < v < candidates[extent]]
        if counts:
            return Limit(f"min({min(counts)}, {extent})", is_length=False)
        return Limit(extent, candidates[extent] == self.most)
