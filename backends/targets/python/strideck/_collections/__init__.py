"""Runs of many targets that nobody wrote for strideck: a table of ops, or a benchmark's solutions.

Each member has an origin of its own, and is described and loaded without the others. See
backends/targets/collection.h.
"""

from __future__ import annotations

import importlib
import os
import sys
from typing import NamedTuple

from .._frameworks import require
from .._target import Target

TABLE = "opinfo"
TABLE_MODULE = "torch.testing._internal.common_methods_invocations"
AGAINST = ",against="

_BACKENDS = "STRIDECK_EXAMPLES_ON"  # see sd_collection_place


class Member(NamedTuple):
    origin: str
    name: str
    version: str  # changes with its source
    failure: str | None = None  # why it cannot even be tried


def is_member(origin: str) -> bool:
    return origin.startswith(f"{TABLE}::") or (AGAINST in origin and not os.path.exists(origin))


def target_of(origin: str) -> Target:
    is_op = origin.startswith(f"{TABLE}::")
    module = importlib.import_module("..libraries.opinfo" if is_op else ".pairs", __name__)
    target: Target = module.target_of(origin)
    return target


def device() -> str:
    """Where examples are put: on a GPU if there is one, unless --backend leaves it out."""
    asked = os.environ.get(_BACKENDS, "").lower()
    wants_gpu = "cuda" in asked or "cpu" not in asked
    return "cuda" if wants_gpu and require("torch").cuda.is_available() else "cpu"


def shared_imports() -> set[str]:
    """The table is slow to import. With a GPU it starts the driver, so no fork may follow."""
    is_safe = TABLE_MODULE in sys.modules and not require("torch").cuda.is_available()
    return {TABLE_MODULE} if is_safe else set()
