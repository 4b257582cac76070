#include "harness/tests/night.h"
#include "reports/report.h"

#include <stdlib.h>

TestSuite(formats, .init = enter_test_folder, .fini = leave_test_folder);

#define AWKWARD "\"$ROOT/reports/tests/awkward.json\""
/* Debian's, which has its packages. */
#define PYTHON "/usr/bin/python3 -B "

/* In 2.json, fill is new, gather known and exp fixed. */
static void run_two_nights(const char *flags) {
    put_kernel("exp_offset_dropped", "bug");
    put_kernel("gather_dense_source", "bug");
    expect_status(strideck("run kernels --scale small --cases 150 --json 1.json"), 1);
    expect_status(strideck("triage 1.json $(\"$STRIDECK\" triage 1.json --op gather | "
                           "sed -n 's/.*; id: //p') --link https://example.org/7"),
                  0);
    put_kernel("exp_offset_dropped", "fix");
    put_kernel("fill_flat_offsets", "bug");
    expect_status(
        strideck("run kernels --scale small --cases 150 --baseline 1.json --json 2.json %s", flags),
        1);
    cJSON_Delete(load_report("2.json"));
}

static void expect_junit(const char *path, const char *wanted) {
    const outcome result =
        shell(PYTHON "-c \"import xml.etree.ElementTree as x; s = x.parse('%s').getroot()[0]; "
                     "print(s.get('tests'), s.get('failures'), *(t[0].tag for t in s))\"",
              path);
    cr_assert_str_eq(result.output, wanted, "%s", result.output);
}

Test(formats, the_page_works_in_chromium) {
    if (!getenv("CI") && shell("command -v chromium").status != 0)
        cr_skip_test("chromium is not installed");

    run_two_nights("--html night.html");
    expect_status(strideck("triage " AWKWARD " --html awkward.html"), 1);
    write_file("line.sed",
               "s|\"evidence\":|\"source\": {\"file\": \"k.cu\", \"line\": 3, \"text\": "
               "\"a<b>c\", \"other\": {\"file\": \"k.cu\", \"line\": 2}}, \\0|");
    expect_status(shell("sed -f line.sed 2.json > traced.json"), 0);
    expect_status(strideck("triage traced.json --html traced.html"), 1);
    expect_status(
        shell(PYTHON "\"$ROOT/reports/tests/page.py\" night.html awkward.html traced.html"), 0);
}

Test(formats, junit_fails_only_on_what_is_new_and_markdown_leads_with_it) {
    run_two_nights("--junit night.xml --markdown night.md");
    expect_junit("night.xml", "4 1 failure skipped system-out system-out\n");
    const outcome summary = shell("cat night.md");
    expect_output(summary, "**1 new finding** in 450 cases");
    expect_output(summary, "---|\n| new | ");
    expect_output(summary, "<https://example.org/7>");
    expect_output(summary, "  strideck replay fill-f32-");
}

Test(formats, a_full_validator_accepts_reports_and_the_schema_names_all_of_their_keys) {
    run_two_nights("");
    put_kernel("moe_permute_int32", "bug");
    expect_status(strideck("run kernels/moe* --scale wide --cases 40 --shard 1/1"), 0);
    expect_status(strideck("merge strideck-report.1-of-1.json --json 3.json"), 1);
    expect_status(shell(PYTHON "\"$ROOT/reports/tests/validate.py\" --closed [123].json"), 0);

    const outcome spoilt =
        shell("sed 's/\"offset\":\\s*0/\"offset\": \"0\"/' 2.json > 4.json; " PYTHON
              "\"$ROOT/reports/tests/validate.py\" 4.json");
    expect_status(spoilt, 1);
    expect_output(spoilt, "offset: '0' is not of type 'integer'");
}

Test(formats, names_and_logs_stay_text_and_unknown_keys_pass_through) {
    const outcome result =
        strideck("triage " AWKWARD " --junit a.xml --markdown a.md --json a.json");
    expect_status(result, 1);
    expect_output(result, "[snoozed] t");
    cr_assert(!strchr(result.output, '\033') && !strstr(result.output, "\xc2\x9b"));
    expect_status(strideck("triage " AWKWARD " bb"), 0);
    expect_status(strideck("merge " AWKWARD " --json b.json"), 1);
    expect_output(shell("cat b.json"), "from_a_later_release");
    expect_junit("a.xml", "3 1 failure skipped skipped\n");
    const outcome summary = shell("cat a.md");
    expect_output(summary, "| a \\| b \\# \\[x\\](https\\://example.org)");
    expect_output(summary, "\n````text\n");
    expect_status(shell("sed '/^````text/,/^````$/d' a.md | grep '<'"), 1);
}

Test(formats, bytes_that_are_not_utf8_do_not_spoil_the_report) {
    cJSON *json = cJSON_CreateString("\xc3\xa9 \xff \xed\xa0\x80 \xe2\x82");
    sd_report_mend_text(json);
    cr_assert_str_eq(json->valuestring, "\xc3\xa9 ? ??? ??");
    cJSON_Delete(json);
    expect_status(strideck("run --backend cpu --op neg --cases 5 --json r.json --html 'caf\xe9'"),
                  0);
    expect_outline("r.json", "5 cases:");
}

Test(formats, stdout_holds_only_the_file_that_was_sent_there) {
    expect_status(shell("\"$STRIDECK\" run --backend cpu --op neg --cases 5 --junit - > a.xml"), 0);
    expect_junit("a.xml", "1 0 system-out\n");
}

Test(formats, a_bad_path_is_refused_before_the_sweep) {
    static const char *const flags[][2] = {{"--html no/where.html", "cannot write no/where.html"},
                                           {"--junit .", "it is a folder"},
                                           {"--json - --markdown -", "both write to stdout"},
                                           {"--json x --html x", "both write x"},
                                           {"--baseline b.json --html ./b.json", "is an input"}};
    write_file("b.json", "{\"strideck\": 1, \"findings\": []}");
    for (int i = 0; i < SD_COUNT(flags); i++) {
        const outcome result = strideck("run --backend cpu --time 1h %s", flags[i][0]);
        expect_status(result, 2);
        expect_output(result, flags[i][1]);
    }
}

Test(formats, a_write_that_fails_halfway_leaves_the_earlier_file) {
    expect_status(strideck("run --backend cpu --op neg --scale small --cases 99 --json r.json"), 0);
    write_file("old.html", "last night");
    const outcome result =
        shell("trap '' XFSZ; ulimit -f 8; \"$STRIDECK\" triage r.json --html old.html");
    expect_status(result, 3);
    expect_output(result, "cannot write old.html");
    cr_assert_str_eq(shell("cat old.html*").output, "last night");

    const outcome full = strideck("run --backend cpu --op neg --cases 9 --html /dev/full");
    expect_status(full, 3);
    expect_output(full, "No space left");
    expect_outline("strideck-report.json", "9 cases:");
}
