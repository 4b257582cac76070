"""Makes a model-sized example small, since inference runs the reference hundreds of times."""

from __future__ import annotations

import math

import numpy as np

from .probe import Probe

_ENOUGH_ELEMENTS, _BEARABLE_ELEMENTS = 1 << 16, 1 << 17
_SHORT_EXTENT = 4
_LONG_EXTENT = 257  # below it may lie a head's width, which kernels are particular about
_LARGEST_COUNT = 1 << 24  # integers above it are packed bits


def _try_dividing(probe: Probe, chosen: set[int], divisor: int) -> bool:
    def cut(extent: int) -> int:
        return -(-extent // divisor) if extent in chosen else extent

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
        name: (cut(shape[0] - 1) + 1,) if name in probe.ends else tuple(map(cut, shape))
        for name, shape in probe.shapes.items()
    }
    probe.numbers = {n: cut(v) if type(v) is int else v for n, v in probe.numbers.items()}
    example = probe.example()
    if probe.accepted(example) is not None and probe.try_kernel(example).ran:
        return True
    probe.shapes, probe.values, probe.numbers = before
    return False


def _largest(probe: Probe) -> int:
    return max(map(math.prod, probe.shapes.values()))


def _divide_each_alone(probe: Probe) -> None:
    """Where some extents cannot change, as those of a model's weights cannot."""
    extents = {extent for shape in probe.shapes.values() for extent in shape}
    extents -= set(probe.subject.known.get("fixed_extents", ()))
    for extent in sorted(extents, reverse=True):
        divisor = 1 << (extent // _SHORT_EXTENT).bit_length() - 1 if extent > _SHORT_EXTENT else 1
        while _largest(probe) > _BEARABLE_ELEMENTS and divisor > 1:
            # Two axes that become equal would be taken for one size.
            is_new = not any(-(-extent // divisor) in shape for shape in probe.shapes.values())
            if is_new and _try_dividing(probe, {extent}, divisor):
                break
            divisor //= 4 if is_new else 2


def _divide_together(probe: Probe) -> None:
    for is_last_resort in (False, False, True):
        shapes = list(probe.shapes.values())
        if _largest(probe) <= _ENOUGH_ELEMENTS:
            return
        widths = {
            shape[-1] for name, shape in probe.shapes.items() if shape and probe.is_float(name)
        }
        extents = {extent for shape in shapes for extent in shape}
        extents -= set(probe.subject.known.get("fixed_extents", ()))
        chosen = {
            e
            for e in extents
            if (e >= 8 and e not in widths if is_last_resort else e >= _LONG_EXTENT)
        }
        if not chosen:
            continue
        divisor = 4 if is_last_resort else 1 << (min(chosen) // 32).bit_length() - 1
        while divisor > 1 and not _try_dividing(probe, chosen, divisor):
            divisor //= 4


def reduce_example(probe: Probe) -> None:
    _divide_together(probe)
    _divide_each_alone(probe)
