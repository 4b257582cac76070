"""Answers the engine's calls in a worker: above all, it runs the kernel."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from typing import Any

import numpy as np

from .. import _abi, _clock
from .._frameworks import HOST, LARGE_BYTES, Skip, framework_named
from .._invoke import is_out_of_memory, value_arrays
from .._target import Target
from .._trace import end_in_the_reference, summary, user_traceback
from . import autotune, refusals, snippet
from .arrays import is_float
from .calling import Function, WrongResult, check_shape
from .form import Form
from .keeps import keep_all
from .layouts import laid_out
from .poison import poison
from .reference import Reference
from .template import Arguments, Template
from .unfilled import numpy_allocations
from .wanted import Wanted

_FAR_BYTES = 1 << 30


class Overran(Exception):
    """The kernel wrote outside a tensor of its own."""


class Server:
    def __init__(self, target: Target, form: Form) -> None:
        subject = target.subject
        assert subject
        self.form = form
        if form.unsupported:
            return
        self.template = template = Template(subject, form.example)
        self.library = template.library
        self.framework = framework_named(self.library.framework)
        self.kernel = Function(subject.kernel, subject, template, form)
        self.wanted = Wanted(Reference(subject, template, form), subject.options)

    def _params(self, call: _abi.Call, kinds: str) -> Arguments:
        """As they were written: the engine holds each as an f32, and all of one kind."""
        params = call.params(kinds)
        for name, value in params.items():
            if type(value) in (int, float):
                alike = (c for c in self.form.params[name] if type(c) in (int, float))
                params[name] = next((c for c in alike if np.float32(c) == value), value)
        return params

    def _store(self, name: str, out: Any, result: Any) -> None:
        if result is None:
            out[...] = 0
            return
        result = self.library.release(result)
        check_shape(name, result, out)
        if result.dtype != out.dtype and is_float(self.library.dtype(out)):
            raise Skip(f"{name} is {result.dtype} for these arguments, and not as in the example")
        self.framework.store(out, self.library.convert(result.reshape(out.shape), out.dtype))

    def _starts_zeroed(self, outputs: Arguments) -> bool:
        """The engine tries that, to see whether a fault is one of memory that was never set."""
        first = next((out for out in outputs.values() if math.prod(out.shape)), None)
        return first is not None and float(first.reshape(-1)[0]) == 0

    def _call(self, tensors: Arguments, params: Arguments) -> None:
        form, library = self.form, self.library
        outputs = {n: tensors[n] for n, about in form.outputs.items() if not about.get("updated")}
        given = {
            n: t if t is None else library.adopt(t) for n, t in tensors.items() if n not in outputs
        }
        is_zeroed = self._starts_zeroed(outputs)
        guard = None
        with contextlib.ExitStack() as stack:
            stack.enter_context(autotune.one_config(params.get(autotune.PARAM)))
            if library.name == "torch":
                from .guard import new_guard

                guard = stack.enter_context(new_guard(is_zeroed))
            elif library.name == "numpy":
                stack.enter_context(
                    numpy_allocations((lambda x: x.fill(0)) if is_zeroed else poison)
                )
            _clock.restart()
            for name, result in self.kernel({**params, **given}, lambda n, _: given.get(n)):
                if name not in outputs:
                    raise WrongResult(f"it returned other results than {', '.join(form.results)}")
                self._store(name, outputs.pop(name), result)
        overrun = guard and guard.overrun()
        if overrun:
            raise Overran(overrun)
        if outputs:
            raise WrongResult(f"it did not return {', '.join(outputs)}")

    def _passes_with_small_offsets(self, tensors: Arguments, params: Arguments) -> bool:
        """A refusal of the layout itself is made again."""
        near = dict(tensors)
        for name, far in tensors.items():
            if far is None or far.untyped_storage().nbytes() < _FAR_BYTES:
                continue
            if far.numel() * far.element_size() > LARGE_BYTES:
                return False
            near[name] = laid_out(far.detach(), far.stride(), far.storage_offset())
        if all(near[name] is tensor for name, tensor in tensors.items()):
            return False
        try:
            self._call(near, params)
        except Exception:
            return False
        return True

    def _answer(
        self, error: BaseException, tensors: Arguments, params: Arguments
    ) -> tuple[int, str]:
        if isinstance(error, (Skip, Overran)):
            return _abi.SKIP if isinstance(error, Skip) else _abi.OVERRAN, str(error)
        if is_out_of_memory(error):
            return _abi.SKIP, f"{self.library.name} ran out of memory"
        if refusals.is_refusal(error) and (
            refusals.is_plain_refusal(error)
            or self.library.name != "torch"
            or not self._passes_with_small_offsets(tensors, params)
        ):
            return _abi.SKIP, f"declined: {refusals.reason(error)}"
        if isinstance(error, WrongResult):
            return _abi.ERROR, str(error)
        sys.stderr.write(user_traceback(error))
        return _abi.ERROR, summary(error)

    def run(self, call: _abi.Call, kinds: str, device: int) -> int:
        """Returns an answer of the plugin ABI."""
        if self.form.unsupported:
            return call.answer(_abi.SKIP, f"declined: {self.form.unsupported}")
        if self.form.on_gpu and device == HOST:
            return call.answer(_abi.SKIP, "the example's tensors are on a GPU")
        views, tensors, params = call.views(), {}, self._params(call, kinds)
        try:
            for name, view in zip(call.names(), views):
                tensors[name] = view and self.framework.tensor(view, device)
            if snippet.PATH_VARIABLE in os.environ:
                snippet.write(self.template, self.form, tensors, params)
            self._call(tensors, params)
            answer = _abi.OK
        except BaseException as error:  # nothing may escape into C
            answer = call.answer(*self._answer(error, tensors, params))
        if any(view and view.buffer_bytes > LARGE_BYTES for view in views):
            with contextlib.suppress(RuntimeError):  # after a fault, which C is about to see too
                self.framework.release_memory()
        return answer

    def evaluate(self, call: _abi.Call, kinds: str, bounding: _abi.Bounding) -> None:
        try:
            if not self.form.unsupported:
                with np.errstate(all="ignore"):
                    self.wanted.give(call, self._params(call, kinds), bounding)
        except BaseException as error:
            end_in_the_reference(error)

    def keep_rules(self, call: _abi.Call) -> None:
        try:
            with np.errstate(all="ignore"):
                keep_all(self.form, value_arrays(call))
        except BaseException as error:
            end_in_the_reference(error)
