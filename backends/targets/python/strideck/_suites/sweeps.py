"""Sweeps each function that the tests called, and has the program join the reports."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._check import Stopped, find_program, sweep
from .._examples.choosing import Traits, choose
from .._shipping.gathered import pack_gathered
from .examples import ABOUT
from .settings import FOR_THE_RUN, Settings

_MOST_EXAMPLES = 8  # of one function
_STOPPED = "the run was stopped"

About = dict[str, Any]


@dataclass
class Function:
    name: str
    calls: list[About]
    examples: list[About] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outcome: str = "skipped"  # as pytest has them
    text: str = ""  # the findings, or why it was not swept
    report: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0

    @property
    def names(self) -> list[str]:
        return [*sorted({alias for call in self.calls for alias in call["aliases"]}), self.name]

    @property
    def reference(self) -> str:
        found = dict.fromkeys(filter(None, (example["reference"] for example in self.examples)))
        reasons = [call["unpaired"] for call in self.calls if "unpaired" in call]
        why = f" (a test compares it with something, but {reasons[0]})" if reasons else ""
        return "; ".join(found) or f"none{why}"

    def unswept(self) -> Function:
        return Function(self.name, self.calls, text=_STOPPED)

    def choose_examples(self) -> None:
        """A worker holds one state of each module, so they all come from the commonest."""
        usable = [call for call in self.calls if "left_out" not in call]
        usable.sort(key=lambda call: (call["merit"], call["test"]), reverse=True)
        kinds = dict.fromkeys((call["settings"], *call["kinds"]) for call in usable)
        states = Counter(settings for settings, *_ in kinds)
        if len(states) > 1:
            self.notes.append("calls that were made with other settings of its module are left out")
            usable = [call for call in usable if call["settings"] == states.most_common(1)[0][0]]
        chosen = choose(
            [Traits(call["kinds"], call["merit"]) for call in usable], _MOST_EXAMPLES + 1
        )
        if len(chosen) > _MOST_EXAMPLES:
            self.notes.append(f"only the {_MOST_EXAMPLES} most different of its calls are examples")
        self.examples = [usable[place] for place in chosen[:_MOST_EXAMPLES]]
        for call in self.calls:
            if call not in self.examples:
                shutil.rmtree(call["folder"], ignore_errors=True)


def functions_in(folder: Path) -> list[Function]:
    found: dict[str, list[About]] = {}
    for path in folder.glob(f"*/{ABOUT}"):
        about = {**json.loads(path.read_text()), "folder": str(path.parent)}
        found.setdefault(about["name"], []).append(about)
    return [
        Function(name, sorted(calls, key=lambda call: (call["test"], str(call.get("kinds")))))
        for name, calls in sorted(found.items())
    ]


def _run(function: Function, folder: Path, options: dict[str, Any]) -> None:
    for_the_run = {key: options.pop(key) for key in (*FOR_THE_RUN, "baseline") if key in options}
    target, report = folder / "compared.py", folder / "report.json"
    folder.mkdir()
    pack_gathered([example["folder"] for example in function.examples], options, target)
    try:
        sweep([str(target)], {**for_the_run, "json": report})
        function.outcome = "passed"
    except AssertionError as failure:
        function.outcome, function.text = "failed", str(failure)
    except Stopped:
        function.text = _STOPPED
    except RuntimeError as error:
        function.text = str(error).rpartition("strideck: ")[2].removeprefix(f"{target}: ")
    if report.exists():
        function.report = json.loads(report.read_text())


def _are_options_at_fault(function: Function, folder: Path) -> bool:
    """They are not if it is refused in the same words without them."""
    plain = Function(function.name, function.calls, function.examples)
    _run(plain, folder, {"scale": "small", "cases": 1})
    return plain.text != function.text


def sweep_function(
    function: Function, folder: Path, settings: Settings, flags: dict[str, Any]
) -> Function:
    started = time.monotonic()
    own = {key: value for name in function.names for key, value in settings.get(name, {}).items()}
    shared = settings.get("", {})
    options = {**shared, **flags, **own}
    skip = options.pop("skip", False)
    function.choose_examples()
    if not function.examples:
        function.text = function.calls[0]["left_out"]
    elif skip:
        function.text = skip if isinstance(skip, str) else "pyproject.toml says to skip it"
    else:
        _run(function, folder, options)
        is_refused = function.outcome == "skipped" and function.text != _STOPPED
        is_doubtful = is_refused and not function.report and (own or shared)
        if is_doubtful and _are_options_at_fault(function, folder / "plain"):
            function.outcome = "failed"  # a wrong option must not pass for a skip
    function.seconds = time.monotonic() - started
    return function


def _as_report(function: Function) -> dict[str, Any]:
    if function.report:
        for target in function.report["run"]["targets"]:
            target["reference"] = function.reference
        return function.report
    target = {"name": function.name, "op": "all", "origin": function.name, "not_run": function.text}
    run = {"complete": function.text != _STOPPED, "targets": [target]}
    return {"strideck": 1, "run": run, "findings": []}


def write_report(functions: list[Function], folder: Path, path: str, baseline: str | None) -> None:
    """Raises RuntimeError if it cannot."""
    parts = []
    for number, function in enumerate(sorted(functions, key=lambda function: not function.report)):
        parts.append(folder / f"{number}.json")
        parts[-1].write_text(json.dumps(_as_report(function)))
    words = [find_program(), "merge", "--union", *map(str, parts), "--json", path]
    if baseline and not any(function.report for function in functions):
        words += ["--baseline", baseline]
    merged = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if f"Report: {path}" not in merged.stdout and merged.returncode > 1:
        raise RuntimeError(merged.stderr.strip())
