"""Writes a shipment: a pickle, and a target file that opens it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .._frameworks import require
from .._target import Subject, register_subject
from . import rebuild, steps
from .patches import Reach

cloudpickle = require("cloudpickle")

_PICKLE = "shipment.pickle"
_TARGET_FILE = f"""from {__name__} import unpack

unpack(__file__)
"""
_OPEN = """import pickle

with open({path!r}, "rb") as file:
    pickle.load(file), pickle.load(file)
    shipment = pickle.load(file)
kernel = shipment["kernel"]
"""


class _Call:
    """Pickles as a call of the function."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.reduced = function, arguments

    def __reduce__(self) -> Any:
        return self.reduced


def _is_importable(name: str | None) -> bool:
    """By a new interpreter, as the module that it is here."""
    if not name or name == "__main__" or name not in sys.modules:
        return False
    top = sys.modules.get(name.partition(".")[0])
    file = getattr(top, "__dict__", {}).get("__file__")
    if top is None or file is None:
        return top is not None and getattr(top, "__spec__", None) is not None
    found = (finder.find_spec(top.__name__, None) for finder in sys.meta_path)
    origin = next((spec.origin for spec in found if spec), None)
    return origin == "frozen" or os.path.realpath(origin or "") == os.path.realpath(file)


def _place_of(wrapper: Any, function: Any) -> tuple[str, str] | None:
    """Where a module holds the wrapper under its function's name."""
    module, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "")
    with contextlib.suppress(AttributeError):
        if module and _is_importable(module) and rebuild.attribute(module, name) is wrapper:
            return module, name
    return None


def _enclosed(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {name: cell.cell_contents for name, cell in cells}


def _reduce_triton(kernel: Any) -> Any:
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    options = {name: getattr(kernel, name) for name in names if hasattr(kernel, name)}
    return rebuild.triton_function, (kernel.fn, options)


def _reduce_compiled(wrapper: Any) -> Any:
    context = _enclosed(wrapper)["self"]
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    return rebuild.compiled_function, (
        wrapper._torchdynamo_orig_callable,
        backend,
        context._dynamic,
    )


def _reduce_custom_op(op: Any) -> Any:
    names = ("_init_fn", "_abstract_fn", "_backward_fn", "_setup_context_fn")
    parts = {name: getattr(op, name) for name in names}
    kernels = {device: getattr(f, "__wrapped__", f) for device, f in op._backend_fns.items()}
    parts["kernels"] = {device: _enclosed(f).get("fn", f) for device, f in kernels.items()}
    return rebuild.custom_op, (op._qualname, op._schema, parts)


def _reduce_torch_op(op: Any) -> Any:
    name = str(op)
    if name.startswith(("aten.", "prims.")):
        return rebuild.torch_op, (name, [], [])
    torch = sys.modules["torch"]
    registering = [
        module_name
        for module_name, module in list(sys.modules.items())
        if not module_name.startswith(("torch.", "numpy.", "triton."))
        and isinstance(module, ModuleType)
        and (
            str(vars(module).get("__file__")).endswith(".so")
            or any(type(value) is torch.library.Library for value in list(vars(module).values()))
        )
        and _is_importable(module_name)
    ]
    return rebuild.torch_op, (name, sorted(torch.ops.loaded_libraries), registering)


class _Pickler(cloudpickle.Pickler):  # type: ignore[name-defined,misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file
            return marshal.loads, (marshal.dumps(value),)
        kinds = {f"{kind.__module__}.{kind.__name__}" for kind in type(value).__mro__}
        if kinds & {"torch._ops.OpOverload", "torch._ops.OpOverloadPacket"}:
            return _reduce_torch_op(value)
        if "torch._ops._Ops" in kinds:
            return rebuild.attribute, ("torch", "ops")
        if "triton.runtime.jit.KernelInterface" in kinds:
            inner = value
            while hasattr(inner, "fn"):
                inner = inner.fn
            place = _place_of(value, inner)
            if place or value.fn is inner:
                return (rebuild.attribute, place) if place else _reduce_triton(value)
        if "torch._library.custom_ops.CustomOpDef" in kinds:
            place = _place_of(value, value._init_fn)
            return (rebuild.attribute, place) if place else _reduce_custom_op(value)
        is_compiled = (
            isinstance(value, FunctionType) and value.__code__.co_name == "compile_wrapper"
        )
        if (
            is_compiled
            and hasattr(value, "_torchdynamo_orig_callable")
            and not _place_of(value, value)
        ):
            return _reduce_compiled(value)
        return super().reducer_override(value)


@contextlib.contextmanager
def _by_value() -> Iterator[None]:
    """For the modules that a worker could not import, such as one that was loaded from a path."""
    tops = {name: m for name, m in list(sys.modules.items()) if isinstance(m, ModuleType)}
    is_importable = functools.cache(_is_importable)
    modules = [
        module
        for name, module in tops.items()
        if vars(module).get("__name__") == name != "__main__"
        and str(vars(module).get("__file__", ".py")).endswith(".py")
        and not is_importable(name.partition(".")[0])
    ]
    modules = [
        m
        for m in (rebuild, steps, *modules)
        if m.__name__ not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _dumps(value: Any) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


def _surroundings(reach: Reach, subject: Subject) -> Iterator[Any]:
    """The ops that the code reaches through `torch.ops`, and the settings that it reads."""
    torch = sys.modules.get("torch")
    called = {
        str(f).split(".")[1]
        for f in (subject.kernel, subject.reference)
        if type(f).__module__ == "torch._ops"
    }
    custom = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    yield from (op for op in list(custom.values()) if op._name in reach.words | called)
    for space in reach.words & set(vars(torch.ops)) - {"aten", "prims"} if torch else ():
        members = getattr(getattr(torch.ops, space), "__dict__", {}) if torch else {}
        yield from (op for name, op in members.items() if name in reach.words and callable(op))
    for setting in reach.settings:
        if _is_importable(setting.module):
            with contextlib.suppress(pickle.PicklingError, TypeError):
                _dumps(setting.value)
                yield _Call(rebuild.patch, *setting)


def pack(subject: Subject, name: str, target_file: Path) -> None:
    replayed = subject.reference.steps if isinstance(subject.reference, steps.Steps) else []
    reach = Reach(subject.kernel, subject.reference, *(function for function, *_ in replayed))
    sources = {file: linecache.getlines(file) for file in reach.files if not os.path.exists(file)}
    path = [os.path.abspath(entry) for entry in sys.path]
    shipment = {
        "name": name,
        **{f.name: getattr(subject, f.name) for f in dataclasses.fields(subject)},
    }
    with _by_value(), open(target_file.with_name(_PICKLE), "wb") as file:
        pickler = _Pickler(file)
        try:
            for part in (
                _Call(rebuild.prepare, path, sources),
                list(_surroundings(reach, subject)),
                shipment,
            ):
                pickler.clear_memo()
                pickler.dump(part)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            for key in ("kernel", "reference", "examples", "options"):
                try:
                    _dumps(shipment[key])
                except (pickle.PicklingError, TypeError, RuntimeError):
                    raise ValueError(
                        f"{key}: it cannot be sent to the workers ({error}). Keep what cannot be "
                        "pickled in a module that can be imported"
                    ) from error
            raise
    target_file.write_text(_TARGET_FILE)


def open_shipment(folder: str) -> tuple[str, Subject, str]:
    """Its name, its subject, and Python that gets its function as `kernel`."""
    source = _OPEN.format(path=os.path.join(folder, _PICKLE))
    opened: dict[str, Any] = {}
    exec(source, opened)
    name = opened["shipment"].pop("name")
    return name, Subject(**opened["shipment"]), source


def unpack(target_file: str) -> None:
    name, subject, source = open_shipment(os.path.dirname(target_file))
    register_subject(subject, name, os.path.realpath(target_file), source)
