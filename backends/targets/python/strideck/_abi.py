"""The structs of strideck_plugin.h and backends/targets/python/python.h."""

from __future__ import annotations

import ctypes as c
from typing import NamedTuple

OK, DECLINED, ERROR, SKIP, OVERRAN = range(5)
HASTY, AS_NEEDED, THOROUGH = range(3)
MOST_OPERANDS = 24

engine: c.CDLL  # set by the worker that loads it

# By DLPack's code and bits.
_DTYPES = {(6, 8): "bool", (10, 8): "f8e4m3", (12, 8): "f8e5m2"} | {
    (code, bits): f"{prefix}{bits}"
    for code, prefix in {0: "i", 1: "u", 2: "f", 4: "bf"}.items()
    for bits in (8, 16, 32, 64)
}
_NUMBERS: dict[str, type] = {"i": int, "f": float, "b": bool}


def write_text(text: str, address: int, room: int) -> None:
    encoded = text.encode(errors="replace")[: room - 1] + b"\0"
    c.memmove(address, encoded, len(encoded))


class View(NamedTuple):
    """A tensor over memory that strideck owns. Offset and strides count elements."""

    buffer: int
    buffer_bytes: int
    dtype: str
    itemsize: int
    offset: int
    shape: list[int]
    stride: list[int]

    def widened(self) -> View:
        """A reference's tensors state their own dtypes, but hold f64 or i64."""
        return self._replace(dtype="f64" if "f" in self.dtype else "i64", itemsize=8)


class Tensor(c.Structure):
    _fields_ = [
        ("size", c.c_uint32),
        ("rank", c.c_int32),
        ("name", c.c_char_p),
        ("buffer", c.c_void_p),
        ("buffer_bytes", c.c_int64),
        ("offset", c.c_int64),
        ("numel", c.c_int64),
        ("shape", c.POINTER(c.c_int64)),
        ("stride", c.POINTER(c.c_int64)),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("is_output", c.c_uint32),
    ]

    def view(self) -> View | None:
        """None for an optional input that is left out."""
        buffer = self.buffer
        if buffer is None:
            return None
        bits, rank = self.bits, self.rank
        dtype, shape, stride = _DTYPES[self.code, bits], self.shape[:rank], self.stride[:rank]
        return View(buffer, self.buffer_bytes, dtype, bits // 8, self.offset, shape, stride)


class Call(c.Structure):
    _fields_ = [
        ("size", c.c_uint32),
        ("tensor_count", c.c_int32),
        ("param_count", c.c_int32),
        ("size_count", c.c_int32),
        ("op", c.c_char_p),
        ("tensor", c.POINTER(c.POINTER(Tensor))),
        ("param", c.POINTER(c.c_double)),
        ("param_name", c.POINTER(c.c_char_p)),
        ("sizes", c.POINTER(c.c_int64)),
        ("context", c.c_void_p),
        ("queue", c.c_void_p),
        ("user", c.c_void_p),
        ("message", c.c_void_p),
        ("message_bytes", c.c_uint64),
        ("param_text", c.POINTER(c.c_char_p)),
    ]

    def tensors(self) -> list[Tensor]:
        return [pointer[0] for pointer in self.tensor[: self.tensor_count]]

    def names(self) -> list[str]:
        return [tensor.name.decode() for tensor in self.tensors()]

    def views(self) -> list[View | None]:
        return [pointer[0].view() for pointer in self.tensor[: self.tensor_count]]

    def widened_views(self) -> list[View | None]:
        return [view and view.widened() for view in self.views()]

    def _param(self, i: int, kind: str) -> object:
        if kind == "s":
            return self.param_text[i].decode()
        if kind == "l":
            return tuple(self.sizes[: self.size_count])
        return None if kind == "n" else _NUMBERS[kind](self.param[i])

    def params(self, kinds: str) -> dict[str, object]:
        return {self.param_name[i].decode(): self._param(i, kind) for i, kind in enumerate(kinds)}

    def answer(self, answer: int, why: str) -> int:
        write_text(why, self.message, self.message_bytes)
        return answer


class Bounding(c.Structure):
    """sd_bounding of backends/targets/target.h."""

    class Widening(c.Structure):
        _fields_ = [
            ("scale_bound", c.c_float * MOST_OPERANDS),
            ("allowed_tf32", c.c_bool),
            ("gave_up", c.c_bool),
        ]

    _fields_ = [
        ("effort", c.c_int),
        ("got", c.POINTER(c.c_void_p)),
        ("bound", c.POINTER(c.c_void_p)),
        ("inputs", c.c_int64),
        ("layouts", c.POINTER(Call)),
        ("widening", Widening),
        ("refusal", c.c_char * 216),
    ]


Fork = c.CFUNCTYPE(c.c_int)
Load = c.CFUNCTYPE(c.c_void_p, c.c_char_p)
Run = c.CFUNCTYPE(c.c_int32, c.c_int, c.POINTER(Call), c.c_char_p, c.c_int, c.c_bool, c.c_void_p)
Overran = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t)
Reference = c.CFUNCTYPE(None, c.c_int, c.POINTER(Call), c.c_char_p, c.POINTER(Bounding))
Make = c.CFUNCTYPE(None, c.c_int, c.POINTER(Call), c.POINTER(c.c_char_p), c.c_uint32)


class Hooks(c.Structure):
    _fields_ = [
        ("fork", Fork),
        ("load", Load),
        ("run", Run),
        ("overran", Overran),
        ("reference", Reference),
        ("make", Make),
    ]
