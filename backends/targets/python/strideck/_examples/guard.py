"""Poisons the memory that a torch kernel's wrapper allocates, and puts guards around it."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .poison import poison_bits
from .unfilled import ALLOCATIONS
from .wide import facts_of, tensors_in

_GUARD_BYTES = 4096
_GUARD_BYTE = 0xA5
_LARGEST_GUARDED = 1 << 28
_MOST_COMPILES = 256
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Guard(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, is_zeroed: bool) -> None:
        super().__init__()
        self.is_zeroed = is_zeroed
        self.blocks: list[tuple[Any, Any]] = []  # the bytes with their guards, and the tensor

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes seconds

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # else torch.compile would run the function uncompiled

    def _guarded(self, plain: Any) -> Any:
        size = plain.untyped_storage().nbytes()
        if plain.element_size() not in _BITS or not 0 < size <= _LARGEST_GUARDED:
            return plain
        block = plain.new_full([size + 2 * _GUARD_BYTES], _GUARD_BYTE, dtype=torch.uint8)
        bits = 0 if self.is_zeroed else poison_bits(str(plain.dtype), plain.element_size())
        block[_GUARD_BYTES:-_GUARD_BYTES].view(_BITS[plain.element_size()]).fill_(bits)
        tensor = plain.set_(block.untyped_storage()[_GUARD_BYTES:], 0, plain.shape, plain.stride())
        self.blocks.append((block, (list(tensor.shape), tensor.dtype, tensor.element_size())))
        return tensor

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = tensors_in(args) if op.namespace not in ("aten", "prims") else []
        if operands:  # a custom op allocates inside, where a mode is off unless it comes along
            backend = "CUDA" if any(tensor.is_cuda for tensor in operands) else "CPU"
            keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, backend))
            with self:
                return op.redispatch(keys, *args, **kwargs)
        result = op(*args, **kwargs)
        is_allocation = facts_of(op).name in ALLOCATIONS and result.layout == torch.strided
        is_plain = is_allocation and not result.is_meta and not kwargs.get("pin_memory")
        return self._guarded(result) if is_plain else result

    def overrun(self) -> str | None:
        """Says where a guard was written."""
        for block, (shape, dtype, itemsize) in self.blocks:
            guards = torch.stack([block[:_GUARD_BYTES].flip(0), block[-_GUARD_BYTES:]])
            spoilt = (guards != _GUARD_BYTE).nonzero()
            if len(spoilt):
                side, at = spoilt[-1].tolist()
                return (
                    f"it wrote {at // itemsize + 1} element{'s' * (at >= itemsize)} "
                    f"{'past the end' if side else 'before the start'} of the "
                    f"{dtype} tensor of shape {shape} that it allocated"
                )
        return None


class _GuardBesideDynamo(Guard):
    """Keeps torch.compile from compiling the guard itself."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return super().__torch_dispatch__(op, types, args, kwargs)


def new_guard(is_zeroed: bool) -> Guard:
    if "torch._dynamo" not in sys.modules:
        return Guard(is_zeroed)
    # Past its limit it would run the function uncompiled, and that would count as a pass.
    torch._dynamo.config.cache_size_limit = _MOST_COMPILES
    if hasattr(torch._dynamo.config, "fail_on_recompile_limit_hit"):
        torch._dynamo.config.fail_on_recompile_limit_hit = True
    return _GuardBesideDynamo(is_zeroed)
