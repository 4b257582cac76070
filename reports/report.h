/* The report is a JSON tree, so that keys from other releases pass through untouched. */
#ifndef SD_REPORT_H
#define SD_REPORT_H

#include "ops/base/json.h"
#include "ops/base/text.h"

#define SD_VERSION "0.2.0"
enum { SD_REPORT_FORMAT = 1 };

/* The caller owns the results of these two. */
cJSON *sd_report_new(void);
/* Whoever wrote the file, what comes back is safe to hand to the functions of this folder. */
sd_status sd_report_load(const char *path, cJSON **report, sd_error *err);
/* Fails unless `parent[key]` is a list of objects that each have the text `needed`. */
sd_status sd_report_check_list(const cJSON *parent, const char *key, const char *needed,
                               sd_error *err);

/* In the order in which they are shown. A status from a later release is SD_OTHER_STATUS. */
typedef enum sd_standing {
    SD_NEW,
    SD_WORSE,
    SD_KNOWN,
    SD_NOT_RUN,
    SD_FIXED,
    SD_OTHER_STATUS
} sd_standing;
extern const char *const sd_standing_names[SD_OTHER_STATUS];
sd_standing sd_standing_of(const cJSON *finding);
/* New, or worse than its baseline. */
bool sd_counts_as_new(const cJSON *finding);
/* Whether this run saw it fail, rather than copying it from a baseline. */
bool sd_was_seen(const cJSON *finding);
int sd_report_count(const cJSON *report, sd_standing standing);

/* Makes every text valid UTF-8, which a worker's output or a file's name need not be. */
void sd_report_mend_text(cJSON *report);
/* Sets the summary from the coverage rows. */
void sd_report_total(cJSON *report, double seconds);
int sd_report_count_new(const cJSON *report);
/* By id, or by the start of just one. */
sd_status sd_report_find(const cJSON *report, const char *id, const cJSON **finding, sd_error *err);

/* `operand` may be NULL. */
sd_word sd_finding_id(const char *target, const char *backend, const char *op, const char *cause,
                      const char *operand);
/* A loop's start: NULL for anything but an object that has members. */
cJSON *sd_json_members(const cJSON *object);
/* A sum that stops at 2^60, as sd_json_int does, however many terms a file supplies. */
int64_t sd_count_sum(int64_t sum, int64_t more);
/* Adds to one number of an object. Past a few hundred names, new ones are counted together. */
void sd_json_count(cJSON *counts, const char *name, int64_t more);
/* Adds each number of the object `from[key]` to that of `to[key]`. */
void sd_json_add_counts(cJSON *to, const cJSON *from, const char *key);
/* The sum of an object's numbers, such as a row's skips. */
int64_t sd_json_total(const cJSON *counts);

#endif
