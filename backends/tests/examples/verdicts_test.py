"""Right kernels pass, and wrong ones are found, with no tolerance given."""

import ctypes
import dataclasses
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
import strideck
import torch
import torch.nn.functional as F
from strideck import _abi
from strideck._examples.fft import AxisByAxis
from strideck._examples.spread import Spread

FEW = {"scale": "small", "cases": 60}


def data(*shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(dtype).requires_grad_()


def findings_of(*arguments, **options):
    with pytest.raises(AssertionError) as failure:
        strideck.compare(*arguments, **{**FEW, **options})
    return failure.value.report["findings"]


def wrong_operands(findings):
    return {wrong["operand"] for finding in findings for wrong in finding["mismatches"]}


def attention(q, k, v):
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


class Flash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, error):
        scores = q.float() @ k.float().mT * q.shape[-1] ** -0.5
        lse = scores.logsumexp(-1, keepdim=True)
        out = ((scores - lse).exp().to(v.dtype).float() @ v.float()).to(q.dtype)
        ctx.kept = q.float(), k.float(), v.float(), out.float(), lse, error
        return out

    @staticmethod
    def backward(ctx, grad):
        (q, k, v, out, lse, error), dtype, do = ctx.kept, grad.dtype, grad.float()
        p = (q @ k.mT * q.shape[-1] ** -0.5 - lse).exp()
        ds = (p * (do @ v.mT - (do * out).sum(-1, keepdim=True))).to(dtype).float()
        ds = ds * q.shape[-1] ** -0.5
        dv = p.to(dtype).float().mT @ do * error
        return (ds @ k).to(dtype), (ds.mT @ q).to(dtype), dv.to(dtype), None


def test_a_flash_backward_pass_is_right():
    example = [data(2, 12, 8) for _ in "qkv"]
    report = strideck.compare(lambda q, k, v: Flash.apply(q, k, v, 1), attention, example, **FEW)
    assert report["summary"]["passed"] > 40


def test_two_percent_in_one_bf16_gradient_is_found():
    example = [data(2, 24, 16) for _ in "qkv"]
    found = findings_of(
        lambda q, k, v: Flash.apply(q, k, v, 1.02), attention, example, dtype="bf16"
    )
    assert wrong_operands(found) == {"grad_v"}


def tf32_product(a, b):
    def cut(t):
        return (t.contiguous().view(torch.int32) & -(1 << 13)).view(torch.float32)

    return cut(a) @ cut(b)


def test_tf32_is_allowed_and_said_unless_math_is_strict():
    example, options = (torch.randn(9, 20), torch.randn(20, 7)), {"dtype": "f32", "nan": False}
    report = strideck.compare(tf32_product, torch.matmul, example, **FEW, **options)
    assert "TF32" in report["run"]["targets"][0]["note"]
    assert findings_of(tf32_product, torch.matmul, example, math="strict", cases=5, **options)


class DoubleAndSquare(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, fault):
        ctx.set_materialize_grads(fault != "forgets None")
        ctx.x, ctx.fault = x.detach().clone(), fault
        return 2 * x, x * x

    @staticmethod
    def backward(ctx, first, second):
        if ctx.fault == "reads it dense":
            first = (
                first.as_strided(first.shape, (1, 1)) if 0 in first.stride() else first.contiguous()
            )
        total = 2 * first.float() + 2 * ctx.x.float() * second.float()
        if ctx.fault == "reuses it":
            second.as_strided((min(second.numel(), 1),), (1,)).fill_(7)
        return total.to(ctx.x.dtype), None


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [("forgets None", "error"), ("reads it dense", "wrong_value"), ("reuses it", "input_changed")],
)
def test_incoming_gradients_come_alone_and_expanded_and_must_survive(fault, symptom):
    def kernel(x):
        return DoubleAndSquare.apply(x, fault)

    found = findings_of(kernel, lambda x: (2 * x, x * x), (data(4, 6),), cases=150, dtype="f32")
    assert symptom in {finding["symptom"] for finding in found}


def test_an_input_that_overwrites_names_may_change():
    def kernel(x):
        return x.mul_(2)

    assert findings_of(kernel, lambda x: 2 * x, (torch.randn(4, 6),), cases=3)
    strideck.compare(kernel, lambda x: 2 * x, (torch.randn(4, 6),), overwrites=["x"], **FEW)


@pytest.mark.parametrize(("extra", "symptom"), [(-1, "unwritten"), (1, "stray_write")])
def test_memory_that_the_wrapper_allocates_is_poisoned_and_guarded(extra, symptom):
    def kernel(x):
        out = torch.empty_like(x, memory_format=torch.contiguous_format)
        count = len(x) + extra * (len(x) > 4)
        out.as_strided((count,), (1,)).copy_(F.pad(-x, (0, 1))[:count])
        return out

    assert findings_of(kernel, torch.neg, (torch.randn(4),))[0]["symptom"] == symptom


def test_any_pick_among_equals_passes_and_any_split_of_its_gradient():
    def last_maximum(x):
        return x.amax(-1), x.shape[-1] - 1 - x.flip(-1).argmax(-1)

    strideck.compare(last_maximum, lambda x: tuple(x.max(-1)), (data(4, 9),), **FEW)


def test_exact_holds_the_order_of_rounding():
    def fused(x, w):
        return (x.float() * 3 * w.float()).to(x.dtype)

    example = torch.randn(4, 9).bfloat16(), torch.randn(9).bfloat16()
    assert findings_of(fused, lambda x, w: x * 3 * w, example, exact=True, cases=5)
    strideck.compare(
        lambda x, w: (x * w).sum(-1), lambda x, w: (x * w).sum(-1), example, exact=True, **FEW
    )


def test_the_width_of_an_index_is_named_as_the_cause():
    def kernel(table, ids):
        return table[ids.long() * (ids.dtype == torch.int64)]

    example = torch.randn(9, 4), torch.randint(9, (12,))
    (found,) = findings_of(kernel, lambda table, ids: table[ids.long()], example, dtype="f32")
    assert (found["cause"], found["operand"]) == ("argument", "ids") and "i32" in found["message"]


def test_a_kernel_that_crashes_during_inference_is_a_finding():
    def kernel(x):
        return os.abort() if x.dtype == torch.float16 else -x

    found = findings_of(kernel, torch.neg, (torch.randn(5),), cases=3)
    assert found[0]["symptom"] == "crash" and found[0]["case"]["dtype"] == "f16"


def test_refusals_are_skips_with_advice():
    def kernel(x):
        if float(x.nan_to_num().abs().max()) > 1:
            raise ValueError(f"{len(x)} values are not all within 1")
        return -x

    example = (torch.tensor([0.5, -0.25, 0.125]),)
    report = strideck.compare(kernel, torch.neg, example, inputs={"x": {"quantiles": None}}, **FEW)
    assert "ValueError: N values" in report["run"]["targets"][0]["warning"]


def test_what_is_overwritten_may_be_an_operand_of_only_some_examples():
    class Halves(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x / 2, x / 4

        @staticmethod
        def backward(ctx, first, second):
            total = first / 2 + second / 4
            for gradient in (g for g in (first, second) if g.is_contiguous()):
                gradient.zero_()
            return total

    call = lambda x: Halves.apply(x), lambda x: (x / 2, x / 4)
    examples = (torch.randn(5, 3),), (torch.randn(7, requires_grad=True),)
    assert findings_of(*call, *examples, **FEW)[0]["symptom"] == "input_changed"
    report = strideck.compare(*call, *examples, overwrites=["grad_out"], **FEW)
    assert report["summary"]["passed"] == 120


def test_a_reference_that_is_costly_at_any_size_gets_few_cases():
    def reference(x):
        table = torch.ones(1 << 12, 1 << 8) @ torch.ones(1 << 8, 1 << 10)
        return -x * (table[0, 0] / 256)

    report = strideck.compare(torch.neg, reference, (torch.randn(5),), scale="small")
    assert 3 <= report["summary"]["passed"] < 8
    assert "its reference is costly" in str(report["run"]["targets"][0])


def test_a_reference_that_wants_terabytes_only_limits_the_sizes():
    def reference(x):
        return -x + 0 * torch.zeros(len(x) ** 4 if len(x) > 600 else 1).sum()

    report = strideck.compare(
        torch.neg, reference, (torch.randn(5),), scale="small,long", cases=200
    )
    assert report["summary"]["passed"] > 50


@pytest.mark.parametrize("reference", [None, "cpu"])
def test_a_kernel_can_be_its_own_reference(reference):
    def kernel(x):
        return x.as_strided(x.shape, (x.stride(0), min(x.stride(1), 1))).tanh()

    assert findings_of(kernel, reference, (torch.randn(4, 6),))[0]["cause"] == "strides"


def test_with_no_reference_terms_that_cancel_may_round_otherwise_in_another_layout():
    def attention(q, k, v):
        scores = q @ k.mT if k.is_contiguous() else q.flip(-1) @ k.flip(-1).mT
        return scores.softmax(-1) @ v

    example = tuple(torch.randn(3, 12, 16, requires_grad=True) for _ in "qkv")
    report = strideck.compare(attention, None, example, scale="small", cases=600, dtype="f32")
    assert report["summary"]["passed"] > 500


def test_with_no_reference_a_result_that_varies_is_not_taken_for_rounding():
    calls = itertools.count()

    def kernel(x):
        return x.tanh() * (1 + next(calls) % 7 / 100 * (len(x) > 8))

    assert findings_of(kernel, None, (torch.randn(4, 6),), scale="small", dtype="f32")


@pytest.fixture
def engine():
    library = Path(os.environ["STRIDECK"]).with_name("libstrideck.so")
    _abi.engine = ctypes.CDLL(library)


@pytest.mark.parametrize("by_value", [False, True])
def test_noise_reaches_each_element_of_a_view_by_its_own_size(engine, by_value):
    from strideck._examples.perturb import Dice

    base = np.full((40, 6, 50), 0.7)
    sizes = np.array([[1e-3], [0], [np.inf]])
    Dice(1, gain=2, by_value=by_value).shift(base[:, ::2].transpose(2, 1, 0), sizes)
    moved = base[:, 0] - 0.7
    assert (base[:, 1:] == 0.7).all() and 0 < abs(moved).min() <= abs(moved).max() <= 2e-3
    assert len(np.unique(moved)) == (1 if by_value else moved.size)
    assert by_value or moved.std() == pytest.approx(2e-3 / 3**0.5, rel=0.05)


def test_noise_rounds_within_a_unit_and_keeps_the_range(engine):
    from strideck._examples.perturb import Dice
    from strideck._examples.rounding import PRECISIONS

    half, values = PRECISIONS["f16"], np.array([0.3, 0, 1e-9, -1e5, np.nan])
    Dice(1, gain=1, by_value=True).round(values, half, half.largest, 1)
    assert 0 < abs(values[0] / 0.3 - 1) <= 2**-11
    np.testing.assert_array_equal(values[1:], [0, 0, -np.inf, np.nan])


def test_a_fused_op_that_copies_its_operand_is_rounded_as_data(engine):
    from strideck._examples.noise import Noise
    from strideck._examples.rounding import Rounding

    grad = torch.randn(3, 2, 3, dtype=torch.float64)
    want = torch.ops.aten.unfold_backward(grad, [5, 2], 0, 3, 1)
    with Noise(Rounding.of(["f16"], {}), 1, 1) as noise:
        noise.take([grad])
        error = (torch.ops.aten.unfold_backward(grad, [5, 2], 0, 3, 1) - want).numpy()
    assert 2**-13 < abs(error).max() < 2**-6


def test_a_transform_of_torch_may_overflow_before_it_is_scaled(engine):
    from strideck._examples.eager_noise import EagerNoise
    from strideck._examples.rounding import Rounding

    x = torch.tensor([[514.0], [5.0]], dtype=torch.float64).expand(2, 65)
    with EagerNoise(Rounding.of(["f16"], {}), 1, 1) as noise:
        noise.take([x])
        result = torch.fft.irfft(x)
    assert result[0].isnan().all() and result[1].isfinite().all()


def test_a_result_is_free_only_where_a_part_of_it_overflows(engine):
    from strideck._examples.noise import Noise
    from strideck._examples.rounding import Rounding

    x = torch.tensor([[1e30, 1e30, 0], [1e18, 1e18, 0]], dtype=torch.float64)
    y = torch.tensor([1e15, -1e15, 1], dtype=torch.float64)
    with Noise(Rounding.of(["f32"], {}), 1, 1) as noise:
        noise.take([x, y])
        results = x.prod(1), x @ y
        past_f64 = x[:, [0] * 12 + [2]].prod(1)
    assert [result.isnan().tolist() for result in results] == [[True, False]] * 2
    assert past_f64.isnan().all()


def written_out_layer_norm(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


class FusedLayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        centred = x - x.mean(-1, keepdim=True)
        ctx.r = (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
        ctx.unit = centred * ctx.r
        return ctx.unit.clone()

    @staticmethod
    def backward(ctx, grad):
        along = (grad * ctx.unit).mean(-1, keepdim=True)
        return ctx.r * (grad - grad.mean(-1, keepdim=True) - ctx.unit * along)


def test_a_backward_pass_in_closed_form_need_not_cancel_the_error_of_its_mean():
    def near_a_level(rng, sizes):
        return 150 + rng.normal(size=(sizes["rows"], sizes["n"]))

    options = {"inputs": {"x": {"shape": ["rows", "n"], "make": near_a_level}}, "sizes": {"n": [2]}}
    example = (data(4, 2, dtype=torch.float32),)
    report = strideck.compare(
        FusedLayerNorm.apply, written_out_layer_norm, example, dtype="f32", **options, **FEW
    )
    assert report["summary"]["passed"] > 40


class EagerGradient(torch.autograd.Function):
    """As fused losses do, it stores the gradient in the forward pass, and scales it later."""

    @staticmethod
    def forward(ctx, x):
        ctx.slope = (x.float().softmax(-1) / 64).to(x.dtype)
        return (x.float().logsumexp(-1).sum() / 64).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        return ctx.slope * grad


def test_a_gradient_may_be_stored_before_the_incoming_one_scales_it():
    options = {"inputs": {"grad_out": {"make": lambda rng, sizes: 100.0}}, "dtype": "f16"}
    report = strideck.compare(
        EagerGradient.apply, lambda x: x.logsumexp(-1).sum() / 64, (data(4, 64),), **options, **FEW
    )
    assert report["summary"]["passed"] > 40


def test_a_block_of_zeros_is_one_fault_whichever_data_holds_it():
    def scaled(x, least):
        blocks = x.float().unflatten(-1, (-1, 128))
        return (blocks / blocks.abs().amax(-1, keepdim=True).clamp(min=least)).flatten(-2)

    example = (torch.randn(4, 512),)
    options = {"dtype": "f32", "cases": 400, "nan": False}
    found = findings_of(lambda x: scaled(x, 0), lambda x: scaled(x, 1e-30), example, **options)
    assert [finding["cause"] for finding in found] == ["special_value"]


def test_a_chunked_scan_may_take_its_decays_from_a_running_sum():
    def recurrent(x, g):
        states, decays = [x[0]], g.exp()
        for step in range(1, len(x)):
            states.append(states[-1] * decays[step] + x[step])
        return torch.stack(states)

    def chunked(x, g):
        total = g.cumsum(0).T
        between = (total[:, :, None] - total[:, None]).clamp(max=0).exp().tril()
        return (between * x.T[:, None]).sum(-1).T

    example = torch.randn(64, 8), -torch.rand(64, 8)
    options = {
        "inputs": {"g": {"make": lambda rng, _: -rng.uniform(1, 3, (64, 8))}},
        "sizes": {"x_0": [64], "x_1": [8]},
        "dtype": "f32",
        "scale": "small",
        "cases": 12,
        "nan": False,
    }
    strideck.compare(chunked, recurrent, example, **options)
    with pytest.raises(AssertionError, match="wrong_value"):
        strideck.compare(lambda x, g: chunked(x, g * 1.001), recurrent, example, **options)


def test_a_nan_that_an_empty_sum_hides_may_show_in_another_order_of_the_products():
    example = torch.randn(5, 4), torch.randn(6, 4), torch.randn(6, 3)
    options = {"dtype": "f32", "scale": "small", "cases": 200, "sizes": {"q_1": [0, 4]}}
    strideck.compare(
        lambda q, k, v: (q @ k.T) @ v, lambda q, k, v: q @ (k.T @ v), example, **options
    )


def test_ties_that_a_rule_or_16_bits_make_are_not_put_down_to_the_length():
    def first_is_likelier(p, q):
        return (p >= q).to(p.dtype)

    example = tuple(torch.randn(8, 64).softmax(-1) for _ in range(2))
    findings = findings_of(
        first_is_likelier, lambda p, q: (p > q).to(p.dtype), example, exact=True, cases=300
    )
    assert {finding["cause"] for finding in findings} == {"tie"}


def test_such_ties_do_not_hide_a_fault_of_layout():
    def kernel(p, q):
        is_misread = q.shape[-1] > 1 and q.stride(-1) > 1
        return (p >= q).to(p.dtype) + is_misread

    example = tuple(torch.randn(8, 64).softmax(-1) for _ in range(2))
    findings = findings_of(kernel, lambda p, q: (p > q).to(p.dtype), example, exact=True, cases=300)
    assert {finding["cause"] for finding in findings} == {"tie", "strides"}


def test_a_scaled_term_of_a_reversed_difference_may_be_rounded():
    example = torch.randn(8, 24).half(), torch.randn(8, 24).half()
    options = {"scale": "small", "cases": 400, "dtype": "f16"}
    report = strideck.compare(
        lambda a, b: b - a * 0.3, lambda a, b: torch.rsub(a, b, alpha=0.3), example, **options
    )
    assert report["summary"]["passed"] == 400


def running_mean(x, mean, training=False, momentum=0.0):
    if training:
        mean += momentum * (x.mean(0) - mean)
    return x - mean


def test_an_input_that_only_some_arguments_change_is_updated():
    example = {"x": torch.randn(8, 24), "mean": torch.randn(24), "training": False, "momentum": 0.0}
    report = strideck.compare(running_mean, running_mean, example, **FEW)
    assert report["summary"]["passed"] == FEW["cases"]

    def forgetful(x, mean, training=False, momentum=0.0):
        return running_mean(x, mean.clone(), training, momentum)

    assert wrong_operands(findings_of(forgetful, running_mean, example)) == {"mean"}


def test_an_empty_axis_that_torch_refuses_is_a_fault_only_if_a_reference_takes_it():
    def kernel(x):
        return (x - x.max(-1, keepdim=True).values).softmax(-1)

    example, options = (torch.randn(8, 24),), {"scale": "small", "cases": 300}
    assert strideck.compare(kernel, None, example, **options)["summary"]["skipped"] > 0
    findings = findings_of(kernel, lambda x: x.softmax(-1), example, **options)
    assert "empty" in {finding["cause"] for finding in findings}


def by_address(x, y):
    """As a compiled kernel adds: it takes its operands for dense f32 of one size."""
    assert x.dtype == torch.float32
    x, y, out = x.contiguous(), y.contiguous(), torch.empty(x.shape)
    floats = ctypes.c_float * x.numel()
    a, b, total = (np.frombuffer(floats.from_address(t.data_ptr()), "f") for t in (x, y, out))
    np.add(a, b, out=total)
    return out


def test_a_reference_that_is_a_kernel_gets_no_call_that_it_would_not_check():
    example = torch.randn(4, 6), torch.randn(4, 6)
    run = strideck.compare(torch.add, by_address, example, dtypes=["f32"], **FEW)["run"]
    (described,) = run["descriptions"].values()
    assert len({str(about["shape"]) for about in described["inputs"].values()}) == 1
    assert "is a kernel too" in run["targets"][0]["note"]
    assert wrong_operands(findings_of(torch.sub, by_address, example, dtypes=["f32"])) == {"out"}


@dataclasses.dataclass
class Losses:
    total: torch.Tensor
    absent: None
    each: torch.Tensor
    scale: dataclasses.InitVar[float] = 1.0  # no field, and so no result


def test_results_may_come_in_a_dataclass_and_the_lines_of_a_finding_name_them_rightly():
    def kernel(x):
        return Losses(x.sum(), None, x.detach() * 2 + (x - x.detach()))

    example = (data(4, 6, dtype=torch.float32),)
    with pytest.raises(AssertionError) as failure:
        strideck.compare(kernel, lambda x: (x.sum(), x * 2), example, **FEW)
    assert wrong_operands(failure.value.report["findings"]) == {"grad_x"}
    names = {"torch": torch, "kernel": kernel}
    exec(str(failure.value).rpartition("as `kernel`:\n")[2], names)
    assert names["out0"].dim() == 0 and names["out1"].shape == names["x"].shape


def test_the_lines_of_a_finding_with_no_reference_make_the_case_and_not_its_dense_copy():
    def kernel(x):
        return x.as_strided(x.shape, (x.shape[1], 1)) * 2

    with pytest.raises(AssertionError) as failure:
        strideck.compare(kernel, None, (torch.randn(4, 6),), layout="stepped", **FEW)
    names = {"torch": torch, "kernel": lambda x: x}
    exec(str(failure.value).rpartition("as `kernel`:\n")[2], names)
    case = failure.value.report["findings"][:3][-1]["case"]["tensors"]["x"]
    assert [list(names["x"].shape), list(names["x"].stride())] == [case["shape"], case["stride"]]


def test_an_input_that_is_changed_at_some_lengths_is_said_to_be():
    def kernel(x):
        return x.neg_() if len(x) % 2 else -x

    findings = findings_of(kernel, torch.neg, (torch.randn(4, 6),), layout="dense")
    assert {finding["cause"] for finding in findings} == {"size"}
    assert all('name it in "overwrites"' in finding["message"] for finding in findings)


def test_only_the_elements_near_an_edge_may_change_their_bin():
    from strideck._examples.eager_noise import _near_the_edges

    x = torch.tensor([0, 0.5, 0.99, 1.5, 2.5, 3, torch.nan], dtype=torch.float64)
    assert _near_the_edges(0.01, x, 3).tolist() == [1, 1, 0]


def test_a_backward_pass_that_runs_its_module_again_meets_the_case_s_weights():
    class Again(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, layer):
            ctx.x, ctx.layer = x.detach(), layer
            return layer(x)

        @staticmethod
        def backward(ctx, grad):
            with torch.enable_grad():
                x = ctx.x.detach().requires_grad_()
                ctx.layer(x).backward(grad)
            return x.grad, None

    class Checkpointed(torch.nn.Linear):
        def forward(self, x):
            return Again.apply(x, lambda x: F.linear(x, self.weight, self.bias))

    example = (torch.randn(5, 4, requires_grad=True),)
    report = strideck.compare(Checkpointed(4, 3), torch.nn.Linear(4, 3), example, **FEW)
    assert report["summary"]["passed"] == 60


def test_a_flag_that_adds_a_result_to_the_kernel_alone_is_not_flipped():
    def kernel(x, with_signs=False):
        return (x.abs(), x.sign()) if with_signs else x.abs()

    report = strideck.compare(kernel, lambda x, with_signs=False: x.abs(), (torch.randn(6),), **FEW)
    assert report["summary"]["passed"] == 60


def test_two_arguments_that_are_random_only_together_raise_no_alarm():
    def drop(x, p=0.0, training=False):
        return F.dropout(x, p, training)

    assert strideck.compare(drop, drop, (torch.randn(6, 9),), **FEW)["summary"]["passed"] >= 60


def test_the_largest_values_may_come_in_any_order_unless_they_are_sorted():
    def reference(x, sorted):
        return x.topk(3, sorted=sorted)

    def backwards(x, sorted):
        return tuple(part.flip(-1) for part in reference(x, sorted))

    call = backwards, reference, (torch.randn(4, 9), False)
    assert [f["case"]["params"] for f in findings_of(*call, **FEW)] == [{"sorted": True}]
    with pytest.raises(RuntimeError, match="no element was checked"):
        strideck.compare(*call, params={"sorted": [False]}, **FEW)


def test_a_call_that_one_of_torch_s_ops_does_not_check_is_no_case():
    def reference(table, ids, starts):
        return F.embedding_bag(ids, table, starts, mode="sum")

    def kernel(table, ids, starts):
        if (starts.diff(append=starts.new_tensor([len(ids)])) < 0).any():
            raise SystemError("a bag ends before it starts")
        return reference(table, ids, starts)

    example = torch.randn(9, 4), torch.tensor([8, 1, 4, 4, 2]), torch.tensor([0, 3])
    assert strideck.compare(kernel, reference, example, **FEW)["summary"]["passed"] > 5


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_transforms_taken_axis_by_axis_are_the_same(norm):
    x = torch.randn(3, 4, 5, dtype=torch.complex128)
    for transform in (torch.fft.fftn, torch.fft.ifftn, torch.fft.irfftn, torch.fft.hfftn):
        for axes in ((0, 1, 2), (2, 0), (1,)):
            with AxisByAxis():
                split = transform(x, dim=axes, norm=norm)
            torch.testing.assert_close(split, transform(x, dim=axes, norm=norm))


def test_a_reference_s_fft_does_not_corrupt_the_heap():
    """Only Intel's processors show it."""

    def kernel(x):
        return torch.from_numpy(np.fft.irfftn(x.double().numpy())).to(x.dtype)

    def reference(x):
        return torch.fft.irfftn(x)

    options = {"sizes": {"x_0": [2, 5], "x_1": [1025, 2049], "x_2": [3, 7]}, "dtypes": ["f32"]}
    found = strideck.compare(kernel, reference, (torch.randn(2, 5, 3),), cases=40, **options)
    assert found["summary"]["passed"] >= 30


def test_a_pool_with_a_window_in_the_padding_alone_is_no_case():
    def reference(x):
        return F.max_pool2d(x, (3, 2), (2, 1), 1, (1, 2), True)

    def kernel(x):
        if x.shape[-1] == 1:
            raise SystemError("the window holds no element")
        return reference(x)

    report = strideck.compare(kernel, reference, (torch.randn(2, 3, 6, 5),), **FEW)
    assert report["summary"]["passed"] > 5


@pytest.mark.parametrize(("first", "is_near"), [(65_000, True), (30_000, False)])
def test_a_product_may_overflow_where_the_reference_s_own_nearly_does(first, is_near):
    def reference(x, w):
        return x @ w - x @ (w * 0.75)

    def kernel(x, w):
        return reference(x, w).masked_fill(x @ w > 29_000, torch.inf)

    given = {"x": np.array([[first / 100], [1]]), "w": np.array([[100.0]])}
    inputs = {n: {"make": lambda *_, v=v: v} for n, v in given.items()}
    example = tuple(torch.tensor(v).half() for v in given.values())
    options = {"inputs": inputs, "dtypes": ["f16"], "size": "x_0=2", **FEW}
    if is_near:
        assert strideck.compare(kernel, reference, example, **options)["summary"]["passed"]
    else:
        assert findings_of(kernel, reference, example, **options)


def test_a_softmax_s_gradient_may_round_its_terms_before_they_cancel():
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x.softmax(-1))
            return x.softmax(-1)

        @staticmethod
        def backward(ctx, gradient):
            (y,) = ctx.saved_tensors
            terms = (gradient * y).float()
            return (terms - y * terms.sum(-1, keepdim=True)).to(y.dtype)

    given = {"x": np.zeros((1, 3)), "grad_out": np.array([[-2994.0, -2998, -3000]])}
    inputs = {n: {"make": lambda *_, v=v: v} for n, v in given.items()}
    example = (data(1, 3, dtype=torch.float16),)
    options = {"inputs": inputs, "dtypes": ["f16"], "size": ["x_0=1", "x_1=3"], **FEW}
    report = strideck.compare(Softmax.apply, lambda x: x.softmax(-1), example, **options)
    assert report["summary"]["passed"]


def test_only_an_error_beyond_its_bound_is_allowed_at_other_elements():
    spread = Spread(np.zeros(3), "f16", np.array([1.0, 0.01, 0.01]))
    spread.allow_like(np.array([0.9, 0, np.inf]))
    assert spread.bound().tolist() == [1, 0.01, 0.01]
    spread.allow_like(np.array([0.9, -0.1, 0]))
    assert spread.bound().tolist() == pytest.approx([1.4, 0.41, 0.41])


def test_a_reference_in_16_bits_may_be_the_side_that_errs():
    def running_sum(x):
        x.data_ptr()  # as a kernel asks
        return sum(x, x.new_zeros(x.shape[1:]))

    example = (torch.rand(300, 16).half(),)
    options = {"size": ["x_0=300", "x_1=16"], "dtype": "f16", "scale": "small", "cases": 4}
    assert strideck.compare(lambda x: x.sum(0), running_sum, example, **options)["summary"][
        "passed"
    ]
    assert findings_of(lambda x: x.sum(0) * 1.05, running_sum, example, **options)


def test_an_overflow_that_the_reference_shares_does_not_cut_the_bounds_of_the_rest_short():
    def reference(x, w):
        return (x * w) / 16 + x * 0.3

    def kernel(x, w):
        return (x * w) * 0.0625 + (x * 0.1 + x * 0.2)

    def with_one_large(rng, _):
        return np.append(rng.normal(size=4095), 30_000)

    example = (torch.randn(4096).half(), torch.randn(4096).half())
    inputs = {"x": {"make": with_one_large}, "w": {"make": lambda *_: np.full(4096, -4.1)}}
    options = {"inputs": inputs, "dtypes": ["f16"], "size": "x_0=4096", **FEW, "cases": 12}
    assert strideck.compare(kernel, reference, example, **options)["summary"]["passed"]


def test_a_scale_may_come_before_a_product_where_the_reference_has_it_after():
    given = {"x": np.array([[240.0], [1]]), "w": np.array([[0.25]])}
    inputs = {n: {"make": lambda *_, v=v: v} for n, v in given.items()}
    example = tuple(torch.tensor(v).half() for v in given.values())
    options = {"inputs": inputs, "dtypes": ["f16"], "size": "x_0=2", **FEW}
    kernel, reference = (lambda x, w: (x * x * 1.3) @ w), (lambda x, w: ((x * x) @ w) * 1.3)
    assert strideck.compare(kernel, reference, example, **options)["summary"]["passed"]


def test_the_gradient_of_a_nan_that_spoils_the_result_may_be_any_number():
    def kernel(x):
        return (x * torch.where(x > 0, 1, torch.where(x == 0, 0, -1))).sum()

    example, options = (data(4, 6, dtype=torch.float32),), {**FEW, "cases": 300}
    assert strideck.compare(kernel, lambda x: x.abs().sum(), example, **options)
    assert findings_of(kernel, lambda x: x.abs().sum(), example, nan=True, **options)
