"""What each integer operand holds: indices, lengths, packed bits or plain numbers."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Array
from ..form import evaluate, names_in, plus, product
from .limits import Limit, Limits
from .probe import Probe
from .relations import integer_operands

_BITS = {"u8": 8, "i8": 8, "i16": 16}
_UNLIKELY = 0.05
_MOST_LISTED = 4096


def _looks_packed(values: Array, dtype: str) -> bool:
    spread = float(values.max()) - float(values.min())
    return spread > 2 ** (_BITS[dtype] - 1) if dtype in _BITS else spread > 2**30


def _chance_of_no_repeat(count: int, choices: int) -> float:
    return math.exp(-count * (count - 1) / (2 * max(choices, 1)))


def _uniqueness(values: Array, choices: int, is_written_through: bool) -> bool | str:
    live = values[values >= 0]
    is_evident = is_written_through or _chance_of_no_repeat(live.size, choices) < _UNLIKELY
    if len(np.unique(live)) == live.size and is_evident:
        return True
    if values.ndim < 2 or values.shape[-1] < 2:
        return False
    rows = np.sort(values, axis=-1)
    repeats = ((np.diff(rows, axis=-1) == 0) & (rows[..., 1:] >= 0)).any()
    chance = _chance_of_no_repeat(values.shape[-1], choices) ** (values.size / values.shape[-1])
    return "rows" if not repeats and (is_written_through or chance < 0.5) else False


def _make_room(probe: Probe, name: str) -> None:
    """Unique indices need as many places as there are indices, so the places become a sum."""
    form, about = probe.form, probe.form.operands()[name]
    needed = product(*about["shape"][-1 if about["unique"] == "rows" else 0 :])
    places = about["range"]
    if places == needed:
        return
    if places not in form.example_sizes or places in names_in(needed):
        form.requires.append(f"{places} >= {needed}")
        return
    spare = form.example_sizes[places] - evaluate(needed, form.example_sizes) + 1
    if spare > 0:
        form.replace_sizes({places: f"{needed} + {places}_spare - 1"})
        form.example_sizes[f"{places}_spare"] = spare


def _padding(probe: Probe, limits: Limits, limit: Limit) -> int | None:
    """A negative value that the reference treats apart, and does not just count from the end."""
    shown = [int(value) for value in np.unique(probe.seen[limits.name]) if value < 0]
    if not probe.has_oracle or not limit.raises:
        return shown[0] if len(shown) == 1 and probe.has_oracle else None
    named = [v for v in probe.numbers.values() if type(v) is int and v < 0]
    extent = evaluate(limit.extent, probe.form.example_sizes)
    for value in [*shown[:1], *named, -1]:
        padded = limits.result(value)
        if padded is None or probe.agree(padded, limits.result(value % max(extent, 1))):
            continue
        arguments = probe.at({})
        arguments[limits.name].flat[0] = value
        if value in shown or not probe.try_kernel(arguments).refused:
            return value
    return None


def _describe_indices(probe: Probe, limits: Limits, limit: Limit, writes_by_index: bool) -> None:
    name, seen = limits.name, probe.seen[limits.name]
    about = probe.form.operands()[name]
    about.update(holds="index", range=limit.extent)
    padding = _padding(probe, limits, limit)
    if padding is not None:
        about["padding"] = padding
    if seen.ndim and (np.diff(seen) >= 0).all() and len(np.unique(seen)) > 2 and seen.size > 4:
        about["sorted"] = True
    choices = max(int(seen.max()) + 1, evaluate(limit.extent, probe.form.example_sizes))
    unique = _uniqueness(seen, choices, writes_by_index)
    if unique:
        about["unique"] = unique
        _make_room(probe, name)


def _describe_lengths(probe: Probe, name: str, limit: Limit) -> None:
    about, arguments = probe.form.operands()[name], probe.at({})
    arguments[name].flat[0] = 0
    found = probe.accepted(arguments) if probe.has_oracle else None
    is_defined = found is not None and not any(np.isnan(v).any() for v in found.values())
    takes_zero = probe.seen[name].min() == 0 or (
        is_defined and not probe.try_kernel(arguments).refused
    )
    about.update(holds="lengths", range=[int(not takes_zero), plus(limit.extent, 1)])


def _keep_lengths_above_queries(probe: Probe, name: str, limit: Limit) -> None:
    """A causal mask counts back from the last key, and needs as many keys as queries."""
    form = probe.form
    for offsets in probe.ends:
        counts = np.diff(probe.seen[offsets])
        if counts.shape != probe.seen[name].shape or (probe.seen[name] < counts).any():
            continue
        arguments = probe.at({})
        arguments[name][...] = 1
        found = probe.accepted(arguments) if probe.has_oracle else None
        is_masked = probe.trace and probe.trace.names & {"tril", "triu", "masked_fill", "where"}
        if found is None or is_masked or any(np.isnan(v).any() for v in found.values()):
            form.operands()[name]["keeps"] = {"at_least": offsets}
            form.requires.append(f"{limit.extent} >= {form.operands()[offsets]['range']}")
            return


def _describe_plain(probe: Probe, limits: Limits) -> None:
    """Where the values may be counts of something, they stay within every axis that has room."""
    name, seen = limits.name, probe.seen[limits.name]
    least, limit = min(int(seen.min()), 0), int(seen.max()) + 1
    is_data = math.prod(probe.shapes[name]) == max(map(math.prod, probe.shapes.values()))
    roomy = [e for e in limits.candidates() if names_in(e) and " - " not in str(e)]
    roomy = [e for e in roomy if len(names_in(e)) == 1] or sorted(
        roomy, key=limits.candidates().__getitem__
    )[:1]
    bound: int | str = limit
    is_declared = "shapes" in probe.subject.known  # then all that the reference takes is valid
    for extent in [] if is_data or is_declared or limit <= 2 else roomy:
        bound = f"min({bound}, {plus(extent, limits.candidates()[extent] < limit)})"
    probe.form.operands()[name]["range"] = [least or int(seen.min() > 0 and not is_data), bound]


def _keep_as_it_is(probe: Probe, name: str) -> None:
    """Only the kernel reads it, so nothing tells what else would be valid."""
    about, seen = probe.form.operands()[name], probe.values[name]
    given = probe.subject.options.get("inputs", {}).get(name)
    if isinstance(given, dict) and given.keys() & {"make", "range", "holds"}:
        return
    about["keeps"] = {"values": seen.ravel()[:_MOST_LISTED].tolist()}
    probe.form.pin(list(probe.form.example_sizes))
    probe.form.notes.append(
        f"the reference ignores {name}, so its values and all sizes stay as in the example; "
        f'give inputs={{"{name}": {{"make": ...}}}} to vary them'
    )


def _describe(probe: Probe, name: str, writes_by_index: bool) -> None:
    about, limits = probe.form.operands()[name], Limits(probe, name)
    if _looks_packed(probe.seen[name], probe.dtypes[name]):
        extremes = (int(probe.seen[name].min()), int(probe.seen[name].max()) + 1)
        if not probe.has_oracle or all(limits.result(v) is not None for v in extremes):
            about["holds"] = "bits"
            return
    can_ask = probe.has_oracle and probe.library.checks_indices
    limit = limits.by_asking() if can_ask else limits.by_looking()
    full = [
        e
        for e, value in limits.candidates().items()
        if value == limits.most and e in probe.form.example_sizes
    ]
    if limit is None and full and probe.seen[name].ndim == 1 and probe.seen[name].min() > 0:
        limit = Limit(full[0], is_length=True)
    is_axis = limit and limit.is_length and limit.extent in limits.candidates()
    if limit and limit.extent == 0 and not limit.raises:
        _keep_as_it_is(probe, name)
    elif limit is None or not (limit.raises or names_in(limit.extent) or is_axis):
        _describe_plain(probe, limits)
    elif limit.is_length:
        _describe_lengths(probe, name, limit)
        _keep_lengths_above_queries(probe, name, limit)
    else:
        _describe_indices(probe, limits, limit, writes_by_index)


def _allow_empty_sequences(probe: Probe, name: str) -> None:
    arguments = probe.at({})
    if len(arguments[name]) > 2 and np.diff(probe.seen[name]).all():
        arguments[name][1] = 0
        if not probe.both_accept(arguments):
            probe.form.operands()[name]["unique"] = True


def _heed_upper_bounds(probe: Probe, name: str) -> None:
    """A number that only the kernel reads, and that no length exceeds, may be `max_seqlen`."""
    form, about = probe.form, probe.form.operands()[name]
    is_offsets = about["holds"] == "offsets"
    longest = (np.diff(probe.values[name]) if is_offsets else probe.values[name]).max()
    for number, value in probe.numbers.items():
        is_free = number not in form.derived and number not in probe.template.defaults
        if type(value) is int and value >= longest and is_free and probe.ignores(number):
            limit = about["range"] if is_offsets else about["range"][1]
            form.requires.append(f"{limit} <= {plus(number, not is_offsets)}")


def find_integers(probe: Probe, writes_by_index: bool) -> None:
    for name in integer_operands(probe):
        about = probe.form.operands()[name]
        if name in probe.ends:
            _allow_empty_sequences(probe, name)
        elif about.get("keeps") or not probe.seen[name].size:
            about["range"] = [0, 100]  # a rule reshapes these, and needs only their proportions
        elif name in probe.form.outputs and not probe.seen[name].any():
            about["keeps"] = "zeros"
        else:
            _describe(probe, name, writes_by_index)
        if about.get("holds") in ("offsets", "lengths"):
            _heed_upper_bounds(probe, name)
