"""What pytest's summary says of one function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from .sweeps import Function

_MOST_REASONS = 3


def _by_op(targets: list[dict[str, Any]], remark_on: Callable[[Any], str]) -> Iterator[str]:
    """Each remark once, after its ops unless it holds for all."""
    ops: dict[str, list[str]] = {}
    for target in targets:
        ops.setdefault(remark_on(target), []).append(target["op"])
    for remark in filter(None, ops):
        yield f"{', '.join(ops[remark])}: " * (len(ops) > 1) + remark


def _gaps(report: dict[str, Any]) -> Iterator[str]:
    rows, targets = report["coverage"], report["run"]["targets"]
    skips = sum((Counter(row["skipped"]) for row in rows), Counter()).most_common()
    for reason, count in skips[:_MOST_REASONS]:
        yield f"{count:,} skipped: {reason}"
    if others := sum(count for _, count in skips[_MOST_REASONS:]):
        yield f"{others:,} skipped for other reasons"
    judged = {(row["op"], row["dtype"]) for row in rows if row["passed"] or row["failed"]}
    reached = {row["op"] for row in rows}

    def gap(target: dict[str, Any]) -> str:
        lacking = [d for d in target.get("dtypes", ()) if (target["op"], d) not in judged]
        if lacking and target["op"] not in reached:
            return "not run: the sweep ended before its turn, or had no case for it"
        return f"no case was checked in {', '.join(lacking)}" if lacking else ""

    yield from _by_op(targets, gap)


def lines_of(function: Function) -> list[str]:
    first, *rest = function.text.splitlines() or [""]
    if not function.report:
        known = [f"reference: {function.reference}"] if function.examples else []
        return [f"{function.name}: not swept: {first}", *rest[-1:], *known]
    report = function.report
    findings = [f for f in report["findings"] if f["target"] == function.name and f["count"]]
    count = f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}"
    notes = _by_op(report["run"]["targets"], lambda target: target.get("note", ""))
    judged = report["summary"]["passed"] + report["summary"]["failed"]
    return [
        f"{function.name}: {count} in {judged:,} case{'s' * (judged != 1)}",
        f"reference: {function.reference}",
        *(f"[{f['status']}] {f['message']} ({f['id']})" for f in findings),
        *([f"not checked in full: {first}"] if function.outcome == "skipped" else []),
        *_gaps(report),
        *dict.fromkeys([*function.notes, *notes]),
    ]
