"""KernelBench's and FlashInfer-Bench's files, and PyTorch's table of ops."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import command, not_run, passed, program, report, write

FEW = ["--backend", "cpu", "--jobs", "1", "--scale", "small", "--cases", "24"]

PROBLEM = """
    import torch

    class Model(torch.nn.Module):
        def __init__(self, width):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.randn(width))

        def forward(self, x):
            return x.relu() + self.bias

    def get_inputs():
        return [torch.rand(16, 20)]

    def get_init_inputs():
        return [20]
    """


def solution(forward, top=""):
    """Its weight has another name and shape, and is equal only by the seed."""
    return f"""
        import os, time
        {top}

        class ModelNew(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.row = torch.randn(width)[None]

            def forward(self, x):
                return {forward}
        """


def scopes(found):
    return {(finding["target"], finding["scope"]) for finding in found["findings"]}


def test_each_solution_of_a_folder_is_judged_whatever_the_others_do():
    solutions = {
        "a_spoils_torch": solution("x.clamp(min=0) + self.row", "torch.Tensor.abs = torch.neg"),
        "level 2/right": solution("(x + x.abs()) / 2 + self.row"),
        "no_relu": solution("x + self.row"),
        "whole_tiles": solution("x.relu() + self.row * (len(x) % 4 == 0)"),
        "broken": solution("x", "def"),
        "aborts": solution("x", "os.abort()"),
        "hangs": solution("x", "time.sleep(1000)"),
    }
    write({f"solutions/{name}.py": text for name, text in solutions.items()})
    write({f"problems/{name}.py": PROBLEM for name in solutions})
    write({"solutions/unpaired.py": solution("x"), "solutions/helper.py": "1 / 0"})
    saved = Path("solutions/level 2/right.py")
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    run = program("run", "solutions", "--against", "problems", *FEW, "--timeout", "0.5s")
    assert run.returncode == 1, run.stdout
    found = report()
    assert scopes(found) == {("no_relu", "within"), ("whole_tiles", "beyond")}
    assert "It lies beyond the problem's own shapes" in run.stdout
    assert passed(found, "level 2/right") == passed(found, "a_spoils_torch") == 48
    reasons = not_run(found)
    assert reasons.keys() == {"broken", "aborts", "hangs", "unpaired"}
    assert "does not build: SyntaxError" in reasons["broken"] and "Aborted" in reasons["aborts"]
    assert "hangs" in reasons["hangs"] and "has no unpaired.py" in reasons["unpaired"]

    finding = next(f for f in found["findings"] if f["target"] == "whole_tiles")
    assert "is code" in program("repro", "strideck-report.json", finding["id"], "-o", "r").stdout
    pair = ["solutions/whole_tiles.py", "--against", "problems/whole_tiles.py"]
    assert program("repro", "strideck-report.json", finding["id"], *pair, "-o", "r").returncode == 0
    shown = command(sys.executable, "r/repro.py", PYTHONPATH="")
    assert shown.returncode == 1 and "Traceback" not in shown.stdout


def test_an_axis_that_the_model_was_built_for_stays():
    problem = """
        import torch

        class Model(torch.nn.Module):
            def __init__(self, page):
                super().__init__()
                self.page = page

            def forward(self, pages):
                return pages.reshape(len(pages) * self.page, -1).sum(1)

        def get_inputs():
            return [torch.randn(6, 6, 5)]

        def get_init_inputs():
            return [6]
        """
    solution = """
        class ModelNew(Model):
            def forward(self, pages):
                return pages[:, : self.page].sum(2).flatten()
        """
    write({"problem.py": problem, "solution.py": solution})
    run = program("run", "solution.py", "--against", "problem.py", *FEW)
    assert run.returncode == 0, run.stdout
    assert "pages[pages_0, 6, pages_2]" in run.stdout


def test_a_width_from_which_the_model_worked_out_its_scale_stays():
    problem = """
        import torch

        class Model(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.width, self.scale = width, width**-0.5

            def forward(self, x):
                return x.sum(1) * self.scale

        def get_inputs():
            return [torch.randn(6, 20)]

        def get_init_inputs():
            return [20]
        """
    solution = """
        class ModelNew(Model):
            def forward(self, x):
                return x.sum(1) / max(x.shape[1], 1) ** 0.5
        """
    write({"problem.py": problem, "solution.py": solution})
    run = program("run", "solution.py", "--against", "problem.py", *FEW)
    assert run.returncode == 0 and "x[x_0, 20]" in run.stdout, run.stdout


def test_shapes_at_which_the_reference_is_too_costly_are_skipped_at_once():
    problem = """
        import torch

        class Model(torch.nn.Module):
            def forward(self, x):
                return (x[:, None] - x).abs().sum(1)

        def get_inputs():
            return [torch.randn(1 << 20, dtype=torch.bfloat16)]

        def get_init_inputs():
            return []
        """
    write({"problem.py": problem, "solution.py": "ModelNew = Model"})
    run = program("run", "solution.py", "--against", "problem.py", *FEW[:-2])
    assert "at the problem's own shapes, the reference is too costly" in run.stdout
    (own,) = (row for row in report()["coverage"] if row["op"] == "own")
    assert (own["dtype"], sum(own["skipped"].values())) == ("bf16", 1)
    assert {row["op"] for row in report()["coverage"] if row["passed"]} == {"other"}


def test_a_run_that_is_stopped_while_it_prepares_resumes_there():
    log = "open('loaded', 'a').write('{} ')"
    write({"problem.py": PROBLEM, "s/a.py": solution("x", log.format("a") + "; 1 / 0")})
    write({"s/b.py": solution("x", log.format("b") + "; time.sleep(1000)")})
    words = ["run", "s", "--against", "problem.py", *FEW, "--resume"]
    environment = {**os.environ, "STRIDECK_PYTHON": sys.executable}
    with subprocess.Popen([os.environ["STRIDECK"], *words], env=environment) as first:
        while first.poll() is None and not (
            os.path.exists("loaded") and "b" in Path("loaded").read_text()
        ):
            time.sleep(0.05)
        first.send_signal(signal.SIGTERM)
    write({"s/b.py": solution("x", log.format("b") + "; 1 / 0")})
    assert program(*words).returncode == 3
    assert Path("loaded").read_text() == "a b b "
    assert not_run(report()).keys() == {"a", "b"} and not list(Path().glob("*.journal*"))


DEFINITION = {
    "name": "bag_sum",
    "op_type": "embedding",
    "axes": {
        **{name: {"type": "var"} for name in ("bags", "ends", "count", "rows")},
        "width": {"type": "const", "value": 6},
    },
    "constraints": ["ends == bags + 1", "count == indptr[-1].item()"],
    "inputs": {
        "base": {"shape": ["bags", "width"], "dtype": "float32"},
        "table": {"shape": ["rows", "width"], "dtype": "float32"},
        "indptr": {"shape": ["ends"], "dtype": "int32"},
        "indices": {"shape": ["count"], "dtype": "int32"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"output": {"shape": ["bags", "width"], "dtype": "float32"}},
    "reference": """
import torch

def run(base, table, indptr, indices, scale):
    bags = [table[indices[a:b].long()].sum(0) for a, b in zip(indptr, indptr[1:])]
    return base * scale + torch.stack(bags)
""",
}
BAG_SUM = """
import torch
from .parts.bags import bag_of

def bag_sum(base, table, indptr, indices, scale, output):
    output.copy_({base} * scale).index_add_(0, bag_of(indptr), table[indices.long()])
"""
BAG_OF = "import torch\nbag_of = lambda p: torch.arange(len(p) - 1).repeat_interleave(p.diff())"


def bag_solution(base="base", path="parts/bags.py", **spec):
    return {
        "name": "mine",
        "definition": "bag_sum",
        "author": "me",
        "spec": {"language": "python", "entry_point": "main.py::bag_sum", **spec},
        "sources": [
            {"path": "main.py", "content": BAG_SUM.format(base=base)},
            {"path": path, "content": BAG_OF},
        ],
    }


def test_solutions_meet_their_definition_in_shards(tmp_path):
    solutions = {
        "right": bag_solution(),
        "strides": bag_solution(
            "base.as_strided(base.shape, (base.stride(0), min(base.stride(1), 1)))"
        ),
        "wrong": bag_solution("base * (len(base) < 3)"),
        "climbs": bag_solution(path="../../../../escaped.py"),
        "rooted": bag_solution(path=str(tmp_path / "escaped.py")),
    }
    write({f"solutions/{name}.json": found for name, found in solutions.items()})
    write({"definitions/embedding/bag_sum.json": DEFINITION})
    Path("solutions/right.json").write_text(json.dumps(solutions["right"]), "utf-16")
    for shard in ("1/2", "2/2"):
        run = program(
            "run",
            "solutions",
            "--against",
            "definitions",
            *FEW,
            "--shard",
            shard,
            "--size",
            "bags=1,2,3,9",
        )
        assert run.returncode == 0, run.stdout
    shards = ["strideck-report.1-of-2.json", "strideck-report.2-of-2.json"]
    assert program("merge", *shards).returncode == 1
    assert "had no shards" in program("merge", "--union", *shards).stdout
    found = report()
    assert scopes(found) == {("strides", "beyond"), ("wrong", "within")}
    assert passed(found, "right") == 24
    for name in ("climbs", "rooted"):
        assert "does not stay inside the build folder" in not_run(found)[name]
    assert not list(tmp_path.parent.rglob("escaped.py"))
    assert all(",against=definitions/embedding/" in f["replay"] for f in found["findings"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"axes": {"bags": {"type": "const"}}}, "axes.bags.value: expected a whole number"),
        (
            {"inputs": {"x": {"shape": ["n"], "dtype": "float32"}}},
            "inputs.x.shape: there is no axis",
        ),
        ({"constraints": ["bags =="]}, "constraints[0]: expected a Python expression"),
        ({"constraints": ["(yield)"]}, "constraints[0]: expected a Python expression"),
        ({"constraints": ["bags == 4 % 0"]}, "constraints[0]: it divides by 0"),
        ({"inputs": {"x; y": {}}}, "inputs.x; y: expected a name"),
    ],
)
def test_a_wrong_definition_is_named_with_its_place(change, message):
    from strideck._collections.definition import Definition
    from strideck._target import BadExample

    write({"d.json": {**DEFINITION, **change}})
    with pytest.raises(BadExample) as error:
        Definition(Path("d.json"))
    assert str(error.value).startswith(f"d.json: {message}")


def definition_with(*constraints):
    from strideck._collections.definition import Definition

    axes = {name: {"type": "var"} for name in "abcd"}
    inputs = {"x": {"shape": list(axes), "dtype": "float32"}}
    change = {"axes": axes, "inputs": inputs, "outputs": {}, "constraints": constraints}
    write({"d.json": {**DEFINITION, **change}})
    return Definition(Path("d.json"))


@pytest.mark.parametrize("text", ["a < 9 ** 9 ** 9", "a == f(b)", "\u00e2 * 2 <= b", "a in (b)"])
def test_only_plain_arithmetic_on_axes_is_told_to_the_engine(text):
    definition = definition_with(text, "c % 2 == 0")
    assert definition.requires == ["c % 2 == 0"] and definition.sizes == list("abcd")
    assert definition.point()["c"] % 2 == 0


def test_an_axis_that_is_a_product_divides_as_a_whole():
    definition = definition_with("a == b * c", "d == 1000 % a")
    a, b, c, d = definition.shapes_at(definition.point())["x"]
    assert a == b * c and d == 1000 % a


def test_sizes_that_divide_by_zero_or_give_a_negative_axis_are_passed_over():
    definition = definition_with("a == b - 5", "c % (b - 6) == 0")
    a, b, c, _ = definition.shapes_at(definition.point())["x"]
    assert a == b - 5 >= 0 and c % (b - 6) == 0


def test_the_table_of_ops_shows_a_fault_that_is_planted_in_torch():
    planted = """
        import torch
        real = torch.tanh

        def tanh(x):
            is_spoilt = x.dtype != torch.float64 and x.dim() == 2 and x.stride(1) > 1
            return real(x.as_strided(x.shape, (x.stride(0), 1)) if is_spoilt else x)

        torch.tanh = tanh
        """
    write({"site/sitecustomize.py": planted})
    # The epsilon of rms_norm is its dtype's, and the gradient of sgn is a lazy zero.
    ops = "tanh,nn.functional.rms_norm,sgn,arange,fft.fft"
    run = program("run", "opinfo", "--op", ops, *FEW, PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 1, run.stdout
    found = report()
    assert {(f["target"], f["cause"]) for f in found["findings"]} == {("opinfo/tanh", "strides")}
    assert passed(found, "opinfo/nn.functional.rms_norm") >= 48
    assert passed(found, "opinfo/sgn") == 24
    assert "grad_input" in found["run"]["descriptions"]["opinfo/sgn"]["outputs"]
    assert not_run(found) == {
        "opinfo/arange": "it takes no tensor",
        "opinfo/fft.fft": "complex128 tensors are not supported",
    }


@pytest.mark.parametrize(
    ("ops", "seed"),
    [
        ("div.trunc_rounding,nan_to_num,linalg.cross,linalg.pinv.hermitian,var,prod", "7"),
        ("logit,linalg.lu_factor,logdet,masked.prod,nn.functional.conv_transpose2d", "11"),
        ("nn.functional.max_unpool2d,masked.*prod,special.laguerre_polynomial_l", "23"),
        ("round.decimals_3,prod", "37"),
    ],
)
def test_the_table_of_ops_allows_for_narrow_dtypes_and_other_right_answers(ops, seed):
    options = ["--backend", "cpu", "--scale", "small", "--cases", "48", "--seed", seed]
    run = program("run", "opinfo", "--op", ops, *options)
    assert run.returncode == 0, run.stdout
    assert report()["summary"]["passed"] > len(ops.split(",")) * 48


# Each needs one of the allowances that SUITES.md lists for torch's own ops.
RIGHT_CASES = [
    (
        "div.trunc_rounding",
        "div_trunc_rounding_3-bf16-2-302920303030303030JH400000000010CXTRLN20wyr",
    ),
    ("geqrf", "geqrf-f32-1-1023211000000041000001010xE7000000000R4"),
    (
        "grid_sampler_2d",
        "grid_sampler_2d-f16-2-20111b11000202020202020EB90000000004054154254354454550vxj",
    ),
    ("grid_sampler_3d", "grid_sampler_3d-bf16-1-301111C83380ZZw20303030303030UWg000000000NYe"),
    ("grid_sampler_3d", "grid_sampler_3d-bf16-1-3011111111000303030303030MW5002000000BC1"),
    (
        "index_reduce.mean",
        "index_reduce_mean_2-f16-2-"
        "201mZZw20020602020202020Qyf00000000011AvVIy44054154254354454554650TEb",
    ),
    ("linalg.lu", "linalg_lu-f32-2-102363ZZw21100000008100000101010101010TS30000000002200vSb"),
    (
        "linalg.solve_ex",
        "linalg_solve_ex_4-f32-2-10410101010701010Fz21000000004104204304404504600zZq",
    ),
    ("masked.prod", "masked_prod_2-f16-2-2031300ZZw2x2zB2ZZw220202020SLf20000000010PEFNFz40AIg"),
    (
        "nn.functional.conv3d",
        "nn_functional_conv3d_3-bf16-2-30g200303030303030BKg00100000010PEFNFz411vJEwSK40IYs",
    ),
    (
        "nn.functional.grid_sample",
        "nn_functional_grid_sample_2-bf16-2-"
        "30111111000303030303030xFg00000000010UWWSPW111MARwUA10AL9",
    ),
    (
        "nn.functional.grid_sample",
        "nn_functional_grid_sample_2-f16-2-"
        "20111x211000202020202020Hx320000000010KUXxUB411JBLAWj0TAc",
    ),
    (
        "nn.functional.grid_sample",
        "nn_functional_grid_sample_2-f16-2-"
        "2011111100ZZw2202020202020FEb00000000010UWWSPW111MARwUA14054154254354454550FWh",
    ),
    (
        "nn.functional.multilabel_margin_loss",
        "nn_functional_multilabel_margin_loss_3-f32-2-"
        "101H40106100000002100000101010JF600000000010KFOUBx20vwl",
    ),
    (
        "nn.functional.poisson_nll_loss",
        "nn_functional_poisson_nll_loss-bf16-2-"
        "30c220ZZw2QwHWXZZy10303030303030yyb00000000013YQICAO44060JFh",
    ),
    ("special.i1", "special_i1-f32-1-10210101010ZDa200000000xX2"),
]


@pytest.mark.parametrize("op, case", RIGHT_CASES)
def test_a_case_of_the_table_that_rounding_alone_changes_outright_passes(op, case):
    run = program("replay", case, f"opinfo::{op}", "--backend", "cpu")
    assert run.returncode == 0, run.stdout


def test_any_points_of_a_grid_may_be_rounded_to_the_pixel_across_a_corner():
    planted = """
        import torch
        real = torch.grid_sampler

        def rounding(image, grid, *others):
            # The bounds come from runs of this same function, which must not know the answer.
            is_watched = "Eager" in str(torch.utils._python_dispatch._get_current_dispatch_mode())
            if grid.dtype != torch.float64 and not is_watched:
                grid = torch.where(grid < -0.0025, grid, 0)
            return real(image.double(), grid.double(), *others).to(image.dtype)

        torch.grid_sampler = rounding
        """
    write({"site/sitecustomize.py": planted})
    case = (
        "nn_functional_grid_sample_2-bf16-2-"
        "3011243400ZZw2303030303030GJg00000000010KUXxUB411JBLAWj4160PSd"
    )
    target = ["opinfo::nn.functional.grid_sample", "--backend", "cpu"]
    run = program("replay", case, *target, PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 0, run.stdout


def test_a_gradient_that_overflows_far_below_the_largest_value_is_a_finding():
    case = "nn_functional_soft_margin_loss_3-f32-1-101111010101010EOg300000000OLc"
    run = program("replay", case, "opinfo::nn.functional.soft_margin_loss", "--backend", "cpu")
    assert run.returncode == 1, run.stdout


def test_the_table_of_ops_lets_a_device_differ_where_torch_promises_nothing():
    planted = """
        import torch
        real_put, real_polynomial = torch.put, torch.special.hermite_polynomial_h

        def put(x, index, source, accumulate=False):
            if x.dtype != torch.float64 and index.numel() == source.numel():
                index, source = index.flatten().flip(0), source.flatten().flip(0)
            return real_put(x, index, source, accumulate)

        def polynomial(x, n):
            result = real_polynomial(x, n)
            if x.dtype == torch.float64:
                return result
            return (result + 0 * x).masked_fill(~torch.as_tensor(n).isfinite(), 7)

        def batch_norm(x, *others):
            result, *saved = real_norm(x, *others)
            if x.dtype == torch.float64 or saved[0].numel():
                return result, *saved
            return result, *(part.new_zeros(x.shape[1]) for part in saved)

        torch.put, torch.special.hermite_polynomial_h = put, polynomial
        real_norm, torch.native_batch_norm = torch.native_batch_norm, batch_norm
        """
    write({"site/sitecustomize.py": planted})
    ops = "put,special.hermite_polynomial_h,native_batch_norm"
    options = ["--op", ops, "--backend", "cpu", "--scale", "small", "--cases", "48"]
    run = program("run", "opinfo", *options, PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 0, run.stdout
    assert passed(report(), "opinfo/put") >= 48


def test_an_op_is_not_given_up_for_what_another_did_to_its_process():
    planted = """
        import os, torch
        real_cos, real_sin, ran = torch.cos, torch.sin, []

        def cos(x):
            ran.append("describe" in " ".join(__import__("traceback").format_stack()))
            return real_cos(x)

        torch.cos, torch.sin = cos, lambda x: os.abort() if any(ran) else real_sin(x)
        """
    write({"site/sitecustomize.py": planted})
    options = ["--op", "cos,sin,lu_unpack,linalg.ldl_solve", "--jobs", "1", *FEW]
    run = program("run", "opinfo", *options, PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 0 and not not_run(report()), run.stdout


def test_an_op_without_a_model_may_lose_its_margin_beside_large_values():
    planted = """
        import torch, traceback
        real = torch.nn.functional.multilabel_margin_loss

        def loss(x, target, **options):
            is_reference = any("reference" in frame.filename for frame in traceback.extract_stack())
            if x.dtype != torch.float16 or is_reference:  # the CPU has no kernel for f16
                return real(x, target, **options)
            return real(x.float(), target, **options).half() * (x.abs() < 4096).all()

        torch.nn.functional.multilabel_margin_loss = loss
        """
    write({"site/sitecustomize.py": planted})
    case = "nn_functional_multilabel_margin_loss_2-f16-2-"
    case += "202302060202020NC600000000010AvVIy44054154254354450IP1"
    target = "opinfo::nn.functional.multilabel_margin_loss"
    run = program("replay", case, target, "--backend", "cpu", PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 0, run.stdout


def test_atomic_additions_may_overflow_on_their_way_in_some_order():
    planted = """
        import torch, traceback
        real = torch.cummax

        def cummax(x, dim):
            is_reference = any("reference" in frame.filename for frame in traceback.extract_stack())
            if x.requires_grad and not is_reference:
                x = x.clone()
                x.register_hook(lambda g: g.where(g.abs() < 31_000, torch.inf))
            return real(x, dim)

        torch.cummax = cummax
        """
    write({"site/sitecustomize.py": planted})
    case = "cummax-f16-2-20x113ZZw22020206020OX50000000004054154254354450VGe"
    words = ["replay", case, "opinfo::cummax", "--backend", "cpu"]
    run = program(*words, PYTHONPATH=os.path.abspath("site"))
    assert run.returncode == 0 and "inf" in run.stdout, run.stdout
