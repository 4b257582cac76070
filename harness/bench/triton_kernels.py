"""Twelve right Triton kernels, each with a reference and an example, for triton_mutants.py.

Without a GPU they run on Triton's interpreter.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

import torch.nn.functional as F
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
KERNELS = {}


def data(*shape, grad=True):
    return torch.randn(shape, device=DEVICE, dtype=torch.float16).requires_grad_(grad)


def compared(reference, example):
    return lambda kernel: KERNELS.setdefault(kernel.__name__, (kernel, reference, example))[0]


def with_gradient(forward, backward):
    """`forward` returns its result and what `backward` needs."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *arguments):
            result, ctx.kept = forward(*arguments)
            return result

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.kept)

    return Function.apply


def empty(like, *shape, dtype=None):
    return torch.empty(shape or like.shape, dtype=dtype or like.dtype, device=like.device)


def width(x):
    assert 0 < x.shape[-1] <= 1 << 15
    return triton.next_power_of_2(x.shape[-1])


@triton.jit
def load_row(x, row, down, across, n, other, N: tl.constexpr):
    at = tl.arange(0, N).to(tl.int64)
    return tl.load(x + row * down + at * across, at < n, other).to(tl.float32)


@triton.jit
def store_row(out, row, values, n, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out + row * n + at, values, at < n)


@triton.jit
def this_row():
    return tl.program_id(0).to(tl.int64)


# kernel: softmax
@triton.jit
def softmax_rows(x, x0, x1, out, n, N: tl.constexpr):
    scores = load_row(x, this_row(), x0, x1, n, -float("inf"), N)
    weights = tl.exp(scores - tl.max(scores, 0))
    store_row(out, this_row(), weights / tl.sum(weights, 0), n, N)


@triton.jit
def softmax_gradient(dy, dy0, dy1, y, dx, n, N: tl.constexpr):
    g, p = load_row(dy, this_row(), dy0, dy1, n, 0.0, N), load_row(y, this_row(), n, 1, n, 0.0, N)
    store_row(dx, this_row(), p * (g - tl.sum(g * p, 0)), n, N)


@compared(lambda x: x.softmax(-1), lambda: (data(4, 64),))
def softmax(x):
    def forward(x):
        softmax_rows[(len(x),)](x, *x.stride(), out := empty(x), x.shape[1], width(x))
        return out, (out,)

    def backward(dy, y):
        softmax_gradient[(len(y),)](dy, *dy.stride(), y, dx := empty(y), y.shape[1], width(y))
        return dx

    return with_gradient(forward, backward)(x)


# kernel: rms_norm
@triton.jit
def rms_rows(x, x0, x1, w, w0, out, rstd, n, eps, N: tl.constexpr):
    v = load_row(x, this_row(), x0, x1, n, 0.0, N)
    r = 1 / tl.sqrt(tl.sum(v * v, 0) / n + eps)
    tl.store(rstd + this_row(), r)
    store_row(out, this_row(), v * r * load_row(w, 0, 0, w0, n, 0.0, N), n, N)


@triton.jit
def rms_gradient(dy, dy0, dy1, x, x0, x1, w, w0, rstd, dx, dw, n, N: tl.constexpr):
    r, g = tl.load(rstd + this_row()), load_row(dy, this_row(), dy0, dy1, n, 0.0, N)
    unit = load_row(x, this_row(), x0, x1, n, 0.0, N) * r
    scaled = g * load_row(w, 0, 0, w0, n, 0.0, N)
    store_row(dx, this_row(), r * (scaled - unit * tl.sum(scaled * unit, 0) / n), n, N)
    store_row(dw, this_row(), g * unit, n, N)


def plain_rms_norm(x, w, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * w


@compared(plain_rms_norm, lambda: (data(4, 64), data(64), 1e-5))
def rms_norm(x, w, eps):
    rows, n, N = len(x), x.shape[1], width(x)

    def forward(x, w):
        out, rstd = empty(x), empty(x, rows, dtype=torch.float32)
        rms_rows[(rows,)](x, *x.stride(), w, *w.stride(), out, rstd, n, eps, N)
        return out, (x, w, rstd)

    def backward(dy, x, w, rstd):
        dx, dw = empty(x), empty(x, dtype=torch.float32)
        rms_gradient[(rows,)](dy, *dy.stride(), x, *x.stride(), w, *w.stride(), rstd, dx, dw, n, N)
        return dx, dw.sum(0).to(w.dtype)

    return with_gradient(forward, backward)(x, w)


# kernel: layer_norm
@triton.jit
def layer_rows(x, x0, x1, out, rstd, n, eps, N: tl.constexpr):
    v = load_row(x, this_row(), x0, x1, n, 0.0, N)
    centred = tl.where(tl.arange(0, N) < n, v - tl.sum(v, 0) / n, 0.0)
    r = 1 / tl.sqrt(tl.sum(centred * centred, 0) / n + eps)
    tl.store(rstd + this_row(), r)
    store_row(out, this_row(), centred * r, n, N)


@triton.jit
def layer_gradient(dy, dy0, dy1, y, rstd, dx, n, N: tl.constexpr):
    g, unit = (
        load_row(dy, this_row(), dy0, dy1, n, 0.0, N),
        load_row(y, this_row(), n, 1, n, 0.0, N),
    )
    inner = g - tl.sum(g, 0) / n - unit * tl.sum(g * unit, 0) / n
    store_row(dx, this_row(), inner * tl.load(rstd + this_row()), n, N)


@compared(lambda x, eps: F.layer_norm(x, x.shape[1:], eps=eps), lambda: (data(4, 64), 1e-5))
def layer_norm(x, eps):
    rows, n, N = len(x), x.shape[1], width(x)

    def forward(x):
        out, rstd = empty(x), empty(x, rows, dtype=torch.float32)
        layer_rows[(rows,)](x, *x.stride(), out, rstd, n, eps, N)
        return out, (out, rstd)

    def backward(dy, y, rstd):
        layer_gradient[(rows,)](dy, *dy.stride(), y, rstd, dx := empty(y), n, N)
        return dx

    return with_gradient(forward, backward)(x)


# kernel: swiglu
@triton.jit
def swiglu_rows(a, a0, a1, b, b0, b1, out, n, N: tl.constexpr):
    gate, up = (
        load_row(a, this_row(), a0, a1, n, 0.0, N),
        load_row(b, this_row(), b0, b1, n, 0.0, N),
    )
    store_row(out, this_row(), gate / (1 + tl.exp(-gate)) * up, n, N)


@triton.jit
def swiglu_gradient(dy, dy0, dy1, a, a0, a1, b, b0, b1, da, db, n, N: tl.constexpr):
    gate, up = (
        load_row(a, this_row(), a0, a1, n, 0.0, N),
        load_row(b, this_row(), b0, b1, n, 0.0, N),
    )
    g, s = load_row(dy, this_row(), dy0, dy1, n, 0.0, N), 1 / (1 + tl.exp(-gate))
    store_row(da, this_row(), g * up * s * (1 + gate * (1 - s)), n, N)
    store_row(db, this_row(), g * (gate * s), n, N)


@compared(lambda a, b: F.silu(a) * b, lambda: (data(4, 64), data(4, 64)))
def swiglu(a, b):
    grid, sizes = (len(a),), (a.shape[1], width(a))

    def forward(a, b):
        swiglu_rows[grid](a, *a.stride(), b, *b.stride(), out := empty(a), *sizes)
        return out, (a, b)

    def backward(dy, a, b):
        da, db = empty(a), empty(b)
        swiglu_gradient[grid](dy, *dy.stride(), a, *a.stride(), b, *b.stride(), da, db, *sizes)
        return da, db

    return with_gradient(forward, backward)(a, b)


# kernel: cross_entropy
@triton.jit
def entropy_rows(x, x0, x1, target, t0, loss, slope, n, N: tl.constexpr):
    scores = load_row(x, this_row(), x0, x1, n, -float("inf"), N)
    label = tl.load(target + this_row() * t0)
    shifted, is_label = scores - tl.max(scores, 0), tl.arange(0, N) == label
    total = tl.sum(tl.exp(shifted), 0)
    lost = tl.log(total) - tl.sum(tl.where(is_label, shifted, 0.0), 0)
    tl.store(loss + this_row(), tl.where(label != -100, lost, 0.0))
    store_row(
        slope, this_row(), tl.where(label != -100, tl.exp(shifted) / total - is_label, 0.0), n, N
    )


def plain_cross_entropy(x, target):
    return F.cross_entropy(x, target, reduction="none")


@compared(
    plain_cross_entropy, lambda: (data(4, 64), torch.tensor([3, 60, -100, 17], device=DEVICE))
)
def cross_entropy(x, target):
    def forward(x):
        loss, slope = empty(x, len(x)), empty(x, dtype=torch.float32)
        entropy_rows[(len(x),)](
            x, *x.stride(), target, *target.stride(), loss, slope, x.shape[1], width(x)
        )
        return loss, (slope,)

    return with_gradient(forward, lambda dy, slope: (slope * dy[:, None]).to(dy.dtype))(x)


# kernel: rope
@triton.jit
def rope_rows(x, x0, x1, angle, a0, a1, out, half, sign, N: tl.constexpr):
    turn = load_row(angle, this_row(), a0, a1, half, 0.0, N) * sign
    low = load_row(x, this_row(), x0, x1, half, 0.0, N)
    high = load_row(x + (this_row() * 0 + half) * x1, this_row(), x0, x1, half, 0.0, N)
    store_row(out, 2 * this_row(), low * tl.cos(turn) - high * tl.sin(turn), half, N)
    store_row(out, 2 * this_row() + 1, high * tl.cos(turn) + low * tl.sin(turn), half, N)


def plain_rope(x, angle):
    (low, high), cos, sin = x.chunk(2, -1), angle.cos(), angle.sin()
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


@compared(plain_rope, lambda: (data(4, 64), data(4, 32, grad=False)))
def rope(x, angle):
    assert x.shape == (len(angle), 2 * angle.shape[1])

    def turned(x, sign):
        sizes = angle.shape[1], sign, width(angle)
        rope_rows[(len(x),)](x, *x.stride(), angle, *angle.stride(), out := empty(x), *sizes)
        return out

    return with_gradient(lambda x: (turned(x, 1.0), ()), lambda dy: turned(dy, -1.0))(x)


# kernel: matmul
@triton.jit
def product_tiles(a, a0, a1, b, b0, b1, out, m, n, k, T: tl.constexpr):
    rows = (this_row() // tl.cdiv(n, T) * T + tl.arange(0, T))[:, None]
    columns = (this_row() % tl.cdiv(n, T) * T + tl.arange(0, T))[None, :]
    total = tl.zeros((T, T), tl.float32)
    for start in range(0, k, T):
        at = start + tl.arange(0, T).to(tl.int64)
        left = tl.load(a + rows * a0 + at[None, :] * a1, (rows < m) & (at[None, :] < k), 0.0)
        right = tl.load(b + at[:, None] * b0 + columns * b1, (at[:, None] < k) & (columns < n), 0.0)
        total += tl.dot(left.to(tl.float32), right.to(tl.float32))
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@compared(lambda a, b: a @ b, lambda: (data(32, 64), data(64, 32)))
def matmul(a, b):
    def product(a, b):
        (m, k), n = a.shape, b.shape[1]
        grid = (triton.cdiv(m, 32) * triton.cdiv(n, 32),)
        product_tiles[grid](a, *a.stride(), b, *b.stride(), out := empty(a, m, n), m, n, k, 32)
        return out

    return with_gradient(
        lambda a, b: (product(a, b), (a, b)), lambda dy, a, b: (product(dy, b.T), product(a.T, dy))
    )(a, b)


# kernel: embedding
@triton.jit
def embedding_rows(table, t0, t1, ids, i0, out, n, N: tl.constexpr):
    row = tl.load(ids + this_row() * i0).to(tl.int64)
    store_row(out, this_row(), load_row(table, row, t0, t1, n, 0.0, N), n, N)


@triton.jit
def embedding_gradient(dy, dy0, dy1, ids, i0, total, n, N: tl.constexpr):
    row, at = tl.load(ids + this_row() * i0).to(tl.int64), tl.arange(0, N)
    tl.atomic_add(total + row * n + at, load_row(dy, this_row(), dy0, dy1, n, 0.0, N), at < n)


@compared(
    lambda table, ids: table[ids],
    lambda: (data(16, 64), torch.tensor([3, 9, 3, 12], device=DEVICE)),
)
def embedding(table, ids):
    grid, sizes = (len(ids),), (table.shape[1], width(table))

    def forward(table):
        out = empty(table, len(ids), table.shape[1])
        embedding_rows[grid](table, *table.stride(), ids, *ids.stride(), out, *sizes)
        return out, ()

    def backward(dy):
        total = torch.zeros(table.shape, device=table.device)
        embedding_gradient[grid](dy, *dy.stride(), ids, *ids.stride(), total, *sizes)
        return total.to(dy.dtype)

    return with_gradient(forward, backward)(table)


# kernel: cumsum
@triton.jit
def cumsum_rows(x, x0, x1, out, n, T: tl.constexpr):
    total = 0.0
    for start in range(0, n, T):
        at = start + tl.arange(0, T).to(tl.int64)
        part = tl.load(x + this_row() * x0 + at * x1, at < n, 0.0).to(tl.float32)
        tl.store(out + this_row() * n + at, total + tl.cumsum(part, 0), at < n)
        total += tl.sum(part, 0)


@compared(lambda x: x.cumsum(-1), lambda: (data(4, 64),))
def cumsum(x):
    def summed(x):
        cumsum_rows[(len(x),)](x, *x.stride(), out := empty(x), x.shape[1], 64)
        return out

    return with_gradient(lambda x: (summed(x), ()), lambda dy: summed(dy.flip(1)).flip(1))(x)


# kernel: paged_decode
@triton.jit
def decode_rows(
    q, keys, values, table, lengths, out, pages, scale, PAGE: tl.constexpr, D: tl.constexpr
):
    query, n = load_row(q, this_row(), D, 1, D, 0.0, D) * scale, tl.load(lengths + this_row())
    top, total, mixed = -float("inf"), 0.0, tl.zeros((D,), tl.float32)
    for start in range(0, n, PAGE):
        page, at = (
            tl.load(table + this_row() * pages + start // PAGE).to(tl.int64),
            tl.arange(0, PAGE),
        )
        places, live = (page * PAGE + at[:, None]) * D + tl.arange(0, D)[None, :], start + at < n
        key = tl.load(keys + places, live[:, None], 0.0).to(tl.float32)
        scores = tl.where(live, tl.sum(key * query[None, :], 1), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 0))
        weights, fade = tl.exp(scores - higher), tl.exp(top - higher)
        value = tl.load(values + places, live[:, None], 0.0).to(tl.float32)
        mixed = mixed * fade + tl.sum(weights[:, None] * value, 0)
        top, total = higher, total * fade + tl.sum(weights, 0)
    store_row(out, this_row(), mixed / total, D, D)


def plain_decode(q, keys, values, table, lengths):
    rows = []
    for b, n in enumerate(lengths.tolist()):
        k, v = (cache[table[b]].flatten(0, 1)[:n] for cache in (keys, values))
        rows.append((k @ q[b] * q.shape[1] ** -0.5).softmax(0) @ v)
    return torch.stack(rows)


def decode_example():
    tensors = data(2, 16, grad=False), data(6, 8, 16, grad=False), data(6, 8, 16, grad=False)
    return (
        *tensors,
        torch.randperm(6, device=DEVICE).view(2, 3),
        torch.tensor([24, 16], device=DEVICE),
    )


@compared(plain_decode, decode_example)
def paged_decode(q, keys, values, table, lengths):
    assert q.shape[1] in (16, 32) and keys.shape[1] in (8, 16) and keys.shape == values.shape
    assert lengths.min() > 0
    tensors = [t.contiguous() for t in (q, keys, values, table, lengths)]
    decode_rows[(len(q),)](
        *tensors, out := empty(q), table.shape[1], q.shape[1] ** -0.5, *keys.shape[1:]
    )
    return out


# kernel: cache_store
@triton.jit
def store_slots(k, k0, k1, cache, c0, c1, slots, s0, n, N: tl.constexpr):
    slot, at = tl.load(slots + this_row() * s0).to(tl.int64), tl.arange(0, N).to(tl.int64)
    tl.store(
        cache + slot * c0 + at * c1,
        load_row(k, this_row(), k0, k1, n, 0.0, N),
        (at < n) & (slot >= 0),
    )


def plain_store(k, cache, slots):
    cache[slots[slots >= 0]] = k[slots >= 0]
    return cache


def store_example():
    return (
        data(4, 64, grad=False),
        data(16, 64, grad=False),
        torch.tensor([3, 9, 0, 12], device=DEVICE),
    )


@compared(plain_store, store_example)
def cache_store(k, cache, slots):
    store_slots[(len(k),)](
        k, *k.stride(), cache, *cache.stride(), slots, *slots.stride(), k.shape[1], width(k)
    )
    return cache


# kernel: quantise
@triton.jit
def quantise_rows(x, x0, x1, out, scales, n, N: tl.constexpr):
    v = load_row(x, this_row(), x0, x1, n, 0.0, N)
    scale = tl.maximum(tl.max(tl.abs(v), 0), 1e-10) / 127
    tl.store(scales + this_row(), scale)
    store_row(out, this_row(), tl.floor(v / scale + 0.5), n, N)


def plain_quantise(x):
    scales = x.float().abs().amax(-1).clamp(min=1e-10) / 127
    return (x.float() / scales[:, None] + 0.5).floor().to(torch.int8), scales


@compared(plain_quantise, lambda: (data(4, 64, grad=False),))
def quantise(x):
    out, scales = empty(x, dtype=torch.int8), empty(x, len(x), dtype=torch.float32)
    quantise_rows[(len(x),)](x, *x.stride(), out, scales, x.shape[1], width(x))
    return out, scales
