/* No target, file or setting goes unseen, or is lost, without a word. */
#include "harness/tests/numpy.h"

TestSuite(unseen, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

#define FILL(keys)                                                                                 \
    "\"op\": \"fill\", \"entry\": \"k\", \"args\": [\"ptr out\", \"value value\"], \"global\": "   \
    "\"out.numel\", " keys
#define DENSE "\"requires\": [\"out.contiguous\"]"
#define SOURCE "kernel void k(global float *out, float v) { out[get_global_id(0)] = v; }\n"
#define FEW " --scale small --cases 40"

Test(unseen, a_folder_follows_links_once_and_takes_jsonc) {
    write_kernel(FILL(DENSE), SOURCE);
    const outcome result = shell(
        "mkdir all other && mv k.cl other && mv k.json other/k.jsonc && ln -s ../other all/linked "
        "&& ln -s ../all other/back && ln -s gone all/broken && \"$STRIDECK\" run all" FEW);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 40);
    expect_output(result, "left out: all/broken: No such file");
}

Test(unseen, a_folder_finds_targets_however_they_are_spelt_and_runs_no_other_script) {
    expect_status(shell("mkdir all"), 0);
    write_file("all/a.py", "from strideck import target as kernel\nkernel(op='neg', "
                           "framework='numpy', name='a')(lambda x: -x)\n");
    write_file("all/b.py", "open('ran', 'w')\n@build.target('x')\ndef b(): pass\n");
    const outcome result = strideck("run all" FEW " && ! [ -e ran ]");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 40);
    expect_output(result, "left out: all/b.py");
}

Test(unseen, no_output_replaces_a_file_of_a_target) {
    static const char *const files[] = {"k.json", "./k.cl", "part.h"};
    write_kernel(FILL(DENSE), "#include \"part.h\"\n");
    write_file("part.h", SOURCE);
    for (int i = 0; i < SD_COUNT(files); i++) {
        const outcome result = strideck("run ." FEW " --markdown %s", files[i]);
        expect_status(result, 2);
        expect_output(result, "which is an input");
    }
    expect_status(strideck("run ." FEW), 0);
}

Test(unseen, a_clause_is_not_met_by_emptying_the_tensor) {
    write_kernel(
        FILL("\"requires\": [\"out.contiguous\", \"out.rank == 1\", \"out.numel % 96 == 0\"]"),
        SOURCE);
    cr_expect_geq(int_at(strideck("run k.json" FEW).report, "coverage.0.elements_checked"),
                  38L * 96);
}

Test(unseen, a_newline_in_a_name_starts_no_line_of_its_own) {
    write_kernel(FILL(DENSE ", \"name\": \"k\\n::error::forged\""), SOURCE);
    const outcome result = strideck("run k.json" FEW);
    expect_output(result, "| ::error::forged");
    cr_expect_null(strstr(result.output, "\n::error"));
}

#define OWN(shape, keys)                                                                           \
    IMPORTS "@strideck.target(framework='numpy', inputs={'x': " shape "}, outputs={'out': " shape  \
            "}, " keys ")\ndef f(x):\n    return -x\n"

Test(unseen, a_parameter_equals_the_number_that_it_was_written_as) {
    write_file("t.py", OWN("['n']", "params={'eps': [0.1, 1e-5]}, requires=['eps == 1e-5']"));
    expect_status(strideck("run t.py" FEW), 0);
}

Test(unseen, a_shape_past_the_limit_is_refused_for_that) {
    write_file("t.py", OWN("[2000000000]", "name='vast'"));
    const outcome result = strideck("run t.py" FEW);
    expect_status(result, 2);
    expect_output(result, "more than the limit of 1,073,741,824 elements");
}

Test(unseen, check_refuses_a_patched_setting_but_not_one_that_the_file_makes) {
    write_file(
        "t.py", IMPORTS
        "settings = {'sign': 1}\n"
        "@strideck.target(op='neg', framework='numpy')\n"
        "def f(x):\n"
        "    return helper(x)\n"
        "def helper(x):\n"
        "    return x * np.float32(settings['sign'])\n"
        "settings['sign'] = -1\n"
        "if __name__ == '__main__':\n"
        "    print(strideck.check(f, cases=20, scale='small')['summary']['passed'], 'passed')\n"
        "    settings['sign'] = 2\n"
        "    strideck.check(f, cases=20, scale='small')\n");
    const outcome result = shell(PYTHON "-u t.py");
    expect_output(result, "20 passed");
    expect_output(result,
                  "ValueError: f > helper > settings['sign'] is 2 here, but -1 in the workers");
}

/* Its 2,500 cases would take minutes. */
Test(unseen, a_slow_target_has_a_journal_long_before_its_last_case) {
    write_file("t.py", IMPORTS "@strideck.target(op='neg', framework='numpy')\ndef f(x):\n    "
                               "time.sleep(0.05)\n    return -x\n");
    const outcome result = shell("\"$STRIDECK\" run t.py --scale small & run=$!\n"
                                 "until [ -e strideck-report.json.journal ]; do kill -0 $run || "
                                 "exit; sleep 0.05; done; kill $run; wait $run");
    expect_status(result, 143);
    cr_expect_lt(int_at(result.report, "summary.cases"), 1000);
}

Test(unseen, a_rounding_mode_that_a_plugin_sets_stays_its_own) {
    write_file("p.c", "%s",
               "#include <fenv.h>\n#include <strideck_plugin.h>\n"
               "__attribute__((constructor)) static void set(void) { if (MODE != FE_TONEAREST) "
               "fesetround(MODE); }\n"
               "static int32_t run(const strideck_call *c) {\n"
               "    const strideck_tensor *out = c->tensor[0];\n"
               "    for (int64_t i = 0; i < out->numel; i++)\n"
               "        ((double *)out->buffer)[strideck_place(out, i)] = c->param[0];\n"
               "    return fegetround() == MODE ? STRIDECK_OK : STRIDECK_ERROR;\n}\n"
               "static const strideck_target target = {sizeof target, STRIDECK_HOST,\n"
               "    \"{\\\"op\\\": \\\"fill\\\", \\\"dtypes\\\": \\\"f64\\\"}\", run};\n"
               "static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
               "const strideck_plugin *strideck_plugin_v1(void) { return &plugin; }\n");
    const outcome result =
        shell("for mode in FE_UPWARD FE_TONEAREST; do cc -shared -fPIC -DMODE=$mode "
              "-I\"${STRIDECK%%/*}/include\" p.c -o $mode.so -lm; done; \"$STRIDECK\" run "
              "FE_UPWARD.so FE_TONEAREST.so --jobs 1" FEW);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 80);
}

Test(unseen, a_first_call_that_compiles_is_no_hang) {
    write_file("t.py",
               IMPORTS "built = []\n@strideck.target(op='neg', framework='numpy')\ndef f(x):\n"
                       "    if not built:\n        built.append(time.sleep(1.5))\n    return -x\n");
    expect_status(strideck("run t.py --timeout 1s" FEW), 0);
}
