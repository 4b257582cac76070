"""One run of pytest with --strideck. Each function is reported as a test, after the suite's own."""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import subprocess
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, Literal

import pytest

from .._check import find_program
from .._compare import new_folder
from .._target import BadExample
from .examples import Examples
from .recorder import Recorder
from .scope import Scope
from .settings import read_settings
from .summary import lines_of
from .sweeps import Function, functions_in, sweep_function, write_report

_FOLDER = "strideck_folder"  # in what xdist hands its workers
_JOURNAL = ".journal"
_INTERRUPTED = "strideck's sweeps were interrupted"
_BAD_INPUT = 2
_PHASES: tuple[Literal["setup", "call", "teardown"], ...] = ("setup", "call", "teardown")

Around = Generator[None, Any, None]


def _refusal(*words: str) -> str:
    run = subprocess.run([find_program(), *words], capture_output=True, text=True, errors="replace")
    return run.stderr.strip().removeprefix("strideck: ") * (run.returncode == _BAD_INPUT)


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        names = [n.strip() for given in config.getoption("strideck") for n in given.split(",")]
        self.scope, self.recorder = Scope(names), Recorder(Scope(names))
        self.functions: dict[str, Function] = {}
        self.remarks: list[str] = []
        self.timer: Any = None  # the settings of pytest-timeout's, while it runs
        self.is_worker = hasattr(config, "workerinput")
        if not self.is_worker:
            try:
                self._read_options()
            except (BadExample, RuntimeError) as error:
                raise pytest.UsageError(str(error)) from None
        handed = getattr(config, "workerinput", {})
        self.folder = Path(handed[_FOLDER]) if self.is_worker else new_folder()
        self.examples = Examples(self.scope, self.folder)

    def _path(self, option: str) -> str | None:
        given = self.config.getoption(option)
        return given and str(self.config.invocation_params.dir / os.path.expanduser(given))

    def _read_options(self) -> None:
        """What is wrong with them is said before the tests run."""
        for name in self.scope.names:
            if not all(word.isidentifier() for word in name.split(".")):
                raise BadExample(f'--strideck: "{name}" is no dotted name, such as pkg.ops')
        self.settings = read_settings(self.config.rootpath)
        self.json, baseline = self._path("strideck_json"), self._path("strideck_baseline")
        time = self.config.getoption("strideck_time")
        self.flags = {key: v for key, v in (("time", time), ("baseline", baseline)) if v}
        find_program()
        if time and (said := _refusal("run", os.devnull, "--time", time)).startswith("--time"):
            raise BadExample(f"--strideck{said[1:]}")
        if baseline and (said := _refusal("triage", baseline)):
            raise BadExample(f"--strideck-baseline: {said}")
        if self.json:
            try:
                os.makedirs(os.path.dirname(self.json), exist_ok=True)
            except OSError as error:
                raise BadExample(f"--strideck-json: {error}") from None
            if os.path.isdir(self.json):
                raise BadExample(f"--strideck-json: {self.json} is a folder")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_FOLDER] = str(self.folder)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self.scope.test_modules.add(item.module.__name__)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Around:
        self.recorder = Recorder(self.scope)
        with self.recorder.watching(getattr(item, "module", None)):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Around:
        with self.recorder.watching(getattr(item, "module", None)):
            yield

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        self.timer = settings

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self.timer = None

    @contextlib.contextmanager
    def _untimed(self, item: pytest.Item) -> Iterator[None]:
        """Calls are made again to check them. pytest-timeout would end the whole run for that."""
        timer, hooks = self.timer, self.config.hook
        if timer:
            hooks.pytest_timeout_cancel_timer(item=item)
        yield
        if timer:
            hooks.pytest_timeout_set_timer(item=item, settings=timer)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Around:
        """The test's fixtures, and so its patches, are still in place."""
        report = (yield).get_result()
        if report.when == "call" and report.passed and type(report) is pytest.TestReport:
            with self._untimed(item):
                self.examples.add(list(self.recorder.calls.values()), item.nodeid)
        if report.when == "teardown":
            self.recorder = Recorder(self.scope)

    def _log(self, function: Function) -> None:
        hook, test = self.config.hook, f"strideck::{function.name}"
        location = ("strideck", None, function.name)
        is_skipped = function.outcome == "skipped"
        text: Any = ("strideck", 0, f"not swept: {function.text}") if is_skipped else function.text
        hook.pytest_runtest_logstart(nodeid=test, location=location)
        for phase in _PHASES:
            outcome: Any = function.outcome if phase == "call" else "passed"
            report = pytest.TestReport(
                test,
                location,
                {},
                outcome,
                None if outcome == "passed" else text,
                phase,
                duration=function.seconds * (phase == "call"),
                user_properties=[("reference", function.reference)],
            )
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=test, location=location)

    def _keep(self, function: Function) -> None:
        self.functions[function.name] = function
        if function.report.get("findings"):
            (self.folder / "failed").touch()  # so it stays, for `replay`
        if self.json:
            with contextlib.suppress(RuntimeError):  # the report itself says why
                self._write(self.json + _JOURNAL)

    def _write(self, path: str) -> None:
        write_report(list(self.functions.values()), self.folder, path, self.flags.get("baseline"))

    def _sweep(self, session: pytest.Session) -> None:
        gc.collect()
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()
        found = functions_in(self.folder)
        self.functions = {function.name: function.unswept() for function in found}
        session.testscollected += len(found)
        with ThreadPoolExecutor(self.config.getoption("numprocesses", None) or 1) as pool:
            started = [
                pool.submit(sweep_function, f, self.folder / f"sweep{n}", self.settings, self.flags)
                for n, f in enumerate(found)
            ]
            try:
                for future in as_completed(started):
                    self._keep(future.result())
                    self._log(future.result())
            except KeyboardInterrupt:
                pool.shutdown(cancel_futures=True)
                for function in (function for function in found if function.report):
                    self._keep(function)
                raise
            finally:
                pool.shutdown(cancel_futures=True)
        if not any(function.outcome != "skipped" for function in found):
            names = ", ".join(self.scope.names)
            why = "none could be swept" if found else "no passing test called one with a tensor"
            nothing = Function(names, [], outcome="failed", text=f"of its functions, {why}")
            session.testscollected += 1
            self.functions.setdefault(names, nothing)
            self._log(nothing)

    def _conclude(self, session: pytest.Session) -> None:
        called = {name for function in self.functions.values() for name in function.names}
        if unused := sorted(self.settings.keys() - called - {""}):
            names = ", ".join(unused)
            self.remarks.append(f"pyproject.toml has options for {names}, which no test called")
        if self.json:
            try:
                self._write(self.json)
                Path(self.json + _JOURNAL).unlink(missing_ok=True)
                self.remarks.append(f"Report: {self.json}")
            except RuntimeError as error:
                self.remarks.append(f"The report could not be written: {error}")
                session.testsfailed += 1

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Around:
        outcome = yield
        only_looks = any(self.config.getoption(o, False) for o in ("collectonly", "setuponly"))
        if not (self.is_worker or outcome.excinfo or only_looks or not session.testscollected):
            try:
                self._sweep(session)
            except KeyboardInterrupt:  # pluggy warns of a wrapper that raises
                session.shouldstop = _INTERRUPTED
            if self.functions:
                self._conclude(session)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.shouldstop == _INTERRUPTED:
            session.exitstatus = pytest.ExitCode.INTERRUPTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.functions:
            terminalreporter.section("strideck")
        for function in self.functions.values():
            head, *rest = lines_of(function)
            colour = {"passed": "green", "failed": "red"}.get(function.outcome, "yellow")
            terminalreporter.line(head, **{colour: True})
            for line in rest:
                terminalreporter.line(f"  {line}")
        for remark in self.remarks:
            terminalreporter.line(remark)

    def pytest_unconfigure(self) -> None:
        if not self.is_worker and not (self.folder / "failed").exists():
            shutil.rmtree(self.folder, ignore_errors=True)
