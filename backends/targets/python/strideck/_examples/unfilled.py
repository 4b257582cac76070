"""Marks the memory that a function allocates, to see which of it is never filled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .arrays import Array, is_float_array

ALLOCATIONS = frozenset(
    "empty empty_like new_empty empty_strided new_empty_strided empty_permuted".split()
)
UNFILLED_BITS = 0x7FFDA5A5A0000000  # a NaN whose payload survives arithmetic, and f32
UNFILLED_INTEGER = -0x5A5A5A5A


class TooCostly(BaseException):
    """The reference has spent its budget. It is no Exception, which the reference might catch."""


def is_unfilled(values: Array) -> Array:
    found: Array = (
        values.view(np.int64) & 0x7FFFFFFFFFFFFFFF == UNFILLED_BITS
        if is_float_array(values)
        else values == UNFILLED_INTEGER
    )
    return found


def mark_unfilled(values: Array) -> None:
    if is_float_array(values):
        values[...] = np.array(UNFILLED_BITS).view(np.float64)
    elif values.dtype.kind == "i" and values.itemsize >= 4:
        values[...] = UNFILLED_INTEGER


@contextmanager
def numpy_allocations(mark: Callable[[Array], None]) -> Iterator[None]:
    def marking(allocate: Callable[..., Array]) -> Callable[..., Array]:
        def allocate_marked(*args: Any, **kwargs: Any) -> Array:
            values = allocate(*args, **kwargs)
            mark(values)
            return values

        return allocate_marked

    originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
    vars(np).update({name: marking(allocate) for name, allocate in originals.items()})
    try:
        yield
    finally:
        vars(np).update(originals)
