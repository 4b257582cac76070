"""What some of torch's ops ask of their operands, and do not check on the CPU.

They give nonsense for other calls, or corrupt the heap, so a reference that makes one refuses it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch


def _offsets_rise(_: Any, indices: Any, offsets: Any, *__: Any) -> bool:
    return bool((offsets.diff(append=offsets.new_tensor([len(indices)])) >= 0).all())


def _one_for_each_channel(x: Any, *others: Any) -> bool:
    return all(x.shape[1:2] == (other.numel(),) for other in others if torch.is_tensor(other))


def _pivots_lie_below(_: Any, pivots: Any, *__: Any) -> bool:
    return bool((pivots > torch.arange(pivots.shape[-1])).all())


def _pivots_name_rows(factors: Any, pivots: Any, *_: Any) -> bool:
    *batch, rows, columns = factors.shape
    fits = pivots.shape == (*batch, min(rows, columns))
    return fits and bool(((pivots > 0) & (pivots <= rows)).all())


def _samples_are_fractions(*args: Any) -> bool:
    return bool(((args[3] >= 0) & (args[3] < 1)).all())


def _degree_fits(_: Any, degree: Any) -> bool:
    """It is converted to an integer, which is undefined for NaN and infinity."""
    return bool((torch.as_tensor(degree).abs() < 2**31).all())


def _no_window_is_empty(rank: int, x: Any, *window: Any) -> bool:
    """A dilated one may lie wholly in the padding, and its index then points outside the input."""
    pool = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices")
    return bool(pool(x.new_zeros((1, *x.shape[-rank:])), *window)[0].isfinite().all())


_POLYNOMIALS = [
    *(f"{shifted}chebyshev_polynomial_{kind}" for shifted in ("", "shifted_") for kind in "tuvw"),
    *"hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l".split(),
    "legendre_polynomial_p",
]

PRECONDITIONS: dict[str, Callable[..., bool]] = {
    **{f"special_{name}": _degree_fits for name in _POLYNOMIALS},
    "_embedding_bag": _offsets_rise,
    "_embedding_bag_forward_only": _offsets_rise,
    "native_batch_norm": _one_for_each_channel,
    "_native_batch_norm_legit": _one_for_each_channel,
    "_batch_norm_with_update": _one_for_each_channel,
    "max_pool2d_with_indices": functools.partial(_no_window_is_empty, 2),
    "max_pool3d_with_indices": functools.partial(_no_window_is_empty, 3),
    "lu_unpack": _pivots_name_rows,
    "linalg_ldl_solve": _pivots_name_rows,  # so none of the 2 x 2 blocks, whose pivots are negative
    "linalg_lu_solve": _pivots_lie_below,
    "fractional_max_pool2d": _samples_are_fractions,
    "fractional_max_pool3d": _samples_are_fractions,
}
