"""What the engine is told of a target that is made from examples: one entry for each form."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._frameworks import FRAMEWORKS
from .._target import A_FUNCTION, Subject, Target
from . import snippet
from .form import Form, Operand
from .inference.infer import infer
from .inference.overrides import HANDED_ON
from .template import Template, operand_name

_INFERRED = "STRIDECK_INFERRED"  # see sd_python_pass_on
_CASES_OF_ONE_CALL = 16
_OPTIONS = """inputs outputs params dtypes operand_dtypes requires sizes example_sizes work
    independent also_independent derived"""


def _as_text(forms: list[Form]) -> str:
    """Which the engine leaves alone: as JSON, it would turn 2.0 into 2."""
    return json.dumps([dataclasses.asdict(form) for form in forms])


def _forms(target: Target, key: str) -> list[Form]:
    assert target.subject
    if _INFERRED in os.environ:
        with open(os.environ[_INFERRED]) as lines:
            for passed_on in map(json.loads, lines):
                if key in passed_on:
                    return [Form(**fields) for fields in json.loads(passed_on[key])]
    if not target.source or not target.file:
        return infer(target.subject, target.settings["name"])
    # A shipment never changes, so a replay need not infer it again.
    kept = Path(target.file or "").with_name("forms.json")
    if not kept.exists():
        forms = infer(target.subject, target.settings["name"])
        kept.write_text(_as_text(forms))
    return [Form(**fields) for fields in json.loads(kept.read_text())]


def _for_the_engine(operands: dict[str, Operand]) -> dict[str, Operand]:
    return {
        name: {
            "make" if key == "keeps" else key: A_FUNCTION if key == "keeps" else value
            for key, value in about.items()
        }
        for name, about in operands.items()
    }


def _operands_named(name: object, form: Form) -> list[str]:
    """`grad_out` also stands for the incoming gradient of each of several results."""
    names = [name, operand_name(str(name))]
    names += [f"grad_{result}" for result in form.results] if name == "grad_out" else []
    return [operand for operand in form.inputs if operand in names]


def _overwritten(names: list[Any], form: Form, forms: list[Form]) -> list[Any]:
    """An example may lack what another has. The engine refuses a name that none has."""
    unknown = [n for n in names if not any(_operands_named(n, other) for other in forms)]
    return [operand for name in names for operand in _operands_named(name, form)] + unknown


def _settings(subject: Subject, form: Form, forms: list[Form], name: str) -> dict[str, Any]:
    op = {
        "name": form.op,
        "inputs": _for_the_engine(form.inputs),
        "outputs": _for_the_engine(form.outputs),
        "params": form.params,
        "example_sizes": form.example_sizes,
        "work": form.work,
        "independent": form.independent,
        "also_independent": form.second_independent_size(),
        "reference": None if subject.reference is None and not form.only_memory else A_FUNCTION,
    }
    own = {key: getattr(form, key) for key in ("dtypes", "operand_dtypes", "requires", "sizes")}
    handed_on = {key: subject.options[key] for key in HANDED_ON if key in subject.options}
    if isinstance(handed_on.get("overwrites"), (list, tuple)):
        handed_on["overwrites"] = _overwritten(handed_on["overwrites"], form, forms)
    return {
        "name": name,
        "op": {key: value for key, value in op.items() if value is not None},
        **{key: value for key, value in own.items() if value},
        **({} if form.unsupported else handed_on),
    }


def _operand_text(name: str, about: Operand) -> str:
    facts = [about[key] for key in ("dtype", "holds") if key in about]
    if "range" in about and "keeps" not in about:
        limit = about["range"][1] if isinstance(about["range"], list) else about["range"]
        facts.append(f"{'to' if about.get('holds') == 'offsets' else '<'} {limit}")
    facts += [key for key in ("unique", "sorted", "updated", "optional") if about.get(key)]
    facts += [f"padded with {about['padding']}"] if "padding" in about else []
    rule = about.get("keeps")
    facts += [next(iter(rule)) if isinstance(rule, dict) else rule] if rule else []
    if "domain" in about and not rule:
        least, most = about["domain"]
        facts.append(
            f"<= {most}" if least is None else f">= {least}" if most is None else f"{least}..{most}"
        )
    return " ".join([f"{name}[{', '.join(map(str, about['shape']))}]", *facts])


def _summary(form: Form) -> str:
    gradients = [
        name for name in form.operands() if name.startswith("grad_") and form.differentiated
    ]
    inputs, outputs = (
        ", ".join(_operand_text(n, about) for n, about in operands.items() if n not in gradients)
        for operands in (form.inputs, form.outputs)
    )
    varied = {**{n: c for n, c in form.params.items() if len(c) > 1}, **form.sizes}
    parts = [
        f"inferred {inputs} -> {outputs}",
        *([f"gradients of {', '.join(form.differentiated)}"] if form.differentiated else []),
        *(f"{name} = {rule}" for name, rule in form.derived.items()),
        *(f"{name} in {choices!r:.100}" for name, choices in varied.items()),
        *form.requires,
    ]
    return "; ".join(parts)


def _description(form: Form) -> dict[str, Any]:
    """A function cannot be pasted back, so its place is left to inference."""
    found = {key: getattr(form, key) for key in _OPTIONS.split() if getattr(form, key)}
    for key in found.keys() & {"inputs", "outputs"}:
        found[key] = {
            n: {k: v for k, v in about.items() if k != "make"} for n, about in found[key].items()
        }
    return found


def _most_cases(form: Form) -> int:
    """At a benchmark's own shapes only the data can differ from case to case."""
    is_one_call = all(len(form.sizes.get(size, ())) == 1 for size in form.example_sizes)
    limits = form.most_cases, _CASES_OF_ONE_CALL * bool(form.shapes_are_owed and is_one_call)
    return min(filter(None, limits), default=0)


def entries_of(target: Target, source: str) -> Iterator[tuple[Form, dict[str, Any]]]:
    """`source` is Python that gets the function as `kernel`."""
    name = target.settings["name"]
    assert target.subject
    key = f"{target.file}::{name}"
    forms = _forms(target, key)
    for number, form in enumerate(forms):
        subject = target.subject.at(form.example)
        framework = "numpy" if form.library == "jax" else form.library
        updated = [name for name, about in form.outputs.items() if about.get("updated")]
        inferred = {
            "key": f"{name} ({form.op})" if number else name,
            "description": _description(form),
            "summary": "nothing was inferred" if form.unsupported else _summary(form),
            "only_memory": form.only_memory,
            "most_cases": _most_cases(form),
            "is_unsupported": bool(form.unsupported),
            **({"note": "; ".join(form.notes)} if form.notes else {}),
            **({} if form.shapes_are_owed is None else {"shapes_are_owed": form.shapes_are_owed}),
        }
        call = (
            ""
            if form.unsupported
            else snippet.repro_function(Template(subject, form.example), form)
        )
        entry = {
            "settings": _settings(subject, form, forms, name),
            "backend": "cuda" if form.on_gpu else "cpu",
            "takes": updated,
            "needs": [],
            "takes_all": True,
            "reference_needs": [],
            "reference_is_opaque": not (form.is_wide and form.library == "torch")
            and not (subject.options.get("exact") or form.only_memory),
            "framework": framework,
            "has_negative_strides": FRAMEWORKS[framework].has_negative_strides,
            "source": subject.known.get("source", source) + call,
            "version": target.version,
            "inferred": inferred,
            "for_workers": {key: _as_text(forms)},
        }
        yield form, entry
