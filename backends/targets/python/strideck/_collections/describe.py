"""Describes a collection's members, several at a time, in processes that may crash or hang.

This process starts no driver. It forks lanes, which claim one member after another through
files in a shared folder, and it gives a member up when its lane dies.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NoReturn

from .. import _load, _trials
from . import TABLE, Member, device

_LONGEST_SECONDS = 1800  # for one member, with its compiling
_TRIAL_TIMEOUTS = 1.5  # for one call of its kernel, in units of --timeout
_PROGRESS_SECONDS = 30
_POLL_SECONDS = 0.02
_OUTPUT_SHOWN = 600
_PR_SET_PDEATHSIG = 1


def _publish(path: Path, content: Any) -> None:
    """Whole, or not at all."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(content))
    draft.replace(path)


def _list_members(request: dict[str, Any]) -> dict[str, Any]:
    if request["origins"] == [TABLE]:
        members = importlib.import_module("..libraries.opinfo", __package__).members(request["ops"])
    else:
        pairs = importlib.import_module(".pairs", __package__)
        members = pairs.members(request["origins"], request["against"])
    return {"members": members, "backend": device()}


def _how_it_ended(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return "loading it ended the process (it called exit)"
    if os.WTERMSIG(status) == signal.SIGALRM:
        return "loading it hangs"
    return f"loading it ended the process ({signal.strsignal(os.WTERMSIG(status))})"


class _Work:
    def __init__(self, request: dict[str, Any], folder: Path) -> None:
        self.request, self.folder = request, folder
        self.listing: dict[str, Any] = {}
        self.share: dict[int, Member] = {}  # of this shard, by place among all
        self.results: dict[int, Any] = {}
        self.lanes: dict[int, int] = {}  # the number of each, by process
        self.begun = 0
        self.retried: set[int] = set()
        self.since: dict[int, float] = {}  # when each member was seen to be claimed

    def _read_listing(self) -> None:
        self.listing = json.loads((self.folder / "listing").read_text())
        members = [Member(*fields) for fields in self.listing.get("members", [])]
        count, own = max(self.request["shards"], 1), max(self.request["shard"], 1) - 1
        self.share = {place: m for place, m in enumerate(members) if place % count == own}
        kept = self._kept()
        for place, member in self.share.items():
            result = {"error": member.failure} if member.failure else kept.get(self._key(member))
            if result is not None:
                self.results[place] = result

    def _key(self, member: Member) -> str:
        return f"{member.origin} {member.version} {self.listing['backend']}"

    def _kept(self) -> dict[str, Any]:
        """What the run that is resumed had described. A kill may have cut a line short."""
        kept = {}
        with contextlib.suppress(OSError), open(self.request["kept"] or "") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, TypeError):
                    key, result = json.loads(line)
                    kept[key] = result
        return kept

    def _claimant(self, place: int) -> int | None:
        try:
            return int(os.readlink(self.folder / f"{place}.claim"))
        except FileNotFoundError:
            return None

    def _be_a_lane(self, lane: int) -> None:
        """After a trial has ended it, it starts here again."""
        if not self.listing:
            if not (self.folder / "listing").exists():
                try:
                    listing = _list_members(self.request)
                except Exception as error:
                    listing = _load.failure_of(error)
                _publish(self.folder / "listing", listing)
            self._read_listing()
        for place, member in self.share.items():
            if place in self.results or (self.folder / f"{place}.done").exists():
                continue
            with contextlib.suppress(FileExistsError):
                os.symlink(str(lane), self.folder / f"{place}.claim")
            if self._claimant(place) != lane:
                continue
            _trials.begin_member(place, _TRIAL_TIMEOUTS * self.request["timeout"])
            _publish(self.folder / f"{place}.done", json.loads(_load.describe(member.origin)))
            if self.request["origins"] != [TABLE]:
                return  # a solution may have changed anything in this process

    def _start_lane(self) -> None:
        self.begun += 1
        process = os.fork()
        if process == 0:
            self._enter_lane(self.begun)
        with contextlib.suppress(OSError):
            os.setpgid(process, process)
        self.lanes[process] = self.begun

    def _enter_lane(self, lane: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            output = os.open(self.folder / f"{lane}.log", os.O_WRONLY | os.O_CREAT)
            for stream in (1, 2):
                os.dup2(output, stream)
            _trials.outlive_the_kernel()
            self._be_a_lane(lane)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)

    def _finish(self, place: int, result: Any) -> None:
        self.results[place] = result
        if self.request["kept"]:
            with contextlib.suppress(OSError), open(self.request["kept"], "a") as lines:
                lines.write(f"\n{json.dumps([self._key(self.share[place]), result])}")

    def _collect(self) -> None:
        if not self.listing and (self.folder / "listing").exists():
            self._read_listing()
        for path in self.folder.glob("*.done"):
            if int(path.stem) not in self.results:
                self._finish(int(path.stem), json.loads(path.read_text()))

    def _end_lane(self, process: int, why: str) -> None:
        with contextlib.suppress(OSError):
            os.killpg(process, signal.SIGKILL)  # and with it a compiler, or a solution's children
        lane = self.lanes.pop(process)
        self._collect()
        said = (self.folder / f"{lane}.log").read_text(errors="replace")[-_OUTPUT_SHOWN:]
        failure = {"error": f"{why}\n{said}".strip()}
        self.listing = self.listing or failure
        claimed = {place for place in self.share if self._claimant(place) == lane}
        for place in claimed - self.results.keys():
            if len(claimed) == 1 or place in self.retried:
                self._finish(place, failure)
            else:  # a member before it may have corrupted the heap
                self.retried.add(place)
                self.since.pop(place, None)
                (self.folder / f"{place}.claim").unlink()

    def _look_after_lanes(self) -> None:
        self._collect()
        waiting = {
            place: self._claimant(place) for place in self.share if place not in self.results
        }
        now = time.monotonic()
        overdue = {
            lane
            for place, lane in waiting.items()
            if lane and now - self.since.setdefault(place, now) > _LONGEST_SECONDS
        }
        for process, lane in list(self.lanes.items()):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                self._end_lane(process, _how_it_ended(status))
            elif lane in overdue:
                self._end_lane(process, f"loading it took more than {_LONGEST_SECONDS} s")
        unclaimed = sum(lane is None for lane in waiting.values())
        if unclaimed and len(self.lanes) < min(self.request["jobs"], len(waiting)):
            self._start_lane()

    def run(self) -> dict[str, Any]:
        self._start_lane()
        told = time.monotonic()
        try:
            while not self.listing or len(self.results) < len(self.share):
                time.sleep(_POLL_SECONDS * (1 + len(self.share) / 50))
                self._look_after_lanes()
                if self.share and time.monotonic() - told > _PROGRESS_SECONDS:
                    print(f"Prepared {len(self.results)} of {len(self.share)}.", file=sys.stderr)
                    told = time.monotonic()
        finally:
            for process in self.lanes:
                with contextlib.suppress(OSError):
                    os.killpg(process, signal.SIGKILL)
                os.waitpid(process, 0)
        if "error" in self.listing:
            return self.listing
        members = [
            {**Member(*fields)._asdict(), "description": self.results.get(place)}
            for place, fields in enumerate(self.listing["members"])
        ]
        return {"members": members, "backend": self.listing["backend"]}


def main(request_file: str, answer_file: str) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))
    with os.fdopen(int(request_file), errors="surrogateescape") as file:
        request = json.load(file)
    if request["jobs"] > 1:
        os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with contextlib.suppress(Exception):  # a lane says why
        importlib.import_module("torch")
    os.set_inheritable(int(answer_file), False)
    with tempfile.TemporaryDirectory(prefix="strideck-") as folder:
        answer = _Work(request, Path(folder)).run()
    with os.fdopen(int(answer_file), "w") as file:
        json.dump(answer, file)
    return 0
