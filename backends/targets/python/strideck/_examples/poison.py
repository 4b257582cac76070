"""The engine's own poison (harness/stage/image.c), so that it knows an unwritten result."""

from __future__ import annotations

from .arrays import Array

_NANS = {
    "float64": 0x7FF5A5A5A5A5A5A5,
    "float32": 0x7FA5A5A5,
    "float16": 0x7D5A,
    "bfloat16": 0x7FA5,
    "float8_e4m3fn": -1,
    "float8_e5m2": 0x7D,
    "bool": 1,
}


def poison_bits(dtype: str, itemsize: int) -> int:
    """As a signed integer of that size."""
    return _NANS.get(dtype.rpartition(".")[2], int.from_bytes(b"\x5a" * itemsize, "little"))


def poison(values: Array) -> None:
    if values.itemsize in (1, 2, 4, 8) and not values.dtype.hasobject:
        values.view(f"i{values.itemsize}")[...] = poison_bits(values.dtype.name, values.itemsize)
