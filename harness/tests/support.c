#include "harness/tests/support.h"

#include "backends/compile/command.h"
#include "ops/base/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char *folder;
static cJSON *kept; /* owns what the tests borrow */

/* Each further driver would add to the start of every worker, and Rusticl leaks as it loads. */
__attribute__((constructor)) static void load_only_pocl(void) {
    if (access("/etc/OpenCL/vendors/pocl.icd", R_OK) == 0)
        setenv("OCL_ICD_VENDORS", "pocl.icd", false);
}

void enter_test_folder(void) {
    char *root = getcwd(NULL, 0);
    cr_assert(getenv("STRIDECK") && getenv("STRIDECK_KEPT_REPORTS"),
              "run the tests with `make test`");
    setenv("ROOT", root, 1);
    free(root);
    folder = sd_scratch_folder();
    cr_assert(folder && chdir(folder) == 0);
    kept = cJSON_CreateArray();
}

void leave_test_folder(void) {
    sd_scratch_folder_remove(folder);
    cJSON_Delete(kept);
}

static char *formatted(const char *format, va_list args) {
    char *text = NULL;
    cr_assert(vasprintf(&text, format, args) >= 0);
    return text;
}

void keep_for_validation(const cJSON *report) {
    static int count;
    sd_error err;
    char *path = sd_format("%s/%s.%s.%d.json", getenv("STRIDECK_KEPT_REPORTS"),
                           criterion_current_suite->name, criterion_current_test->name, count++);
    cr_assert_eq(sd_json_save(path, report, &err), SD_OK, "%s", err.text);
    free(path);
}

outcome shell(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *command = formatted(format, args), *output = NULL;
    va_end(args);
    char *whole = sd_format("rm -f strideck-report.json; (%s\n) > .output 2>&1", command);
    const int result = system(whole);
    free(whole);
    free(command);

    sd_error err;
    cr_assert_eq(sd_file_read(".output", 1 << 28, &output, NULL, &err), SD_OK, "%s", err.text);
    cJSON *text = cJSON_CreateString(output), *report = NULL;
    free(output);
    cJSON_AddItemToArray(kept, text);
    if (sd_json_load("strideck-report.json", 1 << 28, &report, &err) == SD_OK)
        cJSON_AddItemToArray(kept, report);
    if (sd_json_get(report, "findings")) keep_for_validation(report);
    return (outcome){WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result),
                     text->valuestring, report};
}

void write_file(const char *name, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = formatted(format, args);
    va_end(args);
    sd_error err;
    cr_assert_eq(sd_file_write(name, text, strlen(text), &err), SD_OK, "%s", err.text);
    free(text);
}

void write_kernel(const char *keys, const char *source) {
    write_file("k.cl", "%s\n", source);
    write_file("k.json", "{\"strideck\": 1, \"source\": \"k.cl\", %s}\n", keys);
}

const cJSON *json_at(const cJSON *json, const char *path) {
    while (json && *path) {
        const size_t length = strcspn(path, ".");
        char *key = sd_format("%.*s", (int)length, path);
        json = cJSON_IsArray(json) ? cJSON_GetArrayItem(json, (int)strtol(key, NULL, 10))
                                   : sd_json_get(json, key);
        free(key);
        path += length + (path[length] == '.');
    }
    return json;
}

const char *text_at(const cJSON *json, const char *path) {
    const char *text = cJSON_GetStringValue(json_at(json, path));
    return text ? text : "";
}

int64_t int_at(const cJSON *json, const char *path) {
    return sd_json_as_int(json_at(json, path));
}

void expect_status(outcome result, int status) {
    cr_assert_eq(result.status, status, "exit %d, not %d:\n%.3000s", result.status, status,
                 result.output);
}

void expect_output(outcome result, const char *part) {
    cr_assert(strstr(result.output, part), "no \"%s\" in:\n%.3000s", part, result.output);
}

const cJSON *expect_one_finding(outcome result, const char *cause, const char *operand) {
    const cJSON *finding = json_at(result.report, "findings.0");
    expect_status(result, 1);
    cr_assert(finding && !finding->next, "not just one finding:\n%.3000s", result.output);
    cr_assert_str_eq(text_at(finding, "cause"), cause, "the cause is not %s:\n%.3000s", cause,
                     result.output);
    cr_assert_str_eq(text_at(finding, "operand"), operand, "the operand is not %s:\n%.3000s",
                     operand, result.output);
    return finding;
}
