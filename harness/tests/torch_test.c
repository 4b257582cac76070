/* torch targets, on the CPU. */
#include "harness/tests/support.h"

#include <stdlib.h>

static void find_torch(void) {
    const char *named = getenv("STRIDECK_TEST_TORCH");
    enter_test_folder();
    setenv("STRIDECK_PYTHON", named ? named : "python3", true);
    const outcome found = shell(
        "\"$STRIDECK_PYTHON\" -c 'import importlib.util as u; assert u.find_spec(\"torch\")'");
    cr_assert(found.status == 0 || !named, "%s", found.output);
    if (found.status != 0)
        cr_skip_test("python3 has no torch: name one that has in STRIDECK_TEST_TORCH");
}

TestSuite(torch, .init = find_torch, .fini = leave_test_folder);

#define IMPORTS "import strideck, torch\n"

Test(torch, a_right_function_passes_every_case_and_none_is_a_skip) {
    write_file(
        "t.py", IMPORTS
        "@strideck.target(op='add', framework='torch', dtypes=['f32', 'bf16'], in_place=True)\n"
        "def add(a, b, out):\n    out.copy_(a + b)\n");
    const outcome result = strideck("run t.py --backend cpu --cases 3000");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 3000, "%s", result.output);
    cr_expect_gt(int_at(result.report, "coverage.0.layouts.permuted"), 0);
    expect_output(result, "small long wide");

    const outcome asked =
        strideck("run t.py --backend cpu --cases 20 --scale small --layout flipped");
    expect_status(asked, 3);
    expect_output(asked, "torch has no negative strides");
}

Test(torch, an_ignored_stride_is_found_and_its_repro_follows_the_mend) {
    write_file("t.py", IMPORTS "@strideck.target(framework='torch', inputs={'x': ['n'], 'bias': "
                               "{'shape': ['n'], 'optional': True}},\n"
                               "    outputs={'out': ['n']}, params={'mode': ['add', 'sub']}, "
                               "requires=['bias.stride[0] > 0'],\n"
                               "    reference=lambda x, bias, mode: x if bias is None else x + "
                               "bias if mode == 'add' else x - bias)\n"
                               "def f(x, bias, mode):\n"
                               "    if bias is None: return x.clone()\n"
                               "    bias = bias.as_strided(bias.shape, (1,))\n"
                               "    return {'add': torch.add, 'sub': torch.sub}[mode](x, bias)\n");
    const outcome result = keeping_report("run t.py --backend cpu --scale small --cases 300");
    const cJSON *finding = expect_one_finding(result, "strides", "bias");
    const outcome written = strideck("repro r.json %s t.py -o r", text_at(finding, "id"));
    expect_status(written, 0);
    expect_output(shell("\"$STRIDECK_PYTHON\" r/repro.py"), "FAIL: 1 wrong");
    expect_output(shell("sed -i /as_strided/d t.py; \"$STRIDECK_PYTHON\" -B r/repro.py"), "PASS");
}

Test(torch, the_bundled_library_is_clean_on_a_few_ops) {
    const outcome result = strideck(
        "run torch --backend cpu --op gather,softmax,cumsum --dtype f32 --scale small --cases 400");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.skipped"), 0, "%s", result.output);
    cr_expect_geq(int_at(result.report, "summary.passed"), 3 * 400, "%s", result.output);
}

Test(torch, a_build_for_rocm_is_run_on_the_cpu) {
    write_file("t.py",
               IMPORTS "torch.cuda.is_available = lambda: True\ntorch.version.hip = '6.4'\n"
                       "@strideck.target(op='neg', framework='torch')\ndef f(x):\n    return -x\n");
    const outcome result = strideck("run t.py --scale small --cases 20");
    expect_status(result, 0);
    cr_expect_str_eq(text_at(result.report, "coverage.0.backend"), "cpu");
}
