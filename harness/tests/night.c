#include "harness/tests/night.h"

#include <inttypes.h>
#include <stdlib.h>

void put_kernel(const char *fault, const char *version) {
    expect_status(shell("f=%s v=%s; from=$ROOT/cases/corpus/opencl/$f/$v; mkdir -p kernels/$f && "
                        "cp \"$from.cl\" kernels/$f/k.cl && "
                        "sed \"s/$v.cl/k.cl/\" \"$from.json\" > kernels/$f/k.json",
                        fault, version),
                  0);
}

cJSON *load_report(const char *path) {
    cJSON *report;
    sd_error err;
    cr_assert_eq(sd_json_load(path, 1 << 28, &report, &err), SD_OK, "%s", err.text);
    keep_for_validation(report);
    return report;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(text_at(*(const cJSON *const *)a, "id"), text_at(*(const cJSON *const *)b, "id"));
}

char *outline_of(const char *path) {
    cJSON *report = load_report(path);
    const cJSON *findings[32];
    size_t count = 0;
    SD_JSON_EACH(finding, json_at(report, "findings")) {
        cr_assert_lt(count, (size_t)SD_COUNT(findings));
        findings[count++] = finding;
    }
    qsort(findings, count, sizeof(const cJSON *), compare_ids);
    sd_text text = {0};
    sd_text_add(&text, "%" PRId64 " cases:", int_at(report, "summary.cases"));
    for (size_t i = 0; i < count; i++)
        sd_text_add(&text, " %s %s %" PRId64 ",", text_at(findings[i], "id"),
                    text_at(findings[i], "status"), int_at(findings[i], "count"));
    cJSON_Delete(report);
    return sd_text_take(&text);
}

void expect_outline(const char *path, const char *outline) {
    char *own = outline_of(path);
    cr_assert_str_eq(own, outline, "%s has\n  %s\nand not\n  %s", path, own, outline);
    free(own);
}
