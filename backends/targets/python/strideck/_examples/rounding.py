"""How coarsely a right kernel may round, given the dtypes of its call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Precision(NamedTuple):
    unit: float  # half an ULP of 1
    normal: float
    least_step: float  # where it equals `normal`, subnormals may be flushed
    largest: float


F32 = Precision(2.0**-24, 2.0**-126, 2.0**-125, 3.4028234e38)
TF32 = F32._replace(unit=2.0**-10)  # matrix units cut the factors, and do not round them
PRECISIONS = {
    "f64": Precision(2.0**-52, 2.0**-1022, 2.0**-1021, 1.797e308),  # the reference errs too
    "f32": F32,
    "f16": Precision(2.0**-11, 2.0**-14, 2.0**-24, 65504.0),
    "bf16": F32._replace(unit=2.0**-8, largest=3.3895e38),
}


class Rounding(NamedTuple):
    steps: Precision  # of each op's result
    factors: Precision  # of a matrix product's operands
    accumulator: Precision
    function_unit: float  # the error of exp, log and the like
    loses_small_values: bool

    @staticmethod
    def of(dtypes: Iterable[str], options: Mapping[str, Any]) -> Rounding:
        """`dtypes` are those of the operands, and those that the reference casts to."""
        found = [PRECISIONS[dtype] for dtype in dtypes if dtype in PRECISIONS] or [F32]
        steps = Precision(
            max(p.unit for p in found),
            max(p.normal for p in found),
            max(p.least_step for p in found),
            min(p.largest for p in found),
        )
        usual = min(steps, F32)
        accumulator = PRECISIONS.get(options.get("accumulate", ""), usual)
        math = options.get("math")
        function_unit = 2.0**-11 if math == "fast" else 4 * usual.unit
        return Rounding(steps, steps, accumulator, function_unit, math != "strict")
