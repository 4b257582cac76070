"""Keeps importing and compiling out of a call's time limit, so that neither is called a hang."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Where each framework compiles: a module, and the path of an attribute in it.
_COMPILERS = [
    ("triton.runtime.jit", "JITFunction._do_compile"),
    ("triton.compiler.compiler", "compile"),
    ("triton.compiler.compiler", "CompiledKernel._init_handles"),
    ("cupy.cuda.compiler", "_compile_module_with_cache"),
    ("torch._dynamo.convert_frame", "_compile"),
    ("torch.utils.cpp_extension", "_jit_compile"),
    ("numba.core.compiler", "compile_extra"),
    ("subprocess", "Popen.wait"),
    ("subprocess", "Popen.communicate"),
]
# An autotuner runs many kernels, and each gets a limit of its own.
_TRIALS = [("triton.runtime.autotuner", "Autotuner._bench")]

_set_running: Callable[[bool], object] | None = None
_depth = 0


def restart() -> None:
    if _set_running and _depth == 0:
        _set_running(True)


@contextmanager
def untimed() -> Iterator[None]:
    """Suspends the time limit, for a compiler that strideck does not know."""
    global _depth
    if not _set_running or threading.current_thread() is not threading.main_thread():
        yield
        return
    _depth += 1
    _set_running(False)
    try:
        yield
    finally:
        _depth -= 1
        restart()


def _restarting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        restart()
        return function(*args, **kwargs)

    return wrapper


def _wrap_in(module: str) -> None:
    for places, wrap in ((_COMPILERS, untimed()), (_TRIALS, _restarting)):
        for path in (path for name, path in places if name == module):
            holder, _, name = path.rpartition(".")
            owner = getattr(sys.modules[module], holder, None) if holder else sys.modules[module]
            if hasattr(owner, name):
                setattr(owner, name, wrap(getattr(owner, name)))


def install(set_running: Callable[[bool], object]) -> None:
    global _set_running
    _set_running = set_running
    for module in {name for name, _ in _COMPILERS + _TRIALS} & set(sys.modules):
        _wrap_in(module)

    # Every first import passes through here, whether by a statement, importlib or C.
    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load = machinery._find_and_load

    def find_and_load_untimed(name: str, importer: Any) -> Any:
        if name in sys.modules:
            return find_and_load(name, importer)
        with untimed():
            module = find_and_load(name, importer)
            _wrap_in(name)
        return module

    machinery._find_and_load = find_and_load_untimed
