"""FlagGems' Triton kernels, on the GPU. Each is called directly, so torch's own ops stay in use.

Its matrix products are left out: they autotune anew for each shape, which takes minutes.
"""

from __future__ import annotations

import importlib.util

from .._frameworks import require, require_gpu
from .._target import Target
from ._adapter import Adapter

FLOATS = ["f32", "f16", "bf16"]  # those that FlagGems tests itself with

_RETURNING = {
    **{op: f"{op}(x)" for op in "abs neg relu sqrt rsqrt exp exp2 expm1 log sin cos".split()},
    **{op: f"{op}(x)" for op in "atan tanh erf ceil round square sigmoid silu gelu".split()},
    **{op: f"{op}(a, b)" for op in "add sub mul maximum minimum atan2 eq ne lt le gt ge".split()},
    **{op: f"{op}(x, dim)" for op in ("softmax", "log_softmax", "cumsum")},
    **{op: f"{op}(x, dim, True)" for op in ("argmax", "argmin")},
    **{op: f"{op}(x, diagonal)" for op in ("tril", "triu")},
    "fill": "full(shape, value, dtype=dtype, device=device)",
    "recip": "reciprocal(x)",
    "gelu_tanh": "gelu(x, approximate='tanh')",
    "div": "true_divide(a, b)",
    "pow": "pow_tensor_tensor(a, b)",
    "where": "where_self(condition, a, b)",
    "clamp": "clamp(x, min, max)",
    "gather": "gather(x, dim, index)",
    "index_select": "index_select(x, dim, index)",
    "embedding": "embedding(weight, index)",
    "cat": "cat([a, b], dim)",
    "pad": "constant_pad_nd(x, (0, 0) * (x.ndim - 1 - dim) + (before, after), value)",
    "flip": "flip(x, [dim])",
    "roll": "roll(x, [shifts], [dim])",
    "sum": "sum_dim(x, [dim], True)",
    "mean": "mean_dim(x, [dim], True)",
    "max": "max_dim(x, dim, True)[0]",
    "min": "min_dim(x, dim, True)[0]",
    "var": "var_correction(x, [dim], correction=correction, keepdim=True)",
    "sort": "sort(x, dim, bool(descending))[0]",
    "softmax_backward": "softmax_backward(grad, y, dim, y.dtype)",
    "rms_norm": "rms_norm(x, list(x.shape[-1:]), weight, eps)",
    "layer_norm": "layer_norm(x, list(x.shape[-1:]), weight, bias, eps)[0]",
    "group_norm": "group_norm(x, weight, bias, *x.shape[:2], x.shape[2:].numel(), "
    "num_groups, eps)[0]",
    "dot": "dot(x, y)",
    "silu_and_mul": "silu_and_mul(*x.tensor_split(2, -1))",
    "max_pool2d": "max_pool2d_with_indices(x, kernel_size, stride, padding, dilation, "
    "bool(ceil_mode))[0]",
    "avg_pool2d": "avg_pool2d(x, kernel_size, stride, padding, bool(ceil_mode), "
    "bool(count_include_pad))",
    "avg_pool2d_backward": "avg_pool2d_backward(grad, x, kernel_size, stride, padding, "
    "bool(ceil_mode), bool(count_include_pad), None)",
}
_INTO = {
    "fill": "fill_scalar_(out, value)",
    "copy": "copy_(out, x)",
    "scatter": "scatter_(out, dim, index, src)",
    "scatter_add": "scatter_add_(out, dim, index, src)",
    "index_add": "index_add_(out, dim, index, src)",
    "cumsum": "cumsum_out(x, dim, out=out)",
    "where": "where_self_out(condition, a, b, out)",
}
# These have both an `out=` form and an in-place one.
_INTO_OR_IN_PLACE = {"exp": "exp_out(x, out)", "ceil": "ceil_out(x, out=out)"}


def targets() -> list[Target]:
    if importlib.util.find_spec("flag_gems"):
        require_gpu()  # without one, importing it fails obscurely
    gems = require("flag_gems", "flag-gems")
    a = Adapter("flaggems", "torch", "import flag_gems", gems.__version__)
    # Triton's exp, log, sqrt and division are the hardware's approximate ones, and they flush.
    settings = {"backend": "cuda", "math": "fast", "ftz": True}
    for add, calls in ((a.returning, _RETURNING), (a.into, _INTO)):
        for op, call in calls.items():
            if hasattr(gems, call.partition("(")[0]):  # releases differ
                add(op, f"flag_gems.{call}", FLOATS, **settings)
    for op, call in _INTO_OR_IN_PLACE.items():
        code = f"flag_gems.{op}_(x) if out is x else flag_gems.{call}"
        a.into(op, code, FLOATS, in_place=True, **settings)
    for op, name in (("floor", "floor_"), ("log1p", "log1p_")):  # these work only in place
        a.into(op, f"flag_gems.{name}(out.copy_(x))", FLOATS, in_place=True, **settings)
    code = "flag_gems.topk(x, k, dim, bool(largest))"
    a.returning("topk", code, FLOATS, requires=["dim == x.rank - 1"], **settings)
    code = "flag_gems.fill_tensor_(out, out.new_tensor(value))"
    a.returning(
        "arange",
        "flag_gems.arange(shape[0], dtype=dtype, device=device)",
        ["i64", "f32"],
        **settings,
    )
    a.add("fill", "tensor", code, FLOATS, **settings)
    code = "flag_gems.apply_rotary_pos_emb(x[None], x[None], cos, sin, None, bool(interleaved))[0]"
    asserted = ["cos.stride[1] == 1", "sin.stride[1] == 1"]
    a.returning("rope", code, FLOATS, requires=asserted, **settings)
    return a.targets
