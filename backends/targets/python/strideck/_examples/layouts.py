"""A torch tensor's values in a given layout, less its giant gaps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_PAGE = 4096


def laid_out(values: Any, strides: Sequence[int], offset: int) -> Any:
    """Gaps shrink to about a page, which keeps the order of the axes and the alignment."""
    near, span = list(strides), 1
    for axis in sorted(range(len(near)), key=strides.__getitem__):
        if near[axis] > span + 2 * _PAGE:
            near[axis] = (span // _PAGE + 1) * _PAGE + near[axis] % _PAGE
        span += near[axis] * max(values.shape[axis] - 1, 0)
    view = values.new_zeros(offset % _PAGE + span).as_strided(values.shape, near, offset % _PAGE)
    distinct = tuple(slice(None) if stride else slice(1) for stride in near)
    view[distinct] = values[distinct]
    return view
