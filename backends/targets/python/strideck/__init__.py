"""Python functions as strideck targets: torch (and so Triton), CuPy and NumPy."""

from ._check import check
from ._clock import untimed
from ._compare import compare
from ._target import target

__all__ = ["check", "compare", "target", "untimed"]
