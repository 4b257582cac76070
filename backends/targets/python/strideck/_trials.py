"""Inference calls the kernel, which may crash or hang. That is for the sweep to report, so the
description is made in a child process, and begun again without the call that ended it."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from . import _clock
from ._warm import die_with_parent, end_as

_SECONDS = 15.0  # for one call, less its compiling
_MOST_DEATHS = 3  # of one target, after which its kernel is asked nothing more

_running = ctypes.c_int64()  # a trial's number
_fatal: list[int] = []
_is_child = False
_parent = 0
_count = 0
_deaths = 0
_seconds_left = 0.0  # of a timer that is suspended
_other_seconds = 0.0  # the limit outside a trial; 0 for none


class Fatal(Exception):
    """This trial ended an earlier attempt."""


def outlive_the_kernel() -> None:
    """Returns in a child. The parent ends as its last child did."""
    global _is_child, _parent, _running
    _parent = os.getpid()
    _running = ctypes.c_int64.from_buffer(mmap.mmap(-1, 8))  # shared with the child
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
    while child := os.fork():
        _, status = os.waitpid(child, 0)
        if not _running.value:
            end_as(status)
        _fatal.append(_running.value)
        _running.value = 0
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    die_with_parent()
    _is_child = True


def release_the_parent() -> None:
    """It need not wait while the driver takes this process's context apart."""
    os.kill(_parent, signal.SIGUSR1)


def _set_timer(is_running: bool) -> None:
    global _seconds_left
    limit = _SECONDS if _running.value else _other_seconds
    seconds = (_seconds_left or limit) if is_running else 0
    left, _ = signal.setitimer(signal.ITIMER_REAL, seconds)
    _seconds_left = 0 if is_running else left


def begin_target() -> None:
    global _deaths
    _deaths = 0
    if _is_child and _count == 0:
        _clock.install(_set_timer)


def begin_member(place: int, seconds: float) -> None:
    """A trial's number must not hang on which members of a collection came before."""
    global _count, _SECONDS
    begin_target()
    _count, _SECONDS = (place + 1) << 32, seconds


def start_again() -> None:
    """From within a trial that has left the device unusable."""
    if _is_child:
        os._exit(1)


@contextmanager
def limited(calls: int, more_seconds: float) -> Iterator[None]:
    """For code that cannot be done without: it ends the process if it takes as long as `calls`."""
    global _other_seconds
    _other_seconds = calls * _SECONDS + more_seconds
    _clock.restart()
    try:
        yield
    finally:
        _other_seconds = 0
        _clock.restart()


@contextmanager
def trial() -> Iterator[None]:
    global _count, _deaths
    _count += 1
    if _count in _fatal or _deaths >= _MOST_DEATHS:
        _deaths += 1
        raise Fatal
    _running.value = _count
    _clock.restart()
    try:
        yield
    finally:
        _running.value = 0
        _clock.restart()
