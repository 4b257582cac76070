"""`pytest --strideck`, on suites that know nothing of strideck."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import command, not_run, passed, program, report, write

TORCH_PACKAGE = {
    "fast/__init__.py": "from .ops import *",
    "fast/ops.py": """
        import functools, math, torch

        def rms_norm(x, weight, eps=1e-6):
            rstd = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + eps)
            return (x * rstd * weight).to(x.dtype), rstd

        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, weight):
                ctx.save_for_backward(x, weight)
                return x * weight

            @staticmethod
            def backward(ctx, grad):  # it leaves out all rows after the sixth
                x, weight = ctx.saved_tensors
                return grad * weight, (grad.float() * x)[:6].sum(0).to(x.dtype)

        class Norm(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(width))

            def forward(self, x):
                return rms_norm(x, self.weight)[0]

        class Project(torch.nn.Linear):
            def forward(self, x):
                return x @ self.weight.T + self.bias

        def dense(function):
            @functools.wraps(function)
            def wrapper(x, *args):
                return function(x.contiguous(), *args)
            return wrapper

        @dense
        def softmax(x, dim):
            return x.log_softmax(dim).exp()

        @torch.no_grad()
        def scores(q, k):
            return (q.float() @ k.float().T / math.sqrt(q.shape[1])).to(q.dtype)

        def add_into(x, y, out):
            out.copy_(x + y)

        def dropout(x, p):
            return x * (torch.rand_like(x) > p)

        def naive_relu(x):
            return x.clamp(min=0)

        def relu(x):
            return torch.empty_like(x).copy_(x.relu())

        def normalise(x):
            return x / x.max()

        def masked(x):
            return x.abs()

        def only_in_a_failing_test(x):
            return x + 1

        @torch.library.custom_op("fast::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x * 2

        class Running(torch.nn.Module):
            total = 0

            def forward(self, x):
                self.total = self.total + x.sum()
                return x + self.total
        """,
    "test_fast.py": """
        import unittest, numpy as np, pytest, torch, torch.nn.functional as F
        import fast
        from fast import Norm, Scale, rms_norm

        def scaled(x, w):
            return x * w

        class PlainNorm(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.gain = torch.nn.Parameter(torch.ones(width))

            def forward(self, x):
                return F.rms_norm(x, self.gain.shape, self.gain, 1e-6)

        def check(a, b):
            assert not ((a.float() - b.float()).abs() > 0.1).any()

        @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
        class TestNorms:
            def test_function(self, dtype):
                x, w = torch.randn(4, 12, dtype=dtype), torch.randn(12, dtype=dtype)
                x1, w1, x2, w2 = (t.clone().requires_grad_() for t in (x, w, x, w))
                ours, theirs = Scale.apply(x1, w1), scaled(x2, w2)
                check(ours, theirs)
                ours.sum().backward()
                theirs.sum().backward()

            def test_one_result_of_two(self, dtype):
                x, w = torch.randn(5, 12, dtype=dtype), torch.randn(12, dtype=dtype)
                wanted = F.rms_norm(x, (12,), w, 1e-5)
                got, _ = rms_norm(x, w, eps=1e-5)
                torch.testing.assert_close(got.float(), wanted.float(), atol=0.1, rtol=0.1)

            def test_module(self, dtype):
                x = torch.randn(5, 12, dtype=dtype)
                assert torch.allclose(Norm(12).to(dtype)(x), PlainNorm(12).to(dtype)(x), atol=0.1)

        class OldStyle(unittest.TestCase):
            def test_softmax(self):
                x = torch.randn(3, 9)
                got, wanted = fast.softmax(x, -1), torch.softmax(x, -1)
                np.testing.assert_allclose(got.numpy(), wanted.numpy(), atol=1e-6)

        def test_loaded_weights():
            ours, theirs, x = fast.Project(6, 3), torch.nn.Linear(6, 3), torch.randn(4, 6)
            theirs.load_state_dict(ours.state_dict())
            check(ours(x), theirs(x))

        def test_scores():
            q, k = torch.randn(6, 16), torch.randn(7, 16)
            check(fast.scores(q, k), q @ k.T * 16**-0.5)

        @pytest.fixture
        def pair():
            return torch.randn(6, 10), torch.randn(6, 10)

        def test_add_into(pair):
            out = torch.empty(6, 10)
            fast.add_into(*pair, out)
            assert torch.equal(out, pair[0] + pair[1])

        def test_dropout():
            assert (fast.dropout(torch.randn(20, 30), 0.5) == 0).any()

        def test_relu(pair):
            torch.testing.assert_close(fast.naive_relu(pair[0]), fast.relu(pair[0]))

        def test_a_number_from_the_data(pair):
            x = pair[0]
            check(fast.normalise(x), x / x.max().item())

        def test_that_they_differ():
            x = torch.rand(6, 10)
            assert not torch.allclose(fast.masked(x), x * 1.01)

        def test_custom_op(pair):
            check(torch.ops.fast.twice(pair[0]), pair[0] + pair[0])

        def test_state():
            running, x = fast.Running(), torch.rand(4, 7)
            assert not torch.allclose(running(x), running(x))

        @pytest.mark.xfail
        def test_fails(pair):
            check(fast.only_in_a_failing_test(pair[0]), pair[0])
        """,
    "pyproject.toml": """
        [tool.strideck]
        skip = "not tonight"
        scale = "small"
        cases = 24

        [tool.strideck."fast.Scale"]
        skip = false
        dtypes = ["f32"]

        [tool.strideck.fast.ops]
        scores.skip = false
        gone.skip = false
        """,
}

NUMPY_PACKAGE = {
    "kernels.py": """
        import numpy as np

        def double(x):  # it reads x as if dense
            return 2 * np.lib.stride_tricks.as_strided(x, strides=(x.strides[0], x.itemsize))

        def negate(x):
            negated = -x
            x[...] = negated
            return negated

        def count(x):
            return x.size

        def spectrum(x):
            return np.fft.fft(x)
        """,
    "test_kernels.py": """
        import numpy as np, pytest
        from kernels import count, double, negate

        def times(x, factor):
            return x * factor

        @pytest.mark.parametrize("rows", [3, 5, 7])
        def test_both(rows):
            x = np.random.default_rng(rows).normal(size=(rows, 8)).astype(np.float32)
            np.testing.assert_allclose(double(x), times(x, 2))
            np.testing.assert_allclose(negate(x.copy()), times(x, -1))
            assert count(x) == 8 * rows
        """,
    "pyproject.toml": """
        [tool.strideck]
        scale = "small"
        cases = 40

        [tool.strideck."kernels.negate"]
        overwrites = ["x"]
        """,
}


def run_pytest(*words):
    return command(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words)


def test_references_are_found_in_a_torch_suite_and_only_the_faulty_function_fails():
    write(TORCH_PACKAGE)
    run = run_pytest("--strideck=fast", "--strideck-json", "out/a report.json")
    assert run.returncode == 1, run.stdout
    assert dict(re.findall(r"^fast\.ops\.(\w+): .*\n  reference: (.*)", run.stdout, re.M)) == {
        "Scale": "test_fast.scaled",
        "Norm": "test_fast.PlainNorm",
        "Project": "torch.nn.modules.linear.Linear",
        "rms_norm": "torch.nn.functional.rms_norm",
        "softmax": "torch.softmax",
        "scores": "the test's expression of T, matmul, mul",
        "add_into": "Tensor.add",
        "twice": "Tensor.add",
        "relu": "fast.ops.naive_relu",
        "dropout": "none",
        "masked": "none",
        "normalise": "none (a test compares it with something, but it may take numbers that the "
        "test read from the data)",
    }
    found = report("out/a report.json")
    assert {(f["target"], f["mismatches"][0]["operand"]) for f in found["findings"]} == {
        ("fast.ops.Scale", "grad_weight")
    }
    assert passed(found, "fast.ops.scores") == 24
    # The test worked its scale out from the width, so no case may have another.
    assert found["run"]["descriptions"]["fast.ops.scores"]["inputs"]["q"]["shape"] == ["q_0", 16]
    assert "keeps state" in not_run(found)["fast.ops.Running"]
    assert not_run(found)["fast.ops.naive_relu"] == "it is the reference of fast.ops.relu"
    assert not_run(found)["fast.ops.relu"] == "not tonight"
    assert "only_in_a_failing_test" not in run.stdout
    assert "options for fast.ops.gone, which no test called" in run.stdout


def test_a_reference_whose_backward_pass_runs_it_again_keeps_the_case_s_weights():
    kernels = """
        import torch

        class Project(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x).tanh()
        """
    tests = """
        import torch, kernels
        from torch.utils.checkpoint import checkpoint

        class Checkpointed(torch.nn.Linear):
            def forward(self, x):
                run = super().forward
                return checkpoint(lambda x: run(x).tanh(), x, use_reentrant=False)

        def test_both():
            ours, theirs = kernels.Project(6, 3), Checkpointed(6, 3)
            ours.load_state_dict(theirs.state_dict())
            x = torch.randn(4, 6, requires_grad=True)
            got, wanted = ours(x), theirs(x)
            torch.testing.assert_close(got, wanted)
            (got + wanted).sum().backward()
        """
    options = '[tool.strideck]\nscale = "small"\ncases = 24'
    write({"kernels.py": kernels, "test_kernels.py": tests, "pyproject.toml": options})
    run = run_pytest("--strideck=kernels", "--strideck-json=found.json")
    assert run.returncode == 0 and "reference: test_kernels.Checkpointed" in run.stdout, run.stdout
    found = report("found.json")
    assert passed(found, "kernels.Project") == 24
    assert "grad_weight" in found["run"]["descriptions"]["kernels.Project"]["outputs"]


def test_it_works_with_xdist_junit_and_a_baseline():
    write(NUMPY_PACKAGE)
    run = run_pytest("--strideck=kernels", "-n2", "--junitxml=j.xml", "--strideck-json=first.json")
    assert run.returncode == 1, run.stdout
    first = report("first.json")
    assert {(f["target"], f["cause"], f["status"]) for f in first["findings"]} == {
        ("kernels.double", "strides", "new")
    }
    assert [target["name"] for target in first["run"]["targets"]].count("kernels.double") == 1
    cases = ElementTree.parse("j.xml").iter("testcase")
    outcomes = {c.get("name"): [part.tag for part in c if part.tag != "properties"] for c in cases}
    assert outcomes["kernels.double"] == ["failure"]
    headline = next(ElementTree.parse("j.xml").iter("failure")).text.splitlines()[0]
    assert headline == f"kernels.double: {first['findings'][0]['message']}"
    assert outcomes["kernels.negate"] == outcomes["test_both[3]"] == []
    assert outcomes["kernels.count"] == ["skipped"]
    finding = first["findings"][0]
    assert program("replay", finding["case"]["id"], finding["origin"]).returncode == 1

    again = ["--strideck=kernels", "--strideck-baseline=first.json", "--strideck-json=next.json"]
    assert run_pytest(*again, "--strideck-time=0.2s").returncode == 0
    assert {f["status"] for f in report("next.json")["findings"]} == {"known"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_stopped_keeps_what_it_has_found(stop):
    endless = NUMPY_PACKAGE["pyproject.toml"] + 'cases = 100_000_000\ntime = "10m"'
    write({**NUMPY_PACKAGE, "pyproject.toml": endless})
    words = [sys.executable, "-m", "pytest", "--strideck=kernels", "--strideck-json=r.json"]
    words = ["env", "--default-signal", *words]  # a shell's background job ignores SIGINT
    journal = Path("r.json.journal")
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, start_new_session=True) as run:
        while run.poll() is None and not (journal.exists() and report(journal)["findings"]):
            time.sleep(0.05)
        while run.poll() is None and not any(Path("cache").rglob("sweep2/report.json.journal")):
            time.sleep(0.05)
        os.killpg(run.pid, stop)
        said = run.stdout.read()
    kept = report("r.json" if stop == signal.SIGINT else journal)
    assert not kept["run"]["complete"]
    (finding,) = kept["findings"]
    assert program("replay", finding["case"]["id"], finding["origin"]).returncode == 1
    if stop == signal.SIGINT:
        assert run.returncode == pytest.ExitCode.INTERRUPTED and not journal.exists()
        assert "kernels.double: 1 finding" in said and "in full: the run was stopped" in said
    else:
        assert not_run(kept)["kernels.negate"] == "the run was stopped"


def test_a_function_that_cannot_be_swept_is_a_skip_unless_its_options_are_why():
    test = """
        import numpy as np, kernels

        def test_shapes():
            x = np.arange(12.0).reshape(3, 4)
            assert kernels.spectrum(x).shape == kernels.double(x).shape
        """
    table = '[tool.strideck]\ncases = 4\n[tool.strideck."kernels.double"]\noverwrites = ["y"]'
    write({**NUMPY_PACKAGE, "test_kernels.py": test, "pyproject.toml": table})
    run = run_pytest("--strideck=kernels")
    assert re.findall(r"^FAILED strideck::(\S+)", run.stdout, re.M) == ["kernels.double"]
    assert "kernels.spectrum: not swept: complex" in run.stdout


def test_a_shared_setting_and_a_dataclass_do_not_hide_the_reference():
    module = """
        import dataclasses, torch

        @dataclasses.dataclass
        class Output:
            count: None
            values: torch.Tensor

        def leaky(x, slope):
            return Output(None, torch.where(x > 0, x, x * slope))
        """
    test = """
        import torch, kernels

        def test_leaky():
            x = torch.randn(torch.randint(4, 5, ()).item(), 9)
            ours, theirs = kernels.leaky(x, 0.25), torch.nn.functional.leaky_relu(x, 0.25)
            torch.testing.assert_close(ours.values, theirs)
        """
    settings = '[tool.strideck]\nscale = "small"\ncases = 20'
    write({"kernels.py": module, "test_it.py": test, "pyproject.toml": settings})
    run = run_pytest("--strideck=kernels")
    assert "no findings in 20 cases\n  reference: torch.nn.functional.leaky_relu" in run.stdout


def test_examples_that_the_time_did_not_reach_are_listed_together():
    test = """
        import pytest, torch, kernels

        @pytest.mark.parametrize("rank", [1, 2, 3])
        def test_negate(rank):
            x = torch.randn([5, 6, 7][:rank])
            torch.testing.assert_close(kernels.negate(x), torch.neg(x))
        """
    write({"kernels.py": "def negate(x):\n    return -x", "test_it.py": test})
    write({"pyproject.toml": "[tool.strideck]\njobs = 1"})
    run = run_pytest("--strideck=kernels", "--strideck-time", "0.000001s")
    assert "negate_2, negate_3: not run: the sweep ended before its turn" in run.stdout


def test_skips_are_not_counted_as_cases_and_their_reasons_are_given():
    module = """
        def negate(x):
            if x.dim() and x.shape[-1] > 40:
                raise NotImplementedError("too wide")
            return -x
        """
    test = """
        import torch, kernels

        def test_negate():
            x = torch.randn(4, 9)
            torch.testing.assert_close(kernels.negate(x), torch.neg(x))
        """
    write({"kernels.py": module, "test_it.py": test})
    for cases in (60, 1):
        write({"pyproject.toml": f'[tool.strideck]\nscale = "small"\ncases = {cases}'})
        run = run_pytest("--strideck=kernels", "--strideck-json", "r.json")
        counts = report("r.json")["summary"]
        assert f"no findings in {counts['passed']} case" in run.stdout
        if cases == 1:
            assert re.search(r"no case was checked in \w+, \w+\n", run.stdout)
        else:
            assert re.search(rf" {counts['skipped']} skipped: declined: .*too wide", run.stdout)


def test_a_gradient_that_the_kernel_does_not_give_is_named_and_not_checked():
    test = """
        import torch, kernels

        def test_distil():
            pupil, teacher = (torch.randn(4, 9, requires_grad=True) for _ in range(2))
            ours, theirs = kernels.distil(pupil, teacher), (pupil - teacher).square()
            torch.testing.assert_close(ours, theirs)
            ours.sum().backward()
            theirs.sum().backward()
        """
    module = "def distil(pupil, _teacher):\n    return (pupil - _teacher.detach()) ** 2"
    settings = '[tool.strideck]\nscale = "small"\ncases = 20\noverwrites = ["_teacher"]'
    write({"kernels.py": module, "test_it.py": test, "pyproject.toml": settings})
    run = run_pytest("--strideck=kernels")
    assert "kernels.distil: no findings in 20 cases" in run.stdout
    assert "it gives no gradient for p_teacher, so none was checked" in run.stdout


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_checking_a_call_does_not_count_against_the_timeout_of_its_test(method):
    test = """
        import time, numpy as np, pytest, kernels

        calls = []

        def slow_the_second_time(x):
            time.sleep(3 * len(calls))
            calls.append(x)
            return -x

        @pytest.fixture
        def hangs_afterwards():
            yield
            time.sleep(60)

        def test_negate(hangs_afterwards):
            x = np.arange(12.0).reshape(3, 4)
            np.testing.assert_allclose(kernels.negate(x.copy()), slow_the_second_time(x))
        """
    write(
        {**NUMPY_PACKAGE, "test_kernels.py": test, "pyproject.toml": "[tool.strideck]\nskip = true"}
    )
    run = run_pytest("--strideck=kernels", "--timeout=2", f"--timeout-method={method}")
    assert "INTERNALERROR" not in run.stdout and "time.sleep(60)" in run.stdout


def test_a_setting_that_both_modules_hold_pins_no_extent():
    module = """
        import torch

        class Sums(torch.nn.Module):
            def __init__(self, chunk):
                super().__init__()
                self.chunk = chunk

            def forward(self, x):
                return torch.cat([part.sum(-1) for part in x.split(self.chunk)])
    """
    test = """
        import torch, chunked

        class Plain(torch.nn.Module):
            def __init__(self, chunk):
                super().__init__()
                self.chunk = chunk

            def forward(self, x):
                return x.sum(-1)

        def test_sums():
            x = torch.randn(16, 5)
            torch.testing.assert_close(chunked.Sums(8)(x), Plain(8)(x))
    """
    settings = '[tool.strideck]\nscale = "small"\ncases = 20'
    write({"chunked.py": module, "test_it.py": test, "pyproject.toml": settings})
    run = run_pytest("--strideck=chunked", "--strideck-json=strideck-report.json")
    assert run.returncode == 0, run.stdout
    assert report()["run"]["descriptions"]["chunked.Sums"]["inputs"]["x"]["shape"] == ["x_0", "x_1"]


def test_without_the_flag_nothing_is_watched_or_loaded():
    test = """
        import sys

        def test_alone():
            assert sys.getprofile() is None
            assert "strideck._suites.plugin" in sys.modules
            assert not {"strideck._suites.session", "numpy", "torch"} & sys.modules.keys()
        """
    write({"test_alone.py": test, "pyproject.toml": "[tool.strideck]\nnonsense = 1"})
    run = run_pytest()
    assert run.returncode == 0 and "strideck" not in run.stdout


def test_a_module_that_no_test_calls_is_no_pass():
    write(NUMPY_PACKAGE)
    run = run_pytest("--strideck=kernel")
    assert run.returncode == 1 and "no passing test called one with a tensor" in run.stdout


@pytest.mark.parametrize(
    ("words", "table", "message"),
    [
        (["--strideck=src/ops"], "", "is no dotted name"),
        (["--strideck-time=soon"], "", "--strideck-time"),
        (["--strideck-baseline=none.json"], "", "none.json: No such file"),
        ([], '[tool.strideck."a.b"]\noverwrite = ["x"]', 'did you mean "overwrites"'),
        ([], "tool.strideck = 3", "tool.strideck: expected a table"),
    ],
)
def test_a_wrong_option_is_refused_before_the_tests_run(words, table, message):
    write({**NUMPY_PACKAGE, "pyproject.toml": table})
    run = run_pytest("--strideck=kernels", *words)
    assert run.returncode == pytest.ExitCode.USAGE_ERROR and message in run.stdout
