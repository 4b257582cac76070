"""Runs strideck's worker in this interpreter: see backends/targets/python/python.h."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import importlib
import mmap
import os
import sys
import warnings
from typing import Any

from . import _abi, _clock, _collections, _load, _returned, _trials
from ._invoke import Caller, make_inputs, run_reference

# Importing these starts no driver, so the fork server can hold them for all later workers.
_SHARED_IMPORTS = ("numpy", "torch", _collections.TABLE_MODULE)


def share_the_cores() -> None:
    """Among several workers. Two threads each still take a library's parallel paths."""
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # else idle threads spin on those cores
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # else torch faults in each 4 KiB page


def work(library_path: str) -> int:
    share_the_cores()
    library = ctypes.CDLL(library_path)
    library.sd_loader_clock.argtypes = [ctypes.c_bool]
    library.sd_loader_clock.restype = None
    _abi.engine = library
    _returned.install(library)
    used = mmap.mmap(-1, len(_SHARED_IMPORTS))  # workers tell their fork server what they needed

    def fork() -> int:
        for name, needed in zip(_SHARED_IMPORTS, used[:]):
            if needed:
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a BLAS's idle threads
            try:
                child = os.fork()
            except OSError:
                return -1
        if child == 0:
            _clock.install(library.sd_loader_clock)
        return child

    def load(source: bytes) -> int | None:
        description = _load.describe(os.fsdecode(source))  # cached, so its address lasts
        needed = {target.framework for target in _load.handles} | _collections.shared_imports()
        used[:] = bytes(name in needed for name in _SHARED_IMPORTS)
        gc.freeze()  # else the collector goes through all that was imported, again and again
        return ctypes.cast(ctypes.c_char_p(description), ctypes.c_void_p).value

    @functools.cache
    def caller(handle: int) -> Any:
        if handle not in _load.forms:
            return Caller(_load.handles[handle])
        from ._examples.serve import Server

        return Server(_load.handles[handle], _load.forms[handle])

    def run(
        handle: int, call: Any, kinds: bytes, device: int, is_zeroed: bool, ticket: int | None
    ) -> int:
        if handle in _load.forms:
            return int(caller(handle).run(call[0], kinds.decode(), device, is_zeroed, ticket))
        return int(caller(handle).run(call[0], kinds.decode(), device))

    def overran(why: int, room: int) -> int | None:
        guard = sys.modules.get(f"{__package__}._examples.guard")
        ticket, text = guard and guard.next_overrun() or (None, "")
        _abi.write_text(text, why, room)
        return ticket

    def reference(handle: int, call: Any, kinds: bytes, bounding: Any) -> None:
        if bounding:
            caller(handle).evaluate(call.contents, kinds.decode(), bounding.contents)
        else:
            run_reference(_load.handles[handle], call.contents, kinds.decode())

    def make(handle: int, pointer: Any, size_names: Any, seed: int) -> None:
        call = pointer.contents
        sizes = {size_names[s].decode(): call.sizes[s] for s in range(call.size_count)}
        make_inputs(_load.handles[handle], call, sizes, seed)
        if handle in _load.forms:
            caller(handle).keep_rules(call)

    hooks = _abi.Hooks(
        _abi.Fork(fork),
        _abi.Load(load),
        _abi.Run(run),
        _abi.Overran(overran),
        _abi.Reference(reference),
        _abi.Make(make),
    )
    return int(library.sd_worker_main_in_python(ctypes.byref(hooks)))


def describe(source: str, answer: int) -> int:
    _trials.outlive_the_kernel()
    with os.fdopen(answer, "wb") as file:
        file.write(_load.describe(source))
    _trials.release_the_parent()
    return 0
