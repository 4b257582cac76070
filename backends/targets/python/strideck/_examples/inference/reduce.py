"""Makes a model-sized example small, since inference runs the reference hundreds of times."""

from __future__ import annotations

import math
from itertools import starmap

import numpy as np

from .probe import Probe

_ENOUGH_ELEMENTS, _BEARABLE_ELEMENTS = 1 << 16, 1 << 17
_SHORT_EXTENT = 4
_LONG_EXTENT = 257  # below it may lie a head's width, which kernels are particular about
_LARGEST_COUNT = 1 << 24  # integers above it are packed bits


def _try_dividing(probe: Probe, chosen: set[int], divisor: int, only_leading: bool = False) -> bool:
    def cut(axis: int | None, extent: int) -> int:
        stays = probe.is_fixed(extent, axis) or (only_leading and axis != 0)
        return -(-extent // divisor) if extent in chosen and not stays else extent

    before = probe.shapes, probe.values, probe.numbers
    extents = {extent for shape in probe.shapes.values() for extent in shape}
    probe.values = dict(probe.values)
    for name in probe.shapes.keys() - probe.ends.keys():
        values = probe.values[name]
        if probe.is_float(name) or not values.size or np.abs(values).max() > _LARGEST_COUNT:
            continue
        room = min((e for e in extents if e >= values.max()), default=max(chosen))
        if room in chosen and probe.dtypes[name] not in ("u8", "i8", "bool"):
            probe.values[name] = np.where(values > 0, np.maximum(values // divisor, 1), values)
    probe.shapes = {
        name: (cut(0, shape[0] - 1) + 1,)
        if name in probe.ends
        else tuple(starmap(cut, enumerate(shape)))
        for name, shape in probe.shapes.items()
    }
    probe.numbers = {n: cut(None, v) if type(v) is int else v for n, v in probe.numbers.items()}
    example = probe.example()
    if probe.accepted(example) is not None and probe.try_kernel(example).ran:
        return True
    probe.shapes, probe.values, probe.numbers = before
    return False


def _largest(probe: Probe) -> int:
    return max(map(math.prod, probe.shapes.values()))


def _free_extents(probe: Probe) -> set[int]:
    axes = (pair for shape in probe.shapes.values() for pair in enumerate(shape))
    return {extent for axis, extent in axes if not probe.is_fixed(extent, axis)}


def _is_taken(probe: Probe, extent: int) -> bool:
    """An axis that got this length would be taken for another's size, or for a fixed one."""
    return probe.is_fixed(extent, None) or any(extent in shape for shape in probe.shapes.values())


def _divide_each_alone(probe: Probe, only_leading: bool) -> None:
    """Where some extents cannot change, as those of a model's weights cannot."""
    extents = _free_extents(probe)
    if only_leading:  # of those that another axis has too, as the rows of a square input do
        shapes = probe.shapes.values()
        extents &= {n for s in shapes for n in s[:1]} & {n for s in shapes for n in s[1:]}
    for extent in sorted(extents, reverse=True):
        divisor = 1 << (extent // _SHORT_EXTENT).bit_length() - 1 if extent > _SHORT_EXTENT else 1
        while _largest(probe) > _BEARABLE_ELEMENTS and divisor > 1:
            is_new = not _is_taken(probe, -(-extent // divisor))
            if is_new and _try_dividing(probe, {extent}, divisor, only_leading):
                break
            divisor //= 4 if is_new else 2


def _divide_together(probe: Probe) -> None:
    for is_last_resort in (False, False, True):
        if _largest(probe) <= _ENOUGH_ELEMENTS:
            return
        widths = {
            shape[-1] for name, shape in probe.shapes.items() if shape and probe.is_float(name)
        }
        chosen = {
            e
            for e in _free_extents(probe)
            if (e >= 8 and e not in widths if is_last_resort else e >= _LONG_EXTENT)
        }
        if not chosen:
            continue
        divisor = 4 if is_last_resort else 1 << (min(chosen) // 32).bit_length() - 1
        while divisor > 1:
            shorter = {-(-extent // divisor) for extent in chosen} - chosen
            is_new = not any(_is_taken(probe, extent) for extent in shorter)
            if is_new and _try_dividing(probe, chosen, divisor):
                break
            divisor //= 4 if is_new else 2


def reduce_example(probe: Probe) -> None:
    _divide_together(probe)
    _divide_each_alone(probe, only_leading=False)
    _divide_each_alone(probe, only_leading=True)
