"""Poisons the memory that a torch kernel's wrapper allocates, and puts guards around it."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.hooks import RemovableHandle

from .poison import poison_bits
from .unfilled import ALLOCATIONS
from .wide import facts_of, tensors_in

_GUARD_BYTES = 4096
_GUARD_BYTE = 0xA5
_LARGEST_GUARDED = 1 << 28
_POISON_BYTES = 1 << 18  # that are kept ready
_MOST_BYTES_PUT_OFF = 1 << 26
_MOST_COMPILES = 256
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# The steps of a backward pass that run nothing but torch's own ops.
_OWN_NODES = {
    kind
    for name, kind in vars(torch._C._functions).items()
    if isinstance(kind, type) and name != "CopySlices"
}


class Block(NamedTuple):
    """An allocation between its guards."""

    memory: Any
    shape: tuple[int, ...]
    dtype: Any

    def guards(self) -> tuple[Any, Any]:
        return self.memory[:_GUARD_BYTES], self.memory[-_GUARD_BYTES:]

    def overrun(self) -> str | None:
        before, after = self.guards()
        spoilt = (torch.stack([before.flip(0), after]) != _GUARD_BYTE).nonzero()
        if not len(spoilt):
            return None
        side, at = spoilt[-1].tolist()
        count = at // self.dtype.itemsize + 1
        return (
            f"it wrote {count} element{'s' * (count > 1)} "
            f"{'past the end' if side else 'before the start'} of the "
            f"{self.dtype} tensor of shape {list(self.shape)} that it allocated"
        )


def _are_intact(blocks: Iterable[Block]) -> bool:
    by_device: dict[Any, list[Any]] = {}
    for block in blocks:
        by_device.setdefault(block.memory.device, []).extend(block.guards())
    return not any((torch.cat(guards) != _GUARD_BYTE).any() for guards in by_device.values())


def _overrun(blocks: list[Block]) -> str | None:
    """Says where a guard was written."""
    return None if _are_intact(blocks) else next(filter(None, map(Block.overrun, blocks)))


class _PutOff:
    """Calls whose guards are checked together, since each check waits for the device."""

    def __init__(self) -> None:
        self.calls: dict[int, list[Block]] = {}  # by ticket
        self.bytes = 0


_put_off = _PutOff()


def next_overrun() -> tuple[int, str] | None:
    """The ticket of a call whose check was put off and fails, and where it wrote."""
    calls = _put_off.calls
    with contextlib.suppress(RuntimeError):  # after a fault, which C is about to see too
        while not _are_intact(block for blocks in calls.values() for block in blocks):
            ticket, blocks = calls.popitem()
            if overrun := _overrun(blocks):
                return ticket, overrun
    calls.clear()
    _put_off.bytes = 0
    return None


def _filled(size: int, dtype: Any, is_zeroed: bool, device: Any) -> Any:
    memory = torch.full([size + 2 * _GUARD_BYTES], _GUARD_BYTE, dtype=torch.uint8, device=device)
    bits = 0 if is_zeroed else poison_bits(str(dtype), dtype.itemsize)
    memory[_GUARD_BYTES:-_GUARD_BYTES].view(_BITS[dtype.itemsize]).fill_(bits)
    return memory


@functools.cache
def _ready(dtype: Any, is_zeroed: bool, device: Any) -> tuple[Any, Any]:
    """A guard with poison after it, and a guard alone: a small block is one copy of these."""
    memory = _filled(_POISON_BYTES, dtype, is_zeroed, device)
    if memory.is_cuda:
        torch.cuda.current_stream(device).synchronize()  # other streams may read it
    return memory, memory[-_GUARD_BYTES:]


class Guard(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.begin(False)

    def begin(self, is_zeroed: bool) -> None:
        self.is_zeroed = is_zeroed
        self.blocks: list[Block] = []
        self.bytes = 0
        self.is_plain_torch = True  # so far
        self.hooks_before = RemovableHandle.next_id

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes seconds

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # else torch.compile would run the function uncompiled

    def _guarded(self, plain: Any) -> Any:
        size, dtype, shape = plain.untyped_storage().nbytes(), plain.dtype, plain.shape
        if dtype.itemsize not in _BITS or not 0 < size <= _LARGEST_GUARDED:
            return plain
        is_in_a_graph = plain.is_cuda and torch.cuda.is_current_stream_capturing()
        if size <= _POISON_BYTES and not is_in_a_graph:
            start, end = _ready(dtype, self.is_zeroed, plain.device)
            memory = torch.cat((start[: _GUARD_BYTES + size], end))
        else:
            memory = _filled(size, dtype, self.is_zeroed, plain.device)
        self.blocks.append(Block(memory, shape, dtype))
        self.bytes += size
        return plain.set_(memory.untyped_storage()[_GUARD_BYTES:], 0, shape, plain.stride())

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        facts, kwargs = facts_of(op), kwargs or {}
        if facts.is_native and facts.name not in ALLOCATIONS:
            return facts.call(*args, **kwargs)
        self.is_plain_torch = False
        operands = [] if facts.is_native else tensors_in(args)
        if operands:  # a custom op allocates inside, where a mode is off unless it comes along
            backend = "CUDA" if any(tensor.is_cuda for tensor in operands) else "CPU"
            keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, backend))
            with self:
                return op.redispatch(keys, *args, **kwargs)
        result = facts.call(*args, **kwargs)
        is_allocation = facts.name in ALLOCATIONS and result.layout == torch.strided
        is_plain = is_allocation and not result.is_meta and not kwargs.get("pin_memory")
        return self._guarded(result) if is_plain else result

    def is_needed_backward(self, results: Iterable[Any]) -> bool:
        """It is not where only torch's own formulas will run, which it would slow."""
        if not self.is_plain_torch or self.hooks_before != RemovableHandle.next_id:
            return True
        nodes, seen = [result.grad_fn for result in results], {None}
        for node in nodes:
            if node not in seen:
                if type(node) not in _OWN_NODES:
                    return True
                seen.add(node)
                nodes += [earlier for earlier, _ in node.next_functions]
        return False

    def end(self, ticket: int | None) -> str | None:
        """Says where a guard was written. With a ticket it may leave that to `next_overrun`."""
        blocks, self.blocks = self.blocks, []
        if not blocks:
            return None
        if ticket is None or _put_off.bytes + self.bytes > _MOST_BYTES_PUT_OFF:
            return _overrun(blocks)
        _put_off.calls.setdefault(ticket, []).extend(blocks)
        _put_off.bytes += self.bytes
        return None


class _GuardBesideDynamo(Guard):
    """Keeps torch.compile from compiling the guard itself."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return super().__torch_dispatch__(op, types, args, kwargs)


@functools.cache
def _the_guard(is_beside_dynamo: bool) -> Guard:
    return _GuardBesideDynamo() if is_beside_dynamo else Guard()


def begin_guard(is_zeroed: bool) -> Guard:
    is_beside_dynamo = "torch._dynamo" in sys.modules
    if is_beside_dynamo:
        # Past its limit it would run the function uncompiled, and that would count as a pass.
        torch._dynamo.config.cache_size_limit = _MOST_COMPILES
        if hasattr(torch._dynamo.config, "fail_on_recompile_limit_hit"):
            torch._dynamo.config.fail_on_recompile_limit_hit = True
    guard = _the_guard(is_beside_dynamo)
    guard.begin(is_zeroed)
    return guard
