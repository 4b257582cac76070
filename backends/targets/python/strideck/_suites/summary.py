"""What pytest's summary says of one function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .sweeps import Function

_MOST_REASONS = 3


def _gaps(report: dict[str, Any]) -> Iterator[str]:
    rows, targets = report["coverage"], report["run"]["targets"]
    skips = sum((Counter(row["skipped"]) for row in rows), Counter()).most_common()
    for reason, count in skips[:_MOST_REASONS]:
        yield f"{count:,} skipped: {reason}"
    if others := sum(count for _, count in skips[_MOST_REASONS:]):
        yield f"{others:,} skipped for other reasons"
    judged = {(row["op"], row["dtype"]) for row in rows if row["passed"] or row["failed"]}
    for target in targets:
        if lacking := [d for d in target.get("dtypes", ()) if (target["op"], d) not in judged]:
            op = f"{target['op']}: " * (len(targets) > 1)
            yield f"{op}no case was checked in {', '.join(lacking)}"


def lines_of(function: Function) -> list[str]:
    first, *rest = function.text.splitlines() or [""]
    if not function.report:
        known = [f"reference: {function.reference}"] if function.examples else []
        return [f"{function.name}: not swept: {first}", *rest[-1:], *known]
    report = function.report
    findings = [f for f in report["findings"] if f["target"] == function.name and f["count"]]
    count = f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}"
    targets = report["run"]["targets"]
    notes = [f"{t['op']}: " * (len(targets) > 1) + t["note"] for t in targets if "note" in t]
    judged = report["summary"]["passed"] + report["summary"]["failed"]
    return [
        f"{function.name}: {count} in {judged:,} case{'s' * (judged != 1)}",
        f"reference: {function.reference}",
        *(f"[{f['status']}] {f['message']} ({f['id']})" for f in findings),
        *([f"not checked in full: {first}"] if function.outcome == "skipped" else []),
        *_gaps(report),
        *dict.fromkeys([*function.notes, *notes]),
    ]
