#include "harness/tests/support.h"

TestSuite(cli, .init = enter_test_folder, .fini = leave_test_folder);

Test(cli, gather_passes_thousands_of_cases_in_every_layout) {
    const outcome result = strideck("run --op gather --dtype float32 --backend opencl");
    expect_status(result, 0);
    cr_expect_geq(int_at(result.report, "summary.passed"), 2000);
    cr_expect_eq(int_at(result.report, "summary.skipped"), 0);
    cr_expect_eq(cJSON_GetArraySize(json_at(result.report, "coverage.0.layouts")), 10);
    cr_expect(!strchr(result.output, '\033') && !strchr(result.output, '\r'),
              "piped output is plain");
}

Test(cli, the_reference_passes_its_own_judging_on_every_op) {
    const outcome result = strideck("run --backend cpu --scale small --cases 300");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 108 * 300);
}

Test(cli, findings_and_counts_do_not_depend_on_jobs) {
    static const char specs[] =
        "\"$ROOT\"/cases/corpus/opencl/[fr][ie][lc][li]*/bug.json --scale small --cases 400";
    const outcome one = strideck("run %s --jobs 1", specs),
                  three = strideck("run %s --jobs 3", specs);
    cr_assert_eq(cJSON_GetArraySize(json_at(one.report, "findings")), 2, "%s", one.output);
    for (int i = 0; i < 4; i++) /* the time of day is the one thing that may differ */
        cJSON_DeleteItemFromObject(
            cJSON_GetArrayItem(json_at((i % 2 ? one : three).report, "findings"), i / 2),
            "first_seen");
    cr_expect(
        cJSON_Compare(json_at(one.report, "findings"), json_at(three.report, "findings"), true));
    cr_expect(
        cJSON_Compare(json_at(one.report, "coverage"), json_at(three.report, "coverage"), true));
}

Test(cli, a_slip_is_exit_2_with_the_nearest_name) {
    static const char *const examples[][2] = {
        {"run --op gahter", "unknown op \"gahter\"; did you mean \"gather\"?"},
        {"run --dtyp f32", "did you mean \"--dtype\"?"},
        {"run --dtype bf61", "did you mean \"bf16\"?"},
        {"run --layout steped", "did you mean \"stepped\"?"},
        {"run --backend cude", "did you mean \"cuda\"?"},
        {"run --op exp --dtype i32", "no target has this --op in this --dtype"},
        {"run --timeout soon", "--timeout: expected a time"},
        {"run --seed", "--seed needs a value"},
        {"run missing.json", "missing.json: No such file"},
        {"run --json no/such/folder.json", "cannot write no/such/folder.json"},
        {"rnu", "did you mean \"run\"?"},
        {"list op", "did you mean \"ops\"?"},
        {"replay add-f32-1-zzz", "cut off or mistyped"},
        {"replay add-f32-9-zzz", "newer strideck"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        const outcome result = strideck("%s", examples[i][0]);
        expect_status(result, 2);
        expect_output(result, examples[i][1]);
    }
}

Test(cli, no_device_is_exit_3_and_says_what_to_install) {
    const outcome result = shell("mkdir none; env -u OCL_ICD_FILENAMES CUDA_VISIBLE_DEVICES= "
                                 "OCL_ICD_VENDORS=$PWD/none \"$STRIDECK\" run --op gather");
    expect_status(result, 3);
    expect_output(result, "pocl-opencl-icd");
    expect_status(strideck("run --op gather --backend opencl:31"), 3);
}

Test(cli, every_command_has_help_with_examples) {
    static const char *const commands[] = {"run",   "replay", "triage", "repro",
                                           "merge", "list",   "init",   "doctor"};
    for (int i = 0; i < SD_COUNT(commands); i++) {
        const outcome result = strideck("%s --help", commands[i]);
        expect_status(result, 0);
        expect_output(result, "Examples:\n  ");
    }
    expect_output(strideck("--version"), "strideck 0.");
    expect_output(strideck("doctor"), "found   opencl:0");
    expect_output(strideck("list ops"), "gather(x, index; dim) -> out");
    cr_expect_str_eq(text_at(strideck("list ops --json > strideck-report.json").report, "0.name"),
                     "fill");
}
