"""The steps from a subject to its forms, in order."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ... import _trials
from ..._target import BadExample, Subject
from ..._trace import summary, user_traceback
from .. import autotune
from ..arrays import Unsupported
from ..form import MOST_CHOICES, Form, op_name
from ..reference import Results
from ..template import Arguments, Template
from ..unchecked import NOT_UNIQUE
from ..unfilled import TooCostly, is_unfilled
from .arguments import find_arguments, other_ranks
from .floats import find_float_values, find_specials
from .independence import find_independent_size, find_slices
from .integers import find_integers
from .overrides import apply_overrides, check_options, refuse_unknown
from .probe import Answer, Probe
from .reduce import reduce_example
from .relations import find_relations
from .results import find_result_shapes
from .shapes import find_shapes, take_shapes
from .support import find_dtypes, find_layouts, find_sizes
from .updates import find_updates, find_updates_by_arguments
from .work import find_work

REFUSES = "refuses the example"
_MOST_VARIANTS = 4
_MOST_OPERANDS = 24


def _meet_the_reference(probe: Probe) -> Results | None:
    """Its answer to the example, once that is small and a way to run it has been found."""
    form = probe.form
    if "shapes" not in probe.subject.known:
        reduce_example(probe)
    found = probe.ask(probe.example())
    if found is None and form.is_wide and callable(probe.subject.reference):
        form.is_wide, is_dear = False, isinstance(probe.error, TooCostly)
        found = _meet_the_reference(probe)
        why = "is too costly in float64" if is_dear else "does not run in float64"
        why = "is a kernel too" if probe.reference_is_a_kernel else why
        form.notes.append(f"the reference {why}, so its bounds are rougher")
    return found


def _first_answers(probe: Probe) -> tuple[Results, Answer]:
    found = _meet_the_reference(probe)
    if isinstance(probe.error, Unsupported) and found is None:
        raise probe.error
    answer = probe.try_kernel(probe.example())
    if isinstance(answer.error, Unsupported):
        raise answer.error
    if answer.refused or (found is None and not probe.has_oracle and answer.error):
        assert answer.error
        raise BadExample(f"the kernel {REFUSES}\n{user_traceback(answer.error).rstrip()}")
    if found is None:
        assert probe.error
        raise BadExample(f"the reference {REFUSES}\n{user_traceback(probe.error).rstrip()}")
    return found, answer


def _drop_gradients_not_given(probe: Probe, answer: Answer) -> None:
    """As a loss of distillation gives none for its teacher."""
    form = probe.form
    lacking = [n for n in form.differentiated if probe.template.gradient(n) not in answer.dtypes]
    if lacking and answer.ran and probe.subject.known.get("may_lack_gradients"):
        form.differentiated = [name for name in form.differentiated if name not in lacking]
        form.notes.append(f"it gives no gradient for {', '.join(lacking)}, so none was checked")


def _find_randomness(probe: Probe) -> None:
    """The first answer will not do: it was watched, and some modules then take another path."""
    found, trace = probe.ask(probe.example()), probe.trace
    is_random = probe.subject.reference is not None and (
        trace.is_random if trace else not probe.agree(found, probe.ask(probe.example()))
    )
    if is_random or probe.subject.known.get("is_random") or (trace and trace.names & NOT_UNIQUE):
        probe.form.only_memory = True
        probe.form.notes.append("its results are random or not unique, so only memory was checked")


def _add_results(probe: Probe, answer: Answer) -> None:
    form, template = probe.form, probe.template
    declared = probe.subject.known.get("shapes", {})
    shapes = {n: list(shape) for n, shape in declared.items() if n not in probe.shapes}
    shapes = shapes or find_result_shapes(probe)
    form.outputs.update({name: {"shape": shape} for name, shape in shapes.items()})
    if not form.outputs:
        raise BadExample("the reference returns no tensor, and changes none")
    if answer.ran and len(answer.results) != len(shapes):
        raise BadExample(
            f"the kernel returns {len(answer.results)} results, and the reference {len(shapes)}"
        )
    dtypes = answer.dtypes
    if not answer.ran:
        probe.ask(probe.at({}), native=True)
        dtypes = probe.reference.dtypes
    form.returns_flat = probe.kernel.returned_flat
    form.results = list(shapes)
    for name in form.differentiated:
        form.outputs[template.gradient(name)] = {"shape": list(form.operands()[name]["shape"])}
    gradients = {template.gradient(name): probe.dtypes[name] for name in form.differentiated}
    find_dtypes(probe, {**{name: dtypes[name] for name in shapes}, **gradients})
    _add_incoming_gradients(probe, answer, dtypes)


def _add_incoming_gradients(probe: Probe, answer: Answer, dtypes: dict[str, str]) -> None:
    form, asked = probe.form, []

    def note(name: str, result: Any) -> None:
        asked.append(name)

    if not form.differentiated or probe.ask(probe.at({}), incoming=note) is None:
        return
    results = [name for name in form.results if probe.template.gradient(name) in asked]
    results = [name for name in results if name in answer.differentiable] or results
    if not results:
        raise BadExample(f"{form.differentiated[0]} has requires_grad, but no result depends on it")
    for result in results:
        name, shape = probe.template.gradient(result), form.shape(result, form.example_sizes)
        form.inputs[name] = {**form.outputs[result], "shape": list(form.outputs[result]["shape"])}
        form.inputs[name].update({"optional": True} if len(results) > 1 else {})
        probe.shapes[name], probe.dtypes[name] = shape, dtypes[result]
        probe.values[name] = probe.seen[name] = np.random.default_rng(0).normal(size=shape)
    if len(results) > 1:
        form.requires.append(" || ".join(f"{probe.template.gradient(r)}.present" for r in results))
    if probe.ask(probe.at({})) is None:
        assert probe.error
        is_dear = isinstance(probe.error, TooCostly)
        why = "it is too costly at this size" if is_dear else user_traceback(probe.error)
        raise BadExample(f"the reference's backward pass {REFUSES}\n{why}")


def _describe(probe: Probe, wants_variants: bool) -> list[Arguments]:
    form = probe.form
    form.inputs = {name: {"shape": list(shape)} for name, shape in probe.shapes.items()}
    form.most_ops, form.most_elements = 400_000, 1 << 29
    find_relations(probe)
    found, answer = _first_answers(probe)
    writes_by_index = probe.trace.overwrites_by_index if probe.trace else None
    form.has_ffts = bool(probe.trace and any("_fft_" in name for name in probe.trace.names))
    _drop_gradients_not_given(probe, answer)
    probe.leaves_gaps = any(is_unfilled(values).any() for values in found.values())
    find_updates(probe, found)
    _find_randomness(probe)
    find_float_values(probe)
    wants_ranks = wants_variants and probe.has_oracle and "fixed" not in probe.subject.known
    variants = list(other_ranks(probe)) if wants_ranks else []
    (take_shapes if "shapes" in probe.subject.known else find_shapes)(probe)
    find_integers(probe, bool(form.outputs) if writes_by_index is None else writes_by_index)
    variants += find_arguments(probe)
    find_updates_by_arguments(probe)
    find_layouts(probe)
    find_sizes(probe)
    _add_results(probe, answer)
    if len(form.operands()) > _MOST_OPERANDS:
        raise BadExample(
            f"with results and gradients it has {len(form.operands())} operands, "
            f"more than the limit of {_MOST_OPERANDS}"
        )
    find_slices(probe)
    find_specials(probe)
    find_independent_size(probe)
    find_work(probe)
    return variants


def _form_of(
    subject: Subject, place: int, changes: Arguments
) -> tuple[list[Form], list[Arguments]]:
    """Several forms if an autotuner has more configs than a parameter may have values."""
    template, options = Template(subject, place), subject.options
    library, tensors = template.library, template.tensors()
    numbers = [name for name in template.leaves if name not in tensors]
    refuse_unknown(
        "params: there is no argument", options.get("params", {}), [*numbers, autotune.PARAM]
    )
    leaves = dict(template.leaves)
    for name, choices in options.get("params", {}).items():
        if name in numbers and leaves[name] not in choices:
            leaves[name] = choices[0]
    form = Form("", place, library.name, any(map(library.is_on_gpu, tensors.values())))
    form.is_wide = subject.reference is not None and not options.get("exact")
    form.differentiated = [n for n, t in tensors.items() if getattr(t, "requires_grad", False)]
    try:
        for name, value in changes.items():
            is_tensor = name in tensors
            leaves[name] = library.make(value, library.dtype(leaves[name])) if is_tensor else value
        probe = Probe(subject, template, form, leaves)
        variants = _describe(probe, wants_variants=not changes)
    except Unsupported as error:
        return [form.declining(str(error))], []
    apply_overrides(form, options)
    forms = subject.known["refine"](probe) if "refine" in subject.known else [form]
    configs = options.get("params", {}).get(autotune.PARAM, probe.configs)
    batches = [configs[at : at + MOST_CHOICES] for at in range(0, len(configs), MOST_CHOICES)]
    tuned = [f.with_params({autotune.PARAM: list(b)}) for f in forms for b in batches]
    return tuned or forms, variants


def _merge_alike(subject: Subject, forms: list[Form]) -> list[Form]:
    """Examples that differ only in their dtypes, sizes or numbers make one sweep."""
    kin = [subject.at(place).known.get("kin") for place in range(len(subject.examples))]
    kept: list[Form] = []
    for form in forms:
        others = (o for o in kept if o.example != form.example)
        if not any(kin[o.example] == kin[form.example] and o.absorb(form) for o in others):
            kept.append(form)
    return kept


def _forms_of_example(subject: Subject, place: int) -> list[Form]:
    forms, variants = _form_of(subject, place, {})
    for changes in variants[:_MOST_VARIANTS]:
        try:
            forms += [f for f in _form_of(subject, place, changes)[0] if not f.unsupported]
        except BadExample:  # the options were written for the example itself
            continue
    return forms


def _forms_of_parts(subject: Subject) -> list[Form]:
    """Nobody chose these examples, so one that cannot be used does not stop the others."""
    forms, reasons = [], []
    for place in range(len(subject.parts)):
        try:
            found = _forms_of_example(subject.at(place), place)
        except BadExample as error:
            reasons.append(str(error))
            continue
        except Exception as error:
            reasons.append(f"no description could be inferred: {summary(error)}")
            continue
        if all(form.unsupported for form in found):
            reasons += [str(form.unsupported) for form in found]
        else:
            forms += found
    if not forms:
        raise BadExample(reasons[0])
    if reasons:
        first, *rest = reasons[0].splitlines()
        why = ": ".join([first, *rest[-1:]])
        forms[0].notes.append(
            f"{len(reasons)} of {len(subject.parts)} examples were left out: {why}"
        )
    return forms


def _name_ops(forms: list[Form], usual: str) -> None:
    counts = Counter[str]()
    for form in forms:
        op = form.op or usual
        counts[op] += 1
        form.op = op if counts[op] == 1 else f"{op}_{counts[op]}"


def infer(subject: Subject, name: str) -> list[Form]:
    check_options(subject.options)
    _trials.begin_target()
    forms = _forms_of_parts(subject) if subject.parts else []
    for place in () if subject.parts else range(len(subject.examples)):
        try:
            forms += _forms_of_example(subject, place)
        except BadExample as error:
            where = f"example {place + 1}: " if len(subject.examples) > 1 else ""
            raise BadExample(f"{name}: {where}{error}") from None
    forms = _merge_alike(subject, forms)
    _name_ops(forms, subject.options.get("op", op_name(name.rpartition(".")[2])))
    return forms
