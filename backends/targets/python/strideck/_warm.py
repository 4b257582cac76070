"""Importing a framework takes seconds, so a process that sweeps keeps one interpreter that has
done it, and that never touches a driver. Each process that the program starts hands its work to a
fork of that one, and stays behind to end as the fork does.

Only the standard library may be imported here.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import fcntl
import functools
import gc
import importlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

VARIABLE = "STRIDECK_WARM"  # the descriptor that requests are sent on
_TRITON = ["triton", "triton.language", "triton.language.extra.libdevice"]
# What is imported for each module that the caller has. None of these starts a driver.
_IMPORTS = {
    "numpy": ["numpy", "numpy.random", "strideck._examples.entries", "strideck._examples.serve"],
    "torch": [
        "torch",
        "torch.fx.experimental.symbolic_shapes",  # for the first backward pass
        "strideck._examples.bounds",
        "strideck._examples.guard",
    ],
    "triton": _TRITON,
    "torch._dynamo": ["torch._dynamo"],
    # And for each bundled library. Importing one of those may itself start a driver.
    "run torch": ["torch"],
    "run liger": ["torch", *_TRITON, "torch._dynamo", "torch.distributed.tensor", "transformers"],
    "run flaggems": ["torch", *_TRITON, "sympy", "sqlalchemy.orm", "yaml"],
}
# These differ from one sweep to the next, and no import reads them.
_PASSING = re.compile("STRIDECK_(?!PYTHON$).*|PYTEST_CURRENT_TEST|_|PWD|OLDPWD")
_FIRST_SPARE_FD = 64  # above those that a worker is given
_PR_SET_PDEATHSIG = 1
_FOLDER = os.path.dirname(os.path.realpath(__file__))


def _lasting(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not _PASSING.fullmatch(name)}


def _moved_up(fd: int) -> int:
    moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, _FIRST_SPARE_FD)
    os.close(fd)
    return moved


class _Server:
    def __init__(self, environment: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.environment, self.fd = _lasting(environment), _moved_up(ours.detach())
        script = os.path.join(_FOLDER, "_start.py")
        with theirs:
            self.process = subprocess.Popen(
                [environment["STRIDECK_PYTHON"], "-u", script, "warm"],
                env=self.environment,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        atexit.register(self.end)

    def end(self) -> None:
        atexit.unregister(self.end)
        os.close(self.fd)
        self.process.kill()
        self.process.wait()


_server: _Server | None = None
_lock = threading.Lock()


def run(words: list[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """Runs the program, and lets its Python processes start warm."""
    global _server
    with _lock:
        if _server and (
            _server.environment != _lasting(environment) or _server.process.poll() is not None
        ):
            _server.end()
            _server = None
        _server = _server or _Server(environment)
        fd = fcntl.fcntl(_server.fd, fcntl.F_DUPFD_CLOEXEC, _FIRST_SPARE_FD)
    wanted = ",".join(name for name in _IMPORTS if name in sys.modules)
    try:
        return subprocess.run(
            words,
            env={**environment, VARIABLE: f"{fd}:{wanted}"},
            pass_fds=[fd],
            capture_output=True,
            text=True,
            errors="replace",
        )
    finally:
        os.close(fd)


def end_as(status: int) -> NoReturn:
    """`status` is a child's, from `wait`."""
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def hand_over(fds: list[int]) -> None:
    """Returns only if this process has to do the work itself."""
    fd, _, wanted = os.environ.pop(VARIABLE).partition(":")
    ours, theirs = socket.socketpair()
    request = {
        "folder": _FOLDER,
        "words": sys.argv,
        "environment": dict(os.environ),
        "directory": os.getcwd(),
        "group": os.getpgrp(),
        "fds": fds,
    }
    with contextlib.suppress(OSError), ours, ours.makefile("rw") as line:
        with theirs, socket.socket(fileno=int(fd)) as server:
            socket.send_fds(server, [f"{wanted},".encode()], [theirs.fileno(), *fds])
        print(json.dumps(request), file=line, flush=True)
        if line.readline():
            end_as(int(line.readline() or signal.SIGKILL))


def _become(request: dict[str, Any], fds: list[int]) -> None:
    die_with_parent()
    os.setpgid(0, request["group"])
    os.chdir(request["directory"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv[:] = request["words"]
    for fd, place in zip(fds, request["fds"]):
        os.dup2(fd, place)
        os.close(fd)


def _answer(fds: list[int], environment: dict[str, str], work: Callable[[], int]) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    channel, *given = map(_moved_up, fds)
    line = socket.socket(fileno=channel).makefile("rw")
    request = json.loads(line.readline())
    if request["folder"] != _FOLDER or _lasting(request["environment"]) != environment:
        os._exit(0)
    print("taken", file=line, flush=True)
    child = os.fork()
    if child == 0:
        line.close()
        _become(request, given)
        os._exit(work())
    for fd in (0, *given):
        os.close(fd)

    def end_with_the_asker() -> None:
        os.read(channel, 1)
        os._exit(0)

    threading.Thread(target=end_with_the_asker, daemon=True).start()
    print(os.waitpid(child, 0)[1], file=line, flush=True)
    os._exit(0)


@functools.cache
def _prepare(name: str) -> None:
    for module in _IMPORTS.get(name, ()):
        with contextlib.suppress(Exception):  # the fork meets it again, and says why
            importlib.import_module(module)
    if "triton" in _IMPORTS.get(name, ()) and not os.environ.get("TRITON_INTERPRET"):
        with contextlib.suppress(Exception):  # it hashes its own compiler, once in each process
            importlib.import_module("triton.runtime.cache").triton_key()
    gc.freeze()  # so that no fork's collector copies these pages


def serve(environment: Mapping[str, str], work: Callable[[], int]) -> int:
    """`environment` is what this process was started with."""
    os.setpgid(0, 0)  # so that Ctrl-C ends a sweep, and not this
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    while True:
        wanted, fds, _, _ = socket.recv_fds(requests, 4096, 16)
        if not wanted:
            return 0
        for name in wanted.decode().split(","):
            _prepare(name)
        if os.fork() == 0:
            requests.close()
            try:
                _answer(fds, _lasting(environment), work)
            except BaseException:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
        for fd in fds:
            os.close(fd)
