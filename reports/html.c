/* The page is a template, its style and script, and the report itself, which the script draws. */
#include "ops/base/file.h"
#include "reports/assurance.h"
#include "reports/digest.h"
#include "reports/formats.h"

#include <stdlib.h>
#include <string.h>

/* With no "<" in it, nothing can end the script element that holds it. */
static void add_data(sd_text *page, const cJSON *json) {
    char *printed = cJSON_PrintUnformatted(json);
    for (const char *rest = printed ? printed : "null"; *rest;) {
        const size_t plain = strcspn(rest, "<");
        sd_text_add_bytes(page, rest, plain);
        if (rest[plain]) sd_text_add(page, "\\u003c");
        rest += plain + (rest[plain] != '\0');
    }
    free(printed);
}

static cJSON *digest_of(const cJSON *report) {
    cJSON *digest = cJSON_CreateObject();
    char *headline = sd_report_headline(report), *totals = sd_report_totals(report);
    sd_json_set_text(digest, "headline", headline);
    sd_json_set_text(digest, "totals", totals);
    sd_json_set(digest, "untested", sd_report_untested(report));
    sd_json_set(digest, "unchecked", sd_report_unchecked(report));
    sd_json_set(digest, "sensitivities", sd_report_sensitivities(report));
    sd_json_set(digest, "skips", sd_report_skips(report));
    sd_json_set(digest, "unseen", sd_report_unseen(report));
    free(totals);
    free(headline);
    return digest;
}

/* The template's {{NAME}} is the report, its digest, or a file beside the template. */
char *sd_report_html(const cJSON *report) {
    sd_text page = {0};
    cJSON *digest = digest_of(report);
    const char *rest = sd_embedded("reports/embedded/page.html");
    for (const char *mark; (mark = strstr(rest, "{{")); rest = strstr(mark, "}}") + 2) {
        char *name = sd_format("%.*s", (int)strcspn(mark + 2, "}"), mark + 2),
             *path = sd_format("reports/embedded/%s", name);
        sd_text_add_bytes(&page, rest, (size_t)(mark - rest));
        if (sd_embedded(path))
            sd_text_add(&page, "%s", sd_embedded(path));
        else
            add_data(&page, strcmp(name, "report") == 0 ? report : digest);
        free(path);
        free(name);
    }
    sd_text_add(&page, "%s", rest);
    cJSON_Delete(digest);
    return sd_text_take(&page);
}
