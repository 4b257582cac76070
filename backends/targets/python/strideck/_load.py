"""Imports a user's file or a bundled adapter, and describes its targets for C."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

from . import _collections
from ._frameworks import FRAMEWORKS, Unavailable, framework_named, require
from ._target import BadExample, Signature, Target, registered
from ._trace import user_traceback

# C names a target by its place here.
handles: list[Target] = []
forms: dict[int, Any] = {}  # by handle, for those that were made from examples
# While a file is being imported for its targets, `check` must not start another run.
is_loading = False
_import_root: Path | None = None


def _enter_folder(root: Path) -> None:
    """Files in two folders may each import a neighbour of the same name."""
    global _import_root
    if _import_root is not None and _import_root != root:
        sys.path.remove(str(_import_root))
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            top = str(_import_root / name.partition(".")[0])
            if file == top + ".py" or file.startswith(top + os.sep):
                del sys.modules[name]
    if _import_root != root:
        sys.path.insert(0, str(root))
    _import_root = root


def module_name(path: Path) -> tuple[Path, str]:
    """The folder to import from, and the dotted name under it."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    return root, ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def _import_file(path: Path) -> list[Target]:
    root, name = module_name(path)
    _enter_folder(root)
    if path.parent != root:
        name = importlib.import_module(name).__name__
    elif getattr(sys.modules.get(name), "__file__", None) != str(path):
        name = f"{name}_under_test" if name in sys.modules else name
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return [t for t in registered if t.file == str(path)]


def _source_for_a_repro(target: Target) -> str:
    """Python that gets the function as `call`, with a stand-in for this package."""
    root, module = module_name(Path(target.file or ""))
    name = target.settings["name"]
    op = target.subject.options.get("op", name) if target.subject else target.settings["op"]
    key = (name, op["name"] if isinstance(op, dict) else op)
    return f"""import contextlib, importlib, sys, types

found = {{}}
def target(name=None, op=None, **_):
    return lambda f: found.update({{(name or f.__name__, op or name or f.__name__): f}}) or f
sys.modules["strideck"] = types.SimpleNamespace(
    target=target,
    check=lambda *_, **__: None,
    compare=lambda *_, **__: None,
    untimed=contextlib.nullcontext,
)
sys.path.insert(0, {str(root)!r})
importlib.import_module({module!r})
{"kernel" if target.subject else "call"} = found[{key!r}]
"""


def _entry(target: Target) -> dict[str, Any]:
    framework = framework_named(target.framework)
    backend = target.backend or framework.default_backend()
    if target.reference or target.makers:
        framework_named("numpy")
    handles.append(target)
    return {
        "handle": len(handles) - 1,
        "settings": target.settings,
        "backend": backend,
        "second_backend": "cpu" if target.backend is None and "cpu" in framework.backends else None,
        **dataclasses.asdict(Signature.of(target.function)),
        "reference_needs": Signature.of(target.reference).needs if target.reference else [],
        "framework": target.framework,
        "has_negative_strides": framework.has_negative_strides,
        "source": target.source or _source_for_a_repro(target),
        "version": target.version,
    }


def _entries(target: Target) -> list[dict[str, Any]]:
    if not target.subject:
        return [_entry(target)]
    require("numpy")
    from ._examples.entries import entries_of

    entries = []
    for form, entry in entries_of(target, target.source or _source_for_a_repro(target)):
        forms[len(handles)] = form
        entries.append({**entry, "handle": len(handles)})
        subject = target.subject.at(form.example)
        handles.append(dataclasses.replace(target, framework=entry["framework"], subject=subject))
    return entries


def _targets_of(source: str) -> list[Target]:
    if _collections.is_member(source):
        return [_collections.target_of(source)]
    if source.endswith(".py"):
        return _import_file(Path(source).resolve())
    return list(importlib.import_module(f"{__package__}.libraries.{source}").targets())


def failure_of(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Unavailable):
        return {"error": str(error), "unavailable": True}
    if isinstance(error, BadExample):
        return {"error": str(error)}
    if isinstance(error, ModuleNotFoundError) and error.name in (*FRAMEWORKS, "triton"):
        advice = f"Install {error.name}, or name another interpreter in STRIDECK_PYTHON"
        return {"error": f"{sys.executable}: {error}. {advice}", "unavailable": True}
    return {"error": f"importing it failed\n{user_traceback(error).rstrip()}"}


@functools.cache
def describe(source: str) -> bytes:
    """What backends/targets/loader.h calls a description."""
    global is_loading
    is_loading = True
    try:
        entries = [entry for target in _targets_of(source) for entry in _entries(target)]
        # A worker describes the whole file, even if only one of its targets is run.
        inferred = {key: e["for_workers"][key] for e in entries for key in e.get("for_workers", ())}
        for entry in entries:
            if "for_workers" in entry:
                entry["for_workers"] = inferred
        return json.dumps(entries).encode()
    except BaseException as error:  # sys.exit and pytest's skips too
        return json.dumps(failure_of(error)).encode()
    finally:
        is_loading = False
