/* A report, baseline or journal that someone else wrote runs none of their code. */
#include "harness/supervisor/sweep/job.h"
#include "harness/tests/night.h"

#include <stdlib.h>

TestSuite(stranger, .init = enter_test_folder, .fini = leave_test_folder);

#define DENSE_FILL "fill-f32-1-1120100000000000MJu"
#define SWEEP "run kernels --scale small --cases 100"

static void write_report(void) {
    put_kernel("fill_flat_offsets", "bug");
    expect_status(strideck(SWEEP " --json r.json"), 1);
}

/* Sets a key of the object at `path`, and takes `value`. */
static void edit(const char *file, const char *path, const char *key, cJSON *value) {
    cJSON *json;
    sd_error err;
    cr_assert_eq(sd_json_load(file, 1 << 24, &json, &err), SD_OK, "%s", err.text);
    sd_json_set((cJSON *)json_at(json, path), key, value);
    cr_assert_eq(sd_json_save(file, json, &err), SD_OK, "%s", err.text);
    cJSON_Delete(json);
}

static void edit_finding(const char *key, const char *text) {
    edit("r.json", "findings.0", key, cJSON_CreateString(text));
}

Test(stranger, no_command_opens_code_that_a_report_names) {
    static const char *const origins[] = {"code/t.py", "code/t.py::f.json", "code", "code.json"};
    write_report();
    expect_status(shell("mkdir code && ln -s code code.json"), 0);
    write_file("code/t.py", "open('ran', 'w')\nimport strideck\n@strideck.target(op='fill')\n"
                            "def f(): pass\n");
    for (int i = 0; i < SD_COUNT(origins); i++) {
        edit_finding("origin", origins[i]);
        const outcome repro = strideck("repro r.json '' -o r");
        expect_status(repro, 2);
        expect_output(repro, "which is code: to run it, name it");
        expect_status(strideck("triage r.json --html r.html"), 1);
        expect_status(strideck("merge r.json"), 1);
        expect_status(strideck(SWEEP " --baseline r.json"), 0);
        expect_status(shell("test ! -e ran"), 0);
    }
    strideck("repro r.json '' code/t.py -o r");
    expect_status(shell("test -e ran"), 0);
}

Test(stranger, text_from_a_report_stays_text_in_a_repro) {
    write_report();
    edit_finding("message", "*/ #error in \\\n*\\\n/\n#error in\n/*");
    edit_finding("device", "\"\n#error in\n\\");
    expect_output(shell("eval \"$(\"$STRIDECK\" repro r.json '' -o r)\""), "FAIL: ");

    /* Imported in that encoding, the comment would end and code would follow. */
    edit_finding("message", "coding: unicode_escape \\nopen('ran', 'w')");
    edit_finding("origin", "numpy");
    edit_finding("target", "numpy");
    edit("r.json", "findings.0.case", "id", cJSON_CreateString(DENSE_FILL));
    setenv("STRIDECK_PYTHON", "/usr/bin/python3", false);
    expect_status(strideck("repro r.json '' -o p"), 0);
    expect_output(shell("\"$STRIDECK_PYTHON\" -Bc 'import p.repro' && test ! -e ran && echo inert"),
                  "inert");
}

Test(stranger, a_replay_line_that_would_do_more_is_not_shown) {
    static const char *const lines[] = {"touch ran",
                                        "strideck replay x; touch ran",
                                        "strideck replay $(touch ran)",
                                        "strideck replay x\ntouch ran",
                                        "strideck replay \\'; touch ran '",
                                        "strideck replay 'ran"};
    for (int i = 0; i < SD_COUNT(lines); i++) {
        write_file(
            "r.json",
            "{\"strideck\": 1, \"findings\": [{\"id\": \"a\", \"case\": {\"id\": \"a;b\"}}]}");
        edit_finding("replay", lines[i]);
        expect_output(strideck("triage r.json a"), "Replay\n  strideck replay 'a;b' TARGET\n");
    }
    edit_finding("replay", "strideck replay x 'it'\\''s; $HOME.json'");
    expect_output(strideck("triage r.json a"), "  strideck replay x 'it'\\''s; $HOME.json'\n");
}

/* The caller owns it. */
static cJSON *many_findings(const char *file, const char *path) {
    cJSON *report = load_report(file), *findings = cJSON_CreateArray();
    for (int i = 0; i < SD_MOST_FAULTS + 4; i++) {
        cJSON *finding = cJSON_Duplicate(json_at(report, path), true);
        char *id = sd_format("%012d", i);
        sd_json_set_text(finding, "id", id);
        cJSON_AddItemToArray(findings, finding);
        free(id);
    }
    cJSON_Delete(report);
    return findings;
}

Test(stranger, a_baseline_has_no_more_cases_replayed_than_a_run_could_find) {
    write_report();
    edit("r.json", "", "findings", many_findings("r.json", "findings.0"));
    put_kernel("fill_flat_offsets", "fix");
    expect_output(strideck(SWEEP " --baseline r.json"), "4 not run; 1,200 fixed");
}

Test(stranger, a_journal_that_no_run_could_have_written_is_refused) {
#define LONG_SWEEP "run kernels --scale small --time 1h --json r.json"
    put_kernel("fill_flat_offsets", "bug");
    shell("\"$STRIDECK\" " LONG_SWEEP " & until grep -qs trigger r.json.journal; do "
          "kill -0 $! || exit; sleep 0.05; done; kill $!; wait");
    edit("r.json.journal", "jobs.0.faults.0", "trigger", cJSON_CreateString("aliasing"));
    expect_output(strideck(LONG_SWEEP " --resume"), "jobs[0]: a finding of aliasing has a case");
    edit("r.json.journal", "jobs.0", "findings", many_findings("r.json", "findings.0"));
    expect_output(strideck(LONG_SWEEP " --resume"), "jobs[0]: findings: more than the limit");
    edit("r.json.journal", "jobs.0", "coverage", cJSON_Parse("[7]"));
    expect_output(strideck(LONG_SWEEP " --resume"), "jobs[0]: coverage[0]: expected an object");
}
