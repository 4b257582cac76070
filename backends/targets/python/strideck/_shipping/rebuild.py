"""What runs as a shipment is opened. It travels by value, so that a repro needs no strideck."""

from __future__ import annotations

import contextlib
import functools
import importlib
import linecache
import sys
from typing import Any


def prepare(path: list[str], sources: dict[str, list[str]]) -> None:
    """Triton compiles a function from its source, which a notebook keeps only in memory."""
    sys.path[:0] = [entry for entry in path if entry not in sys.path]
    for name, lines in sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)


def attribute(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def triton_function(function: Any, options: dict[str, Any]) -> Any:
    return importlib.import_module("triton").jit(function, **options)


def compiled_function(function: Any, backend: Any, dynamic: bool | None) -> Any:
    return importlib.import_module("torch._dynamo").optimize(backend, dynamic=dynamic)(function)


def custom_op(name: str, schema: str, parts: dict[str, Any]) -> Any:
    ops = importlib.import_module("torch._library.custom_ops")
    if name in ops.OPDEFS:  # by a module that has been imported since
        return ops.OPDEFS[name]
    op = ops.CustomOpDef(*name.split("::"), schema, parts["_init_fn"])
    for device, kernel in parts["kernels"].items():
        op.register_kernel(device)(kernel)
    vars(op).update({key: part for key, part in parts.items() if key != "kernels"})
    _kept.append(op)
    return op


_kept: list[Any] = []  # torch holds a custom op only weakly


def torch_op(name: str, libraries: list[str], modules: list[str]) -> Any:
    """An op that is not torch's own is registered by loading or importing something."""
    ops = importlib.import_module("torch").ops
    for library in libraries:
        ops.load_library(library)
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    return functools.reduce(getattr, name.split("."), ops)


def patch(module: str, steps: list[tuple[bool, str]], value: Any) -> None:
    """Each step is whether it is an item, and its name."""
    owner: Any = importlib.import_module(module)
    with contextlib.suppress(AttributeError, KeyError, TypeError):  # it is computed, or frozen
        for is_item, name in steps[:-1]:
            owner = owner[name] if is_item else getattr(owner, name)
        is_item, name = steps[-1]
        if is_item:
            owner[name] = value
        elif getattr(owner, name, owner) != value:
            setattr(owner, name, value)
