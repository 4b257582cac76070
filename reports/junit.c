/* One test for each finding, and one for each target, op and device that had no failure. */
#include "reports/digest.h"
#include "reports/formats.h"
#include "reports/terminal.h"

#include <stdlib.h>
#include <string.h>

typedef enum result { PASSED, FAILURE, ERROR, SKIPPED, RESULT_COUNT } result;

typedef struct suite {
    sd_text body;
    int count[RESULT_COUNT];
} suite;

/* XML 1.0 has no way to write most control characters, U+FFFE or U+FFFF. */
static void add_escaped(sd_text *xml, const char *text) {
    for (const char *c = text; *c; c++) {
        const bool not_a_character =
            strncmp(c, "\xef\xbf\xbe", 3) == 0 || strncmp(c, "\xef\xbf\xbf", 3) == 0;
        if (strchr("<>&\"'", *c))
            sd_text_add(xml, "&#%d;", *c);
        else if (not_a_character || ((unsigned char)*c < ' ' && *c != '\n' && *c != '\t'))
            sd_text_add(xml, "?");
        else
            sd_text_add_bytes(xml, c, 1);
        if (not_a_character) c += 2;
    }
}

static void add_attribute(sd_text *xml, const char *name, const char *value) {
    sd_text_add(xml, " %s=\"", name);
    add_escaped(xml, value);
    sd_text_add(xml, "\"");
}

/* Takes `name` and `message`. `detail` is for whoever opens the test. */
static void add_test(suite *s, const char *group, char *name, result outcome, char *message,
                     const char *detail) {
    static const char *const tags[] = {"system-out", "failure", "error", "skipped"};
    s->count[outcome]++;
    sd_text_add(&s->body, "    <testcase");
    add_attribute(&s->body, "classname", group);
    add_attribute(&s->body, "name", name);
    sd_text_add(&s->body, ">\n      <%s", tags[outcome]);
    if (outcome != PASSED) add_attribute(&s->body, "message", message);
    sd_text_add(&s->body, ">");
    add_escaped(&s->body, detail ? detail : message);
    sd_text_add(&s->body, "</%s>\n    </testcase>\n", tags[outcome]);
    free(message);
    free(name);
}

static void add_finding(suite *s, const cJSON *finding) {
    const sd_standing standing = sd_standing_of(finding);
    char *cause = sd_cause_text(finding), *detail = sd_finding_text(finding);
    add_test(s, sd_json_text(finding, "target", ""),
             sd_format("%s on %s: %s [%s]", sd_json_text(finding, "op", ""),
                       sd_json_text(finding, "backend", ""), cause,
                       sd_json_text(finding, "id", "")),
             sd_counts_as_new(finding) ? FAILURE
             : standing == SD_FIXED    ? PASSED
                                       : SKIPPED,
             sd_format("%s: %s", sd_json_text(finding, "status", "new"),
                       sd_json_text(finding, "message", "")),
             detail);
    free(detail);
    free(cause);
}

static void add_coverage(suite *s, const cJSON *report) {
    cJSON *jobs = sd_report_jobs(report), *untested = sd_report_untested(report);
    SD_JSON_EACH(job, jobs) {
        const int64_t passed = sd_json_int(job, "passed");
        if (sd_json_int(job, "failed") > 0) continue;
        add_test(s, sd_json_text(job, "target", ""),
                 sd_format("%s on %s:%d", sd_json_text(job, "op", ""),
                           sd_json_text(job, "backend", ""), (int)sd_json_int(job, "device")),
                 passed ? PASSED : SKIPPED,
                 sd_format("%s cases passed, %s skipped", sd_grouped(passed).text,
                           sd_grouped(sd_json_total(sd_json_get(job, "skipped"))).text),
                 NULL);
    }
    SD_JSON_EACH(target, untested)
        add_test(s, sd_json_text(target, "target", ""), sd_strdup(sd_json_text(target, "op", "")),
                 SKIPPED, sd_format("not run: %s", sd_json_text(target, "reason", "")), NULL);
    cJSON_Delete(untested);
    cJSON_Delete(jobs);
}

char *sd_report_junit(const cJSON *report) {
    const cJSON *seconds = sd_json_get(sd_json_get(report, "summary"), "seconds");
    suite s = {0};
    SD_JSON_EACH(finding, sd_json_get(report, "findings")) add_finding(&s, finding);
    add_coverage(&s, report);
    if (!cJSON_IsTrue(sd_json_get(sd_json_get(report, "run"), "complete")))
        add_test(&s, "strideck", sd_strdup("the run is complete"), ERROR,
                 sd_strdup("it was stopped, a device failed, or a shard is missing"), NULL);
    char *counts =
        sd_format("name=\"strideck\" tests=\"%d\" failures=\"%d\" errors=\"%d\" time=\"%.3f\"",
                  s.count[PASSED] + s.count[FAILURE] + s.count[ERROR] + s.count[SKIPPED],
                  s.count[FAILURE], s.count[ERROR], seconds ? seconds->valuedouble : 0);
    char *xml = sd_format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
                          "  <testsuite %s skipped=\"%d\">\n%s  </testsuite>\n</testsuites>\n",
                          counts, counts, s.count[SKIPPED], s.body.chars ? s.body.chars : "");
    free(counts);
    free(s.body.chars);
    return xml;
}
