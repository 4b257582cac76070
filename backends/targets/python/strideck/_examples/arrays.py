"""Each framework's tensors to and from NumPy arrays of f64 or i64."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._frameworks import DTYPES, Unavailable, framework_named, numpy_dtype, require, torch_has_cuda

Array = NDArray[Any]

_SHORT_NAMES = {name: short for short, name in DTYPES.items()}


class Unsupported(Exception):
    """No case can stand for this example."""


def is_float(dtype: str) -> bool:
    return "f" in dtype


def is_float_array(values: Array) -> bool:
    return values.dtype.kind == "f"


def largest_finite(values: Array) -> float:
    return float(np.max(np.abs(values), initial=0, where=np.isfinite(values)))


@functools.cache
def _short_name(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2]
    if name not in _SHORT_NAMES:
        raise Unsupported(f"{name} tensors are not supported")
    return _SHORT_NAMES[name]


def _widened(values: Array, dtype: str) -> Array:
    return values.astype(np.float64 if is_float(dtype) else np.int64, copy=False)


class Library:
    """NumPy, from which the others differ."""

    name: ClassVar[str] = "numpy"
    framework: ClassVar[str] = "numpy"  # that wraps the engine's memory
    checks_indices: ClassVar[bool] = True
    has_strides: ClassVar[bool] = True

    def __init__(self) -> None:
        self.module = require(self.name)

    def dtype(self, tensor: Any) -> str:
        return _short_name(tensor.dtype)

    def is_on_gpu(self, tensor: Any) -> bool:
        return False

    def values(self, tensor: Any) -> Array:
        return _widened(np.asarray(tensor), self.dtype(tensor))

    def make(self, values: Array, dtype: str, on_gpu: bool = False) -> Any:
        """Always a copy."""
        return np.array(values, numpy_dtype(dtype))

    def zeros_like(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        return self.module.zeros(shape, tensor.dtype)

    def adopt(self, tensor: Any) -> Any:
        """From a tensor of `framework`."""
        return tensor

    def release(self, tensor: Any) -> Any:
        """To a tensor of `framework`."""
        return np.asarray(tensor)

    def convert(self, tensor: Any, dtype: Any) -> Any:
        return tensor.astype(dtype)

    def allowing_f64(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def wait(self, on_gpu: bool) -> None:
        """Until the device is idle, so that a fault of it is raised."""
        if on_gpu:
            self.module.cuda.synchronize()
            framework_named(self.framework).raise_launch_error(0)


class CuPy(Library):
    name = framework = "cupy"
    checks_indices = False  # they wrap around

    def is_on_gpu(self, tensor: Any) -> bool:
        return True

    def values(self, tensor: Any) -> Array:
        return _widened(self.module.asnumpy(tensor), self.dtype(tensor))

    def make(self, values: Array, dtype: str, on_gpu: bool = False) -> Any:
        return self.module.asarray(super().make(values, dtype))

    def release(self, tensor: Any) -> Any:
        return self.module.asarray(tensor)

    def wait(self, on_gpu: bool) -> None:
        self.module.cuda.runtime.deviceSynchronize()


class Jax(Library):
    name = "jax"
    checks_indices = False
    has_strides = False

    def make(self, values: Array, dtype: str, on_gpu: bool = False) -> Any:
        return self.adopt(super().make(values, dtype))

    def adopt(self, tensor: Any) -> Any:
        return self.module.numpy.array(tensor)

    def allowing_f64(self) -> contextlib.AbstractContextManager[Any]:
        enable = getattr(self.module, "enable_x64", None) or require("jax.experimental").enable_x64
        context: contextlib.AbstractContextManager[Any] = enable(True)
        return context


class Torch(Library):
    name = framework = "torch"

    def dtype(self, tensor: Any) -> str:
        if tensor.layout != self.module.strided or tensor.is_nested:
            raise Unsupported("sparse and nested tensors are not supported")
        return super().dtype(tensor)

    def is_on_gpu(self, tensor: Any) -> bool:
        if tensor.device.type != "cpu" and not (tensor.is_cuda and torch_has_cuda()):
            raise Unavailable(
                f"the example is on {tensor.device}, which is no NVIDIA GPU. Give it on the CPU, "
                "with a function that moves its arguments to that device and its results back"
            )
        return bool(tensor.is_cuda)

    def values(self, tensor: Any) -> Array:
        wide = self.module.float64 if is_float(self.dtype(tensor)) else self.module.int64
        if tensor.dtype != wide:
            tensor = tensor.detach().cpu().to(wide)
        values: Array = tensor.numpy(force=True)  # or a lazy zero fails
        return values

    def make(self, values: Array, dtype: str, on_gpu: bool = False) -> Any:
        tensor = self.module.from_numpy(np.array(values))
        if tensor.dtype != (wanted := getattr(self.module, DTYPES[dtype])):
            tensor = tensor.to(wanted)
        return tensor.cuda() if on_gpu else tensor

    def release(self, tensor: Any) -> Any:
        return tensor.detach()

    def zeros_like(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        return tensor.new_zeros(shape)

    def convert(self, tensor: Any, dtype: Any) -> Any:
        return tensor.to(dtype)


_BY_PACKAGE = {"numpy": Library, "cupy": CuPy, "jax": Jax, "jaxlib": Jax, "torch": Torch}


@functools.cache
def _library_of_type(kind: type) -> Library | None:
    if hasattr(kind, "shape") and hasattr(kind, "dtype"):
        for base in kind.__mro__:
            package = base.__module__.partition(".")[0]
            if package in _BY_PACKAGE:
                return _BY_PACKAGE[package]()
    return None


def library_of(value: object) -> Library | None:
    """None unless it is a tensor."""
    kind: type = type(value)
    return _library_of_type(kind)
