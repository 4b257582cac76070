"""Answers the engine's calls in a worker: above all, it runs the kernel."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from typing import Any, NamedTuple

import numpy as np

from .. import _abi, _clock
from .._frameworks import HOST, LARGE_BYTES, Skip, framework_named
from .._invoke import is_out_of_memory, value_arrays
from .._target import Target
from .._trace import end_in_the_reference, summary, user_traceback
from . import autotune, refusals
from .arrays import is_float
from .calling import Function, WrongResult, check_shape
from .form import Form
from .keeps import keep_all
from .layouts import laid_out
from .poison import poison
from .reference import Reference
from .snippet import PATH_VARIABLE, Snippet
from .template import Arguments, Template
from .unfilled import numpy_allocations
from .wanted import Wanted

Outputs = dict[str, _abi.View]

_FAR_BYTES = 1 << 30
_NOTHING = contextlib.nullcontext()


class Request(NamedTuple):
    """A call of the kernel, less its tensors. python.h explains the last three."""

    params: Arguments
    outputs: Outputs  # that it returns
    device: int
    is_zeroed: bool
    ticket: int | None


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
        self.has_oracle = subject.reference is not None
        self.returned = [name for name, about in form.outputs.items() if not about.get("updated")]
        self.names: list[str] = []  # of the operands, in the engine's order
        self.snippet = Snippet(template, form) if PATH_VARIABLE in os.environ else None
        self.begin_guard = None
        if self.library.name == "torch":
            from .guard import begin_guard

            self.begin_guard = begin_guard

    def _params(self, call: _abi.Call, kinds: str) -> Arguments:
        """As they were written: the engine holds each as an f32, and all of one kind."""
        params = call.params(kinds) if kinds else {}
        for name, value in params.items():
            if type(value) in (int, float):
                alike = (c for c in self.form.params[name] if type(c) in (int, float))
                params[name] = next((c for c in alike if np.float32(c) == value), value)
        return params

    def _store(self, name: str, result: Any, outputs: Outputs, device: int) -> None:
        if name not in outputs:
            raise WrongResult(f"it returned other results than {', '.join(self.form.results)}")
        view = outputs.pop(name)
        if self.framework.store_as_it_is(view, device, result):
            return
        out = self.framework.tensor(view, device)
        if result is None:
            out[...] = 0
            return
        # The CPU leaves empty what only a backward pass would read, such as a batch norm's mean.
        if self.template.is_eager and 0 in view.shape and name in self.form.results[1:]:
            return
        result = self.library.release(result)
        check_shape(name, result, out)
        if result.dtype != out.dtype and is_float(self.library.dtype(out)):
            raise Skip(f"{name} is {result.dtype} for these arguments, and not as in the example")
        self.framework.store(out, self.library.convert(result.reshape(out.shape), out.dtype))

    def _call(self, tensors: Arguments, request: Request) -> None:
        form, library = self.form, self.library
        outputs, device = dict(request.outputs), request.device
        given = {n: t if t is None else library.adopt(t) for n, t in tensors.items()}
        guard = self.begin_guard and self.begin_guard(request.is_zeroed)
        allocations: contextlib.AbstractContextManager[Any] = guard or contextlib.nullcontext()
        if library.name == "numpy":
            allocations = numpy_allocations((lambda x: x.fill(0)) if request.is_zeroed else poison)
        with autotune.one_config(request.params.get(autotune.PARAM)):
            _clock.restart()
            found = self.kernel({**request.params, **given}, lambda n, _: given.get(n))
            with allocations:
                results = dict(itertools.islice(found, len(form.results) or None))
            self.framework.raise_launch_error(device)
            for name, result in results.items():
                self._store(name, result, outputs, device)
            if guard and form.differentiated and form.results:
                with guard if guard.is_needed_backward(results.values()) else _NOTHING:
                    gradients = dict(found)
                for name, gradient in gradients.items():
                    self._store(name, gradient, outputs, device)
        overrun = guard and guard.end(None if outputs else request.ticket)
        if overrun:
            raise Overran(overrun)
        if outputs:
            raise WrongResult(f"it did not return {', '.join(outputs)}")

    def _passes_with_small_offsets(self, tensors: Arguments, request: Request) -> bool:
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
        if any(view.buffer_bytes >= _FAR_BYTES for view in request.outputs.values()):
            return False
        try:
            self._call(near, request._replace(ticket=None))
        except Exception:
            return False
        return True

    def _answer(
        self, error: BaseException, tensors: Arguments, request: Request
    ) -> tuple[int, str]:
        if isinstance(error, (Skip, Overran)):
            return _abi.SKIP if isinstance(error, Skip) else _abi.OVERRAN, str(error)
        if is_out_of_memory(error):
            return _abi.SKIP, f"{self.library.name} ran out of memory"
        if refusals.is_refusal(error) and (
            refusals.is_plain_refusal(error)
            or self.library.name != "torch"
            or not self._passes_with_small_offsets(tensors, request)
        ):
            return _abi.SKIP, f"declined: {refusals.reason(error)}"
        # So torch refuses to reduce an empty axis, and no reference says that it need not.
        is_empty = any(t is not None and 0 in t.shape for t in tensors.values())
        if isinstance(error, IndexError) and is_empty and not self.has_oracle:
            return _abi.SKIP, f"declined: {refusals.reason(error)}"
        if isinstance(error, WrongResult):
            return _abi.ERROR, str(error)
        sys.stderr.write(user_traceback(error))
        return _abi.ERROR, summary(error)

    def run(
        self, call: _abi.Call, kinds: str, device: int, is_zeroed: bool, ticket: int | None
    ) -> int:
        """Returns an answer of the plugin ABI."""
        if self.form.unsupported:
            return call.answer(_abi.SKIP, f"declined: {self.form.unsupported}")
        if self.form.on_gpu and device == HOST:
            return call.answer(_abi.SKIP, "the example's tensors are on a GPU")
        self.names = self.names or call.names()
        views, tensors = dict(zip(self.names, call.views())), {}
        outputs = {name: view for name in self.returned if (view := views[name])}
        request = Request(self._params(call, kinds), outputs, device, is_zeroed, ticket)
        try:
            for name, view in views.items():
                if name not in outputs:
                    tensors[name] = view and self.framework.tensor(view, device)
            if self.snippet:
                made = {name: self.framework.tensor(v, device) for name, v in outputs.items()}
                self.snippet.offer({**tensors, **made}, request.params)
            self._call(tensors, request)
            answer = _abi.OK
        except BaseException as error:  # nothing may escape into C
            answer = call.answer(*self._answer(error, tensors, request))
        if any(view and view.buffer_bytes > LARGE_BYTES for view in views.values()):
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
