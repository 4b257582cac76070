"""`compare` takes functions as people have them, and answers in their terms."""

import importlib.util
import operator
import os
import re
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest
import strideck
import torch

FEW = {"scale": "small", "cases": 12}
SCALE = 2.0


def failure_of(*arguments, **options):
    with pytest.raises(AssertionError) as failure:
        strideck.compare(*arguments, **{**FEW, **options})
    return failure.value


def program(*words):
    environment = {**os.environ, "STRIDECK_PYTHON": sys.executable}
    command = [os.environ["STRIDECK"], *words]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def as_a_notebook_cell(source, **environment):
    cell = textwrap.dedent(source)
    runner = (
        f"import linecache; source = {cell!r}\n"
        "linecache.cache['<cell>'] = (0, None, source.splitlines(True), '<cell>')\n"
        "exec(compile(source, '<cell>', 'exec'))"
    )
    run = subprocess.run(
        [sys.executable, "-c", runner], env={**os.environ, **environment}, capture_output=True
    )
    return run.returncode, (run.stdout + run.stderr).decode()


def test_a_failure_ends_with_torch_that_rebuilds_it_and_replays():
    factor = 3

    def kernel(x, weight):
        return x.as_strided(x.shape, (x.stride(0), min(x.stride(1), 1))) * weight * factor

    def reference(x, weight):
        return x * weight * factor

    example = torch.randn(4, 6), torch.randn(6, requires_grad=True)
    failure = failure_of(kernel, reference, example, cases=40, json="report.json")
    finding = failure.report["findings"][0]
    assert finding["target"].endswith("rebuilds_it_and_replays.kernel")
    names = {"torch": torch, "kernel": kernel}
    exec(str(failure).rpartition("as `kernel`:\n")[2], names)
    assert not torch.allclose(names["out"], reference(names["x"], names["weight"]))
    assert names["weight"].grad is not None

    assert program(*finding["replay"].split()[1:]).returncode == 1
    assert (
        program("repro", "report.json", finding["id"], finding["origin"], "-o", "r").returncode == 0
    )
    alone = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    repro = subprocess.run(
        [sys.executable, "r/repro.py"], env=alone, capture_output=True, text=True
    )
    assert "FAIL" in repro.stdout, repro.stderr


def scaled(x):
    return x * SCALE


def test_a_patched_setting_is_tested_as_it_is(monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3.0)
    assert strideck.compare(scaled, lambda x: 3 * x, (torch.randn(5),), **FEW)["summary"]["passed"]


def test_a_module_s_parameters_have_their_gradients_checked():
    class Affine(torch.nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + self.bias.detach() + 0 * self.bias

    failure = failure_of(Affine(6, 3), torch.nn.Linear(6, 3), (torch.randn(4, 6),), cases=3)
    assert {wrong["operand"] for wrong in failure.report["findings"][0]["mismatches"]} == {
        "grad_bias"
    }


def test_a_custom_op_is_called_through_torch_ops_with_its_memory_poisoned():
    @torch.library.custom_op("habits::negate", mutates_args=())
    def negate(x: torch.Tensor) -> torch.Tensor:
        out = x.new_empty(x.shape)
        out[:4] = -x[:4]
        return out

    failure = failure_of(torch.ops.habits.negate, torch.neg, (torch.randn(4),))
    finding = failure.report["findings"][0]
    assert (finding["target"], finding["symptom"]) == ("torch.ops.habits.negate", "unwritten")


def test_a_compiled_function_runs_compiled():
    def negating(graph, _):
        return lambda *inputs: [-result for result in graph(*inputs)]

    kernel = torch.compile(lambda x: x.tanh(), backend=negating, dynamic=True)
    report = strideck.compare(kernel, lambda x: -x.tanh(), (torch.randn(5),), dtype="f32", **FEW)
    assert report["summary"]["passed"] > 8


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_each_config_of_a_notebook_s_triton_kernel_is_run_and_named():
    status, said = as_a_notebook_cell(
        """
        import strideck, torch, triton, triton.language as tl

        @triton.autotune([triton.Config({"BLOCK": b}) for b in (16, 32, 64)], key=["n"])
        @triton.jit
        def negate(x, out, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + at, tl.load(x + at, at < n) * (-1 if BLOCK != 32 else 1), at < n)

        def kernel(x):
            out = torch.empty(len(x), dtype=x.dtype)
            negate[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x.contiguous(), out, len(x))
            return out

        strideck.compare(kernel, torch.neg, (torch.randn(9),), scale="small", cases=20, dtype="f32")
        """,
        TRITON_INTERPRET="1",
    )
    assert status == 1 and re.search(r'when autotune_config is "1: BLOCK=32', said), said


def test_numpy_arrays_nest_in_arguments_and_results():
    def reference(pair, options):
        return {"sum": pair[0] + pair[1] * options["gain"], "rest": [pair[0].max(-1)]}

    def kernel(pair, options):
        return {**reference(pair, options), "rest": [pair[0][:, :7].max(-1)]}

    example = {"pair": [np.random.randn(3, 5).astype("f4") for _ in "ab"], "options": {"gain": 0.5}}
    finding = failure_of(kernel, reference, example, cases=60).report["findings"][0]
    assert "pair_0" in finding["case"]["tensors"] and finding["cause"] == "size"


def test_jax_arrays_are_compared():
    jax = pytest.importorskip("jax")
    example = (jax.numpy.linspace(-2, 2, 12).reshape(3, 4),)

    def reference(x):
        return 1 / (1 + jax.numpy.exp(-x))

    report = strideck.compare(jax.nn.sigmoid, reference, example, scale="small", cases=4)
    assert report["summary"]["passed"] == 4


def test_a_description_can_be_pasted_back():
    def gather(table, ids, scale=2.0):
        return table[ids] * scale

    example = torch.randn(9, 4, requires_grad=True), torch.randint(9, (12,))
    first = strideck.compare(gather, gather, example, name="g", **FEW)["run"]["descriptions"]
    again = strideck.compare(gather, gather, example, name="g", **first["g"], **FEW)
    assert again["run"]["descriptions"] == first


def test_make_gives_an_input_its_values():
    def kernel(x, steps):
        return x * (steps % 2 == 0)

    inputs = {
        "x": ["n"],
        "steps": {"make": lambda rng, sizes: 2 * rng.integers(9, size=sizes["n"])},
    }
    example = torch.randn(6), torch.arange(6) * 2
    report = strideck.compare(kernel, lambda x, steps: x + 0 * steps, example, inputs=inputs, **FEW)
    assert report["summary"]["passed"] > 8


def test_a_target_with_an_example_runs_from_the_command_line(tmp_path):
    (tmp_path / "k.py").write_text(
        textwrap.dedent("""
        import strideck, torch

        @strideck.target(reference=lambda x: x.sum(-1), example=lambda: (torch.randn(4, 8),))
        def total(x):
            return x[:, :100].float().sum(-1).to(x.dtype)
        """)
    )
    passing = program("run", "k.py", "--scale", "small", "--cases", "30", "--size", "x_1=8,64")
    assert passing.returncode == 0 and "inferred x[x_0, x_1] -> out[x_0]" in passing.stdout
    failing = program("run", "k.py", "--scale", "small", "--cases", "60")
    assert failing.returncode == 1 and "passes at 100, fails at 101" in failing.stdout


def refuse(x):
    raise ValueError("not on a Tuesday")


@pytest.mark.parametrize(
    ("kernel", "reference", "options", "error", "words"),
    [
        (torch.neg, refuse, {}, ValueError, "the reference refuses the example(.|\n)*Tuesday"),
        (refuse, torch.neg, {}, ValueError, "the kernel refuses the example(.|\n)*Tuesday"),
        (torch.neg, torch.neg, {"tiem": "3s"}, ValueError, '"tiem": did you mean "time"'),
        (torch.neg, "gpu", {}, TypeError, "reference is 'gpu'"),
        (torch.neg, torch.neg, {"requires": ["y > 1"]}, RuntimeError, r"requires\[0\]"),
    ],
)
def test_a_bad_example_or_option_is_named(kernel, reference, options, error, words):
    with pytest.raises(error, match=words):
        strideck.compare(kernel, reference, (torch.randn(3),), **options)


def test_a_later_sweep_starts_warm_and_still_sees_a_changed_environment(monkeypatch):
    def kernel(x):
        with open("/proc/self/cmdline") as started_as:
            is_warm = started_as.read().endswith("warm\0")
        return x * float(os.environ["FACTOR"]) * is_warm

    example = (torch.randn(4, 6),)
    monkeypatch.setenv("FACTOR", "2")
    strideck.compare(kernel, lambda x: x * 2, example, **FEW)
    server = strideck._warm._server.process
    strideck.compare(kernel, lambda x: x * 2, example, **FEW)
    assert strideck._warm._server.process is server and server.poll() is None

    monkeypatch.setenv("FACTOR", "3")
    assert failure_of(kernel, lambda x: x * 2, example).report["findings"]
    assert server.poll() is not None


def test_the_compilers_that_are_kept_off_the_clock_still_have_their_names():
    for module, path in strideck._clock._COMPILERS + strideck._clock._TRIALS:
        if importlib.util.find_spec(module.partition(".")[0]):
            assert callable(operator.attrgetter(path)(importlib.import_module(module)))


def test_a_kernel_that_does_not_compile_is_skipped_with_the_compilers_reason():
    triton = pytest.importorskip("triton")
    from strideck._examples.refusals import reason
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def kernel(x):
        triton.language.store(x + triton.language.arange(0, 3), 0)

    with pytest.raises(triton.CompilationError) as raised:
        source = triton.compiler.ASTSource(kernel, {"x": "*fp32"})
        triton.compile(source, target=GPUTarget("cuda", 90, 32))
    assert "range must be a power of N" in reason(raised.value)


def test_a_backward_pass_stays_on_the_thread_whose_compiling_is_not_timed():
    def kernel(x):
        return x.tanh() * (1 + torch._C._is_multithreading_enabled())

    x = torch.randn(4, 6, requires_grad=True)
    report = strideck.compare(kernel, torch.tanh, (x,), scale="small", cases=20)
    assert report["summary"]["passed"] == 20


@pytest.mark.parametrize("wrong_from", [1 << 30, 20_000])
def test_long_cases_start_early_among_many_workers_and_change_no_result(wrong_from, tmp_path):
    calls = tmp_path / "calls"

    def kernel(x):
        with calls.open("a") as notes:
            print(len(x), file=notes)
        time.sleep(0.002 * (len(x) < 1000))
        return x.neg() * (1 + (len(x) >= wrong_from))

    def sweep(jobs):
        calls.write_text("")
        try:
            report = strideck.compare(kernel, torch.neg, (torch.randn(9),), jobs=jobs, **scales)
        except AssertionError as failure:
            report = failure.report
        return report["coverage"], [(f["id"], f["case"], f["cause"]) for f in report["findings"]]

    scales = {"scale": "small,long", "dtype": "f32"}
    alone, among_many = sweep(1), sweep(8)
    assert among_many == alone
    assert len(alone[1]) == (wrong_from == 20_000)
    if not alone[1]:  # some ran amid the small ones
        lengths = [int(line) for line in calls.read_text().split()]
        last_small = max(at for at, length in enumerate(lengths) if length == 33)
        assert max(lengths[:last_small]) > 20_000
