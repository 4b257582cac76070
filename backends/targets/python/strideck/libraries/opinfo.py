"""Every op in PyTorch's own table, against itself on the CPU in f64, from its own samples."""

from __future__ import annotations

import difflib
import fnmatch
import functools
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

from .._collections import TABLE, TABLE_MODULE, Member, device
from .._examples.calling import flatten
from .._examples.choosing import choose, traits_of
from .._examples.form import Form, op_name
from .._examples.inference.floats import free_of_domain
from .._examples.inference.probe import Probe
from .._examples.template import map_leaves
from .._frameworks import require
from .._target import BadExample, Known, Subject, Target
from .._trace import summary

torch = require("torch")

_MOST_SAMPLES, _MOST_EXAMPLES = 400, 4
_LEAST_EVIDENCE = 8  # elements, that a sample has one sign on purpose
# They address the storage, so their results hang on the layout by definition.
_OF_STORAGE = frozenset(
    "as_strided as_strided_ as_strided_copy as_strided_scatter resize_ resize_as_".split()
)
_SOURCE = """from {module} import op_db

op = next(op for op in op_db if op.full_name == {name!r})
kernel = lambda input, *args, **kwargs: op(input, *args, **kwargs)
"""


@functools.cache
def _table() -> dict[str, Any]:
    require("expecttest")
    return {op.full_name: op for op in require(TABLE_MODULE, "torch").op_db}


def targets() -> list[Target]:
    raise BadExample(f"name one of its ops, as in {TABLE}::add, or give it to `run` alone")


def _chosen(word: str) -> list[str]:
    """An op's name stands for all its variants too."""
    names = [
        name
        for name, op in _table().items()
        if any(fnmatch.fnmatchcase(n, word) for n in (name, op.name, op_name(name)))
    ]
    if not names:
        near = difflib.get_close_matches(word, _table(), 1)
        advice = f'; did you mean "{near[0]}"?' if near else ""
        raise BadExample(f'--op: PyTorch\'s table has no op "{word}"{advice}')
    return names


def members(ops: str | None) -> list[Member]:
    words = ["*"] if ops is None else ops.replace(",", " ").split()
    if not words:
        raise BadExample("--op: the list is empty")
    names = sorted({name for word in words for name in _chosen(word)})
    return [Member(f"{TABLE}::{name}", f"{TABLE}/{name}", torch.__version__) for name in names]


def _dtype_for(op: Any) -> Any:
    """The CPU is the reference, so it must have the op too."""
    shared = op.supported_dtypes(device()) & op.supported_dtypes("cpu")
    dtype = next((d for d in (torch.float32, torch.int64, torch.bool) if d in shared), None)
    if dtype is None:
        names = ", ".join(sorted(str(dtype).removeprefix("torch.") for dtype in shared))
        raise BadExample(f"it takes only {names}" if shared else "the CPU does not have it")
    return dtype


def _samples(op: Any) -> Iterator[Any]:
    """Made on the CPU, so that they are the same on every machine."""
    dtype = _dtype_for(op)
    backward = op.supported_backward_dtypes(device()) & op.supported_backward_dtypes("cpu")
    has_gradients = op.supports_autograd and dtype in backward and dtype.is_floating_point
    torch.manual_seed(0)
    return itertools.islice(op.sample_inputs("cpu", dtype, has_gradients), _MOST_SAMPLES)


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in flatten(tree) if isinstance(leaf, torch.Tensor)]


def _placed(tree: Any, keeps_gradients: bool) -> Any:
    def place(_: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        copy = value.detach().to(device(), copy=True)
        return copy.requires_grad_(value.requires_grad and keeps_gradients)

    return map_leaves(tree, place)


def _runs_on_the_device(kernel: Any, args: Any, kwargs: Any) -> bool:
    """Not if an argument is a tensor that must stay on the CPU, or names the CPU."""
    try:
        returned = kernel(*_placed(args, False), **_placed(kwargs, False))
    except Exception:
        return False
    return all(tensor.device.type == device() for tensor in _tensors(returned))


def _refine(probe: Probe) -> list[Form]:
    from torch.utils._python_dispatch import TorchDispatchMode

    names = set()

    class Names(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            names.add(op.overloadpacket.__name__)
            return op(*args, **(kwargs or {}))

    args, kwargs = probe.template.build({})
    with torch.no_grad(), Names():
        probe.subject.kernel(*_placed(args, False), **_placed(kwargs, False))
    if names <= _OF_STORAGE | {"_to_copy", "detach", "clone"} and names & _OF_STORAGE:
        raise BadExample("it addresses the storage, so its result hangs on the layout")
    for name in filter(probe.is_float, probe.template.tensors()):
        if probe.seen[name].size < _LEAST_EVIDENCE:
            free_of_domain(probe, name, lambda values: -values)
    return [probe.form]


def _part(op: Any, kernel: Any, sample: Any) -> Subject:
    args, kwargs = (sample.input, *sample.args), dict(sample.kwargs)
    kwargs.pop("unsafe", None)  # with it, torch does not refuse the calls that are invalid
    returned = kernel(*args, **kwargs)
    has_gradients = any(tensor.requires_grad for tensor in _tensors(returned))
    known = Known(keywords=_placed(kwargs, has_gradients), is_eager=True, refine=_refine)
    return Subject(kernel, "cpu", [_placed(args, has_gradients)], {}, known)


def _parts(op: Any) -> list[Subject]:
    def kernel(input: Any, *args: Any, **kwargs: Any) -> Any:
        return op(input, *args, **kwargs)

    samples = [s for s in _samples(op) if _tensors([s.input, s.args, s.kwargs])]
    if not samples:
        raise BadExample("it takes no tensor")
    if device() != "cpu":
        samples = [s for s in samples if _runs_on_the_device(kernel, (s.input, *s.args), s.kwargs)]
    parts, reason = [], "none of its samples runs wholly on the GPU"
    traits = [traits_of((s.input, *s.args), s.kwargs) for s in samples]
    for place in choose(traits, _MOST_EXAMPLES):
        try:
            parts.append(_part(op, kernel, samples[place]))
        except Exception as error:
            reason = f"it refuses its own sample: {summary(error)}"
    if not parts:
        raise BadExample(reason)
    return parts


def target_of(origin: str) -> Target:
    name = origin.partition("::")[2]
    if name not in _table():
        raise BadExample(f'PyTorch\'s table has no op "{name}"')
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        subject = Subject.gathered(_parts(_table()[name]), {"op": op_name(name)})
    return Target(
        subject.kernel,
        "",
        {"name": f"{TABLE}/{name}"},
        source=_SOURCE.format(module=TABLE_MODULE, name=name),
        version=torch.__version__,
        subject=subject,
    )
