"""Moves an array's elements at random, in the engine: see backends/targets/python/perturb.h."""

from __future__ import annotations

import ctypes as c
import functools
from typing import Any

import numpy as np

from .. import _abi
from .arrays import Array
from .rounding import Precision

_Format = c.c_double * 5


@functools.cache
def _engine() -> c.CDLL:
    library, pointer = _abi.engine, c.c_void_p
    library.sd_perturb_shift.argtypes = [pointer, c.c_int64, *[pointer] * 3, c.c_double]
    library.sd_perturb_round.argtypes = [pointer, c.c_int64, pointer, pointer]
    library.sd_perturb_shift.restype = library.sd_perturb_round.restype = None
    return library


def _dense(values: Any) -> Array:
    return np.asarray(values, np.float64, order="C")


def _axes_in_memory(values: Array) -> Any:
    return None if values.flags.c_contiguous else np.argsort(values.strides)[::-1]


class Dice(c.Structure):
    _fields_ = [
        ("seed", c.c_uint64),
        ("throws", c.c_uint64),
        ("gain", c.c_double),
        ("by_value", c.c_bool),
    ]

    def chances(self, values: Array) -> Array:
        values = _dense(values)
        found = np.zeros_like(values)
        _engine().sd_perturb_shift(
            c.byref(self), found.size, found.ctypes.data, values.ctypes.data, None, 1
        )
        return found

    def shift(self, values: Array, size: Any) -> None:
        axes = _axes_in_memory(values)
        if np.ndim(size) and (size.shape != values.shape or axes is not None):
            size = np.broadcast_to(size, values.shape)
            size = size if axes is None else size.transpose(axes)
        values = values if axes is None else values.transpose(axes)
        work, sizes = _dense(values), _dense(size)
        each, common = (sizes.ctypes.data, 0) if sizes.ndim else (None, float(sizes))
        address = work.ctypes.data
        _engine().sd_perturb_shift(c.byref(self), work.size, address, address, each, common)
        if work is not values:
            values[...] = work

    def round(self, values: Array, precision: Precision, largest: float, scaled_by: float) -> None:
        axes = _axes_in_memory(values)
        values = values if axes is None else values.transpose(axes)
        work = _dense(values)
        limits = _Format(precision.unit, precision.normal, precision.least_step, largest, scaled_by)
        _engine().sd_perturb_round(c.byref(self), work.size, work.ctypes.data, limits)
        if work is not values:
            values[...] = work
