#include "ops/base/json.h"

#include "ops/base/file.h"
#include "ops/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

sd_status sd_json_load(const char *path, size_t limit, cJSON **json, sd_error *err) {
    char *bytes = NULL;
    size_t length = 0;
    SD_TRY(sd_file_read(path, limit, &bytes, &length, err));
    const sd_status status = sd_json_parse(bytes, length, json, err);
    free(bytes);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", path);
}

sd_status sd_json_save(const char *path, const cJSON *json, sd_error *err) {
    char *printed = cJSON_Print(json);
    if (!printed) return sd_fail(err, SD_UNAVAILABLE, "cannot write %s: out of memory", path);
    char *text = sd_format("%s\n", printed);
    const sd_status status = sd_file_write(path, text, strlen(text), err);
    free(text);
    free(printed);
    return status;
}

cJSON *sd_json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *sd_json_text(const cJSON *object, const char *key, const char *otherwise) {
    const char *text = cJSON_GetStringValue(sd_json_get(object, key));
    return text ? text : otherwise;
}

int64_t sd_json_as_int(const cJSON *number) {
    const double value = cJSON_IsNumber(number) ? number->valuedouble : 0;
    return (int64_t)fmin(fmax(value, -0x1p60), 0x1p60);
}

/* cJSON_Compare goes into each object twice, and so doubles its time with every level. */
bool sd_json_equal(const cJSON *a, const cJSON *b) {
    if (!a || !b) return a == b;
    if (!a->child || !b->child) return !a->child && !b->child && cJSON_Compare(a, b, true);
    const bool is_object = cJSON_IsObject(a);
    const cJSON *one = a->child, *other = b->child;
    for (; one && other; one = one->next, other = other->next)
        if (!sd_json_equal(one, is_object ? sd_json_get(b, one->string) : other)) return false;
    return !one && !other && is_object == cJSON_IsObject(b);
}

int64_t sd_json_int(const cJSON *object, const char *key) {
    return sd_json_as_int(sd_json_get(object, key));
}

void sd_json_set(cJSON *object, const char *key, cJSON *item) {
    if (sd_json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, item);
    else
        cJSON_AddItemToObject(object, key, item);
}

void sd_json_set_text(cJSON *object, const char *key, const char *text) {
    sd_json_set(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void sd_json_take_text(cJSON *object, const char *key, char *text) {
    sd_json_set_text(object, key, text);
    free(text);
}

/* cJSON prints 15 digits exactly; counts, extents and strides stay far below that. */
void sd_json_set_int(cJSON *object, const char *key, int64_t number) {
    sd_json_set(object, key, cJSON_CreateNumber((double)number));
}

void sd_json_add_to(cJSON *object, const char *key, int64_t more) {
    sd_json_set_int(object, key, sd_json_int(object, key) + more);
}

void sd_json_set_list(cJSON *object, const char *key, const int64_t *items, int count) {
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < count; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)items[i]));
    sd_json_set(object, key, list);
}

cJSON *sd_json_append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

sd_status sd_json_check_keys(const cJSON *object, const char *const *valid, int count,
                             sd_error *err) {
    if (!cJSON_IsObject(object)) return sd_fail(err, SD_BAD_INPUT, "expected an object, {...}");
    for (const cJSON *item = object->child; item; item = item->next)
        if (sd_name_index(item->string, valid, count) < 0)
            return sd_fail_unknown(err, "key", item->string, valid, count);
    return SD_OK;
}
