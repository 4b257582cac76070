/* JSON as people save it, read through cJSON, and numbers that survive being written. */
#ifndef SD_JSON_H
#define SD_JSON_H

#include "ops/base/status.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

/* A value takes two bytes of a file, and about a hundred of memory. */
enum { SD_JSON_MAX_DEPTH = 64, SD_JSON_MAX_VALUES = 4000000 };

/* Accepts a BOM, UTF-16, comments and trailing commas. Refuses duplicate keys and trailing
 * junk. An error gives line and column. On SD_OK the caller owns `*json`. */
sd_status sd_json_parse(const char *bytes, size_t length, cJSON **json, sd_error *err);
sd_status sd_json_load(const char *path, size_t limit, cJSON **json, sd_error *err);
sd_status sd_json_save(const char *path, const cJSON *json, sd_error *err);

/* Keys are matched exactly. Each accepts a NULL or mistyped object. */
cJSON *sd_json_get(const cJSON *object, const char *key);
const char *sd_json_text(const cJSON *object, const char *key, const char *otherwise);
/* These two stop at 2^60 either way, so that a few of them can be added. */
int64_t sd_json_int(const cJSON *object, const char *key);
int64_t sd_json_as_int(const cJSON *number);
/* The order of keys does not count. NULL equals only NULL. */
bool sd_json_equal(const cJSON *a, const cJSON *b);

/* Adds or replaces; `object` takes `item`. */
void sd_json_set(cJSON *object, const char *key, cJSON *item);
void sd_json_set_text(cJSON *object, const char *key, const char *text); /* NULL gives null */
void sd_json_take_text(cJSON *object, const char *key, char *text);      /* and frees it */
void sd_json_set_int(cJSON *object, const char *key, int64_t number);
void sd_json_add_to(cJSON *object, const char *key, int64_t more);
void sd_json_set_list(cJSON *object, const char *key, const int64_t *items, int count);
cJSON *sd_json_append_object(cJSON *array);

/* Refuses a key of `object` that is not in `valid`, naming the nearest. */
sd_status sd_json_check_keys(const cJSON *object, const char *const *valid, int count,
                             sd_error *err);

/* Walks a list, or a lone value that stands for a list of one. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name being declared */
#define SD_JSON_EACH(item, list)                                                                   \
    for (const cJSON *item##_all = (list), *item = item##_all && cJSON_IsArray(item##_all)         \
                                                       ? item##_all->child                         \
                                                       : item##_all;                               \
         item; item = item == item##_all ? NULL : item->next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
