"""The elements of a case on which right kernels differ, so that any value passes."""

from __future__ import annotations

import numpy as np

from .arrays import Array, is_float_array
from .form import Form
from .reference import Results
from .template import Arguments
from .unfilled import is_unfilled

NOT_UNIQUE = frozenset("_linalg_svd _linalg_eigh linalg_eig linalg_qr".split())
_LARGEST = np.finfo(np.float64).max


def _segments(form: Form, arguments: Arguments) -> dict[str, Array]:
    """By an axis's extent: the number of the sequence that each index belongs to."""
    return {
        str(operand["range"]): np.repeat(
            np.arange(len(arguments[name]) - 1), np.maximum(np.diff(arguments[name]), 0)
        )
        for name, operand in form.operands().items()
        if operand.get("holds") == "offsets" and np.ndim(arguments[name]) == 1
    }


def _slices_with(marks: Array, labels: list[str | None], onto: list[str | None]) -> Array:
    """Whether each slice has a mark, with the axes of `onto`."""
    kept = [label for label in labels if label and label in onto]
    found = np.asarray(
        marks.any(axis=tuple(a for a, label in enumerate(labels) if label not in kept))
    )
    found = found.transpose([kept.index(label) for label in onto if label in kept])
    return np.expand_dims(found, tuple(a for a, label in enumerate(onto) if label not in kept))


def _spread_within_slices(
    form: Form, arguments: Arguments, unchecked: Results, nans: Results
) -> None:
    segments = _segments(form, arguments)
    for source, marks in nans.items():
        for name, onto in form.slices.items():
            # A NaN in what all slices share, such as a weight's gradient, tells of none of them.
            outermost = next(filter(None, onto), None)
            if not marks.any() or (outermost and outermost not in form.slices[source]):
                continue
            spoilt = _slices_with(marks, form.slices[source], onto)
            for axis, label in enumerate(onto):
                if label in segments and len(segments[label]) == spoilt.shape[axis]:
                    is_same = np.equal.outer(
                        *[np.arange(segments[label].max() + 1), segments[label]]
                    )
                    hit = np.moveaxis(spoilt, axis, -1) @ is_same.T
                    spoilt = np.moveaxis(hit[..., segments[label]], -1, axis)
            unchecked[name] |= spoilt


def find_unchecked(form: Form, arguments: Arguments, want: Results, holds_nan: bool) -> Results:
    data = [a for a in arguments.values() if isinstance(a, np.ndarray) and is_float_array(a)]
    is_finite = all(np.isfinite(values).all() for values in data)
    has_nan = not is_finite and any(np.isnan(values).any() for values in data)
    # The largest f64 stands for that of the call's dtype, as in `nan_to_num`.
    unchecked = {n: np.array(is_unfilled(v) | (abs(v) == _LARGEST)) for n, v in want.items()}
    if has_nan and holds_nan:
        return unchecked
    if not is_finite and any(values.size == 0 for values in data):
        # A sum of no terms hides what another order of the products meets as 0 times NaN.
        return {name: np.ones_like(marks) for name, marks in unchecked.items()}
    nans = {name: np.asarray(np.isnan(values)) for name, values in want.items()}
    for name, values in want.items():
        unchecked[name] |= ~np.isfinite(values) if is_finite else nans[name]
    if has_nan:
        _spread_within_slices(form, arguments, unchecked, nans)
    return unchecked
