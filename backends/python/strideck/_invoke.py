"""Puts one call to one function."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from . import _abi, _clock
from ._frameworks import HOST, Framework, Skip
from ._load import framework_named
from ._target import Signature, Target
from ._trace import summary, user_traceback

_LARGE_BYTES = 1 << 26
_NEEDS_A_GPU = re.compile(r"active drivers|accessed from Triton|NVIDIA driver|\bCUDA\b|is_cuda")
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED", re.IGNORECASE)


def _by_name(returned: Any, names: list[str]) -> dict[str, Any]:
    """Several results come as a mapping, or as a sequence in the op's order."""
    if isinstance(returned, Mapping):
        return {name: returned.get(name) for name in names}
    if len(names) <= 1:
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
    # A reduction may drop the axis that it reduces.
    if [n for n in result.shape if n != 1] != [n for n in out.shape if n != 1]:
        raise ValueError(f"{name} has shape {list(result.shape)}, not {list(out.shape)}")
    if result.dtype != out.dtype:
        raise TypeError(f"{name} has dtype {result.dtype}, not {out.dtype}")
    framework.store(out, result)


def _arguments(
    signature: Signature, framework: Framework, call: _abi.Call, kinds: str, device: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that the function takes, and the outputs that it is to return instead."""
    values = call.params(kinds)
    outputs: dict[str, Any] = {}
    made: dict[_abi.View, Any] = {}  # so that in place `out is x`
    for tensor in call.tensors():
        view = tensor.view()
        if view not in made:
            made[view] = framework.tensor(view, device)
        (outputs if tensor.is_output else values)[tensor.name.decode()] = made[view]
    first = next(iter(outputs.values()))
    offered = {"shape": tuple(first.shape), "dtype": first.dtype, **outputs, **values}
    offered.setdefault("device", getattr(first, "device", "cpu"))
    taken = {name: offered[name] for name in signature.takes if name in offered}
    returned = {name: out for name, out in outputs.items() if name not in taken}
    return {**values, **taken} if signature.takes_all else taken, returned


def run_reference(target: Target, call: _abi.Call, kinds: str) -> None:
    numpy = framework_named("numpy")
    try:
        assert target.reference
        arguments, outputs = _arguments(Signature.of(target.reference), numpy, call, kinds, HOST)
        written = {tensor.name.decode() for tensor in call.tensors() if tensor.is_output}
        for name, value in arguments.items():
            if isinstance(value, numpy.module.ndarray) and name not in written:
                arguments[name] = value.copy()  # the kernel is yet to get this data
        for name, result in _by_name(target.reference(**arguments), list(outputs)).items():
            if result is not None:
                result = numpy.module.asarray(result).astype(outputs[name].dtype, copy=False)
            _store(numpy, name, outputs[name], result)
    except BaseException as error:
        sys.stderr.write(user_traceback(error))
        os._exit(1)  # the supervisor sees that it was the reference


class Caller:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.framework = framework_named(target.framework)
        self.signature = Signature.of(target.function)

    def _call(self, call: _abi.Call, kinds: str, device: int) -> None:
        arguments, outputs = _arguments(self.signature, self.framework, call, kinds, device)
        for out in outputs.values():
            self.framework.poison_next_allocation(out)
        _clock.restart()
        for name, result in _by_name(self.target.function(**arguments), list(outputs)).items():
            _store(self.framework, name, outputs[name], result)

    def _answer(self, call: _abi.Call, error: BaseException, device: int) -> int:
        if isinstance(error, Skip):
            return call.answer(_abi.SKIP, str(error))
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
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
        try:
            self._call(call, kinds, device)
            answer = _abi.OK
        except BaseException as error:  # nothing may escape into C
            answer = self._answer(call, error, device)
        # Other workers, and the next giant case, need what the framework would keep cached.
        if any(tensor.numel * tensor.bits > 8 * _LARGE_BYTES for tensor in call.tensors()):
            self._release_memory()
        return answer

    def _release_memory(self) -> None:
        try:
            self.framework.release_memory()
        except RuntimeError as error:  # after a kernel's fault, which C is about to see too
            sys.stderr.write(user_traceback(error))
