"""Puts one call to one function."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Optional

from . import _abi, _clock
from ._frameworks import HOST, LARGE_BYTES, Framework, Skip, framework_named
from ._target import Signature, Target
from ._trace import end_in_the_reference, summary, user_traceback

Views = Sequence[Optional[_abi.View]]

_NEEDS_A_GPU = re.compile(r"active drivers|accessed from Triton|NVIDIA driver|\bCUDA\b|is_cuda")
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED", re.IGNORECASE)
# What a function may ask about the first output, without taking it.
_FACTS: dict[str, Callable[[Any], object]] = {
    "shape": lambda out: tuple(out.shape),
    "dtype": lambda out: out.dtype,
    "device": lambda out: getattr(out, "device", "cpu"),
}


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def value_arrays(call: _abi.Call) -> dict[str, Any]:
    """The engine's own f64 or i64 values of each operand, or None if it is left out."""
    numpy = framework_named("numpy")
    views = zip(call.names(), call.widened_views())
    return {name: view and numpy.tensor(view, HOST) for name, view in views}


def _by_name(returned: Any, names: list[str]) -> dict[str, Any]:
    """Several results come as a mapping, or as a sequence in the op's order."""
    if not names:
        return {}
    if isinstance(returned, Mapping):
        return {name: returned.get(name) for name in names}
    if len(names) == 1:
        return dict.fromkeys(names, returned)
    if not isinstance(returned, (tuple, list)) or len(returned) != len(names):
        raise TypeError(f"the function must return ({', '.join(names)})")
    return dict(zip(names, returned))


def _store(framework: Framework, name: str, out: Any, returned: Any) -> None:
    result = framework.as_result(returned)
    if result is None:
        raise TypeError(
            f"the function returned {type(returned).__name__}: "
            f"it must return a {framework.name} array, or take `{name}` and fill it"
        )
    if result.shape != out.shape:
        # A reduction may drop the axis that it reduces.
        if [n for n in result.shape if n != 1] != [n for n in out.shape if n != 1]:
            raise ValueError(f"{name} has shape {list(result.shape)}, not {list(out.shape)}")
        result = result.reshape(out.shape)
    if result.dtype != out.dtype:
        raise TypeError(f"{name} has dtype {result.dtype}, not {out.dtype}")
    framework.store(out, result)


class _Binder:
    """Matches an op's operands and parameters to a function's arguments."""

    def __init__(self, signature: Signature, call: _abi.Call, kinds: str) -> None:
        self.names = call.names()
        self.outputs = [tensor.name.decode() for tensor in call.tensors() if tensor.is_output]
        self.returned = [name for name in self.outputs if name not in signature.takes]
        given = [*self.names, *call.params(kinds)]
        self.facts = [n for n in _FACTS if n in signature.takes and n not in given]
        wanted = given if signature.takes_all else signature.takes
        self.taken = [n for n in given if n in wanted and n not in self.returned] + self.facts

    def bind(
        self, framework: Framework, params: dict[str, Any], views: Views, device: int
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The function's arguments, and the outputs that it is to return instead."""
        values = params
        for name, view in zip(self.names, views):
            if view is None:
                values[name] = None
                continue
            twin = self.names[views.index(view)]  # so that in place `out is x`
            values[name] = framework.tensor(view, device) if twin == name else values[twin]
        for name in self.facts:
            values[name] = _FACTS[name](values[self.outputs[0]])
        return {n: values[n] for n in self.taken}, {n: values[n] for n in self.returned}


def _widened(numpy: Any, result: Any, dtype: Any) -> Any:
    """An integer that was NaN or infinite becomes the least there is, which C does not check."""
    result = numpy.asarray(result)
    if dtype.kind == "i" and result.dtype.kind == "f":
        result = numpy.where(numpy.isfinite(result), result, -(2.0**63))
    return result.astype(dtype, copy=False)


def run_reference(target: Target, call: _abi.Call, kinds: str) -> None:
    numpy = framework_named("numpy")
    try:
        assert target.reference
        binder = _Binder(Signature.of(target.reference), call, kinds)
        arguments, outputs = binder.bind(numpy, call.params(kinds), call.widened_views(), HOST)
        for name, value in arguments.items():
            if isinstance(value, numpy.module.ndarray) and name not in binder.outputs:
                arguments[name] = value.copy()  # the kernel is yet to get this data
        for name, result in _by_name(target.reference(**arguments), list(outputs)).items():
            if result is not None:
                result = _widened(numpy.module, result, outputs[name].dtype)
            _store(numpy, name, outputs[name], result)
    except BaseException as error:
        end_in_the_reference(error)


def make_inputs(target: Target, call: _abi.Call, sizes: dict[str, int], seed: int) -> None:
    numpy, arrays = framework_named("numpy").module, value_arrays(call)
    try:
        for place, (name, make) in enumerate(target.makers.items()):
            if arrays[name] is None:
                continue
            made = make(numpy.random.default_rng([seed, place]), dict(sizes))
            made = numpy.asarray(made.cpu().tolist() if hasattr(made, "cpu") else made)
            if made.shape != arrays[name].shape and (made.size or arrays[name].size):
                raise ValueError(
                    f"inputs: {name}: make returned shape {list(made.shape)}, not "
                    f"{list(arrays[name].shape)}, for the sizes {sizes}"
                )
            arrays[name][...] = made.reshape(arrays[name].shape)
    except BaseException as error:
        end_in_the_reference(error)


class Caller:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.framework = framework_named(target.framework)
        self.binder: _Binder | None = None

    def _call(self, call: _abi.Call, views: Views, kinds: str, device: int) -> None:
        binder = self.binder or _Binder(Signature.of(self.target.function), call, kinds)
        self.binder = binder
        arguments, outputs = binder.bind(self.framework, call.params(kinds), views, device)
        for out in outputs.values():
            self.framework.poison_next_allocation(out)
        _clock.restart()
        returned = self.target.function(**arguments)
        self.framework.raise_launch_error(device)
        for name, result in _by_name(returned, binder.returned).items():
            _store(self.framework, name, outputs[name], result)

    def _answer(self, call: _abi.Call, error: BaseException, device: int) -> int:
        if isinstance(error, Skip):
            return call.answer(_abi.SKIP, str(error))
        if is_out_of_memory(error):
            return call.answer(_abi.SKIP, f"{self.framework.name} ran out of memory")
        may_need_a_gpu = self.target.backend is None and self.framework.name == "torch"
        if may_need_a_gpu and device == HOST and _NEEDS_A_GPU.search(str(error)):
            return call.answer(_abi.SKIP, f"the function needs a GPU: {summary(error)}")
        if isinstance(error, NotImplementedError):
            return call.answer(_abi.DECLINED, summary(error))
        sys.stderr.write(user_traceback(error))
        return call.answer(_abi.ERROR, summary(error))

    def run(self, call: _abi.Call, kinds: str, device: int) -> int:
        """Returns an answer of the plugin ABI."""
        views = call.views()
        try:
            self._call(call, views, kinds, device)
            answer = _abi.OK
        except BaseException as error:  # nothing may escape into C
            answer = self._answer(call, error, device)
        # Other workers, and the next giant case, need what the framework would keep cached.
        # Its temporaries can be as large as the span of a wide tensor.
        for view in views:
            if view and view.buffer_bytes > LARGE_BYTES:
                self._release_memory()
                break
        return answer

    def _release_memory(self) -> None:
        try:
            self.framework.release_memory()
        except RuntimeError as error:  # after a kernel's fault, which C is about to see too
            sys.stderr.write(user_traceback(error))
