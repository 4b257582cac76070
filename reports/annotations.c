/* GitHub Actions' workflow commands, which put a finding beside its line. */
#include "reports/formats.h"
#include "reports/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* A line break would start another command, and in a property so would a comma or a colon. */
static void add_escaped(sd_text *out, const char *text, bool is_property) {
    for (const char *c = text; *c; c++) {
        if (strchr(is_property ? "%\r\n:," : "%\r\n", *c))
            sd_text_add(out, "%%%02X", (unsigned)*c);
        else
            sd_text_add_bytes(out, iscntrl((unsigned char)*c) ? " " : c, 1);
    }
}

static void add_annotation(sd_text *out, const cJSON *finding) {
    const cJSON *source = sd_json_get(finding, "source");
    sd_text_add(out, "::error ");
    if (sd_json_text(source, "file", NULL)) {
        sd_text_add(out, "file=");
        add_escaped(out, sd_json_text(source, "file", ""), true);
        sd_text_add(out, ",line=%" PRId64 ",", sd_json_int(source, "line"));
    }
    sd_text_add(out, "title=");
    add_escaped(out, sd_json_text(finding, "target", ""), true);
    sd_text_add(out, "::");
    add_escaped(out, sd_json_text(finding, "message", ""), false);
    if (sd_json_text(source, "does", NULL)) {
        sd_text_add(out, "%%0AThis line ");
        add_escaped(out, sd_json_text(source, "does", ""), false);
        sd_text_add(out, ".");
    }
    sd_text_add(out, "%%0A");
    add_escaped(out, sd_json_text(finding, "replay", ""), false);
    sd_text_add(out, "\n");
}

char *sd_report_annotations(const cJSON *report) {
    sd_text out = {0};
    SD_JSON_EACH(finding, sd_json_get(report, "findings"))
        if (sd_counts_as_new(finding)) add_annotation(&out, finding);
    return sd_text_take(&out);
}
