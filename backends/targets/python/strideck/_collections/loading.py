"""Makes a function of a benchmark's solution. A repro holds this text, so it needs only torch."""

import hashlib
import importlib
import os
import random
import sys
import types
from pathlib import Path
from typing import Any

import torch

SEED = 42  # KernelBench's, before each constructor


def reseed() -> None:
    random.seed(SEED)
    importlib.import_module("numpy").random.seed(SEED)
    torch.manual_seed(SEED)


def run_file(path: str, names: dict[str, Any]) -> Any:
    """As a module that starts with `names`. Triton reads a kernel's source from its file."""
    module = types.ModuleType(f"solution_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}")
    vars(module).update({name: v for name, v in names.items() if not name.startswith("__")})
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path.append(os.path.dirname(path))
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


def construct(kind: Any, problem: Any) -> Any:
    reseed()
    arguments = problem.get_init_inputs()
    reseed()
    with torch.no_grad():
        return kind(*arguments)


def solution_model(path: str, problem: Any, reference: Any, device: str) -> Any:
    """`reference` is the problem's model. As in KernelBench, it sees the problem's names."""
    sys.modules.setdefault("reference", problem)
    solution = run_file(path, vars(problem))
    if hasattr(solution, "ModelNew"):
        return construct(solution.ModelNew, problem).to(device)
    if solution.Model is problem.Model:
        raise AttributeError("it defines no class ModelNew")
    # Later benchmarks keep the class's name, copy the weights, and evaluate.
    model = construct(solution.Model, problem).to(device).eval()
    model.load_state_dict(reference.state_dict())
    reference.eval()
    return model


def entry_function(folder: str, paths: list[str], spec: dict[str, Any]) -> Any:
    """Of a FlashInfer-Bench solution whose sources lie in `folder`."""
    file, _, symbol = spec["entry_point"].partition("::")
    root = Path(folder)
    if spec["language"] not in ("cpp", "cuda"):
        sys.path += [str(root.parent), folder]
        module = ".".join([root.name, *Path(file).with_suffix("").parts])
        return getattr(importlib.import_module(module), symbol)
    host = [str(root / p) for p in paths if p.endswith((".cpp", ".cc", ".cxx", ".c"))]
    cuda = [str(root / p) for p in paths if p.endswith(".cu")]
    libraries = ["-lcuda", "-lcublas"] if cuda and torch.cuda.is_available() else []
    how = {"name": root.name, "extra_include_paths": [folder], "extra_ldflags": libraries}
    if spec.get("binding") == "torch":
        load = importlib.import_module("torch.utils.cpp_extension").load
        return getattr(
            load(sources=host + cuda, with_cuda=spec["language"] == "cuda", **how), symbol
        )
    built = importlib.import_module("tvm_ffi.cpp").build(
        cpp_files=host, cuda_files=cuda, build_directory=str(root.parent / "tvm-ffi"), **how
    )
    library = importlib.import_module("tvm_ffi").load_module(built)
    return lambda *arguments: getattr(library, symbol)(*arguments)


def returning(function: Any, inputs: list[Any], outputs: list[Any]) -> Any:
    """Of a function that is handed its outputs. The lists hold each tensor's axes and dtype."""

    def call(*arguments: Any) -> Any:
        tensors = [(t, axes) for t, (axes, _) in zip(arguments, inputs) if torch.is_tensor(t)]
        sizes = {axis: n for tensor, axes in tensors for axis, n in zip(axes, tensor.shape)}
        results = [
            tensors[0][0].new_empty([sizes.get(a, a) for a in axes], dtype=getattr(torch, dtype))
            for axes, dtype in outputs
        ]
        function(*arguments, *results)
        return tuple(results)

    return call
