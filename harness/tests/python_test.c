/* Python targets and the bundled libraries, through the program. They need only NumPy. */
#include "harness/tests/numpy.h"

#include <stdlib.h>

TestSuite(python, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

#define NEG "@strideck.target(op='neg', framework='numpy')\n"
#define DENSE_READ                                                                                 \
    "@strideck.target(op='neg', framework='numpy', requires=['x.rank == 1', 'x.stride[0] > 0'])\n" \
    "def f(x):\n    return -np.lib.stride_tricks.as_strided(x, x.shape, (4,))\n"

static outcome run_file(const char *code, const char *flags) {
    write_file("t.py", IMPORTS "%s", code);
    return strideck("run t.py --cases 150 %s", flags);
}

Test(python, returning_out_and_in_place_forms_pass_on_views_of_every_layout) {
    const outcome result = run_file(
        NEG "def returns(x):\n    return -x\n"
            "@strideck.target(op='add', framework='numpy', dtypes=['f16', 'i8'], in_place=True)\n"
            "def fills(a, b, out):\n    assert not out.flags.owndata\n    np.add(a, b, out=out)\n"
            "@strideck.target(op='max', framework='numpy')\n"
            "def drops_the_axis(x, dim):\n    return x.max(dim)\n",
        "");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 450);
}

Test(python, a_stride_fault_is_diagnosed_and_its_repro_needs_no_strideck) {
    const cJSON *finding = expect_one_finding(run_file(DENSE_READ, ""), "strides", "x");
    run_file(DENSE_READ, "--json r.json");
    expect_status(strideck("repro r.json %s t.py -o r", text_at(finding, "id")), 0);
    const outcome broken = shell("\"$STRIDECK_PYTHON\" -B r/repro.py");
    expect_status(broken, 1);
    expect_output(broken, "FAIL: 1 wrong");
    write_file("t.py", IMPORTS NEG "def f(x):\n    return 0 - x\n");
    expect_output(shell("\"$STRIDECK_PYTHON\" -B r/repro.py"), "PASS");
}

Test(python, a_write_into_the_gaps_of_out_is_stray) {
    const outcome result =
        run_file("@strideck.target(op='fill', framework='numpy', requires=['out.rank == 1',"
                 " 'out.stride[0] > 0'])\ndef f(out, value):\n"
                 "    np.lib.stride_tricks.as_strided(out, out.shape, (4,))[:] = value\n",
                 "");
    cr_expect_str_eq(text_at(expect_one_finding(result, "strides", "out"), "symptom"),
                     "stray_write");
}

Test(python, an_exception_shows_the_users_frames_only) {
    const outcome result = run_file(NEG "def f(x):\n    x.flat[0]\n    return -x\n", "");
    const char *traceback = text_at(expect_one_finding(result, "empty", ""), "output");
    cr_expect(strstr(traceback, "t.py\", line 6, in f"), "%s", traceback);
    cr_expect_not(strstr(traceback, "_invoke.py"), "%s", traceback);
    expect_output(result, "IndexError");
}

Test(python, not_implemented_error_declines) {
    expect_one_finding(run_file(NEG "def f(x):\n    if not x.flags.c_contiguous:\n"
                                    "        raise NotImplementedError\n    return -x\n",
                                ""),
                       "missing_dispatch", "x");
}

Test(python, a_crash_costs_one_case_and_no_new_interpreter) {
    const outcome result =
        run_file("print(os.getppid(), file=open('parents', 'a'), flush=True)\n" NEG
                 "def f(x):\n    return -x if x.size else os.abort()\n",
                 "");
    cr_expect_str_eq(text_at(expect_one_finding(result, "empty", ""), "symptom"), "crash");
    cr_expect_gt(int_at(result.report, "summary.passed"), 100);
    /* The supervisor is the parent of the one that describes, and the fork server of all the rest.
     */
    expect_status(shell("[ $(sort -u parents | wc -l) = 2 ] && [ $(wc -l <parents) -gt 2 ]"), 0);
}

Test(python, copying_a_giant_table_is_no_fault_but_a_wrapped_index_into_it_is) {
#define SELECT                                                                                     \
    "@strideck.target(op='embedding', framework='numpy', dtypes=['u8'],"                           \
    " requires=['weight.contiguous'])\ndef f(weight, index):\n"
    const outcome reads_all =
        run_file(SELECT "    weight.sum()\n    return weight[index]\n", "--scale wide");
    expect_status(reads_all, 0);
    expect_output(reads_all, "only the indexed rows have memory");
    expect_one_finding(run_file(SELECT "    at = index[..., None] * weight.shape[1]\n"
                                       "    at = at + np.arange(weight.shape[1])\n"
                                       "    return weight.reshape(-1)[at.astype('u4')]\n",
                                "--scale wide"),
                       "index_overflow", "weight");
}

Test(python, a_hang_is_found) {
    const outcome result = run_file("@strideck.target(op='arange', framework='numpy')\n"
                                    "def f(out):\n    while len(out) == 0: time.sleep(1)\n"
                                    "    out[:] = np.arange(len(out))\n",
                                    "--scale small --timeout 0.5s");
    cr_expect_str_eq(text_at(expect_one_finding(result, "empty", ""), "symptom"), "hang");
}

Test(python, slow_imports_and_compiles_are_no_hang) {
    write_file("slow.py", "import time\ntime.sleep(1)\n");
    expect_status(run_file("compiled = []\n" NEG "def f(x):\n    import slow\n"
                           "    with strideck.untimed():\n"
                           "        compiled or compiled.append(time.sleep(1))\n    return -x\n",
                           "--scale small --timeout 0.5s"),
                  0);
}

#define OWN_OP(reference)                                                                          \
    "@strideck.target(framework='numpy', inputs={'x': ['rows', 'n'], 'bias': ['n']},"              \
    " outputs={'out': ['rows', 'n']}, params={'k': [1, 0.5]}, independent='rows'" reference ")\n"

Test(python, an_own_op_is_held_to_its_reference) {
#define SCALED OWN_OP(", reference=lambda x, bias, k: x * k + bias")
    expect_status(run_file(SCALED "def f(x, bias, k):\n    return x * np.float32(k) + bias\n", ""),
                  0);
    expect_status(run_file(SCALED "def f(x, bias, k):\n    return x + bias\n", ""), 1);
    expect_status(run_file(OWN_OP("") "def f(x, bias):\n    return x + bias\n", ""), 0);
}

Test(python, a_broken_reference_is_not_blamed_on_the_function) {
    const outcome result =
        run_file(OWN_OP(", reference=lambda x: 1 / 0") "def f(x):\n    return x\n", "");
    expect_status(result, 2);
    expect_output(result, "the reference failed");
    expect_output(result, "ZeroDivisionError");
}

Test(python, check_raises_with_the_findings_and_returns_the_report) {
    write_file("t.py",
               IMPORTS DENSE_READ NEG "def g(x):\n    return 0 - x\nif __name__ == '__main__':\n"
                                      "    print(strideck.check(g, cases=70)['summary'])\n"
                                      "strideck.check(f, cases=150, scale=['small'])\n");
    const outcome result = shell(PYTHON "t.py");
    expect_output(result, "'passed': 70");
    expect_output(result, "AssertionError");
    expect_output(result, "x is read as if dense");
}

Test(python, a_replay_names_its_target_among_several_for_one_op) {
    const outcome result = run_file(NEG "def g(x):\n    return 0 - x\n" DENSE_READ, "");
    const char *replay = text_at(expect_one_finding(result, "strides", "x"), "replay");
    expect_status(strideck("%s", replay + strlen("strideck ")), 1);
}

Test(python, two_folders_may_have_neighbours_of_one_name) {
    shell("mkdir a b");
    for (const char *folder = "ab"; *folder; folder++) {
        write_file(*folder == 'a' ? "a/t.py" : "b/t.py",
                   IMPORTS "from kernel import sign\n" NEG "def %c(x):\n    return x * sign\n",
                   *folder);
        write_file(*folder == 'a' ? "a/kernel.py" : "b/kernel.py", "sign = %d\n",
                   *folder == 'a' ? -1 : 1);
    }
    const outcome result = strideck("run . --jobs 1 --cases 50");
    cr_expect_str_eq(text_at(expect_one_finding(result, "logic", ""), "target"), "b");
}

Test(python, each_mistake_is_bad_input_and_is_named) {
    static const char *const mistakes[][2] = {
        {"1 / 0\n", "t.py\", line 4"},
        {"", "t.py: it defines no target"},
        {"sys.exit(0)\n", "SystemExit"},
        {NEG "def f(input):\n    pass\n", "nothing is called `input` in neg(x) -> out"},
        {"@strideck.target(op='neg', framework='jax')\ndef f(x): pass\n", "framework is 'jax'"},
        {"@strideck.target(op='neg', framework='numpy', dtype=1)\ndef f(x): pass\n", "\"dtypes\""},
        {"@strideck.target(op='scatter', framework='numpy')\ndef f(src): pass\n",
         "must take `out`"},
    };
    for (int i = 0; i < SD_COUNT(mistakes); i++) {
        const outcome result = run_file(mistakes[i][0], "");
        expect_status(result, 2);
        expect_output(result, mistakes[i][1]);
    }
}

Test(python, a_missing_library_or_interpreter_says_how_to_get_it) {
    write_file("cupy.py", "raise ImportError('not here')\n");
    const outcome library = shell("PYTHONPATH=. \"$STRIDECK\" run cupy");
    expect_status(library, 3);
    expect_output(library, "pip install cupy");
    const outcome interpreter = shell("STRIDECK_PYTHON=./none \"$STRIDECK\" run numpy");
    expect_status(interpreter, 3);
    expect_output(interpreter, "STRIDECK_PYTHON");
}

/* Some releases of NumPy get a strided `negative` wrong: see backends/targets/libraries/README.md.
 */
Test(python, numpy_agrees_with_the_reference_on_every_shared_op) {
    const outcome result = strideck("run numpy --scale small --cases 150");
    SD_JSON_EACH(finding, json_at(result.report, "findings")) {
        cr_expect_str_eq(text_at(finding, "op"), "neg", "%s", result.output);
        cr_expect_str_eq(text_at(finding, "cause"), "strides", "%s", result.output);
    }
    cr_expect_gt(int_at(result.report, "summary.passed"), 10000);
}

Test(python, a_value_parameter_has_the_type_of_each_case) {
    expect_status(run_file("@strideck.target(op='fill', framework='numpy', dtypes=['f32', 'i32'])\n"
                           "def f(out, value):\n"
                           "    assert isinstance(value, float) == (out.dtype == np.float32)\n"
                           "    out.fill(value)\n",
                           ""),
                  0);
}

Test(python, findings_are_announced_and_do_not_depend_on_how_many_workers_share_the_cases) {
    write_file("t.py",
               IMPORTS "@strideck.target(op='neg', framework='numpy')\ndef f(x):\n"
                       "    open(f'worker.{os.getpid()}', 'a').close()\n    time.sleep(0.002)\n"
                       "    return x if x.size %% 7 == 3 else -x\n");
    const char *run = "run t.py --scale small --dtype f32 --cases 600 --jobs";
    const outcome three =
        strideck("%s 3; status=$?; ls worker.* | wc -l > workers; exit $status", run);
    expect_status(shell("[ $(cat workers) -gt 1 ]"), 0);
    const outcome one = strideck("%s 1", run);
    expect_status(three, 1);
    expect_output(three, "found: ");
    cr_expect(sd_json_equal(json_at(one.report, "findings.0.case"),
                            json_at(three.report, "findings.0.case")));
    cr_expect(sd_json_equal(json_at(one.report, "coverage"), json_at(three.report, "coverage")));
}

Test(python, a_call_that_keeps_pausing_the_clock_still_times_out) {
    const outcome result = run_file("@strideck.target(op='neg', framework='numpy')\ndef f(x):\n"
                                    "    while x.size == 0:\n        time.sleep(0.01)\n"
                                    "        with strideck.untimed(): pass\n    return -x\n",
                                    "--scale small --timeout 0.3s");
    cr_expect_str_eq(text_at(expect_one_finding(result, "empty", ""), "symptom"), "hang");
}
