/* A job summary. GitHub takes 1 MiB of it at most, so every list and text has a limit. */
#include "reports/digest.h"
#include "reports/formats.h"
#include "reports/scope.h"
#include "reports/terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 100, MOST_DETAILS = 20, LONGEST_CELL = 300, LONGEST_DETAIL = 8000 };

/* Never inside a UTF-8 sequence. */
static int cut_at(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    while (length > 0 && (text[length] & 0xc0) == 0x80) length--;
    return (int)length;
}

/* On one line. A colon is escaped only where it would start a link. */
static void add_plain(sd_text *out, const char *text) {
    const int length = cut_at(text, LONGEST_CELL);
    for (const char *c = text; c < text + length; c++) {
        if (strchr("<>&", *c))
            sd_text_add(out, "&%s;", *c == '<' ? "lt" : *c == '>' ? "gt" : "amp");
        else if (strchr("\\`*[]|~#!$@", *c) || strncmp(c, "://", 3) == 0 ||
                 (*c == '_' &&
                  (c == text || !isalnum((unsigned char)c[-1]) || !isalnum((unsigned char)c[1]))))
            sd_text_add(out, "\\%c", *c);
        else
            sd_text_add_bytes(out, iscntrl((unsigned char)*c) ? " " : c, 1);
    }
    if (text[length]) sd_text_add(out, "…");
}

static void add_link(sd_text *out, const char *link) {
    bool is_safe = strncmp(link, "https://", 8) == 0 || strncmp(link, "http://", 7) == 0;
    for (const char *c = link; *c; c++)
        is_safe &= isalnum((unsigned char)*c) || strchr("-._~:/?#&=%+,", *c);
    if (is_safe && strlen(link) < LONGEST_CELL)
        sd_text_add(out, "<%s>", link);
    else
        add_plain(out, link);
}

static void add_row(sd_text *out, const cJSON *finding) {
    char *cause = sd_cause_text(finding);
    const char *message = sd_json_text(finding, "message", "?");
    const char *const cells[] = {
        sd_json_text(finding, "status", "new"), sd_json_text(finding, "id", ""),
        sd_json_text(finding, "target", ""),    sd_json_text(finding, "op", ""),
        sd_json_text(finding, "backend", ""),   cause,
        sd_json_text(finding, "symptom", ""),   message,
        sd_json_text(finding, "note", "")};
    for (int i = 0; i < SD_COUNT(cells); i++) {
        sd_text_add(out, "| ");
        add_plain(out, cells[i]);
        sd_text_add(out, " ");
        if (cells[i] == message && sd_scope_text(finding))
            sd_text_add(out, "(%s) ", sd_scope_text(finding));
    }
    add_link(out, sd_json_text(finding, "link", ""));
    sd_text_add(out, "|\n");
    free(cause);
}

/* The fence is longer than any run of backticks inside it. */
static void add_detail(sd_text *out, const cJSON *finding) {
    char *text = sd_finding_text(finding);
    const int length = cut_at(text, LONGEST_DETAIL);
    sd_text fence = {0};
    text[length] = '\0';
    sd_text_add(&fence, "```");
    while (strstr(text, fence.chars)) sd_text_add(&fence, "`");
    sd_text_add(out, "\n%stext\n%s%s%s\n", fence.chars, text,
                length && text[length - 1] == '\n' ? "" : "\n", fence.chars);
    free(fence.chars);
    free(text);
}

static void add_findings(sd_text *out, const cJSON *findings) {
    int rows = 0, details = 0;
    if (!findings->child) return;
    sd_text_add(out,
                "\n| Status | Id | Target | Op | Backend | Cause | Symptom | Finding | Note |\n"
                "|---|---|---|---|---|---|---|---|---|\n");
    SD_JSON_EACH(finding, findings)
        if (rows++ < MOST_ROWS) add_row(out, finding);
    if (rows > MOST_ROWS)
        sd_text_add(out, "\nAnd %s more, which `strideck triage` lists.\n",
                    sd_grouped(rows - MOST_ROWS).text);
    SD_JSON_EACH(finding, findings) {
        if (!sd_counts_as_new(finding) || details == MOST_DETAILS) continue;
        if (details++ == 0) sd_text_add(out, "\n### New findings\n");
        add_detail(out, finding);
    }
}

/* Takes `text`. */
static void add_gap(sd_text *out, int *count, char *text) {
    if (*count == 0) sd_text_add(out, "\n### Not tested\n\n");
    if ((*count)++ < MOST_ROWS) {
        sd_text_add(out, "- ");
        add_plain(out, text);
        sd_text_add(out, "\n");
    }
    free(text);
}

static void add_gaps(sd_text *out, const cJSON *report) {
    cJSON *untested = sd_report_untested(report), *skips = sd_report_skips(report);
    int count = 0;
    SD_JSON_EACH(target, untested)
        add_gap(out, &count,
                sd_format("Not run: %s (%s): %s", sd_json_text(target, "target", ""),
                          sd_json_text(target, "op", ""), sd_json_text(target, "reason", "")));
    for (const cJSON *skip = skips->child; skip; skip = skip->next)
        add_gap(out, &count,
                sd_format("%s skipped: %s", sd_grouped(sd_json_as_int(skip)).text, skip->string));
    cJSON *unseen = sd_report_unseen(report);
    SD_JSON_EACH(what, unseen)
        add_gap(out, &count, sd_format("Not watched: %s", what->valuestring));
    cJSON_Delete(unseen);
    if (count > MOST_ROWS) sd_text_add(out, "- And %d more.\n", count - MOST_ROWS);
    cJSON_Delete(skips);
    cJSON_Delete(untested);
}

char *sd_report_markdown(const cJSON *report) {
    const cJSON *run = sd_json_get(report, "run");
    char *headline = sd_report_headline(report), *totals = sd_report_totals(report);
    sd_text out = {0};
    int devices = 0;
    sd_text_add(&out, "## strideck\n\n**%s**%s\n", headline, totals);
    add_findings(&out, sd_json_get(report, "findings"));
    add_gaps(&out, report);
    sd_text_add(&out, "\n### Run\n\n- Command: ");
    add_plain(&out, sd_json_text(run, "command", "not recorded"));
    SD_JSON_EACH(device, sd_json_get(run, "devices")) {
        if (devices++ == MOST_ROWS) break;
        sd_text_add(&out, "\n- Device: ");
        add_plain(&out, sd_json_text(device, "name", ""));
        sd_text_add(&out, ", driver ");
        add_plain(&out, sd_json_text(device, "driver", ""));
    }
    sd_text_add(&out, "\n");
    free(totals);
    free(headline);
    return sd_text_take(&out);
}
