"""From a frame that has just begun, back to the call that began it."""

from __future__ import annotations

import dis
import inspect
import sys
from types import CellType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

_PLUMBING = frozenset(
    "torch numpy triton jax jaxlib cupy strideck _pytest pytest pluggy xdist execnet".split()
)
_COMPARERS = ("torch.testing", "numpy.testing", "cupy.testing", "triton.testing")
_OF_TORCH = {
    ("torch.nn.modules.module", "_wrapped_call_impl"),
    ("torch.autograd.function", "apply"),
}
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Call(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def is_plumbing(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _PLUMBING or package in getattr(sys, "stdlib_module_names", ())


def _module_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


def _wrapped(frame: FrameType) -> list[Any]:
    values = (frame.f_locals.get(name) for name in frame.f_code.co_freevars)
    return [value for value in values if isinstance(value, FunctionType)]


def is_compiled(frame: FrameType) -> bool:
    return frame.f_code.co_name == "compile_wrapper" and is_plumbing(_module_of(frame))


def is_of_interest(frame: FrameType) -> bool:
    """The user's code, a framework's wrapper of it, or a framework's assertion."""
    code, module = frame.f_code, _module_of(frame)
    is_special = code.co_name.startswith("__") and code.co_name != "__call__"
    is_special |= module.startswith("namedtuple_")  # its constructor is a lambda
    if code.co_flags & _SUSPENDS or is_special:
        return False
    if not is_plumbing(module) or (module, code.co_name) in _OF_TORCH:
        return True
    if is_plumbing(_module_of(frame.f_back)):
        return False
    is_comparer = module.startswith(_COMPARERS) or code.co_name in ("allclose", "array_equal")
    return is_comparer or any(not is_plumbing(f.__module__ or "") for f in _wrapped(frame))


def has_raised(frame: FrameType) -> bool:
    """A profiler is told of a return either way."""
    return "RETURN" not in dis.opname[frame.f_code.co_code[frame.f_lasti]]


def arguments_of(frame: FrameType) -> tuple[tuple[Any, ...], dict[str, Any]]:
    names, rest, keywords, values = inspect.getargvalues(frame)
    count = frame.f_code.co_argcount
    args = (*(values[name] for name in names[:count]), *(values[rest] if rest else ()))
    kwargs = {name: values[name] for name in names[count:]}
    return args, {**kwargs, **(values[keywords] if keywords else {})}


def _runs_in(function: Any, frame: FrameType) -> bool:
    if not isinstance(function, FunctionType) or function.__code__ is not frame.f_code:
        return False
    cells = zip(frame.f_code.co_freevars, function.__closure__ or ())
    return all(frame.f_locals.get(name) is cell.cell_contents for name, cell in cells)


def _copy_of_function(frame: FrameType) -> Any:
    """For a closure or a lambda, which no name leads to."""
    code = frame.f_code
    cells = tuple(CellType(frame.f_locals.get(name)) for name in code.co_freevars)
    function = FunctionType(code, frame.f_globals, closure=cells)
    for inner in _wrapped(frame)[:1] if code.co_flags & inspect.CO_VARARGS else ():
        function.__module__, function.__qualname__ = inner.__module__, inner.__qualname__
        function.__name__, function.__dict__["__wrapped__"] = inner.__name__, inner
    return function


def call_of(frame: FrameType) -> Call:
    args, kwargs = arguments_of(frame)
    code = frame.f_code
    if (_module_of(frame), code.co_name) in _OF_TORCH:
        return Call(args[0].apply if code.co_name == "apply" else args[0], args[1:], kwargs)
    inner = [inspect.unwrap(function) for function in _wrapped(frame)]
    homes = [(frame.f_globals, code.co_name)]
    homes += [(f.__globals__, f.__name__) for f in inner if isinstance(f, FunctionType)]
    for names, name in homes:
        if _runs_in(names.get(name), frame):
            return Call(names[name], args, kwargs)
        method: Any = inspect.getattr_static(args[0], name, None) if args else None
        method = getattr(method, "__func__", method)
        if _runs_in(method, frame):
            is_call = name == "__call__"
            return Call(args[0] if is_call else MethodType(method, args[0]), args[1:], kwargs)
    return Call(_copy_of_function(frame), args, kwargs)
