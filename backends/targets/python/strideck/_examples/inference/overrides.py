"""The options that correct what was inferred."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from ..._target import BadExample
from ..calling import derivation
from ..form import Form, Operand
from ..keeps import check_rule

_REPLACED = ("dtypes", "independent", "also_independent", "work")
_MERGED = ("operand_dtypes", "sizes", "example_sizes", "derived")
DESCRIBING = (*_REPLACED, *_MERGED, "inputs", "outputs", "params", "requires", "op")
# Keys that the engine reads as they are.
HANDED_ON = tuple("exact nan math accumulate ftz tolerance overwrites let index_dtypes".split())
_ABOUT_VALUES = ("holds", "range", "unique", "sorted", "padding", "keeps", "domain", "quantiles")


def refuse_unknown(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(str(name), known, 1)
            advice = f'did you mean "{near[0]}"?' if near else f"expected one of {', '.join(known)}"
            raise BadExample(f'{kind} "{name}": {advice}')


def check_options(options: Mapping[str, Any], others: Iterable[str] = ()) -> None:
    refuse_unknown("unknown option", options, (*DESCRIBING, *HANDED_ON, "name", *others))
    for key in options.keys() & {*_MERGED, "inputs", "outputs", "params"}:
        if not isinstance(options[key], Mapping):
            raise BadExample(f"{key}: expected a dict, with a name for each key")
    for name, choices in options.get("params", {}).items():
        if not isinstance(choices, (list, tuple)) or not choices:
            raise BadExample(f"params: {name}: expected a list of its values")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _rename_sizes(form: Form, given: dict[str, Operand]) -> None:
    """A name that is given to one axis also names the axes that move with it."""
    replacements: dict[str, int | str] = {}
    for name, about in given.items():
        inferred = form.operands()[name]["shape"]
        if "shape" in about and len(about["shape"]) != len(inferred):
            raise BadExample(
                f"{name} has {len(inferred)} axes in the example, not {len(about['shape'])}"
            )
        for old, new in zip(inferred, about.get("shape", ())):
            if old in form.example_sizes and old != new:
                replacements.setdefault(old, new)
    values, listed = dict(form.example_sizes), dict(form.sizes)
    form.replace_sizes(replacements)
    for old, new in replacements.items():
        form.independent = str(new) if form.independent == old else form.independent
        if str(new).isidentifier():
            form.example_sizes[str(new)] = values[old]
            form.sizes.update({str(new): listed[old]} if old in listed else {})


def apply_overrides(form: Form, options: Mapping[str, Any]) -> None:
    given: dict[str, Operand] = {}
    for key in ("inputs", "outputs"):
        refuse_unknown(f"{key}: there is no operand", options.get(key, {}), form.operands())
        for name, about in options.get(key, {}).items():
            given[name] = dict(about) if isinstance(about, Mapping) else {"shape": list(about)}
    _rename_sizes(form, given)
    for name, about in given.items():
        operand = form.operands()[name]
        if about.keys() & {"make", "range", "holds"}:
            for key in set(_ABOUT_VALUES) - ({"range"} if "holds" in about else set()):
                operand.pop(key, None)
        operand.update(about)
        for key in [key for key, value in operand.items() if value is None or value is False]:
            del operand[key]
    for key in options.keys() & _REPLACED:
        setattr(form, key, _listed(options[key]) if key == "dtypes" else options[key] or None)
    for key in options.keys() & _MERGED:
        getattr(form, key).update(options[key])
    form.requires = list(dict.fromkeys([*form.requires, *_listed(options.get("requires", []))]))
    form.drop_unused_sizes()
    try:
        for about in form.operands().values():
            check_rule(about.get("keeps"))
        for rule in form.derived.values():
            derivation(rule)
    except ValueError as error:
        raise BadExample(str(error)) from None
