"""CuPy, on the GPU."""

from __future__ import annotations

from .._frameworks import CuPy, require
from .._target import Target
from ._adapter import Adapter, rounds_partial_results
from ._arrays import FLOATS, add_scattered_sums, add_shared_ops


def targets() -> list[Target]:
    version = require("cupy", CuPy.package).__version__
    a = Adapter("cupy", "cupy", "import cupy as xp\nimport cupyx.scipy.special as special", version)
    a.conventions["dot"] = rounds_partial_results("f16")  # it multiplies, and then sums
    add_shared_ops(a)
    add_scattered_sums(a, [*FLOATS, "i32", "u32"])  # those that it has atomic adds for
    wide = ["f64", "f32"]
    a.both("erf", "special.erf(x)", wide, in_place=True)
    a.both("sigmoid", "special.expit(x)", wide, in_place=True)
    for op in ("softmax", "log_softmax"):
        a.returning(op, f"special.{op}(x, dim)", wide, requires=["x.numel > 0"])
    return a.targets
