/* What an earlier release read or wrote still opens and runs. If one of these fails, it is the
 * product that must change: fixtures are never edited. */
#include "harness/tests/night.h"

#include <stdlib.h>

static void copy_fixtures(void) {
    enter_test_folder();
    expect_status(shell("cp \"$ROOT\"/harness/tests/fixtures/0.1.0/* . && "
                        "cc -shared -fPIC plugin.c -o plugin.so"),
                  0);
}

TestSuite(promises, .init = copy_fixtures, .fini = leave_test_folder);

#define STRIDES "6f960e564489"
#define OVERFLOW "054ee4bebae6"
#define DISPATCH "13b82d49af5e"
#define STRAY_READ "ac0294dd3122"
#define FEW " --scale small,wide --cases 300"
#define MEND_FILL "sed -i 's/out\\[i]/out[i * stride]/' fill.cl"

static const char *status_of(outcome result, const char *id) {
    SD_JSON_EACH(finding, json_at(result.report, "findings")) {
        if (strcmp(text_at(finding, "id"), id) == 0) return text_at(finding, "status");
    }
    return "absent";
}

static void expect_the_three_findings(outcome result, const char *status) {
    static const char *const ids[] = {STRIDES, OVERFLOW, DISPATCH};
    cr_assert_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 3, "%s", result.output);
    for (int i = 0; i < SD_COUNT(ids); i++)
        cr_expect_str_eq(status_of(result, ids[i]), status, "%s:\n%s", ids[i], result.output);
}

Test(promises, no_fixture_has_been_edited) {
    expect_status(shell("for release in \"$ROOT\"/harness/tests/fixtures/*/; do\n"
                        "cd \"$release\" && sha256sum --quiet -c SHA256SUMS || exit; done"),
                  0);
}

Test(promises, old_specs_and_an_old_plugin_give_the_same_finding_ids) {
    const outcome result = strideck("run fill.json lookup.json plugin.so" FEW);
    expect_status(result, 1);
    expect_the_three_findings(result, "new");
    SD_JSON_EACH(row, json_at(result.report, "coverage")) {
        if (strcmp(text_at(row, "scale"), "small") == 0)
            cr_expect_gt(int_at(row, "passed"), 100, "%s", result.output);
    }
    expect_output(result, "scaled_lookup");
    expect_output(result, "unravel_index");
}

Test(promises, an_old_report_and_journal_open_in_every_view) {
    const outcome result = strideck("triage report.json --json strideck-report.json --html r.html "
                                    "--junit r.xml --markdown r.md");
    expect_status(result, 1);
    expect_the_three_findings(result, "new");
    expect_output(shell("grep -l " OVERFLOW " r.html r.md r.xml"), "r.html\nr.md\nr.xml\n");
    expect_output(strideck("triage report.json " STRIDES), "base[::2]");
    expect_output(strideck("triage journal.json"), STRIDES);
    cJSON_Delete(load_report("report.json")); /* today's schema still admits it */
}

Test(promises, old_shards_merge_into_the_old_report) {
    const outcome result = strideck("merge shard.1-of-2.json shard.2-of-2.json");
    expect_status(result, 1);
    expect_the_three_findings(result, "new");
    char *outline = outline_of("report.json");
    expect_outline("strideck-report.json", outline);
    free(outline);
}

Test(promises, an_old_report_serves_as_a_baseline) {
    const outcome known = strideck("run fill.json plugin.so --baseline report.json" FEW);
    expect_status(known, 0);
    expect_the_three_findings(known, "known");
    const outcome mended =
        shell(MEND_FILL "; \"$STRIDECK\" run fill.json --baseline report.json" FEW);
    expect_status(mended, 0);
    cr_expect_str_eq(status_of(mended, STRIDES), "fixed");
}

Test(promises, old_replay_lines_get_the_values_that_they_got_then) {
    cJSON *report = load_report("report.json");
    cr_assert_eq(cJSON_GetArraySize(json_at(report, "findings")), 3);
    SD_JSON_EACH(finding, json_at(report, "findings")) {
        const outcome result = strideck("%s", text_at(finding, "replay") + strlen("strideck "));
        expect_status(result, 1);
        expect_output(result, text_at(finding, "case.tensors.out.view"));
        if (strcmp(text_at(finding, "id"), OVERFLOW) == 0)
            expect_output(result, "out[1] is 44; it should be 25");
    }
    cJSON_Delete(report);
}

Test(promises, an_old_finding_becomes_a_repro) {
    const outcome written = strideck("repro report.json " STRIDES " -o r");
    expect_status(written, 0);
    expect_status(shell("%s", written.output), 1);
    expect_status(shell(MEND_FILL "; %s", written.output), 0);
}

Test(promises, a_report_with_typed_parameters_and_an_absent_input_serves_as_a_baseline) {
    expect_status(shell("cp \"$ROOT\"/harness/tests/fixtures/0.2.0/* ."), 0);
    const outcome known = strideck("run shift.json --baseline report.json" FEW);
    expect_status(known, 0);
    cr_expect_str_eq(status_of(known, "89dcf3af5bc8"), "known");
    const outcome replayed =
        strideck("replay shift-f32-2-1010101010z700000000010ELGTYL12100EE8 shift.json");
    expect_status(replayed, 1);
    expect_output(replayed, "out[0] is -3.114019; it should be 3.114019");
}

static outcome resume_briefly(const char *journal, const char *target) {
    const outcome result =
        shell("cp %s strideck-report.json.journal\n"
              "\"$STRIDECK\" run %s --scale small --time 1h --resume & run=$!\n"
              "while cmp -s %s strideck-report.json.journal; do kill -0 $run || exit; "
              "sleep 0.05; done; kill $run; wait $run",
              journal, target, journal);
    expect_status(result, 143);
    return result;
}

Test(promises, an_old_journal_resumes_with_its_counts_and_findings) {
    const outcome result = resume_briefly("journal.json", "fill.json");
    expect_output(result, "Resuming after 256 cases");
    cr_expect_str_eq(status_of(result, STRIDES), "new");
    cr_expect_gt(int_at(result.report, "summary.cases"), 256);
}

Test(promises, a_launcher_of_records_and_a_target_from_an_example_keep_their_findings) {
    expect_status(shell("cp \"$ROOT\"/harness/tests/fixtures/0.2.0/* ."), 0);
    setenv("STRIDECK_PYTHON", "/usr/bin/python3", true);
    const outcome known =
        strideck("run blocks.json rows.py --baseline calls_report.json --scale small --cases 10");
    expect_status(known, 0);
    cr_expect_str_eq(status_of(known, STRAY_READ), "known");
    cr_expect_str_eq(status_of(known, "e59ecc84123d"), "known");
}

Test(promises, a_journal_with_a_stray_read_resumes) {
    expect_status(shell("cp \"$ROOT\"/harness/tests/fixtures/0.2.0/* ."), 0);
    const outcome result = resume_briefly("blocks_journal.json", "blocks.json");
    cr_expect_str_eq(status_of(result, STRAY_READ), "new");
    cr_expect_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 1);
}
