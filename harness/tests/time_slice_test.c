/* How presets, --time and devices share out the cases. */
#include "harness/tests/night.h"

TestSuite(time_slice, .init = enter_test_folder, .fini = leave_test_folder);

static int64_t cases_where(const cJSON *report, const char *op, const char *scale) {
    int64_t cases = 0;
    SD_JSON_EACH(row, json_at(report, "coverage"))
        if (strcmp(text_at(row, "op"), op) == 0 && strcmp(text_at(row, "scale"), scale) == 0)
            cases += int_at(row, "passed");
    return cases;
}

Test(time_slice, nightly_has_twenty_times_the_cases_in_a_report_of_the_same_rows) {
    const outcome quick = strideck("run --backend cpu --op neg --dtype f32 --scale small"),
                  nightly = strideck(
                      "run --backend cpu --op neg --dtype f32 --scale small --preset nightly");
    cr_assert_eq(int_at(nightly.report, "summary.cases"),
                 20 * int_at(quick.report, "summary.cases"));
    cr_assert_eq(cJSON_GetArraySize(json_at(nightly.report, "coverage")), 1);
}

/* The run is stopped once the last op's last scale has had a time slice, whenever that is. */
Test(time_slice, under_time_every_op_and_scale_has_a_turn_before_any_has_many) {
    static const char *const ops[] = {"neg", "add", "sum"}, *const scales[] = {"small", "wide",
                                                                               "long"};
    const outcome result = shell(
        "\"$STRIDECK\" run --backend cpu --op neg,add,sum --dtype f32 --jobs 1 --time 1h & run=$!\n"
        "until [ \"$(grep -cs '\"long\"' strideck-report.json.journal)\" = 6 ]; do "
        "kill -0 $run || exit; sleep 0.01; done; kill $run; wait $run");
    expect_status(result, 143);
    for (int o = 0; o < SD_COUNT(ops); o++)
        for (int s = 0; s < SD_COUNT(scales); s++)
            cr_assert_gt(cases_where(result.report, ops[o], scales[s]), 0);
}

Test(time_slice, cases_ends_a_run_that_has_time_left) {
    expect_status(strideck("run --backend cpu --op neg --cases 700 --time 1h"), 0);
    expect_outline("strideck-report.json", "700 cases:");
}

Test(time_slice, twin_devices_draw_different_cases_and_share_a_finding) {
    put_kernel("fill_flat_offsets", "bug");
    const outcome result =
        shell("POCL_DEVICES='pthread pthread' \"$STRIDECK\" run kernels --scale small --cases 400");
    const cJSON *finding = expect_one_finding(result, "strides", "out");
    cr_assert_eq(int_at(result.report, "coverage.1.device"), 1);
    cr_assert_neq(int_at(result.report, "coverage.0.elements_checked"),
                  int_at(result.report, "coverage.1.elements_checked"));
    cr_assert_eq(int_at(finding, "count"), int_at(result.report, "summary.failed"));
}
