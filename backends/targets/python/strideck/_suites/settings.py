"""The options under [tool.strideck] in pyproject.toml."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from .._compare import RUN_OPTIONS
from .._examples.inference.overrides import DESCRIBING, HANDED_ON, check_options
from .._target import BadExample

# Those of `strideck run` that make sense for one function.
_OF_THE_WHOLE = "against shard resume baseline html junit markdown annotations json".split()
FOR_THE_RUN = [key for key in RUN_OPTIONS if key not in _OF_THE_WHOLE]
_OPTIONS = {*DESCRIBING, *HANDED_ON, *FOR_THE_RUN, "skip"}

Settings = dict[str, dict[str, Any]]  # by function; under "", those of all


def _gather(table: dict[str, Any], name: str, found: Settings) -> None:
    """A dotted name that is not quoted makes tables within tables."""
    inner = {k: v for k, v in table.items() if isinstance(v, dict) and k not in _OPTIONS}
    options = {key: value for key, value in table.items() if key not in inner}
    try:
        check_options(options, [*FOR_THE_RUN, "skip"])
    except BadExample as error:
        quoted = f'."{name}"' if name else ""
        raise BadExample(f"[tool.strideck{quoted}]: {error}") from None
    found.update({name: options} if options else {})
    for key, value in inner.items():
        _gather(value, f"{name}.{key}" if name else key, found)


def read_settings(root: Path) -> Settings:
    """From the nearest file at or above pytest's root."""
    files = (folder / "pyproject.toml" for folder in (root, *root.parents))
    path = next((file for file in files if file.is_file()), None)
    toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")
    found: Settings = {}
    try:
        table = toml.loads(path.read_text("utf-8-sig")) if path else {}
        for key, place in (("tool", "tool"), ("strideck", "tool.strideck")):
            table = table.get(key, {})
            if not isinstance(table, dict):
                raise BadExample(f"{place}: expected a table")
        _gather(table, "", found)
    except (BadExample, OSError, ValueError) as error:
        raise BadExample(f"{path}: {error}") from None
    return found
