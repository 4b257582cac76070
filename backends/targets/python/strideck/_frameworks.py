"""Each framework's tensors as views of strideck's buffers, with no copy."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import sys
from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any, ClassVar

from . import _returned
from ._abi import View

DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "i64": "int64",
    "i32": "int32",
    "u32": "uint32",
    "i16": "int16",
    "i8": "int8",
    "u8": "uint8",
    "bool": "bool",
}
LARGE_BYTES = 1 << 26
HOST = -1  # in place of a GPU's number


class Skip(Exception):
    """The call cannot be put to the function at all."""


class Unavailable(RuntimeError):
    """A package is missing, or cannot work on this machine."""


@functools.cache
def require(module: str, package: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Unavailable(
            f"{sys.executable} cannot import {module} ({error}). Run `pip install "
            f"{package or module}`, or name another interpreter in STRIDECK_PYTHON"
        ) from error


def torch_has_cuda() -> bool:
    """A build for ROCm calls AMD's GPUs "cuda" too."""
    torch = require("torch")
    return bool(torch.cuda.is_available()) and not torch.version.hip


def require_gpu() -> None:
    if not torch_has_cuda():
        raise Unavailable("its Triton kernels need an NVIDIA GPU, and torch sees none")


class Framework(ABC):
    name: ClassVar[str]
    package: ClassVar[str | None] = None
    backends: ClassVar[tuple[str, ...]]
    has_negative_strides: ClassVar[bool] = True

    def __init__(self) -> None:
        self.module = require(self.name, self.package)

    def default_backend(self) -> str:
        return self.backends[0]

    @abstractmethod
    def tensor(self, view: View, device: int) -> Any: ...

    def as_result(self, returned: Any) -> Any:
        """None if it is not this framework's kind of array."""
        return returned if isinstance(returned, self.module.ndarray) else None

    def store(self, out: Any, result: Any) -> None:
        out[...] = result

    def store_as_it_is(self, view: View, device: int, result: Any) -> bool:
        """A shorter way into a dense output. False if it is not open, as for another shape."""
        return False

    def poison_next_allocation(self, out: Any) -> None:
        """The allocator will likely hand this block out again, instead of an older right answer."""
        out.copy()

    def raise_launch_error(self, device: int) -> None:
        """That of a launch which nothing checked. Else the next call would meet it."""
        return

    @abstractmethod
    def release_memory(self) -> None: ...


@functools.cache
def numpy_dtype(name: str) -> Any:
    numpy = require("numpy")
    if name not in ("bf16", "f8e4m3", "f8e5m2"):
        return numpy.dtype(DTYPES[name])
    try:
        return numpy.dtype(getattr(importlib.import_module("ml_dtypes"), DTYPES[name]))
    except ImportError:
        raise Skip(f"{name} arrays need the ml_dtypes package") from None


class NumPy(Framework):
    name = "numpy"
    backends = ("cpu",)

    def __init__(self) -> None:
        super().__init__()
        self.module.seterr(all="ignore")  # the data holds NaN and infinity on purpose

    def tensor(self, view: View, device: int) -> Any:
        interface = {
            "version": 3,
            "data": (view.buffer + view.offset * view.itemsize, False),
            "typestr": f"<u{view.itemsize}",
            "shape": tuple(view.shape),
            "strides": tuple(step * view.itemsize for step in view.stride),
        }
        bits = self.module.asarray(SimpleNamespace(__array_interface__=interface))
        return bits.view(numpy_dtype(view.dtype))

    def as_result(self, returned: Any) -> Any:
        is_scalar = isinstance(returned, self.module.generic)
        return self.module.asarray(returned) if is_scalar else super().as_result(returned)

    def release_memory(self) -> None:
        """NumPy caches no large blocks."""


class CuPy(Framework):
    name = "cupy"
    package = "cupy-cuda13x"
    backends = ("cuda",)

    def tensor(self, view: View, device: int) -> Any:
        cuda = self.module.cuda
        cuda.runtime.setDevice(device)
        memory = cuda.UnownedMemory(view.buffer, view.buffer_bytes, None, device)
        start = cuda.MemoryPointer(memory, view.offset * view.itemsize)
        strides = tuple(step * view.itemsize for step in view.stride)
        return self.module.ndarray(tuple(view.shape), numpy_dtype(view.dtype), start, strides)

    def store(self, out: Any, result: Any) -> None:
        if _returned.wanted and result.flags.forc:
            _returned.note(out.data.ptr, result.data.ptr, result.nbytes)
        super().store(out, result)

    def release_memory(self) -> None:
        pool = self.module.get_default_memory_pool()
        if pool.total_bytes() > LARGE_BYTES:
            pool.free_all_blocks()


@functools.cache
def _cuda_runtime() -> ctypes.CDLL | None:
    """The one that torch shares with its extensions; None if it holds its own."""
    major = str(require("torch").version.cuda).partition(".")[0]
    try:
        runtime = ctypes.CDLL(f"libcudart.so.{major}", os.RTLD_NOLOAD)
    except OSError:
        return None
    runtime.cudaGetErrorString.restype = ctypes.c_char_p
    return runtime


class Torch(Framework):
    name = "torch"
    backends = ("cuda", "cpu")
    has_negative_strides = False

    def __init__(self) -> None:
        super().__init__()
        self._prototype_of = functools.cache(self._prototype)

    def default_backend(self) -> str:
        return "cuda" if torch_has_cuda() else "cpu"

    def _prototype(self, dtype: str, device: int) -> Any:
        torch = self.module
        if not hasattr(torch, DTYPES[dtype]):
            raise Skip(f"this version of torch has no {dtype}")
        if device != HOST:
            if not torch_has_cuda():
                raise Skip("this build of torch cannot use the GPU")
            torch.cuda.set_device(device)
        place = torch.device("cpu") if device == HOST else torch.device("cuda", device)
        return torch.empty(0, dtype=getattr(torch, DTYPES[dtype]), device=place), place

    def tensor(self, view: View, device: int) -> Any:
        buffer, size, dtype, _, offset, shape, stride = view
        if stride and min(stride) < 0:
            raise Skip("torch has no negative strides")
        empty, place = self._prototype_of(dtype, device)
        # The public importers ask the driver about the first byte, which a wide buffer may lack.
        storage = self.module._C._construct_storage_from_data_pointer(buffer, place, size)
        # `data` is the cheapest way to a new tensor that shares nothing with the others.
        return empty.data.set_(storage, offset, shape, stride)

    def as_result(self, returned: Any) -> Any:
        if not isinstance(returned, self.module.Tensor):
            return None
        return returned.detach() if returned.requires_grad else returned

    def store(self, out: Any, result: Any) -> None:
        if _returned.wanted and result.numel():
            last = sum((n - 1) * step for n, step in zip(result.shape, result.stride()))
            _returned.note(out.data_ptr(), result.data_ptr(), (last + 1) * result.element_size())
        out.copy_(result)

    def store_as_it_is(self, view: View, device: int, result: Any) -> bool:
        if (
            type(result) is not self.module.Tensor
            or result.dtype != self._prototype_of(view.dtype, device)[0].dtype
            or result.is_nested
            or list(result.shape) != view.shape
            or result.layout != self.module.strided
        ):
            return False
        is_in_place = device == HOST and result.is_cpu and result.is_contiguous()
        if is_in_place and not result.is_neg() and (address := result.data_ptr()):
            start = view.buffer + view.offset * view.itemsize
            if result.nbytes == view.buffer_bytes - view.offset * view.itemsize:
                ctypes.memmove(start, address, result.nbytes)
                return True
        self.tensor(view, device).copy_(result.detach())
        return True

    def poison_next_allocation(self, out: Any) -> None:
        out.clone()

    def raise_launch_error(self, device: int) -> None:
        runtime = None if device == HOST else _cuda_runtime()
        if runtime and (code := runtime.cudaGetLastError()):
            why = runtime.cudaGetErrorString(code).decode()
            raise RuntimeError(f"CUDA error: {why}, in a launch that nothing checked")

    def release_memory(self) -> None:
        cuda = self.module.cuda
        if cuda.is_initialized() and cuda.memory_reserved() > LARGE_BYTES:
            cuda.empty_cache()


FRAMEWORKS: dict[str, type[Framework]] = {"torch": Torch, "cupy": CuPy, "numpy": NumPy}


@functools.cache
def framework_named(name: str) -> Framework:
    return FRAMEWORKS[name]()
