"""NumPy, on the CPU."""

from __future__ import annotations

from .._frameworks import require
from .._target import Target
from ._adapter import Adapter
from ._arrays import NUMBERS, add_scattered_sums, add_shared_ops


def targets() -> list[Target]:
    a = Adapter("numpy", "numpy", "import numpy as xp", require("numpy").__version__)
    add_shared_ops(a)
    add_scattered_sums(a, NUMBERS)
    return a.targets
