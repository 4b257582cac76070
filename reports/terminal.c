#include "reports/terminal.h"

#include "reports/assurance.h"
#include "reports/digest.h"
#include "reports/scope.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_REASONS = 8, MOST_UNTESTED = 12, MOST_INFERRED = 24, WIDEST_COLUMN = 60 };

static int widest(const cJSON *rows, const char *key) {
    size_t width = strlen(key);
    SD_JSON_EACH(row, rows) width = SD_MAX(width, strlen(sd_json_text(row, key, "")));
    return (int)SD_MIN(width, WIDEST_COLUMN);
}

static void print_job(const sd_screen *screen, const cJSON *job, int target_width, int op_width) {
    static const char *const scales[] = {"small", "long", "model", "wide", "huge"};
    const int64_t passed = sd_json_int(job, "passed"), failed = sd_json_int(job, "failed"),
                  skipped = sd_json_total(sd_json_get(job, "skipped"));
    char *device =
        sd_format("%s:%d", sd_json_text(job, "backend", ""), (int)sd_json_int(job, "device"));
    sd_say(screen, SD_NORMAL, "%-*s  %-*s  %-9s", target_width, sd_json_text(job, "target", ""),
           op_width, sd_json_text(job, "op", ""), device);
    free(device);
    sd_say(screen, failed || !passed ? SD_NORMAL : SD_GOOD, " %10s", sd_grouped(passed).text);
    sd_say(screen, failed ? SD_BAD : SD_DIM, " %8s", sd_grouped(failed).text);
    sd_say(screen, skipped ? SD_WARN : SD_DIM, " %8s ", sd_grouped(skipped).text);
    for (int scale = 0; scale < SD_COUNT(scales); scale++)
        if (sd_json_int(sd_json_get(job, "scales"), scales[scale]) > 0)
            sd_say(screen, SD_DIM, " %s", scales[scale]);
    sd_say(screen, SD_NORMAL, "\n");
}

/* The page and the report have every one. */
static void print_sensitivity(const sd_screen *screen, const cJSON *report) {
    enum { MOST_TARGETS = 6 };
    cJSON *rows = sd_report_sensitivities(report);
    const cJSON *last = NULL;
    int targets = 0;
    SD_JSON_EACH(row, rows) {
        if (!sd_json_get(row, "sensitivity") || sd_json_int(row, "passed") == 0) continue;
        const bool is_next =
            !sd_json_equal(sd_json_get(last, "target"), sd_json_get(row, "target")) ||
            !sd_json_equal(sd_json_get(last, "op"), sd_json_get(row, "op"));
        if (!last)
            sd_say(screen, SD_DIM, "Sensitivity, the least relative error that would have shown:");
        last = row;
        if ((targets += is_next) > MOST_TARGETS) continue;
        if (is_next)
            sd_say(screen, SD_DIM, "\n  %s (%s):", sd_json_text(row, "target", ""),
                   sd_json_text(row, "op", ""));
        sd_say(screen, SD_NORMAL, "%s %s %s", is_next ? "" : ",", sd_json_text(row, "dtype", ""),
               sd_sensitivity_text(row).text);
    }
    if (targets > MOST_TARGETS)
        sd_say(screen, SD_DIM, "\n  and %d more, which --html lists", targets - MOST_TARGETS);
    if (last) sd_say(screen, SD_NORMAL, "\n");
    cJSON_Delete(rows);
}

/* A run with no finding says nothing of stray reads on a device where none could show. */
static void print_watched(const sd_screen *screen, const cJSON *report) {
    static const char *const by_device[] = {"backend", "device", NULL};
    cJSON *devices = sd_report_sums(report, by_device);
    SD_JSON_EACH(device, devices) {
        const int64_t watched = sd_json_int(device, "watched");
        sd_say(screen, SD_DIM, "Watched for stray reads%s on %s:%d: %s case%s\n",
               strcmp(sd_json_text(device, "backend", ""), "cuda") == 0 ? " and races" : "",
               sd_json_text(device, "backend", ""), (int)sd_json_int(device, "device"),
               watched ? sd_grouped(watched).text : "no", watched > 1 ? "s" : "");
    }
    cJSON_Delete(devices);
}

static void print_unchecked(const sd_screen *screen, const cJSON *report) {
    cJSON *unchecked = sd_report_unchecked(report);
    int count = 0;
    SD_JSON_EACH(entry, unchecked)
        if (count++ < MOST_UNTESTED)
            sd_say(screen, SD_WARN, "not checked: %s in %s: %s (%s)\n",
                   sd_json_text(entry, "target", ""), sd_json_text(entry, "dtype", ""),
                   sd_json_text(entry, "reason", ""), sd_json_text(entry, "op", ""));
    if (count > MOST_UNTESTED)
        sd_say(screen, SD_WARN, "not checked: %d more, which --html lists\n",
               count - MOST_UNTESTED);
    cJSON_Delete(unchecked);
}

static void print_skips(const sd_screen *screen, const cJSON *report) {
    cJSON *reasons = sd_report_skips(report);
    int64_t others = 0, shown = 0;
    for (const cJSON *item = reasons->child; item; item = item->next) {
        if (shown++ < MOST_REASONS)
            sd_say(screen, SD_WARN, "%s skipped: %s\n", sd_grouped(sd_json_as_int(item)).text,
                   item->string);
        else
            others = sd_count_sum(others, sd_json_as_int(item));
    }
    if (others)
        sd_say(screen, SD_WARN, "%s skipped for other reasons, which the report lists\n",
               sd_grouped(others).text);
    cJSON_Delete(reasons);
}

void sd_print_gaps(const sd_screen *screen, const cJSON *report) {
    static const char *const remarks[] = {"inferred", "note"};
    cJSON *untested = sd_report_untested(report);
    int count = 0, inferred = 0;
    print_skips(screen, report);
    SD_JSON_EACH(target, untested)
        if (count++ < MOST_UNTESTED)
            sd_say(screen, SD_WARN, "not run: %s: %s (%s)\n", sd_json_text(target, "target", ""),
                   sd_json_text(target, "reason", ""), sd_json_text(target, "op", ""));
    if (count > MOST_UNTESTED)
        sd_say(screen, SD_WARN, "not run: %d more, which --html lists\n", count - MOST_UNTESTED);
    cJSON_Delete(untested);
    print_unchecked(screen, report);
    cJSON *unseen = sd_report_unseen(report);
    SD_JSON_EACH(what, unseen) sd_say(screen, SD_WARN, "not watched: %s\n", what->valuestring);
    cJSON_Delete(unseen);
    SD_JSON_EACH(file, sd_json_get(sd_json_get(report, "run"), "left_out"))
        sd_say(screen, SD_WARN, "left out: %s: %s\n", sd_json_text(file, "path", ""),
               sd_json_text(file, "reason", ""));
    SD_JSON_EACH(target, sd_json_get(sd_json_get(report, "run"), "targets")) {
        for (int i = 0; i < SD_COUNT(remarks); i++)
            if (sd_json_get(target, remarks[i]) && (i > 0 || inferred++ < MOST_INFERRED))
                sd_say(screen, i == 0 ? SD_DIM : SD_WARN, "%s: %s\n",
                       sd_json_text(target, "name", ""), sd_json_text(target, remarks[i], ""));
        if (sd_json_get(target, "warning"))
            sd_say(screen, SD_WARN, "%s: %s (%s)\n", sd_json_text(target, "name", ""),
                   sd_json_text(target, "warning", ""), sd_json_text(target, "op", ""));
    }
    if (inferred > MOST_INFERRED)
        sd_say(screen, SD_DIM, "inferred: %d more, which the report lists\n",
               inferred - MOST_INFERRED);
}

static sd_style style_of(const cJSON *finding) {
    const sd_standing standing = sd_standing_of(finding);
    return sd_counts_as_new(finding) ? SD_BAD : standing == SD_FIXED ? SD_GOOD : SD_WARN;
}

static void print_facts(const sd_screen *screen, const cJSON *finding) {
    static const char *const remarks[] = {"reason", "note", "link"};
    const int64_t count = sd_json_int(finding, "count");
    char *cause = sd_cause_text(finding);
    sd_say(screen, SD_DIM, "  %s on %s; cause: %s; symptom: %s%s; ",
           sd_json_text(finding, "op", ""), sd_json_text(finding, "backend", ""), cause,
           sd_json_text(finding, "symptom", ""),
           cJSON_IsTrue(sd_json_get(finding, "flaky")) ? " (flaky)" : "");
    if (count) sd_say(screen, SD_DIM, "%s case%s; ", sd_grouped(count).text, count == 1 ? "" : "s");
    sd_say(screen, SD_DIM, "id: %s\n", sd_json_text(finding, "id", ""));
    free(cause);
    if (sd_scope_text(finding))
        sd_say(screen, SD_NORMAL, "  It lies %s.\n", sd_scope_text(finding));
    for (int i = 0; i < SD_COUNT(remarks); i++)
        if (sd_json_text(finding, remarks[i], NULL))
            sd_say(screen, SD_NORMAL, "  %s: %s\n", remarks[i],
                   sd_json_text(finding, remarks[i], ""));
}

void sd_print_finding_briefly(const sd_screen *screen, const cJSON *finding, bool with_status) {
    if (with_status)
        sd_say(screen, style_of(finding), "[%s] ", sd_json_text(finding, "status", "new"));
    sd_say(screen, style_of(finding), "%s", sd_json_text(finding, "target", ""));
    sd_say(screen, SD_BOLD, ": %s\n", sd_json_text(finding, "message", ""));
    print_facts(screen, finding);
}

static void print_call_before(const sd_screen *screen, const cJSON *finding) {
    if (!sd_json_get(finding, "after")) return;
    sd_say(screen, SD_NORMAL, "  The call before: ");
    sd_print_case(screen, sd_json_get(finding, "after"));
}

static void print_finding(const sd_screen *screen, const cJSON *finding) {
    sd_print_finding_briefly(screen, finding, sd_standing_of(finding) != SD_NEW);
    sd_say(screen, SD_NORMAL, "  Smallest case: ");
    sd_print_case(screen, sd_json_get(finding, "case"));
    print_call_before(screen, finding);
    sd_print_mismatches(screen, finding);
    sd_say(screen, SD_DIM, "  %s\n", sd_json_text(finding, "replay", ""));
}

void sd_print_finding_in_full(const sd_screen *screen, const cJSON *finding) {
    const cJSON *evidence = sd_json_get(finding, "evidence");
    sd_print_finding_briefly(screen, finding, true);
    if (sd_json_get(finding, "first_seen"))
        sd_say(screen, SD_DIM, "  first seen %s, on %s\n", sd_json_text(finding, "first_seen", ""),
               sd_json_text(finding, "device", "an unnamed device"));
    sd_say(screen, SD_BOLD, "\nSmallest case: ");
    sd_print_case(screen, sd_json_get(finding, "case"));
    print_call_before(screen, finding);
    sd_print_mismatches(screen, finding);
    sd_say(screen, SD_NORMAL, "\n");
    sd_draw_case(screen, finding);
    if (cJSON_GetArraySize(evidence)) sd_say(screen, SD_BOLD, "\nEvidence\n");
    SD_JSON_EACH(experiment, evidence) {
        const char *result = sd_json_text(experiment, "result", "");
        sd_say(screen, strcmp(result, "passes") == 0 ? SD_GOOD : SD_NORMAL, "  %-6s", result);
        sd_say(screen, SD_NORMAL, " when %s\n", sd_json_text(experiment, "change", ""));
    }
    sd_say(screen, SD_BOLD, "\nReplay\n");
    sd_say(screen, SD_NORMAL, "  %s\n", sd_json_text(finding, "replay", ""));
}

void sd_print_totals(const sd_screen *screen, const cJSON *report) {
    const bool complete = cJSON_IsTrue(sd_json_get(sd_json_get(report, "run"), "complete"));
    char *headline = sd_report_headline(report), *totals = sd_report_totals(report);
    sd_say(screen,
           sd_report_count_new(report) ? SD_BAD
           : complete                  ? SD_GOOD
                                       : SD_WARN,
           "%s", headline);
    sd_say(screen, SD_NORMAL, "%s\n", totals);
    free(totals);
    free(headline);
}

void sd_print_report(const sd_screen *screen, const cJSON *report) {
    cJSON *jobs = sd_report_jobs(report);
    SD_JSON_EACH(device, sd_json_get(sd_json_get(report, "run"), "devices"))
        sd_say(screen, SD_DIM, "%s:%d is %s\n", sd_json_text(device, "backend", ""),
               (int)sd_json_int(device, "index"), sd_json_text(device, "name", ""));
    const int target_width = widest(jobs, "target"), op_width = widest(jobs, "op");
    if (jobs->child)
        sd_say(screen, SD_BOLD, "%-*s  %-*s  %-9s %10s %8s %8s  %s\n", target_width, "target",
               op_width, "op", "device", "passed", "failed", "skipped", "scales");
    SD_JSON_EACH(job, jobs) print_job(screen, job, target_width, op_width);
    cJSON_Delete(jobs);
    print_sensitivity(screen, report);
    print_watched(screen, report);
    sd_print_gaps(screen, report);
    SD_JSON_EACH(finding, sd_json_get(report, "findings")) {
        /* The totals count those of targets that were no part of this run or shard. */
        if (sd_standing_of(finding) == SD_NOT_RUN && !sd_json_get(finding, "reason")) continue;
        sd_say(screen, SD_NORMAL, "\n");
        if (sd_counts_as_new(finding))
            print_finding(screen, finding);
        else
            sd_print_finding_briefly(screen, finding, true);
    }
    sd_say(screen, SD_NORMAL, "\n");
    sd_print_totals(screen, report);
}

char *sd_finding_text(const cJSON *finding) {
    char *text = NULL;
    size_t length = 0;
    const sd_screen screen = {open_memstream(&text, &length), .width = 100};
    if (!screen.file) return sd_strdup(sd_json_text(finding, "message", ""));
    print_finding(&screen, finding);
    fclose(screen.file);
    return text;
}
