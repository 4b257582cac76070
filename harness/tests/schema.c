/* Knows just the keywords that the schema uses, and fails on any other. */
#include "harness/tests/schema.h"

#include "harness/tests/support.h"

#include <math.h>
#include <regex.h>
#include <stdlib.h>

static bool has_type(const cJSON *value, const cJSON *types) {
    static const char *const names[] = {"object",  "array", "string", "number",
                                        "boolean", "null",  "integer"};
    const bool is[] = {cJSON_IsObject(value),
                       cJSON_IsArray(value),
                       cJSON_IsString(value),
                       cJSON_IsNumber(value),
                       cJSON_IsBool(value),
                       cJSON_IsNull(value),
                       cJSON_IsNumber(value) && floor(value->valuedouble) == value->valuedouble};
    SD_JSON_EACH(type, types) {
        const int at = sd_name_index(type->valuestring, names, SD_COUNT(names));
        if (at >= 0 && is[at]) return true;
    }
    return false;
}

static bool matches(const char *text, const char *pattern) {
    regex_t compiled;
    cr_assert_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static sd_status check(const cJSON *root, const cJSON *schema, const cJSON *value, sd_error *err) {
    static const char *const keywords[] = {"$schema",     "$defs",
                                           "$ref",        "title",
                                           "description", "examples",
                                           "type",        "const",
                                           "minimum",     "pattern",
                                           "items",       "required",
                                           "properties",  "additionalProperties"};
    const cJSON *type = sd_json_get(schema, "type"), *constant = sd_json_get(schema, "const"),
                *minimum = sd_json_get(schema, "minimum");
    const char *ref = sd_json_text(schema, "$ref", NULL),
               *pattern = sd_json_text(schema, "pattern", NULL);
    SD_TRY(sd_json_check_keys(schema, keywords, SD_COUNT(keywords), err));
    if (ref)
        SD_TRY(check(root, sd_json_get(sd_json_get(root, "$defs"), strrchr(ref, '/') + 1), value,
                     err));
    if (type && !has_type(value, type)) return sd_fail(err, SD_BAD_INPUT, "wrong type");
    if ((constant && !cJSON_Compare(constant, value, true)) ||
        (minimum && value->valuedouble < minimum->valuedouble) ||
        (pattern && !matches(value->valuestring, pattern)))
        return sd_fail(err, SD_BAD_INPUT, "wrong value");
    SD_JSON_EACH(key, sd_json_get(schema, "required"))
        if (!sd_json_get(value, key->valuestring))
            return sd_fail(err, SD_BAD_INPUT, "%s is missing", key->valuestring);
    for (const cJSON *item = value->child; item; item = item->next) {
        const cJSON *inner = item->string
                                 ? sd_json_get(sd_json_get(schema, "properties"), item->string)
                                 : sd_json_get(schema, "items");
        if (!inner && item->string) inner = sd_json_get(schema, "additionalProperties");
        if (inner && check(root, inner, item, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", item->string ? item->string : "[]");
    }
    return SD_OK;
}

sd_status check_against_schema(const cJSON *report, sd_error *err) {
    const char *root = getenv("ROOT");
    char *path = sd_format("%s/reports/report.schema.json", root ? root : ".");
    cJSON *schema = NULL;
    sd_status status = sd_json_load(path, 1 << 20, &schema, err);
    if (status == SD_OK) status = check(schema, schema, report, err);
    cJSON_Delete(schema);
    free(path);
    return status;
}

void expect_valid_report(const cJSON *report) {
    sd_error err;
    cr_assert_eq(check_against_schema(report, &err), SD_OK, "the report breaks its schema: %s",
                 err.text);
}
