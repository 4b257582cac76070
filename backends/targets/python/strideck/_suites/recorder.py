"""Watches one test: its calls into the module, the other calls on tensors, and what it compares.

A profiler sees Python's calls, however the function was imported, and a torch function mode sees
torch's. Nothing is seen within a call into the module. Any other function counts as one step,
unless the module is called inside it.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .._shipping.steps import leaves, result_leaves
from . import frames
from .calls import KernelCall
from .frames import Call
from .scope import Scope
from .values import Step, Value, Values, agree, is_tensor, name_of, sample_of

_MOST_STEPS = 256  # that are noted within one function that has not called the module
_MOST_CALLS = 32  # of one function, in one test
_ESCAPES = frozenset("item tolist __bool__ __int__ __float__ __index__".split())
_UNSEEN = frozenset("__get__ __set__ size dim stride numel __len__ __repr__ __format__".split())


@dataclass
class _Open:
    """A call that has not returned."""

    frame: FrameType | None
    call: Call
    step: Step
    agreeing: list[tuple[Value, Value, Any]]
    kernel: KernelCall | None = None
    steps: int = 0
    holds_kernel: bool = False


class Recorder:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.values = scope, Values()
        self.calls: dict[Step, KernelCall] = {}
        self._open: list[_Open] = []
        self._hidden: object = None  # the frame or call within which nothing is seen
        self._mode: Any = None
        self._is_mode_lifted = self._has_escaped = False

    def _agreeing(self, call: Call, step: Step) -> list[tuple[Value, Value, Any]]:
        """However a test compares two tensors, it hands both to one function, and they agree."""
        both = zip(leaves((call.args, call.kwargs)), leaves(step.arguments))
        tensors = [(tensor, value) for tensor, value in both if isinstance(value, Value)]
        found = []
        for (one, ours), (other, theirs) in itertools.permutations(tensors[:4], 2):
            if ours.original.step in self.calls and tuple(one.shape) == tuple(other.shape):
                wanted = sample_of(other)
                found += [(ours, theirs, wanted)] if agree(sample_of(one), wanted) else []
        return found

    def _begin(self, frame: FrameType | None, call: Call) -> _Open | None:
        name = self.scope.name_of(call.function)
        around = self._open[-1] if self._open else None
        if around and not name and not around.holds_kernel:
            around.steps += 1
            if around.steps > _MOST_STEPS:
                return None
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return None
        step = self.values.step(*call, is_torch=frame is None, follows_escape=self._has_escaped)
        begun = _Open(frame, call, step, self._agreeing(call, step))
        if name and sum(other.name == name for other in self.calls.values()) < _MOST_CALLS:
            begun.kernel = KernelCall(name, call, step)
        for outer in self._open if name else ():
            outer.holds_kernel = True
        begun.holds_kernel = bool(name)
        return begun

    def _end(self, ended: _Open, returned: Any) -> None:
        step, given = ended.step, leaves(ended.step.arguments)
        is_denial = type(returned).__name__.startswith("bool") and not returned
        for ours, theirs, wanted in () if is_denial else ended.agreeing:
            self.calls[ours.original.step].compare(ours, theirs, wanted, self.calls)  # type: ignore[index]
        if ended.holds_kernel and not ended.kernel:
            return
        is_tainted = ended.holds_kernel or any(getattr(v, "is_from_kernel", False) for v in given)
        self._has_escaped = step.follows_escape or (
            name_of(step.function) in _ESCAPES and not is_tainted
        )
        step.gives_one = is_tensor(returned)
        how = {"step": step, "is_from_kernel": is_tainted}
        changed, unchanged = [], set()
        for place, tensor in enumerate(leaves((ended.call.args, ended.call.kwargs))):
            if is_tensor(tensor) and self.values.of(tensor).mark != given[place].mark:
                self.values.put(tensor, kind="operand", place=place, **how)
                changed.append(place)
            elif is_tensor(tensor):
                unchanged.add(id(tensor))
        results = {
            place: self.values.put(tensor, place=place, **how)
            for place, tensor in enumerate(result_leaves(returned))
            if is_tensor(tensor) and id(tensor) not in unchanged
        }
        if ended.kernel:
            ended.kernel.finish(returned, results, changed)
            self.calls[step] = ended.kernel

    def _hide(self, frame: FrameType) -> None:
        """The mode would slow a kernel's wrapper, and torch.compile would trace it."""
        self._hidden = frame
        if self._mode and sys.modules["torch"].overrides._get_current_function_mode() is self._mode:
            sys.modules["torch"].overrides._pop_mode()
            self._is_mode_lifted = True

    def _reveal(self) -> None:
        if self._is_mode_lifted:
            sys.modules["torch"].overrides._push_mode(self._mode)
        self._hidden, self._is_mode_lifted = None, False

    def _enter(self, frame: FrameType) -> None:
        self._hide(frame)
        begun, is_opaque = None, frames.is_compiled(frame)
        with contextlib.suppress(Exception):  # no test may fail for being watched
            if any(map(is_tensor, leaves(frames.arguments_of(frame)))):
                call = frames.call_of(frame)
                is_opaque |= bool(self.scope.name_of(call.function))
                begun = self._begin(frame, call)
        self._open += [begun] if begun else []
        if not is_opaque:
            self._reveal()

    def _leave(self, frame: FrameType, returned: Any) -> None:
        if self._hidden is None:
            self._hide(frame)
        if self._open and self._open[-1].frame is frame:
            ended = self._open.pop()
            if not frames.has_raised(frame):
                with contextlib.suppress(Exception):
                    self._end(ended, returned)
        self._reveal()

    def _profile(self, frame: FrameType, event: str, returned: Any) -> None:
        if event == "call":
            if self._hidden is None and (frames.is_of_interest(frame) or frames.is_compiled(frame)):
                self._enter(frame)
        elif event == "return" and (
            frame is self._hidden or (self._open and self._open[-1].frame is frame)
        ):
            self._leave(frame, returned)

    def _torch_call(self, call: Call) -> Any:
        function, args, kwargs = call
        is_unseen = getattr(function, "__name__", "") in _UNSEEN
        if self._hidden is not None or (is_unseen and name_of(function) not in ("T", "mT", "data")):
            return function(*args, **kwargs)
        self._hidden, begun = call, None
        try:
            with contextlib.suppress(Exception):
                begun = self._begin(None, call)
            returned = function(*args, **kwargs)
            with contextlib.suppress(Exception):
                if begun:
                    self._end(begun, returned)
            return returned
        finally:
            self._hidden = None

    def _around_native(self, function: Any) -> Callable[..., Any]:
        """A profiler is not told the arguments of a compiled extension's function."""

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            return self._torch_call(Call(function, args, kwargs))

        return watched

    def _new_mode(self) -> Any:
        watch = self._torch_call

        class Watching(sys.modules["torch"].overrides.TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(
                self, op: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                return watch(Call(op, args, kwargs or {}))

        return Watching()

    @contextlib.contextmanager
    def watching(self, test_module: Any) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for module in filter(None, {test_module, *self.scope.modules()}):
                for name, function in list(vars(module).items()):
                    if inspect.isbuiltin(function) and self.scope.name_of(function):
                        setattr(module, name, self._around_native(function))
                        stack.callback(setattr, module, name, function)
            self._mode = stack.enter_context(self._new_mode()) if "torch" in sys.modules else None
            stack.callback(self._open.clear)
            stack.callback(self._reveal)
            stack.callback(sys.setprofile, sys.getprofile())
            sys.setprofile(self._profile)
            yield
