#include "harness/tests/night.h"

TestSuite(triage, .init = enter_test_folder, .fini = leave_test_folder);

static void write_four_findings(void) {
    static const char *const findings[][5] = {{"a1", "known", "fill", "strides", "stray_write"},
                                              {"a2", "new", "exp", "offset", "crash"},
                                              {"b1", "fixed", "exp", "size", "wrong_value"},
                                              {"c1", "new", "sum", "strides", "wrong_value"}};
    cJSON *report = cJSON_Parse("{\"strideck\": 1, \"findings\": []}");
    static const char *const keys[] = {"id", "status", "op", "cause", "symptom"};
    for (int f = 0; f < SD_COUNT(findings); f++) {
        cJSON *finding = sd_json_append_object(sd_json_get(report, "findings"));
        for (int k = 0; k < SD_COUNT(keys); k++) sd_json_set_text(finding, keys[k], findings[f][k]);
    }
    sd_error err;
    cr_assert_eq(sd_json_save("r.json", report, &err), SD_OK);
    cJSON_Delete(report);
}

static void expect_listed(const char *flags, const char *ids, int status) {
    const outcome result =
        shell("\"$STRIDECK\" triage r.json %s > list; s=$?; sed -n 's/.*; id: //p' list | xargs; "
              "exit $s",
              flags);
    expect_status(result, status);
    cr_assert_str_eq(result.output, ids, "%s lists %s", flags, result.output);
}

Test(triage, ranks_new_before_known_and_silent_corruption_before_crashes) {
    write_four_findings();
    expect_listed("", "c1 a2 a1 b1\n", 1);
}

Test(triage, filters_by_op_cause_and_status) {
    write_four_findings();
    expect_listed("--op 'e*,fill'", "a2 a1 b1\n", 1);
    expect_listed("--cause strides --status known,fixed", "a1\n", 0);
    expect_listed("--cause race", "\n", 0);
    const outcome typo = strideck("triage r.json --cause stride");
    expect_status(typo, 2);
    expect_output(typo, "did you mean \"strides\"");
}

Test(triage, takes_the_start_of_an_id_if_it_names_just_one) {
    write_four_findings();
    expect_listed("b", "b1\n", 0);
    expect_output(strideck("triage r.json a"), "2 findings have an id that starts with");
    expect_status(strideck("triage r.json zz"), 2);
    expect_status(strideck("triage r.json --note 'about which?'"), 2);
}

Test(triage, shows_one_finding_with_evidence_and_a_replay_line_that_a_shell_can_run) {
    put_kernel("fill_flat_offsets", "bug");
    expect_status(
        shell("mv kernels \"it's \\$(touch ran)\"; \"$STRIDECK\" run it* --cases 99 --json r.json"),
        1);
    const outcome result = strideck("triage r.json ''");
    expect_output(result, "passes when out has dense strides");
    expect_output(result, "buffer of out");
    const outcome replay = shell("eval \"$(\"$STRIDECK\" triage r.json '' | sed -n "
                                 "'s/^  strideck replay/\"$STRIDECK\" replay/p')\"; test ! -e ran");
    expect_status(replay, 0);
    expect_output(replay, "Failed: out is written as if dense");
}

Test(triage, every_reader_names_what_is_wrong_with_a_report) {
    static const char *const files[][2] = {
        {"{\"strideck\": 1, \"findings\": [{\"id\": \"a", "cut off"},
        {"", "the file is empty"},
        {"[1, 2]", "not a strideck report"},
        {"{\"strideck\": 1, \"op\": \"fill\"}", "lacks \"findings\""},
        {"{\"strideck\": 2, \"findings\": []}", "newer format 2"},
        {"{\"strideck\": 1, \"findings\": [{\"id\": \"a\"}, 7]}",
         "findings[1]: expected an object"},
        {"{\"strideck\": 1, \"findings\": [], \"run\": []}", "run: expected an object"}};
    static const char *const readers[] = {"triage", "merge", "run --backend cpu --baseline"};
    for (int f = 0; f < SD_COUNT(files); f++) {
        write_file("bad.json", "%s", files[f][0]);
        for (int r = 0; r < SD_COUNT(readers); r++) {
            const outcome result = strideck("%s bad.json", readers[r]);
            expect_status(result, 2);
            expect_output(result, "bad.json: ");
            expect_output(result, files[f][1]);
        }
    }
}
