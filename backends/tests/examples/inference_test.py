"""What is inferred from an example."""

import sys
from types import SimpleNamespace

import pytest
import strideck
import torch
import torch.nn.functional as F
from strideck._examples.inference.infer import infer
from strideck._target import BadExample, Subject
from torch import randn


def forms_of(reference, *example, kernel=None, **options):
    return infer(Subject(kernel or reference, reference, [example], options), "op")


def form_of(reference, *example, **options):
    return forms_of(reference, *example, **options)[0]


def shapes(form):
    return {name: about["shape"] for name, about in form.operands().items()}


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def attend(q, k, v):
    group = q.shape[-2] // k.shape[-2]
    scores = torch.einsum("qhd,khd->hqk", q, k.repeat_interleave(group, 1))
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1), v.repeat_interleave(group, 1))


def test_axes_that_are_equal_by_chance_come_apart():
    form = form_of(lambda a, b: a @ b, randn(8, 8), randn(8, 8))
    assert shapes(form) == {"a": ["a_0", "a_1"], "b": ["a_1", "b_1"], "out": ["a_0", "b_1"]}
    assert (form.independent, form.second_independent_size()) == ("a_0", "b_1")


def test_axes_stay_together_where_the_kernel_insists():
    def kernel(a, b):
        assert a.shape == b.shape and a.shape[0] == a.shape[1]
        return a @ b

    form = form_of(lambda a, b: a @ b, randn(8, 8), randn(8, 8), kernel=kernel)
    assert list(form.example_sizes) == ["a_0"]


def test_a_paged_cache_has_tables_and_lengths_that_fit():
    def decode(q, keys, values, table, lengths):
        rows = [
            attend(q[b, None], *(t[table[b].long()].flatten(0, 1)[:n] for t in (keys, values)))
            for b, n in enumerate(lengths.tolist())
        ]
        return torch.cat(rows)

    cache, table = randn(15, 16, 2, 32), torch.randperm(15).int().view(3, 5)
    form = form_of(decode, randn(3, 4, 32), cache, -cache, table, ints(70, 9, 33))
    table, lengths = form.inputs["table"], form.inputs["lengths"]
    assert (table["holds"], table["unique"]) == ("index", True)
    assert table["range"] == shapes(form)["keys"][0] == shapes(form)["values"][0]
    assert lengths["holds"] == "lengths"
    assert lengths["range"][1] == "keys_1 * table_1 + 1"
    assert shapes(form)["q"][1] == "keys_2 * q_1_factor"
    assert form.operand_dtypes["lengths"] == ["i32", "i64"]


def test_offsets_divide_the_tokens_and_give_the_longest_sequence():
    def varlen(q, k, v, starts, longest):
        spans = zip(starts[:-1].tolist(), starts[1:].tolist())
        return torch.cat([attend(q[a:b], k[a:b], v[a:b]) for a, b in spans])

    form = form_of(varlen, *(randn(40, 2, 8) for _ in "qkv"), ints(0, 9, 30, 40), 21)
    assert form.inputs["starts"]["holds"] == "offsets"
    assert {shapes(form)[name][0] for name in "qkv"} == {form.inputs["starts"]["range"]}
    assert form.derived == {"longest": "starts.longest"}


def test_a_cache_store_gets_unique_slots_and_their_padding():
    def store(k, cache, slots):
        live = slots >= 0
        cache[slots[live]] = k[live]

    form = form_of(store, randn(4, 8), torch.zeros(20, 8), torch.tensor([3, -1, 17, 0]))
    assert (form.inputs["slots"]["unique"], form.inputs["slots"]["padding"]) == (True, -1)
    assert form.outputs["cache"]["updated"] and "keeps" not in form.outputs["cache"]


def test_a_negative_index_that_only_counts_from_the_end_is_no_padding():
    form = form_of(lambda table, ids: table[ids], randn(9, 4), torch.tensor([3, -1, 3, 0, 8]))
    assert form.inputs["ids"]["range"] == "table_0" and "padding" not in form.inputs["ids"]


def test_experts_are_distinct_within_a_token():
    def moe(x, experts, ids):
        return sum((x @ w) * (ids == e).sum(-1, keepdim=True) for e, w in enumerate(experts))

    ids = randn(24, 6).topk(3).indices
    form = form_of(moe, randn(24, 8), randn(6, 8, 5), ids)
    assert form.inputs["ids"]["unique"] == "rows"
    assert form.inputs["ids"]["range"] == shapes(form)["experts"][0]


def test_counts_add_up_to_the_rows():
    def grouped(x, w, counts):
        return torch.cat([a @ b for a, b in zip(x.split(counts.tolist()), w)])

    form = form_of(grouped, randn(24, 16), randn(3, 16, 8), ints(5, 11, 8))
    assert form.inputs["counts"]["keeps"] == {"sum": "x.shape[0]"}
    assert shapes(form)["counts"] == ["w_0"] and shapes(form)["out"] == ["x_0", "w_2"]


def test_packed_weights_are_bits_in_step_with_their_scales():
    def int4(x, packed, scales):
        nibbles = (packed[:, None] >> 4 * torch.arange(8)[:, None] & 15).flatten(0, 1)
        return x @ (nibbles * scales.repeat_interleave(64, 0))

    packed = torch.randint(-(2**31), 2**31, (32, 6), dtype=torch.int32)
    form = form_of(int4, randn(5, 256), packed, torch.rand(4, 6))
    assert form.inputs["packed"]["holds"] == "bits"
    assert (shapes(form)["x"][1], shapes(form)["packed"][0]) == ("64 * scales_0", "8 * scales_0")


def test_a_partial_block_has_a_scale_of_its_own():
    form = form_of(lambda w, s: w * s.repeat_interleave(128)[: len(w)], randn(300), torch.rand(3))
    assert shapes(form)["s"] == ["cdiv(w_0, 128)"]


@pytest.mark.parametrize(
    ("reference", "example", "extent"),
    [
        (lambda x: x.chunk(2)[0] * x.chunk(2)[1], [(16,)], "x_0 / 2"),
        (lambda x, y: torch.cat([x, y]), [(6,), (10,)], "x_0 + y_0"),
        (lambda x, w: F.conv1d(x[None], w[None, None], stride=2)[0], [(17,), (4,)], None),
    ],
)
def test_a_result_s_extent_holds_at_other_sizes(reference, example, extent):
    form = form_of(reference, *map(randn, example))
    point = {size: 10 * value + 2 for size, value in form.example_sizes.items()}
    inputs = [randn(form.shape(name, point)) for name in form.inputs]
    assert len(point) == len(example) and form.shape("out", point) == reference(*inputs).shape
    assert extent in (None, shapes(form)["out"][0])


def test_a_number_that_is_an_extent_follows_it():
    form = form_of(lambda x, n: x.sum(-1) / n, randn(5, 64), 64)
    assert form.derived == {"n": "x.shape[1]"} and not form.params


def test_refusals_become_requirements():
    def kernel(x, y):
        assert x.shape[1] in (64, 128) and x.shape[0] % 4 == 0
        assert x.stride(1) == 1 and y.is_contiguous() and x.dtype != torch.float16
        return x + y

    form = form_of(lambda x, y: x + y, randn(8, 64), randn(8, 64), kernel=kernel)
    assert form.sizes == {"x_1": [64, 128]} and form.dtypes == ["f32", "bf16"]
    assert set(form.requires) == {"x.stride[-1] == 1", "y.contiguous", "x_0 % 4 == 0"}


def test_arguments_vary_and_other_results_get_a_form_of_their_own():
    def loss(x, bias=None, negate=False, reduction="sum"):
        y = (x if bias is None else x + bias) * (-1 if negate else 1)
        return y if reduction == "none" else y.mean() if reduction == "mean" else y.sum()

    first, second = forms_of(loss, randn(4, 6), randn(6))
    assert first.params == {"negate": [False, True], "reduction": ["sum", "mean"]}
    assert first.inputs["bias"]["optional"] and shapes(first)["out"] == []
    assert second.params["reduction"][0] == "none" and shapes(second)["out"] == ["x_0", "x_1"]


def test_floats_keep_what_the_example_shows():
    form = form_of(
        lambda p, decay, x: p * decay.exp() * x,
        randn(4, 16).softmax(-1),
        -torch.rand(16),
        randn(16),
    )
    assert form.inputs["p"]["keeps"] == "probabilities"
    assert form.inputs["decay"]["domain"] == [-1, 0] and "domain" not in form.inputs["x"]


def test_infinity_goes_only_to_elementwise_ops_and_masks():
    form = form_of(lambda s, mask, v: (s + mask).softmax(-1) @ v, *(randn(6, 6) for _ in range(3)))
    assert ["-inf" in about["specials"] for about in form.inputs.values()] == [True, True, False]
    assert not any("inf" in about["specials"] for about in form.inputs.values())
    assert "inf" in form_of(torch.tanh, randn(6, 5)).inputs["arg0"]["specials"]


def test_nan_may_spread_along_time_but_not_across_the_batch():
    assert form_of(lambda x: x.cumsum(1), randn(4, 9)).slices == {"out": ["x_0", None]}


def test_a_model_sized_example_is_made_small():
    example = randn(2048, 1024), randn(1024, 8192), torch.randint(8192, (2048,))
    form = form_of(lambda x, w, t: F.cross_entropy(x @ w, t), *example)
    assert max(form.example_sizes.values()) <= 256 and form.inputs["t"]["range"] == "w_1"


def test_what_cannot_be_held_to_values_says_so():
    assert form_of(lambda x: F.dropout(x, 0.5), randn(4, 6)).only_memory
    assert "data decides" in form_of(lambda x: x[x > 0], randn(4, 6)).unsupported
    assert "complex64" in form_of(torch.fft.fft, randn(4, 6)).unsupported
    assert "sparse" in form_of(torch.sum, randn(4, 6).to_sparse()).unsupported


def test_an_override_names_a_size_everywhere():
    options = {"inputs": {"x": ["rows", "d"]}, "sizes": {"d": [8, 16]}}
    form = form_of(lambda x, w: x * w, randn(4, 8), randn(8), **options)
    assert shapes(form)["w"] == ["d"] and form.sizes == {"d": [8, 16]}
    with pytest.raises(BadExample, match='no operand "wieght": did you mean "weight"'):
        form_of(lambda x, weight: x * weight, randn(4, 8), randn(8), inputs={"wieght": ["d"]})


def test_a_large_example_that_cannot_shrink_keeps_its_results_sizes_right():
    def scaled(x):
        return x.view(len(x), 1 << 21)[:, :3] * 2

    form = form_of(scaled, torch.zeros(3, 1 << 21))
    assert shapes(form) == {"x": ["x_0", 1 << 21], "out": ["x_0", 3]}


def test_a_positive_definite_example_stays_so_at_other_sizes():
    root = randn(6, 6)
    form = form_of(lambda a: torch.linalg.cholesky(a), root @ root.T + torch.eye(6))
    (about,) = form.inputs.values()
    assert about["keeps"] == "positive_definite" and len(form.example_sizes) == 1


def test_a_nan_may_move_the_rest_of_its_row_in_a_sort():
    assert form_of(lambda x: x.sort(-1).values, randn(6, 40)).slices == {"out": ["x_0", None]}


def test_tensors_that_are_worked_on_side_by_side_share_their_batch():
    form = form_of(lambda q, k, w: (q * w, k * w), randn(2, 4, 8), randn(2, 4, 8), randn(8))
    assert shapes(form)["q"] == ["q_0", "q_1", "q_2"]
    assert shapes(form)["k"] == ["q_0", "k_1", "q_2"]
    assert shapes(form_of(lambda a, b: a @ b.T, randn(4, 8), randn(4, 8)))["b"][0] == "b_0"


def test_an_address_that_torch_itself_asks_for_makes_no_kernel_of_the_reference():
    def reference(x):
        from torch.utils._pytree import tree_map

        tree_map(torch.Tensor.data_ptr, [x])
        return x * 2

    assert form_of(reference, randn(4, 6)).is_wide
    assert not form_of(lambda x: x * 2 + 0 * x.data_ptr(), randn(4, 6)).is_wide


def test_an_example_that_was_made_smaller_keeps_its_independent_size():
    form = form_of(lambda x: x.softmax(-1), randn(2048, 512))
    assert form.example_sizes["x_0"] < 2048 and form.independent == "x_0"


def test_a_square_input_gets_fewer_rows_where_a_weight_fixes_its_width():
    weight = randn(1024, 8)
    form = form_of(lambda x: x @ weight, randn(1024, 1024))
    assert shapes(form)["x"] == ["x_0", 1024] and form.example_sizes["x_0"] <= 128


def test_one_chunk_that_broadcasts_does_not_part_two_lengths():
    def scale_chunks(x, gate):
        return x.unflatten(0, (-1, 16)) * gate.unflatten(0, (-1, 16))

    form = form_of(scale_chunks, randn(16), randn(16))
    assert shapes(form)["x"] == shapes(form)["gate"] == ["x_0"]


def test_a_large_matrix_stays_triangular():
    form = form_of(lambda a, b: a @ b, randn(2048, 2048).tril(), randn(2048, 8))
    assert form.inputs["a"]["keeps"] == "lower" and "keeps" not in form.inputs["b"]


def test_what_is_overwritten_is_no_result_even_if_the_reference_spoils_it_too():
    def spoiling(x):
        return x.clone() + 0 * x.zero_()

    assert list(form_of(spoiling, randn(5)).outputs) == ["x", "out"]
    assert list(form_of(spoiling, randn(5), overwrites=["x"]).outputs) == ["out"]


def test_a_vector_that_may_also_be_a_matrix_gets_a_form_for_each():
    def scale(x, weight):
        return x * (weight if weight.dim() == 1 else weight.flip(0))

    forms = forms_of(scale, randn(5, 7), randn(7))
    assert [len(shapes(form)["weight"]) for form in forms] == [1, 2]


def routes(experts, tokens=128):
    return torch.randn(tokens, experts, generator=torch.manual_seed(0)).topk(4).indices, experts


def test_with_no_reference_indices_stay_below_a_count_that_is_passed():
    def loads(choices, experts):
        if choices.numel() and choices.max() >= experts:
            raise SystemError("there is no such expert")
        return torch.arange(experts).eq(choices[..., None]).sum(1)

    report = strideck.compare(loads, None, routes(16), scale="small", cases=40)
    assert report["summary"]["passed"] >= 40


def test_a_shape_that_only_crowded_indices_change_is_known_to_hang_on_the_data():
    def tiles(choices, experts):
        counts = torch.arange(experts).eq(choices[..., None]).sum((0, 1))
        return torch.zeros(int((counts + 63).div(64, rounding_mode="floor").sum()))

    with pytest.raises(RuntimeError, match="the data decides the shape"):
        strideck.compare(tiles, tiles, routes(16), scale="small", cases=40)


def test_a_reference_that_is_autotuned_is_not_tuned_for_each_shape(monkeypatch):
    class Autotuner:
        arg_names, choices = ["x"], set()
        configs = [SimpleNamespace(kwargs={}, num_warps=n, num_stages=1) for n in (1, 2, 4)]

        def prune_configs(self, _):
            return self.configs

        def run(self, x):
            self.choices.add(tuple(config.num_warps for config in self.configs))
            return x * 2

    module, tuner = SimpleNamespace(Autotuner=Autotuner), Autotuner()
    monkeypatch.setitem(sys.modules, "triton.runtime.autotuner", module)
    form_of(lambda x: tuner.run(x), randn(4, 6), kernel=lambda x: x + x)
    assert tuner.choices == {(1,)}
