/* For tests that run the program as a user does. Each test has a folder of its own. */
#ifndef SD_TEST_SUPPORT_H
#define SD_TEST_SUPPORT_H

#include "ops/base/json.h"
#include "ops/base/text.h"

#include <criterion/criterion.h>

typedef struct outcome {
    int status;    /* 128 + N if a signal ended it */
    char *output;  /* stdout and stderr together */
    cJSON *report; /* strideck-report.json in the test's folder, or NULL */
} outcome;

/* Give these to TestSuite as .init and .fini. What the other functions return lasts until then. */
void enter_test_folder(void);
void leave_test_folder(void);

/* Runs a shell command in the test's folder. $STRIDECK is the program and $ROOT the checkout. */
outcome shell(const char *format, ...) SD_PRINTF(1, 2);
#define strideck(...) shell("\"$STRIDECK\" " __VA_ARGS__)

/* The same, and leaves a copy of the report in r.json, which later commands do not remove. */
#define keeping_report(words)                                                                      \
    strideck(words "; status=$?; cp strideck-report.json r.json; exit $status")

void write_file(const char *name, const char *format, ...) SD_PRINTF(2, 3);
/* Writes k.cl and k.json. `keys` is the spec without its version and source. */
void write_kernel(const char *keys, const char *source);

/* `make check` ends by holding these to the schema, all in one process. `shell` keeps its report.
 */
void keep_for_validation(const cJSON *report);

/* Follows a path such as "findings.0.case.id". The text of anything but a string is "". */
const cJSON *json_at(const cJSON *json, const char *path);
const char *text_at(const cJSON *json, const char *path);
int64_t int_at(const cJSON *json, const char *path);

void expect_status(outcome result, int status);
void expect_output(outcome result, const char *part);
/* Exit 1 with just this finding. `operand` is "" for none. Returns the finding. */
const cJSON *expect_one_finding(outcome result, const char *cause, const char *operand);

#endif
