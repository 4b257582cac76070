"""Picks, from many calls of one function, a few that show all the ways in which it is called."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import library_of
from .template import map_leaves

_ROOMY_ELEMENTS = 1 << 16
_VALUES_SEEN = 64


class Traits(NamedTuple):
    kinds: list[str]  # what it shows: each argument's rank and dtype, or its value
    merit: list[int]  # higher where inference has more to go on


def _kind(value: Any) -> str:
    if library_of(value):
        gradient = " with a gradient" * bool(getattr(value, "requires_grad", False))
        return f"rank {len(value.shape)} {value.dtype}{gradient}"
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        return f"{type(value).__name__} {np.sign(value)}"
    text = repr(value)
    return type(value).__name__ if " at 0x" in text else text[:100]


def _is_varied(tensor: Any) -> bool:
    """Zeros or ones tell nothing of what else it may hold."""
    library = library_of(tensor)
    assert library
    try:
        values = library.values(tensor.reshape(-1)[:: 1 + math.prod(tensor.shape) // _VALUES_SEEN])
    except Exception:  # sparse or complex
        return False
    return values.size == 1 or len(np.unique(values)) > 1


def traits_of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Traits:
    leaves: dict[str, Any] = {}
    map_leaves([list(args), dict(kwargs)], leaves.setdefault)
    tensors = [value for value in leaves.values() if library_of(value)]
    counts = [math.prod(tensor.shape) for tensor in tensors]
    extents = {extent for tensor in tensors for extent in tensor.shape if extent > 1}
    merit = [
        min(counts) > 0 and max(counts) > 1,
        all(map(_is_varied, tensors)),
        len(extents),  # equal ones may be so by chance
        -abs(max(counts) - _ROOMY_ELEMENTS),
    ]
    kinds = [f"{path}: {_kind(value)}" for path, value in leaves.items()]
    return Traits(kinds, list(map(int, merit)))


def choose(calls: Sequence[Traits], most: int) -> list[int]:
    """Their places. Calls on empty or single elements are taken only if there are no others."""
    left = [place for place, call in enumerate(calls) if call.merit[0]] or list(range(len(calls)))
    chosen: list[int] = []
    shown: set[str] = set()

    def worth(place: int) -> tuple[int, ...]:
        kinds, merit = calls[place]
        news = len(set(kinds) - shown)
        return (news > 0, *merit[:2], news, *merit[2:])

    while left and len(chosen) < most:
        best = max(left, key=worth)
        if not worth(best)[0]:
            break
        chosen.append(best)
        shown.update(calls[best].kinds)
    return chosen
