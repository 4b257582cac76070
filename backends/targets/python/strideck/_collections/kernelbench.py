"""A KernelBench solution and its problem, as a kernel, a reference and an example."""

from __future__ import annotations

import copy
import functools
import inspect
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._examples.calling import flatten
from .._examples.constants import extents_behind
from .._examples.form import Form, Point, evaluate, names_in
from .._examples.inference.floats import free_of_domain
from .._examples.inference.probe import Probe
from .._examples.inference.work import affordable_cases, cost_at
from .._examples.template import Template, map_leaves, parameters_of
from .._target import BadExample, Known, Subject
from . import device, loading
from .building import build_folder, running
from .owed import keep_data_finite, owed_options

_SOURCE = """
problem = run_file({problem!r}, {{}})
reference = construct(problem.Model, problem)
kernel = torch.no_grad()(solution_model({solution!r}, problem, reference, {device!r}))
"""
_MOST_OPS, _MOST_ELEMENTS = 1 << 20, 1 << 31  # of the reference, at the problem's shapes
_PROBLEM_SECONDS = 240  # for its inputs and weights, which may be gigabytes
_SLACK = 3  # times as long as the problem's model, that a solution may take for its weights
_MOST_OTHER_CASES = 200  # of a scale: a folder holds hundreds of solutions
_PASSES_OVER_AN_INPUT, _PASSES_OVER_A_WEIGHT, _ELEMENTS_OF_AN_OP = 16, 4, 2000  # of a case
_PERIOD = 3  # the fewest slices that stand for all along an independent size
_LEAST_EVIDENCE = 256  # elements, that a tensor is uniform
_UNIFORM_SLACK = 2  # Kolmogorov's statistic, which uniform data exceeds once in 1,500 times


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in flatten(tree) if torch.is_tensor(leaf)]


def _calling(model: Any, choose: Callable[[Any], Any]) -> Callable[..., Any]:
    """The weights are no operands: a solution may have made others from them as it was built."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with torch.no_grad():
            return choose([args, kwargs])(*args, **kwargs)

    named = [p.replace(default=p.empty) for p in parameters_of(model).values()]
    vars(call)["__signature__"] = inspect.Signature(named)
    return call


def _reference(model: Any) -> Callable[..., Any]:
    """A copy of the model goes with each device and width that it is called with."""

    @functools.cache
    def placed(place: Any, is_wide: bool) -> Any:
        with torch.utils._python_dispatch._disable_current_modes():
            moved = copy.deepcopy(model).to(place)
            return moved.double() if is_wide else moved

    def choose(arguments: Any) -> Any:
        tensors = _tensors(arguments)
        return placed(tensors[0].device, any(t.dtype == torch.float64 for t in tensors))

    return _calling(model, choose)


def _point_of(form: Form, shapes: dict[str, tuple[int, ...]]) -> Point:
    """The sizes that give these shapes, as far as each extent tells one more of them."""
    extents = [
        (expression, extent)
        for name, shape in shapes.items()
        for expression, extent in zip(form.operands()[name]["shape"], shape)
    ]
    point: Point = {}
    for expression, extent in sorted(extents, key=lambda e: len(str(e[0]))) * 2:
        unknown = set(names_in(expression)) - point.keys()
        if len(unknown) == 1:
            (size,) = unknown
            one, two = (evaluate(expression, {**point, size: n}) for n in (1, 2))
            point.update({size: 1 + (extent - one) // (two - one)} if two != one else {})
    return {**form.example_sizes, **point}


def _at_own_shapes(probe: Probe) -> Form:
    """The one call that the problem makes. Inference may have worked on a smaller one."""
    template, form = probe.template, copy.deepcopy(probe.form)
    shapes = {name: tuple(tensor.shape) for name, tensor in template.tensors().items()}
    point = _point_of(form, shapes)
    form.op, form.shapes_are_owed = "own", True
    # Its independent sizes stay sizes, so that a large case's data can repeat along them.
    apart = {s: f"own_{s}" for s in (form.independent, form.second_independent_size()) if s}
    if form.is_wide:
        one_period = {size: min(point[size], _PERIOD) for size in apart}
        if cost_at(form, {**point, **one_period}) > _MOST_ELEMENTS:
            return form.declining("at the problem's own shapes, the reference is too costly")
        staged = _PASSES_OVER_AN_INPUT * sum(map(math.prod, shapes.values()))
        form.most_cases = min(form.most_cases, affordable_cases(cost_at(form, point) + staged))
    form.replace_sizes({**point, **apart})
    form.example_sizes = {name: point[size] for size, name in apart.items()}
    form.independent = next(iter(apart.values()), None)
    args, kwargs = template.build({n: t.clone() for n, t in template.tensors().items()})
    assert callable(probe.subject.reference)
    results = flatten(probe.subject.reference(*args, **kwargs))
    shapes.update({name: np.shape(result) for name, result in zip(form.results, results)})
    if any(form.shape(name, form.example_sizes) != shape for name, shape in shapes.items()):
        form.pin(list(form.example_sizes))
        form.slices, form.independent = {}, None
    for name, about in form.operands().items():
        about["shape"] = [e if names_in(e) else n for e, n in zip(about["shape"], shapes[name])]
    form.sizes = {size: [value] for size, value in form.example_sizes.items()}
    form.params = {name: [template.leaves[name]] for name in form.params}
    form.requires = [f"{name}.contiguous && {name}.offset == 0" for name in template.tensors()]
    form.most_ops, form.most_elements = _MOST_OPS, _MOST_ELEMENTS
    keep_data_finite(form)
    return form


def _is_uniform(values: Any) -> bool:
    steps = np.linspace(0, 1, 9)
    return values.size >= _LEAST_EVIDENCE and bool(
        np.allclose(
            np.quantile(values, steps), steps, atol=_UNIFORM_SLACK / values.size**0.5 + 0.01
        )
    )


def _allow_any_sign(probe: Probe) -> None:
    """`torch.rand` is a habit of the benchmark, and no promise, unless the problem needs it."""
    for name in filter(probe.is_float, probe.template.tensors()):
        if probe.form.operands()[name].get("domain") == [0, 1] and _is_uniform(probe.seen[name]):
            free_of_domain(probe, name, lambda values: 4 * values - 2)


def _limit_cases(probe: Probe, model: Any) -> None:
    weights = sum(
        weight.numel() for weight in model.state_dict().values() if torch.is_tensor(weight)
    )
    most = _MOST_OTHER_CASES
    if probe.ask(probe.at({})) and probe.trace:
        cost = probe.trace.elements + _ELEMENTS_OF_AN_OP * probe.trace.ops
        most = min(most, affordable_cases(cost + _PASSES_OVER_A_WEIGHT * weights))
    probe.form.most_cases = most


def _refine(model: Any, probe: Probe) -> list[Form]:
    if not probe.form.only_memory and not probe.agree(*(probe.ask(probe.at({})) for _ in range(2))):
        probe.form.only_memory = True
        probe.form.notes.append("its model keeps state between calls, so only memory was checked")
    _allow_any_sign(probe)
    _limit_cases(probe, model)
    own = _at_own_shapes(probe)
    probe.form.op, probe.form.shapes_are_owed = "other", False
    return [probe.form, own]  # the cheaper first


def _settings(model: Any) -> list[int]:
    """A reference that reshapes or scales by one of these takes other shapes too, and makes no
    sense."""
    names = getattr(getattr(model.forward, "__code__", None), "co_names", ())
    read = [value for name, value in vars(model).items() if name in names]
    sizes = [(value,) for value in vars(model).values() if type(value) is int]
    scales = [value for value in read if type(value) is float]
    return [*(value for value in read if type(value) is int), *extents_behind(scales, sizes)]


def _example(problem: Any) -> Any:
    loading.reseed()
    example = tuple(problem.get_inputs())
    return map_leaves(example, lambda _, v: v.detach().to(device()) if torch.is_tensor(v) else v)


def subject(solution: Path, problem_file: Path) -> Subject:
    paths = {"solution": str(solution.absolute()), "problem": str(problem_file.absolute())}
    with running(f"{problem_file} cannot be used", _PROBLEM_SECONDS):
        problem = loading.run_file(paths["problem"], {})
        for name in ("Model", "get_inputs", "get_init_inputs"):
            if not hasattr(problem, name):
                raise BadExample(f"{problem_file}: a KernelBench problem must define {name}")
        example, start = _example(problem), time.monotonic()
        original = loading.construct(problem.Model, problem)
    for_weights = _SLACK * (time.monotonic() - start)
    with build_folder(solution), running("it does not build", for_weights):
        model = loading.solution_model(paths["solution"], problem, original, device())
    kernel = _calling(original, lambda _: model)
    source = inspect.getsource(loading) + _SOURCE.format(**paths, device=device())
    refine = functools.partial(_refine, original)
    known = Known(source=source, refine=refine, settings=_settings(original))
    found = Subject(kernel, _reference(original), [example], {}, known)
    template = Template(found, 0)
    known["fixed"] = list(template.leaves)
    found.options.update(owed_options(template))
    return Subject.gathered([found], {})
