"""Tells a kernel that declines a call from one that fails at it."""

from __future__ import annotations

import re
import traceback

from .._trace import summary

_DEVICE_FAULT = re.compile(
    r"illegal (memory access|instruction)|misaligned address|launch fail|device-side assert"
    r"|invalid configuration|too many resources requested|Triton Error \[CUDA\]|CUDA error",
    re.IGNORECASE,
)
_COMPILERS = ("triton.compiler", "triton.runtime.errors", "torch._dynamo", "torch._inductor")


def is_device_fault(error: BaseException) -> bool:
    return bool(_DEVICE_FAULT.search(str(error))) and "no kernel image" not in str(error)


def is_plain_refusal(error: BaseException) -> bool:
    return isinstance(error, (AssertionError, ValueError, NotImplementedError))


def is_refusal(error: BaseException) -> bool:
    """Those that are not plain may still stand for an offset that overflowed."""
    kind = type(error)
    fails_to_compile = kind.__module__.startswith(_COMPILERS) or "Compil" in kind.__name__
    may_refuse = is_plain_refusal(error) or isinstance(error, RuntimeError) or fails_to_compile
    return may_refuse and not is_device_fault(error)


def _gist(error: BaseException) -> str:
    """Triton's errors start with a place in the source, and one in a callee is wrapped."""
    if not hasattr(error, "error_message"):
        return summary(error)
    if not error.error_message and error.__cause__:
        return _gist(error.__cause__)
    return f"{type(error).__name__}: {error.error_message}".splitlines()[0]


def reason(error: BaseException) -> str:
    """Alike for all the calls that one check refuses."""
    if str(error).strip():
        return re.sub(r"(?<![\w.])\d+\b", "N", _gist(error))
    frames = traceback.extract_tb(error.__traceback__)
    return frames[-1].line if frames and frames[-1].line else summary(error)
