#include "reports/terminal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_REASONS = 8 };

static bool same_job(const cJSON *a, const cJSON *b) {
    static const char *const keys[] = {"target", "op", "backend"};
    for (int i = 0; i < SD_COUNT(keys); i++)
        if (strcmp(sd_json_text(a, keys[i], ""), sd_json_text(b, keys[i], "")) != 0) return false;
    return sd_json_int(a, "device") == sd_json_int(b, "device");
}

static int widest(const cJSON *rows, const char *key) {
    size_t width = strlen(key);
    SD_JSON_EACH(row, rows) width = SD_MAX(width, strlen(sd_json_text(row, key, "")));
    return (int)SD_MIN(width, 60);
}

/* Prints the rows of one job as one line, and returns the first row of the next. */
static const cJSON *print_job(const sd_screen *screen, const cJSON *first, int target_width,
                              int op_width) {
    static const char *const scales[] = {"small", "long", "wide", "huge"};
    int64_t passed = 0, failed = 0, skipped = 0;
    unsigned ran = 0;
    const cJSON *row = first;
    for (; row && same_job(first, row); row = row->next) {
        const int scale = sd_name_index(sd_json_text(row, "scale", ""), scales, SD_COUNT(scales));
        passed += sd_json_int(row, "passed");
        failed += sd_json_int(row, "failed");
        skipped += sd_json_total(sd_json_get(row, "skipped"));
        if (scale >= 0 && sd_json_int(row, "passed") + sd_json_int(row, "failed") > 0)
            ran |= 1U << scale;
    }
    char *device =
        sd_format("%s:%d", sd_json_text(first, "backend", ""), (int)sd_json_int(first, "device"));
    sd_say(screen, SD_NORMAL, "%-*s  %-*s  %-9s", target_width, sd_json_text(first, "target", ""),
           op_width, sd_json_text(first, "op", ""), device);
    free(device);
    sd_say(screen, failed || !passed ? SD_NORMAL : SD_GOOD, " %10s", sd_grouped(passed).text);
    sd_say(screen, failed ? SD_BAD : SD_DIM, " %8s", sd_grouped(failed).text);
    sd_say(screen, skipped ? SD_WARN : SD_DIM, " %8s ", sd_grouped(skipped).text);
    for (int scale = 0; scale < SD_COUNT(scales); scale++)
        if (ran >> scale & 1) sd_say(screen, SD_DIM, " %s", scales[scale]);
    sd_say(screen, SD_NORMAL, "\n");
    return row;
}

static void print_skips(const sd_screen *screen, const cJSON *report) {
    cJSON *reasons = cJSON_CreateObject();
    int64_t others = 0;
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        const cJSON *skipped = sd_json_get(row, "skipped");
        for (const cJSON *item = cJSON_IsObject(skipped) ? skipped->child : NULL; item;
             item = item->next) {
            if (sd_json_get(reasons, item->string) || cJSON_GetArraySize(reasons) < MOST_REASONS)
                sd_json_add_to(reasons, item->string, sd_json_as_int(item));
            else
                others += sd_json_as_int(item);
        }
    }
    for (const cJSON *item = reasons->child; item; item = item->next)
        sd_say(screen, SD_WARN, "%s skipped: %s\n", sd_grouped(sd_json_as_int(item)).text,
               item->string);
    if (others)
        sd_say(screen, SD_WARN, "%s skipped for other reasons, which the report lists\n",
               sd_grouped(others).text);
    cJSON_Delete(reasons);
    SD_JSON_EACH(target, sd_json_get(sd_json_get(report, "run"), "targets")) {
        const char *name = sd_json_text(target, "name", "");
        if (sd_json_get(target, "not_run"))
            sd_say(screen, SD_WARN, "not run: %s: %s\n", name, sd_json_text(target, "not_run", ""));
        if (sd_json_get(target, "note"))
            sd_say(screen, SD_WARN, "%s: %s\n", name, sd_json_text(target, "note", ""));
    }
}

void sd_print_finding(const sd_screen *screen, const cJSON *finding) {
    const char *operand = sd_json_text(finding, "operand", NULL);
    const int64_t count = sd_json_int(finding, "count");
    sd_say(screen, SD_BAD, "%s", sd_json_text(finding, "target", ""));
    sd_say(screen, SD_BOLD, ": %s\n", sd_json_text(finding, "message", ""));
    sd_say(screen, SD_DIM, "  %s on %s; cause: %s%s%s; symptom: %s%s; %s case%s; id: %s\n",
           sd_json_text(finding, "op", ""), sd_json_text(finding, "backend", ""),
           sd_json_text(finding, "cause", ""), operand ? " of " : "", operand ? operand : "",
           sd_json_text(finding, "symptom", ""),
           cJSON_IsTrue(sd_json_get(finding, "flaky")) ? " (flaky)" : "", sd_grouped(count).text,
           count == 1 ? "" : "s", sd_json_text(finding, "id", ""));
    sd_say(screen, SD_NORMAL, "  Smallest case: ");
    sd_print_case(screen, finding);
    sd_print_mismatches(screen, finding);
    sd_say(screen, SD_DIM, "  %s\n", sd_json_text(finding, "replay", ""));
}

void sd_print_report(const sd_screen *screen, const cJSON *report) {
    const cJSON *run = sd_json_get(report, "run"), *rows = sd_json_get(report, "coverage"),
                *summary = sd_json_get(report, "summary");
    SD_JSON_EACH(device, sd_json_get(run, "devices"))
    sd_say(screen, SD_DIM, "%s:%d is %s\n", sd_json_text(device, "backend", ""),
           (int)sd_json_int(device, "index"), sd_json_text(device, "name", ""));
    const int target_width = widest(rows, "target"), op_width = widest(rows, "op");
    sd_say(screen, SD_BOLD, "%-*s  %-*s  %-9s %10s %8s %8s  %s\n", target_width, "target", op_width,
           "op", "device", "passed", "failed", "skipped", "scales");
    for (const cJSON *row = rows ? rows->child : NULL; row;)
        row = print_job(screen, row, target_width, op_width);
    print_skips(screen, report);
    SD_JSON_EACH(finding, sd_json_get(report, "findings")) {
        sd_say(screen, SD_NORMAL, "\n");
        sd_print_finding(screen, finding);
    }
    const int found = sd_report_count_new(report);
    const bool complete = cJSON_IsTrue(sd_json_get(run, "complete"));
    sd_say(screen,
           found      ? SD_BAD
           : complete ? SD_GOOD
                      : SD_WARN,
           "\n%s %sfinding%s", found ? sd_grouped(found).text : "No",
           found == cJSON_GetArraySize(sd_json_get(report, "findings")) ? "" : "new ",
           found == 1 ? "" : "s");
    sd_say(screen, SD_NORMAL, " in %s cases, %.1f s.%s\n",
           sd_grouped(sd_json_int(summary, "cases")).text,
           cJSON_GetNumberValue(sd_json_get(summary, "seconds")),
           complete ? "" : " The run is incomplete.");
}
