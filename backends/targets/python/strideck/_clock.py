"""Keeps importing and compiling out of a call's time limit, so that neither is called a hang."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Where each framework compiles: a module, and the path of an attribute in it. A version that lacks
# one still works, with that step timed. The private ones have no public hook that is also told when
# a compile fails.
_COMPILERS = [
    ("triton.runtime.jit", "JITFunction._do_compile"),
    ("triton.compiler.compiler", "compile"),
    ("triton.compiler.compiler", "CompiledKernel._init_handles"),  # the driver loads it
    ("triton.runtime.build", "compile_module_from_src"),
    ("cupy.cuda.compiler", "_compile_module_with_cache"),
    ("torch._dynamo.convert_frame", "_compile"),
    ("torch.utils.cpp_extension", "load"),
    ("torch.utils.cpp_extension", "load_inline"),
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
    if _depth == 1:
        _set_running(False)
    try:
        yield
    finally:
        _depth -= 1
        if _depth == 0:
            _set_running(True)


def _restarting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        restart()
        return function(*args, **kwargs)

    return wrapper


def _wrap_in(module: str) -> None:
    if module == "torch":
        # Else a GPU's backward pass runs on a thread of its own, whose compiling would be timed.
        sys.modules[module].autograd.set_multithreading_enabled(False)
    for places, wrap in ((_COMPILERS, untimed()), (_TRIALS, _restarting)):
        for path in (path for name, path in places if name == module and name in sys.modules):
            holder, _, name = path.rpartition(".")
            owner = getattr(sys.modules[module], holder, None) if holder else sys.modules[module]
            if hasattr(owner, name):
                setattr(owner, name, wrap(getattr(owner, name)))


class _UntimedLoader(Loader):
    """Stands in for a module's loader until the module's code starts."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        with untimed():
            return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        name = module.__name__
        with untimed():
            self._loader.exec_module(module)
            _wrap_in(name)


class _UntimedFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        with untimed():
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _UntimedLoader(spec.loader)
                    return spec
        return None


def install(set_running: Callable[[bool], object]) -> None:
    global _set_running
    _set_running = set_running
    for module in {"torch", *(name for name, _ in _COMPILERS + _TRIALS)} & set(sys.modules):
        _wrap_in(module)
    sys.meta_path.insert(0, _UntimedFinder())
