"""A kernel against its reference, from example calls."""

from __future__ import annotations

import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from . import _load, _warm
from ._check import find_program, sweep, worker_environment
from ._frameworks import require
from ._target import BadExample, Subject

RUN_OPTIONS = """dtype layout scale size backend preset seed cases time jobs timeout max_memory
    trace against shard strict resume baseline html junit markdown annotations json""".split()
_MOST_SNIPPETS = 3
_KEPT_SHIPMENTS = 20


def dotted_name(kernel: Any) -> str:
    if type(kernel).__module__ == "torch._ops":
        return f"torch.ops.{kernel}"
    kernel = getattr(kernel, "_orig_mod", getattr(kernel, "func", kernel))
    kernel = getattr(kernel, "_init_fn", kernel)
    owner = getattr(kernel, "__self__", None)
    named = (
        owner
        if isinstance(owner, type)
        else kernel
        if hasattr(kernel, "__name__")
        else type(kernel)
    )
    name = (
        named.__name__
        if inspect.isbuiltin(named)
        else getattr(named, "__qualname__", named.__name__)
    )
    words = [*(getattr(named, "__module__", None) or "").split("."), *name.split(".")]
    return (
        ".".join(word for word in words if word.isidentifier() and word != "__main__") or "kernel"
    )


def new_folder() -> Path:
    """Those of failures stay for `replay`, up to a limit."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    kept = Path(os.environ.get("STRIDECK_CACHE") or Path(cache, "strideck"), "compared").resolve()
    try:
        kept.mkdir(parents=True, exist_ok=True)
        failures = sorted(kept.glob("*/failed"), key=os.path.getmtime, reverse=True)
        for mark in failures[_KEPT_SHIPMENTS:]:
            shutil.rmtree(mark.parent, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix="", dir=kept))
    except OSError:  # a read-only cache
        return Path(tempfile.mkdtemp(prefix="strideck-"))


def _snippets(report: dict[str, Any], target: Path) -> Iterator[str]:
    from ._examples.snippet import PATH_VARIABLE

    findings = [f for f in report["findings"] if f["status"] in ("new", "worse")]
    for finding in findings[:_MOST_SNIPPETS]:
        lines = target.with_name(f"{finding['id']}.py")
        words = [find_program(), "replay", finding["case"]["id"], str(target), "--timeout", "2s"]
        environment = {**worker_environment(), PATH_VARIABLE: str(lines)}
        _warm.run(words, environment)
        if lines.exists():
            yield f"\n\n# The failing call of {finding['id']}, with your function as `kernel`:\n"
            yield lines.read_text()


def compare(
    kernel: Callable[..., Any],
    reference: Callable[..., Any] | Literal["cpu"] | None,
    *examples: Any,
    **options: Any,
) -> dict[str, Any]:
    """Sweeps `kernel` against `reference` over calls like the examples, and returns the report.

    An example is a tuple of arguments or a dict of keywords. The options are those of `check`, and
    the keys of a description, which correct what was inferred. It raises AssertionError with the
    findings and a `.report`, ValueError if either function refuses an example, and RuntimeError if
    the sweep could not run.
    """
    __tracebackhide__ = True
    if _load.is_loading:
        return {}
    require("numpy")
    from ._examples.inference.infer import REFUSES
    from ._examples.inference.overrides import check_options
    from ._examples.template import Template
    from ._shipping.pack import pack

    name = str(options.pop("name", None) or dotted_name(kernel))
    run_options = {key: options.pop(key) for key in RUN_OPTIONS if key in options}
    subject = Subject(kernel, reference, list(examples), options)
    tensors: list[Any] = []
    try:
        check_options(options, RUN_OPTIONS)
        for place in (place for place, example in enumerate(examples) if not callable(example)):
            tensors += Template(subject, place).tensors().values()
    except BadExample as error:
        raise ValueError(f"{name}: {error}") from None

    folder = new_folder()
    target = folder / "compared.py"
    try:
        pack(subject, name, target)
        return sweep([str(target)], run_options, any(getattr(t, "is_cuda", 0) for t in tensors))
    except AssertionError as failure:
        (folder / "failed").touch()
        failure.args = ("".join([str(failure), *_snippets(vars(failure)["report"], target)]),)
        raise
    except RuntimeError as error:
        said = str(error).replace(f"strideck: {target}: ", "")
        raise (ValueError if REFUSES in said.partition("\n")[0] else RuntimeError)(said) from None
    finally:
        if not (folder / "failed").exists():
            shutil.rmtree(folder, ignore_errors=True)
