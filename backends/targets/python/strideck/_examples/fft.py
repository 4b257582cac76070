"""Runs a reference's FFTs one axis at a time.

On Intel's processors, torch's complex transform over two leading axes corrupts the heap for some
shapes, such as [2, 1025, 3]. The crash would be laid to the kernel.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_COMPLEX, _TO_REAL = torch.ops.aten._fft_c2c.default, torch.ops.aten._fft_c2r.default


class AxisByAxis(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # as in `Wide`

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is not _COMPLEX and op is not _TO_REAL:
            return op(*args, **(kwargs or {}))
        values, axes, normalization, forward_or_length = args
        for axis in axes[:-1]:
            values = _COMPLEX(values, [axis], normalization, op is _COMPLEX and forward_or_length)
        return op(values, axes[-1:], normalization, forward_or_length)
