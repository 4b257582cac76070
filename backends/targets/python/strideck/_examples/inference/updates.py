"""The operands that the reference changes in place."""

from __future__ import annotations

import itertools
import random

import numpy as np

from ..arrays import is_float_array
from ..reference import Results
from ..template import Arguments, operand_name
from .probe import Probe

_MOST_COMBINATIONS = 16


def _note_changes(probe: Probe, arguments: Arguments, left: Results) -> None:
    form, scratch = probe.form, probe.subject.options.get("overwrites")
    scratch = map(operand_name, map(str, scratch)) if isinstance(scratch, (list, tuple)) else ()
    for name in (form.inputs.keys() & left.keys()).difference(scratch):
        if np.array_equal(arguments[name], left[name], equal_nan=True):
            continue
        rounded = probe.library.values(probe.library.make(arguments[name], probe.dtypes[name]))
        if not np.array_equal(rounded, left[name], equal_nan=True):
            form.outputs[name] = {**form.inputs.pop(name), "updated": True}
            form.outputs[name].pop("optional", None)
    form.outputs = {n: form.outputs[n] for n in probe.shapes if n in form.outputs}


def find_updates(probe: Probe, found: Results) -> None:
    """A copy of what is already there changes nothing, so other data is tried too."""
    example = probe.example()
    other = {
        n: v / 2 + 0.25 * (i + 1) * np.sign(v.sum() + 0.5)
        if n in probe.shapes and is_float_array(v)
        else v
        for i, (n, v) in enumerate(example.items())
    }
    _note_changes(probe, example, found)
    _note_changes(probe, other, probe.ask(other) or {})


def find_updates_by_arguments(probe: Probe) -> None:
    """It may take several: a batch norm needs both `training` and a momentum."""
    params, pick = probe.form.params, random.Random(0).choice
    drawn = ([pick(choices) for choices in params.values()] for _ in range(_MOST_COMBINATIONS))
    every = list(itertools.islice(itertools.product(*params.values()), _MOST_COMBINATIONS + 1))
    for values in every[1:] if len(every) <= _MOST_COMBINATIONS else drawn:
        arguments = {**probe.at({}), **dict(zip(params, values))}
        _note_changes(probe, arguments, probe.ask(arguments) or {})
