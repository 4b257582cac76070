"""A FlashInfer-Bench solution and its definition, as a kernel, a reference and an example."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from .._examples.calling import flatten
from .._examples.form import Form, op_name
from .._examples.inference.probe import Probe
from .._examples.template import Template
from .._frameworks import require
from .._target import BadExample, Known, Subject
from .._trace import summary
from . import device, loading
from .building import build_folder, read_json, running
from .definition import Definition, field
from .owed import keep_data_finite, owed_options

_LANGUAGES = ("python", "triton", "tilelang", "cpp", "cuda")
_MOST_SOURCES = 1000


def _read_sources(solution: dict[str, Any], place: str) -> dict[str, str]:
    sources: dict[str, str] = {}
    listed = field(solution, "sources", list, place)
    if len(listed) > _MOST_SOURCES:
        raise BadExample(f"{place}sources: more than the limit of {_MOST_SOURCES}")
    for number, source in enumerate(listed):
        here = f"{place}sources[{number}]."
        text = field(source, "path", str, here)
        path = PurePosixPath(text.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text:
            raise BadExample(f"{here}path: {text!r:.200} does not stay inside the build folder")
        if str(path) in sources:
            raise BadExample(f"{here}path: {text!r:.200} is there twice")
        sources[str(path)] = field(source, "content", str, here)
    return sources


def _read_spec(solution: dict[str, Any], sources: dict[str, str], place: str) -> dict[str, Any]:
    spec = {"destination_passing_style": True, **field(solution, "spec", dict, place)}
    place += "spec."
    language = field(spec, "language", str, place).lower()
    if language not in _LANGUAGES:
        raise BadExample(f"{place}language: expected one of {', '.join(_LANGUAGES)}")
    file, _, symbol = field(spec, "entry_point", str, place).partition("::")
    file = str(PurePosixPath(file.replace("\\", "/")))
    if file not in sources or not symbol:
        raise BadExample(f"{place}entry_point: expected file::function, with one of its sources")
    if spec.get("binding") not in (None, "torch", "tvm-ffi"):
        raise BadExample(f'{place}binding: expected "torch" or "tvm-ffi"')
    return {
        "language": language,
        "entry_point": f"{file}::{symbol}",
        "binding": spec.get("binding"),
        "is_handed_outputs": field(spec, "destination_passing_style", bool, place),
    }


def _write_sources(folder: Path, sources: dict[str, str], place: str) -> None:
    """A file that is right already stays, so that nothing is compiled again."""
    for relative, text in sources.items():
        path = folder / relative
        try:
            content = text.encode()
            if not path.resolve().is_relative_to(folder):
                raise BadExample(f"{place}{relative} does not stay inside the build folder")
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        except (OSError, UnicodeError) as error:
            raise BadExample(f"{place}sources: {relative!r:.200}: {summary(error)}") from None


def read_solution(path: Path) -> tuple[dict[str, str], dict[str, Any], str]:
    """Its sources by path, how they are built, and the name of its definition."""
    solution, place = read_json(path), f"{path}: "
    sources = _read_sources(solution, place)
    return sources, _read_spec(solution, sources, place), field(solution, "definition", str, place)


def _load(path: Path, definition: Definition) -> tuple[Callable[..., Any], str]:
    """The function, which returns its results, and Python that gets it."""
    sources, spec, solved = read_solution(path)
    place = f"{path}: "
    if solved != definition.name:
        raise BadExample(f"{place}it solves {solved:.200}, not {definition.name}")
    if spec["language"] in ("cpp", "cuda") and spec["binding"] != "torch":
        require("tvm_ffi", "apache-tvm-ffi")
    with build_folder(path) as folder:
        package = folder / f"solution_{folder.name}"
        _write_sources(package, sources, place)
        with running("it does not build"):
            function = loading.entry_function(str(package), list(sources), spec)
    source = f"\nkernel = entry_function({str(package)!r}, {list(sources)!r}, {spec!r})\n"
    if spec["is_handed_outputs"]:
        constants = {axis: e for axis, e in definition.extents.items() if isinstance(e, int)}
        inputs, outputs = (
            [([constants.get(a, a) for a in axes or []], dtype) for axes, dtype in side.values()]
            for side in (definition.inputs, definition.outputs)
        )
        function = loading.returning(function, inputs, outputs)
        source += f"kernel = returning(kernel, {inputs!r}, {outputs!r})\n"
    return function, inspect.getsource(loading) + source


def _named(function: Callable[..., Any], definition: Definition) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        with torch.no_grad():
            returned = function(*arguments)
        is_by_name = isinstance(returned, dict)
        return tuple(returned[name] for name in definition.outputs) if is_by_name else returned

    kind = inspect.Parameter.POSITIONAL_ONLY
    parameters = [inspect.Parameter(name, kind) for name in definition.inputs]
    vars(call)["__signature__"] = inspect.Signature(parameters)
    return call


def _reference(definition: Definition) -> Callable[..., Any]:
    names: dict[str, Any] = {"__name__": "reference"}
    with running(f"{definition.place}reference"):
        exec(compile(definition.reference, f"{definition.place}reference", "exec"), names)
    if not callable(names.get("run")):
        raise BadExample(f"{definition.place}reference: it defines no function run")

    def checked(*arguments: Any) -> Any:
        definition.check(arguments)
        return names["run"](*arguments)

    return _named(checked, definition)


def _example(definition: Definition, point: dict[str, int], reference: Any) -> tuple[Any, ...]:
    """The first that the reference takes; one that it makes no NaN of, if there is one."""
    taken, refusal = None, None
    for example in definition.examples(point):
        try:
            results = reference(*(v.clone() if torch.is_tensor(v) else v for v in example))
        except Exception as error:
            refusal = refusal or error
            continue
        taken = taken or example
        if not any(torch.as_tensor(r).float().isnan().any() for r in flatten(results)):
            return example
    if taken is None:
        assert refusal
        raise BadExample(f"{definition.place}no input was found that it takes: {summary(refusal)}")
    return taken


def _refine(definition: Definition, probe: Probe) -> list[Form]:
    """Every size of a variable axis is the definition's own."""
    form = probe.form
    kept = set(form.example_sizes)
    if kept == set(definition.sizes):
        form.requires += definition.requires
    form.shapes_are_owed = True
    keep_data_finite(form)
    return [form]


def subject(solution: Path, definition_file: Path) -> Subject:
    definition = Definition(definition_file)
    function, source = _load(solution, definition)
    reference, point = _reference(definition), definition.point()
    example = tuple(
        value.to(device()) if torch.is_tensor(value) else value
        for value in _example(definition, point, reference)
    )
    known = Known(
        source=source,
        sizes=point,
        refine=functools.partial(_refine, definition),
    )
    found = Subject(_named(function, definition), reference, [example], {}, known)
    template = Template(found, 0)
    names = [*template.leaves, *template.result_names(len(definition.outputs))]
    tensors = [*definition.inputs.values(), *definition.outputs.values()]
    known["fixed"] = list(template.leaves)
    known["shapes"] = {
        name: definition.shape(axes or [])
        for name, (axes, _) in zip(names, tensors)
        if axes is not None or name not in template.leaves
    }
    found.options.update(owed_options(template))
    return Subject.gathered([found], {"op": op_name(definition.name)})
