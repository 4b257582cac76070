"""Which extents a reference's constants may stand for, so that they must not change."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any


def _made_from(extent: int) -> Iterator[float]:
    yield from (extent, 1 / extent, extent**0.5, extent**-0.5, extent**-0.25, math.log(extent))
    near = (extent // 2, extent // 4, 2 * extent, extent - 1, extent + 1, 1 / (extent - 1))
    yield from (number for number in near if number > 2 or 0 < number < 0.5)


def extents_behind(constants: list[Any], shapes: Sequence[tuple[int, ...]]) -> list[int]:
    """Those that a constant may have been worked out from, as `scale` from a head's width."""
    numbers = {abs(c) for c in constants if type(c) in (int, float)}
    runs = {s[a:b] for s in shapes for a, b in itertools.combinations(range(len(s) + 1), 2)}
    return sorted(
        {
            extent
            for run in runs
            if math.prod(run) > 1
            and any(math.isclose(n, made) for n in numbers for made in _made_from(math.prod(run)))
            for extent in run
        }
    )
