#include "harness/tests/support.h"
#include "ops/base/file.h"

#include <criterion/parameterized.h>
#include <glob.h>
#include <stdlib.h>

TestSuite(corpus, .init = enter_test_folder, .fini = leave_test_folder);

typedef struct pair {
    char folder[128];
} pair;

ParameterizedTestParameters(corpus, the_bug_is_explained_and_the_fix_is_clean) {
    static pair pairs[128];
    glob_t found = {0};
    glob("cases/corpus/opencl/*", 0, NULL, &found);
    const size_t count = SD_MIN(found.gl_pathc, (size_t)SD_COUNT(pairs));
    for (size_t i = 0; i < count; i++)
        sd_copy_text(pairs[i].folder, sizeof pairs[i].folder, found.gl_pathv[i]);
    globfree(&found);
    return cr_make_param_array(pair, pairs, count);
}

ParameterizedTest(pair *each, corpus, the_bug_is_explained_and_the_fix_is_clean) {
    const cJSON *expected =
        shell("cp \"$ROOT/%s/expect.json\" strideck-report.json", each->folder).report;
    const char *scale = text_at(expected, "scale");
    const bool huge = strcmp(scale, "huge") == 0;
    if (huge && !getenv("STRIDECK_TEST_HUGE"))
        cr_skip_test("%s takes minutes on a CPU: make test-huge", each->folder);
    const char *options = huge ? "--scale huge" : "";

    const outcome bug = strideck("run \"$ROOT/%s/bug.json\" %s", each->folder, options);
    const char *cause = text_at(expected, "causes.0");
    SD_JSON_EACH(allowed, json_at(expected, "causes"))
        if (strcmp(allowed->valuestring, text_at(bug.report, "findings.0.cause")) == 0)
            cause = allowed->valuestring;
    const cJSON *finding = expect_one_finding(bug, cause, text_at(expected, "operand"));
    for (const cJSON *tensor = json_at(finding, "case.tensors")->child;
         tensor && !strcmp(scale, "small"); tensor = tensor->next) {
        int64_t numel = 1;
        SD_JSON_EACH(extent, json_at(tensor, "shape")) numel *= sd_json_as_int(extent);
        cr_expect_leq(numel, 16, "%s", bug.output);
    }
    expect_status(shell("\"$STRIDECK\" %s", text_at(finding, "replay") + strlen("strideck ")), 1);
    expect_status(strideck("run \"$ROOT/%s/fix.json\" %s", each->folder, options), 0);
}

/* The quickest of the faults that only a huge case shows. */
Test(corpus, an_overflow_in_a_dense_tensor_is_found_at_huge_scale) {
    const outcome bug = strideck(
        "run \"$ROOT/cases/corpus/opencl/moe_activation_int32/bug.json\" --scale huge --cases 1");
    const cJSON *finding = expect_one_finding(bug, "index_overflow", "x");
    cr_expect_str_eq(text_at(finding, "threshold.limit"), "2^31 elements", "%s", bug.output);
}
