/* What a run says of how much it tested, and what counts as worse than a baseline. */
#include "harness/tests/numpy.h"
#include "reports/assurance.h"

TestSuite(assurance, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

static outcome sweep(const char *code, const char *flags) {
    write_file("t.py", IMPORTS "%s", code);
    return strideck("run t.py --scale small %s", flags);
}

#define TARGET(keys) "@strideck.target(framework='numpy', " keys ")\n"
#define SQRT TARGET("op='sqrt', dtypes=['f32', 'f16']") "def f(x):\n"

Test(assurance, an_error_as_large_as_the_sensitivity_is_caught) {
    const outcome right = sweep(SQRT "    return np.sqrt(x)\n", "--dtype f16 --cases 200");
    const double sensitivity = json_at(right.report, "coverage.0.sensitivity")->valuedouble;
    cr_assert(sensitivity >= 0x1p-11 && sensitivity < 0x1p-9, "%g", sensitivity);
    expect_output(right, "Sensitivity");
    write_file("t.py",
               IMPORTS SQRT "    return (np.sqrt(x.astype('f8')) * (1 + %g)).astype(x.dtype)\n",
               sensitivity);
    expect_status(strideck("run t.py --scale small --dtype f16 --cases 200"), 1);
}

Test(assurance, a_dtype_with_nothing_checked_is_exit_3_in_run_and_in_merge) {
    const outcome result = sweep(SQRT "    if x.size and x.itemsize == 2:\n"
                                      "        raise NotImplementedError\n"
                                      "    return np.sqrt(x)\n",
                                 "--cases 400");
    expect_status(result, 3);
    expect_output(result, "no element was checked in f16");
    expect_status(strideck("run t.py --cases 400 --scale small --shard 1/1 --json s.json"), 0);
    expect_status(strideck("merge s.json"), 3);
}

Test(assurance, bounds_that_zeros_would_meet_check_nothing) {
    const outcome result =
        sweep(TARGET("op='sqrt', nan=False, tolerance={'atol': 10}") "def f(x):\n    return "
                                                                     "np.zeros(x.shape, x.dtype)\n",
              "--cases 900");
    expect_status(result, 3);
    expect_output(result, "zeros would meet");
}

Test(assurance, a_few_cases_that_check_nothing_are_put_down_to_the_budget) {
    const outcome result = sweep(SQRT "    return np.sqrt(x)\n", "--cases 12");
    cJSON *row = sd_json_get(result.report, "coverage")->child;
    sd_error err;
    cJSON_SetNumberValue(sd_json_get(row, "elements_checked"), 0);
    cJSON_SetNumberValue(sd_json_get(row, "passed"), 2);
    cr_expect_eq(sd_report_check_tested(result.report, false, &err), SD_OK);
    cr_expect_eq(sd_report_check_tested(result.report, true, &err), SD_UNAVAILABLE);
    cJSON_SetNumberValue(sd_json_get(row, "passed"), 200);
    cr_expect_eq(sd_report_check_tested(result.report, false, &err), SD_UNAVAILABLE);
}

Test(assurance, strict_fails_for_what_the_machine_lacks) {
#define HUGE_TOO "run --backend cpu --op neg --dtype f32 --scale small,huge --max-memory 64M"
    expect_status(strideck(HUGE_TOO), 0);
    const outcome strict = strideck(HUGE_TOO " --strict");
    expect_status(strict, 3);
    expect_output(strict, "--strict: cases of");
    expect_status(strideck("run --backend cpu --op neg --scale small --strict"), 0);
}

Test(assurance, a_single_case_comes_with_the_reason) {
    expect_output(strideck("run --backend cpu --op neg --cases 1"), "only 1 case, since --cases");
}

static void expect_worse(const char *before, const char *after, const char *reason) {
    expect_status(sweep(before, "--cases 300 --json old.json"), 1);
    expect_status(sweep(before, "--cases 300 --seed 2 --baseline old.json"), 0);
    const outcome worse = sweep(after, "--cases 300 --baseline old.json; status=$?; cp "
                                       "strideck-report.json new.json; exit $status");
    expect_status(worse, 1);
    int worsened = 0;
    SD_JSON_EACH(finding, json_at(worse.report, "findings"))
        worsened += !strcmp(sd_json_text(finding, "status", ""), "worse");
    cr_expect_eq(worsened, 1);
    expect_output(worse, reason);
    expect_status(strideck("triage new.json --status worse"), 1);
    expect_status(sweep(after, "--cases 300 --baseline new.json"), 0);
}

#define SCALED(factor) "    return (np.sqrt(x.astype('f8')) * (" factor ")).astype(x.dtype)\n"

Test(assurance, an_error_a_hundred_times_as_large_is_worse) {
    expect_worse(SQRT SCALED("1.25"), SQRT SCALED("40"), "now errs by 39");
}

Test(assurance, a_fault_that_reaches_another_dtype_is_worse) {
    expect_worse(SQRT SCALED("x.itemsize / 2"), SQRT SCALED("2"), "now fails in f16");
}

Test(assurance, a_fault_that_now_crashes_too_is_worse) {
    expect_worse(SQRT SCALED("2"), SQRT "    if x.size == 31:\n        os.abort()\n" SCALED("2"),
                 "now also crashes");
}

Test(assurance, a_finding_whose_cause_has_a_newer_name_keeps_its_id) {
#define WRAPS                                                                                      \
    TARGET("op='sub', dtypes=['i64']")                                                             \
    "def f(a, b):\n    return np.asarray(a - b).astype('i4').astype('i8')\n"
    const char *id =
        text_at(expect_one_finding(
                    sweep(WRAPS, "; status=$?; cp strideck-report.json r.json; exit $status"),
                    "magnitude", ""),
                "id");
    const outcome again =
        shell("sed 's/%s/0123456789ab/; s/\"magnitude\"/\"size\"/' r.json >old.json "
              "&& \"$STRIDECK\" run t.py --scale small --baseline old.json",
              id);
    expect_status(again, 0);
    cr_expect_str_eq(text_at(again.report, "findings.0.id"), "0123456789ab");
    cr_expect_eq(cJSON_GetArraySize(json_at(again.report, "findings")), 1);
}
