/* Faults that need data like a model's, an argument or a length, and what they are called. */
#include "harness/tests/numpy.h"

TestSuite(triggers, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

static outcome sweep(const char *code, const char *flags) {
    write_file("t.py", IMPORTS "%s", code);
    return strideck("run t.py --scale small %s", flags);
}

Test(triggers, a_masked_start_of_a_row) {
    const outcome result =
        sweep("@strideck.target(op='softmax', framework='numpy', requires=['x.rank == 1', 'x.numel "
              "> 40'])\n"
              "def f(x):\n"
              "    e = np.exp(x - x.max())\n"
              "    return e / e.sum() * np.float32(np.nan if x[:32].max() == -np.inf else 1)\n",
              "");
    expect_one_finding(result, "special_value", "x");
    expect_output(result, "a run of minus infinity");
}

Test(triggers, a_maximum_that_starts_at_a_finite_number) {
    expect_one_finding(sweep("@strideck.target(op='max', framework='numpy', nan=False)\n"
                             "def f(x, dim):\n"
                             "    return x.max(dim, initial=-1e4)\n",
                             ""),
                       "magnitude", "");
}

Test(triggers, the_last_of_equal_values_in_place_of_the_first) {
    expect_one_finding(sweep("@strideck.target(framework='numpy', inputs={'x': ['rows', 'n']}, "
                             "reference=lambda x: x.argmax(1),\n"
                             "    outputs={'at': {'shape': ['rows'], 'dtype': 'i64'}}, "
                             "requires=['n > 0', 'x.contiguous'])\n"
                             "def f(x):\n"
                             "    return x.shape[1] - 1 - x[:, ::-1].argmax(1)\n",
                             ""),
                       "tie", "");
}

#define WITH_ARGUMENTS                                                                             \
    "@strideck.target(framework='numpy', params={'mode': ['add', 'sub']}, outputs={'out': "        \
    "['n']},\n"                                                                                    \
    "    inputs={'x': ['n'], 'bias': {'shape': ['n'], 'optional': True}},\n"                       \
    "    reference=lambda x, bias, mode: (x if mode == 'add' else -x) + (bias is not None))\n"     \
    "def f(x, bias, mode):\n"

Test(triggers, a_parameter_that_is_ignored) {
    const outcome result = sweep(WITH_ARGUMENTS "    return x + (bias is not None)\n", "");
    expect_one_finding(result, "argument", "mode");
    expect_output(result, "it fails when mode is \"sub\"");
}

Test(triggers, an_optional_input_that_is_taken_for_granted) {
    const outcome result =
        sweep(WITH_ARGUMENTS "    return (x if mode == 'add' else -x) + 1\n", "");
    expect_one_finding(result, "argument", "bias");
    expect_output(result, "it fails when bias is left out");
}

Test(triggers, zero_times_what_lies_past_the_end) {
    expect_one_finding(sweep("@strideck.target(op='abs', framework='numpy', requires=['x.rank == "
                             "1', 'x.contiguous', 'x.numel > 0'])\n"
                             "def f(x):\n"
                             "    return np.abs(x) + 0 * np.lib.stride_tricks.as_strided(x, "
                             "[len(x) + 1], [4])[-1]\n",
                             ""),
                       "stale_memory", "x");
}

Test(triggers, a_crash_unless_a_size_is_a_multiple_leaves_those_sizes_to_be_swept) {
    const outcome result = sweep("@strideck.target(framework='numpy', inputs={'x': ['rows', 'n']}, "
                                 "outputs={'out': ['rows', 'n']},\n"
                                 "    reference=lambda x: -x, requires=['rows > 0', 'n > 0'])\n"
                                 "def f(x):\n"
                                 "    return os.abort() if x.shape[1] % 6 else -x\n",
                                 "");
    expect_one_finding(result, "size", "");
    expect_output(result, "it crashes unless n is a multiple of 6");
    cr_expect_gt(int_at(result.report, "summary.passed"), 20);
}

Test(triggers, a_tile_whose_own_offset_is_cut_to_32_bits) {
    write_kernel(
        "\"op\": \"fill\", \"entry\": \"k\", \"global\": \"out.numel\", \"requires\": [\"out.rank "
        "== 1\"], \"args\": [\"ptr out\", \"i64 out.stride[0]\", \"value value\"]",
        "kernel void k(global float *out, long step, float v) {\n    long i = get_global_id(0);\n  "
        "  out[(int)(i / 64 * 64 * step) + i % 64 * step] = v;\n}\n");
    expect_one_finding(strideck("run k.json --scale wide"), "index_overflow", "out");
}
