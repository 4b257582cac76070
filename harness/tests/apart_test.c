/* Faults that no layout or value triggers are still told apart, and named. */
#include "harness/tests/numpy.h"

#include <stdlib.h>

TestSuite(apart, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

static outcome sweep(const char *body, const char *options) {
    char *source = sd_format(IMPORTS "kept = {}\n"
                                     "@strideck.target(framework='numpy', inputs={'x': ['n']},\n"
                                     "    outputs={'out': ['n']}, reference=lambda x: -x)\n"
                                     "def f(x):\n%s",
                             body);
    write_file("t.py", "%s", source);
    free(source);
    return strideck("run t.py --scale small %s", options);
}

Test(apart, a_wrong_tail_and_an_error_at_other_lengths_are_two_findings) {
    const outcome result = sweep("    if len(x) > 200:\n        raise KeyError('no tile')\n"
                                 "    out = -x\n    out[16:] = 7\n    return out\n",
                                 "--cases 900");
    cr_assert_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 2, "%s", result.output);
    cr_expect_str_neq(text_at(result.report, "findings.0.id"),
                      text_at(result.report, "findings.1.id"));
}

Test(apart, a_result_that_hangs_on_the_call_before_is_stale_memory) {
    const outcome result =
        sweep("    return kept.setdefault(len(x), -x).copy()\n", "--cases 200 --layout dense");
    expect_status(result, 1);
    cr_expect_str_eq(text_at(result.report, "findings.0.cause"), "stale_memory");
    expect_status(
        shell("\"$STRIDECK\" %s", strchr(text_at(result.report, "findings.0.replay"), ' ')), 1);
}

Test(apart, a_shrunk_case_that_never_fails_again_gives_way_to_the_first) {
    const outcome result = sweep("    is_lucky = 'long' not in kept or len(x) in kept\n"
                                 "    if len(x) > 200 or not is_lucky:\n"
                                 "        kept['long'] = kept[len(x)] = None\n"
                                 "        return x + 7\n"
                                 "    return -x\n",
                                 "--cases 300 --jobs 1 --layout dense");
    expect_status(result, 1);
    cr_expect_gt(cJSON_GetArraySize(json_at(result.report, "findings.0.mismatches")), 0);
    expect_status(
        shell("\"$STRIDECK\" %s", strchr(text_at(result.report, "findings.0.replay"), ' ')), 1);
}

Test(apart, under_time_a_target_that_compiles_for_each_case_soon_gives_up_its_turn) {
    write_file("t.py", IMPORTS "@strideck.target(op='neg', framework='numpy')\n"
                               "def f(x):\n"
                               "    if not os.path.exists('turn'):\n"
                               "        print(file=open('calls', 'a'))\n"
                               "        with strideck.untimed():\n"
                               "            time.sleep(0.3)\n"
                               "    return -x\n"
                               "@strideck.target(op='neg', framework='numpy')\n"
                               "def g(x):\n"
                               "    open('turn', 'w')\n"
                               "    return -x\n");
    expect_status(strideck("run t.py --scale small --jobs 1 --cases 40 --time 1h"), 0);
    expect_status(shell("test $(wc -l < calls) -le 20"), 0);
}

Test(apart, a_crash_names_any_multiple_that_avoids_it) {
    const outcome result = sweep("    return os.abort() if len(x) % 6 else -x\n", "--cases 300");
    expect_output(result, "unless n is a multiple of 6");
    cr_expect_gt(int_at(result.report, "summary.passed"), 100);
}

Test(apart, a_compile_that_outlasts_the_time_is_a_skip) {
    for (int jobs = 1; jobs <= 2; jobs++) {
        char *options = sd_format("--time 1s --timeout 1 --jobs %d", jobs);
        const outcome result = sweep("    kept[len(kept)] = None\n"
                                     "    with strideck.untimed():\n"
                                     "        time.sleep(3600 * (len(kept) > 20))\n"
                                     "    return -x\n",
                                     options);
        free(options);
        expect_status(result, 0);
        expect_output(result, "--time was spent while the target compiled");
        cr_expect_gt(int_at(result.report, "summary.passed"), 0);
    }
}

Test(apart, a_slow_import_is_not_taken_from_the_time) {
    write_file("t.py", IMPORTS "time.sleep(1)\n@strideck.target(op='neg', framework='numpy')\n"
                               "def f(x):\n    return -x\n");
    const outcome result = strideck("run t.py --scale small --time 0.5s");
    expect_status(result, 0);
    cr_expect_gt(int_at(result.report, "summary.passed"), 1);
}
