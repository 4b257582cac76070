"""Runs a composition of torch's ops as eager mode would, if each kernel were exact."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from .._frameworks import DTYPES
from .arrays import is_float_array
from .rounding import PRECISIONS, Rounding
from .spread import Spread
from .template import Arguments
from .wide import Facts, Wide, tensors_in

# Of a kernel whose steps are unknown, in roundings: a recurrence or a factorisation takes many.
_STEPS_IN_F32, _STEPS_IN_16_BITS = 2048, 16
_HEADROOM = 16  # how far its intermediate values may lie above its results


class Eager(Wide):
    """Each op's result is stored in the case's dtype, where it may overflow or vanish."""

    def __init__(self, dtypes: Iterable[str]) -> None:
        super().__init__()
        narrowest = next((d for d in ("f16", "bf16", "f32") if d in dtypes), "f64")
        self.dtype = getattr(torch, DTYPES[narrowest])

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        for tensor in tensors_in(result):
            if tensor.dtype == torch.float64:
                tensor.copy_(tensor.to(self.dtype))
        return result


def unknown_errors(spread: Spread, rounding: Rounding, arguments: Arguments) -> float:
    """What such a kernel may add to each element. Its terms may cancel, and be as large as 1."""
    if spread.dtype not in PRECISIONS:
        return 0
    data = [a for a in arguments.values() if isinstance(a, np.ndarray) and is_float_array(a)]
    largest, *others = (
        float(np.max(np.abs(a), initial=0, where=np.isfinite(a))) for a in (spread.want, *data)
    )
    if largest * _HEADROOM > rounding.steps.largest:
        return np.inf
    steps = _STEPS_IN_F32 if rounding.steps.unit <= PRECISIONS["f32"].unit else _STEPS_IN_16_BITS
    return steps * rounding.steps.unit * max(largest, min(max(others, default=0), 1))
