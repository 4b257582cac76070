"""The ops that NumPy and CuPy spell alike, with the module as `xp`."""

from __future__ import annotations

from ._adapter import Adapter, rounds_partial_results

FLOATS = ["f64", "f32", "f16"]
INTEGERS = ["i64", "i32", "u32", "i16", "i8", "u8"]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, "bool"]

_FLOAT_UNARY = {
    **{name: name for name in "sqrt exp exp2 expm1 log log2 log1p sin cos tanh floor ceil".split()},
    **{"recip": "reciprocal", "atan": "arctan", "asin": "arcsin", "round": "rint"},
}
_FLOAT_BINARY = {"div": "divide", "pow": "power", "atan2": "arctan2"}
_BINARY = {"add": "add", "sub": "subtract", "mul": "multiply"}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
# Indices for every axis, with `index` along `dim`.
_GRID = "at = list(xp.indices(index.shape)); at[dim] = index"
_ALONG = "(slice(None),) * dim + (index,)"


def _elementwise(a: Adapter) -> None:
    for op, name in _FLOAT_UNARY.items():
        a.both(op, f"xp.{name}(x)", FLOATS, in_place=True)
    for op, name in _FLOAT_BINARY.items():
        a.both(op, f"xp.{name}(a, b)", FLOATS, in_place=True)
    for op, name in {**_BINARY, "maximum": "maximum", "minimum": "minimum"}.items():
        a.both(op, f"xp.{name}(a, b)", NUMBERS, in_place=True)
    for op, name in _COMPARISONS.items():
        a.both(op, f"xp.{name}(a, b)", ALL)
    for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        a.both(op, f"xp.{op}(a, b)", [*INTEGERS, "bool"], in_place=True)
    a.both("neg", "xp.negative(x)", [d for d in NUMBERS if d != "u32"], in_place=True)
    a.both("abs", "xp.absolute(x)", NUMBERS, in_place=True)
    a.both("square", "xp.square(x)", NUMBERS, in_place=True)
    # The sign of NaN is NaN here, and 0 in PyTorch.
    a.both("sign", "xp.sign(x)", NUMBERS, in_place=True, nan=False)
    a.both("relu", "xp.maximum(x, x.dtype.type(0))", NUMBERS, in_place=True)
    a.both("clamp", "xp.clip(x, x.dtype.type(min), x.dtype.type(max))", NUMBERS, in_place=True)
    a.returning("where", "xp.where(condition, a, b)", ALL)
    a.returning("copy", "x.copy()", ALL)
    a.into("copy", "xp.copyto(out, x)", ALL)
    a.returning("cast", "x.astype(dtype)", ALL)
    a.into("cast", "xp.copyto(out, x, casting='unsafe')", ALL)


def _indexing(a: Adapter) -> None:
    indices = {"index_dtypes": ["i64", "i32"]}
    corner = "tuple(slice(None if d == dim else n) for d, n in enumerate(index.shape))"
    a.returning("gather", f"xp.take_along_axis(x[{corner}], index, dim)", ALL, **indices)
    a.into("scatter", f"{_GRID}; out.__setitem__(tuple(at), src)", ALL, **indices)
    a.both("index_select", "xp.take(x, index, dim)", ALL, **indices)
    a.both("take", "xp.take(x, index, None if flat else dim)", ALL, **indices)
    a.returning("embedding", "weight[index]", ALL, **indices)
    a.returning("unravel_index", "xp.stack(xp.unravel_index(index, sizes))", ["i64"])


def add_scattered_sums(a: Adapter, dtypes: list[str]) -> None:
    a.into("scatter_add", f"{_GRID}; xp.add.at(out, tuple(at), src)", dtypes)
    a.into("index_add", f"xp.add.at(out, {_ALONG}, src)", dtypes)


def _reductions(a: Adapter) -> None:
    # These add in the dtype that they are asked for.
    a.conventions["sum"] = a.conventions["cumsum"] = rounds_partial_results("f16")
    a.both("sum", "xp.sum(x, dim, dtype=x.dtype, keepdims=True)", NUMBERS)
    a.both("cumsum", "xp.cumsum(x, dim, dtype=x.dtype)", NUMBERS)
    a.returning("mean", "xp.mean(x, dim, keepdims=True)", FLOATS)
    a.into("mean", "xp.mean(x, dim, keepdims=True, out=out)", ["f64", "f32"])
    a.both("var", "xp.var(x, dim, ddof=correction, keepdims=True)", ["f64", "f32"])
    for op in ("max", "min", "argmax", "argmin"):
        a.both(op, f"xp.{op}(x, dim, keepdims=True)", NUMBERS)
    for op in ("sort", "argsort"):
        a.returning(op, f"y = xp.{op}(x, dim); xp.flip(y, dim) if descending else y", NUMBERS)


def _rearranging(a: Adapter) -> None:
    a.both("cat", "xp.concatenate((a, b), dim)", ALL)
    widths = "[(before, after) if d == dim else (0, 0) for d in range(x.ndim)]"
    a.returning("pad", f"xp.pad(x, {widths}, constant_values=x.dtype.type(value))", ALL)
    a.returning("flip", "xp.flip(x, dim)", ALL)
    a.returning("roll", "xp.roll(x, shifts, dim)", ALL)
    for op in ("tril", "triu"):
        a.returning(op, f"xp.{op}(x, diagonal)", ALL)


def add_shared_ops(a: Adapter) -> None:
    a.returning("fill", "xp.full(shape, value, dtype)", ALL)
    a.into("fill", "out.fill(value)", ALL)
    a.returning("arange", "xp.arange(shape[0], dtype=dtype)", NUMBERS)
    _elementwise(a)
    _indexing(a)
    _reductions(a)
    _rearranging(a)
    a.both("matmul", "xp.matmul(a, b)", NUMBERS)
    a.returning("dot", "xp.dot(x, y)", FLOATS)
