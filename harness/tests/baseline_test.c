#include "harness/tests/night.h"

#include <stdlib.h>

TestSuite(baseline, .init = enter_test_folder, .fini = leave_test_folder);

/* "op status," for each finding. */
static void expect_statuses(const char *path, const char *wanted) {
    cJSON *report = load_report(path);
    sd_text text = {0};
    SD_JSON_EACH(finding, json_at(report, "findings"))
        sd_text_add(&text, "%s %s,", text_at(finding, "op"), text_at(finding, "status"));
    char *statuses = sd_text_take(&text);
    cr_assert_str_eq(statuses, wanted, "%s: %s", path, statuses);
    free(statuses);
    cJSON_Delete(report);
}

static void first_night(void) {
    put_kernel("fill_flat_offsets", "bug");
    put_kernel("gather_dense_source", "fix");
    expect_status(strideck("run kernels --cases 200 --json 1.json"), 1);
}

Test(baseline, one_mended_and_one_added_give_one_fixed_and_one_new) {
    first_night();
    put_kernel("fill_flat_offsets", "fix");
    put_kernel("gather_dense_source", "bug");
    expect_status(strideck("run kernels --cases 200 --seed 2 --baseline 1.json --json 2.json"), 1);
    expect_statuses("2.json", "fill fixed,gather new,");
    expect_status(strideck("run kernels --cases 200 --baseline 2.json --json 3.json"), 0);
    expect_statuses("3.json", "gather known,");
    put_kernel("fill_flat_offsets", "bug");
    expect_status(strideck("run kernels --cases 200 --baseline 2.json --json 4.json"), 1);
    expect_statuses("4.json", "fill new,gather known,");
}

Test(baseline, the_stored_case_runs_although_the_sweep_would_miss_it_and_is_not_counted) {
    first_night();
    expect_status(shell("mv kernels elsewhere"), 0);
    const outcome result = strideck("run elsewhere --layout dense --cases 5 --baseline 1.json");
    expect_status(result, 0);
    expect_statuses("strideck-report.json", "fill known,");
    cr_assert_eq(int_at(result.report, "summary.cases"), 10);
}

Test(baseline, a_note_survives_nights_on_which_its_target_does_not_run) {
    first_night();
    expect_status(strideck("triage 1.json '' --note 'ask Ada' --link https://example.org/7"), 0);
    expect_status(strideck("run kernels --op gather --cases 9 --baseline 1.json --json 1.json"), 0);
    expect_statuses("1.json", "fill not_run,");
    const outcome result = strideck("run kernels --cases 9 --baseline 1.json");
    expect_statuses("strideck-report.json", "fill known,");
    cr_assert_str_eq(text_at(result.report, "findings.0.note"), "ask Ada");
    cr_assert_str_eq(text_at(result.report, "findings.0.link"), "https://example.org/7");
}

Test(baseline, a_known_fault_does_not_hide_a_new_one_in_the_same_kernel) {
    put_kernel("gather_dense_source", "bug");
    expect_status(strideck("run kernels --cases 300 --json 1.json"), 1);
    /* Now the offset of out is lost as well. */
    expect_status(shell("sed -i 's/\"ptr out\"/\"buffer out\"/' kernels/*/k.json"), 0);
    const outcome result = strideck("run kernels --scale small --cases 300 --baseline 1.json");
    expect_status(result, 1);
    expect_output(result, "[known] gather_dense_source/k: x is read as if dense");
    expect_output(result, "cause: offset of out");
}

static void write_fill_that_fails_at(int length) {
    char *source = sd_format("kernel void k(global float *out, float value, long n) {\n"
                             "    if (n != %d) out[get_global_id(0)] = value;\n}",
                             length);
    write_kernel(
        "\"op\": \"fill\", \"entry\": \"k\", \"dtypes\": [\"f32\"], \"requires\": "
        "[\"out.rank == 1\", \"out.contiguous\"], \"global\": [\"out.numel\"], \"local\": [1], "
        "\"args\": [\"ptr out\", \"value value\", \"i64 out.numel\"]",
        source);
    free(source);
}

Test(baseline, a_fault_without_a_trigger_does_not_hide_its_successor) {
    write_fill_that_fails_at(7);
    expect_status(strideck("run k.json --scale small --cases 900 --json 1.json"), 1);
    expect_status(strideck("run k.json --scale small --cases 900 --baseline 1.json"), 0);
    write_fill_that_fails_at(9);
    const outcome result =
        strideck("run k.json --scale small --cases 900 --baseline 1.json --json 2.json");
    expect_output(result, "another fault with its id");
    expect_statuses("2.json", "fill new,");
    expect_status(strideck("triage 2.json --baseline 1.json"), 1);
    expect_status(strideck("triage 2.json --baseline 2.json"), 0);
}

Test(baseline, a_case_that_the_target_now_refuses_is_not_fixed) {
    first_night();
    shell(
        "sed -i 's/\"requires\": \\[\\]/\"requires\": [\"out.contiguous\"]/' kernels/fill*/k.json");
    const outcome result = strideck("run kernels --cases 50 --baseline 1.json");
    expect_status(result, 0);
    expect_statuses("strideck-report.json", "fill not_run,");
    expect_output(result, "the target no longer accepts its case");
}

Test(baseline, shards_agree_on_what_is_fixed_and_readers_never_claim_it_unproven) {
    first_night();
    put_kernel("fill_flat_offsets", "fix");
    for (int i = 1; i <= 2; i++)
        expect_status(strideck("run kernels --cases 50 --baseline 1.json --shard %d/2", i), 0);
    expect_status(strideck("merge strideck-report.2-* strideck-report.1-* --baseline 1.json"), 0);
    expect_statuses("strideck-report.json", "fill fixed,");
    expect_status(strideck("run kernels --cases 50 --json 2.json"), 0);
    expect_status(strideck("triage 2.json --baseline 1.json --json 3.json"), 0);
    expect_statuses("3.json", "fill not_run,");
    expect_status(strideck("triage 1.json --baseline 1.json"), 0);
}

Test(baseline, its_origins_are_not_opened) {
    first_night();
    const outcome result = strideck("run --backend cpu --op fill --cases 9 --baseline 1.json");
    expect_status(result, 0);
    expect_statuses("strideck-report.json", "fill not_run,");
    cr_assert_str_eq(text_at(result.report, "run.targets.0.name"), "reference");
    cr_assert_null(json_at(result.report, "run.targets.1"));
}
