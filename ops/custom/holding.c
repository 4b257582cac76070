/* Reads the keys that say what an input holds. */
#include "ops/custom/own_op.h"

static sd_status parse_holds(const cJSON *item, sd_holding *holding, sd_error *err) {
    static const char *const names[] = {"index", "lengths", "offsets", "bits"};
    const char *text = cJSON_IsString(item) ? item->valuestring : "";
    const int at = sd_name_index(text, names, SD_COUNT(names));
    if (at < 0) return sd_fail_unknown(err, "kind", text, names, SD_COUNT(names));
    holding->holds = (sd_holds)(SD_HOLDS_INDICES + at);
    return SD_OK;
}

static sd_status parse_unique(const cJSON *item, sd_holding *holding, sd_error *err) {
    const bool in_rows = cJSON_IsString(item) && !strcmp(item->valuestring, "rows");
    if (!in_rows && !cJSON_IsBool(item))
        return sd_fail(err, SD_BAD_INPUT, "expected true, false or \"rows\"");
    holding->unique = in_rows ? SD_UNIQUE_IN_ROWS : cJSON_IsTrue(item) ? SD_UNIQUE : SD_MAY_REPEAT;
    return SD_OK;
}

static sd_status parse_sorted(const cJSON *item, sd_holding *holding, sd_error *err) {
    holding->is_sorted = cJSON_IsTrue(item);
    return cJSON_IsBool(item) ? SD_OK : sd_fail(err, SD_BAD_INPUT, "expected true or false");
}

static sd_status parse_padding(const cJSON *item, sd_holding *holding, sd_error *err) {
    if (cJSON_IsNull(item)) return SD_OK;
    const double value = cJSON_GetNumberValue(item);
    if (!(fabs(value) <= 0x1p53) || value != floor(value))
        return sd_fail(err, SD_BAD_INPUT, "expected a whole number, such as -1");
    holding->has_padding = true;
    holding->padding = (int64_t)value;
    return SD_OK;
}

static sd_status parse_make(const cJSON *item, sd_holding *holding, sd_error *err) {
    holding->is_made = cJSON_IsString(item) && !strcmp(item->valuestring, "a Python function");
    return holding->is_made ? SD_OK : sd_fail(err, SD_BAD_INPUT, "only Python can give one");
}

static sd_status parse_domain(const cJSON *list, sd_holding *holding, sd_error *err) {
    if (cJSON_IsArray(list) && cJSON_GetArraySize(list) == 2) {
        const cJSON *least = list->child, *most = least->next;
        if (!cJSON_IsNull(least)) holding->least = cJSON_GetNumberValue(least);
        if (!cJSON_IsNull(most)) holding->most = cJSON_GetNumberValue(most);
        if (holding->least <= holding->most) return SD_OK;
    }
    return sd_fail(err, SD_BAD_INPUT, "expected [least, most], with null for an open end");
}

static sd_status parse_quantiles(const cJSON *list, sd_holding *holding, sd_error *err) {
    double last = -INFINITY;
    SD_JSON_EACH(item, list) {
        const double value = cJSON_GetNumberValue(item);
        if (holding->quantile_count == SD_MOST_QUANTILES)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d", SD_MOST_QUANTILES);
        if (!isfinite(value) || value < last) break;
        holding->quantiles[holding->quantile_count++] = last = value;
    }
    if (holding->quantile_count >= SD_MAX(cJSON_GetArraySize(list), 2)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "expected two or more rising numbers");
}

static sd_status parse_specials(const cJSON *list, sd_holding *holding, sd_error *err) {
    static const char *const names[] = {"nan", "-inf", "inf", "zero"};
    holding->specials = 0;
    SD_JSON_EACH(item, list) {
        const char *text = cJSON_IsString(item) ? item->valuestring : "";
        const int at = sd_name_index(text, names, SD_COUNT(names));
        if (at < 0) return sd_fail_unknown(err, "value", text, names, SD_COUNT(names));
        holding->specials |= SD_BIT(at);
    }
    return SD_OK;
}

static sd_status check_together(const sd_holding *holding, bool has_range, sd_error *err) {
    const bool is_bits = holding->holds == SD_HOLDS_BITS;
    const bool has_order = holding->unique || holding->is_sorted || holding->has_padding;
    if (is_bits && (has_range || has_order))
        return sd_fail(err, SD_BAD_INPUT, "bits take no range, unique, sorted or padding");
    if (holding->holds == SD_HOLDS_OFFSETS && holding->has_padding)
        return sd_fail(err, SD_BAD_INPUT, "offsets take no padding");
    if (!is_bits && !has_range && (holding->holds || holding->unique || holding->has_padding))
        return sd_fail(err, SD_BAD_INPUT, "holds, unique and padding need a \"range\"");
    return SD_OK;
}

sd_status sd_holding_parse(const cJSON *json, sd_operand *operand, sd_holding *holding,
                           sd_error *err) {
    static const char *const keys[] = {SD_HOLDING_KEYS};
    static sd_status (*const parsers[])(const cJSON *, sd_holding *, sd_error *) = {
        parse_holds, parse_unique, parse_sorted,    parse_padding,
        parse_make,  parse_domain, parse_quantiles, parse_specials};
    *holding = (sd_holding){.least = -INFINITY, .most = INFINITY, .specials = ~0U};
    for (int i = 0; i < SD_COUNT(keys); i++) {
        const cJSON *item = sd_json_get(json, keys[i]);
        if (!item) continue;
        if (operand->role == SD_OUTPUT)
            return sd_fail(err, SD_BAD_INPUT, "%s: only an operand that holds data has it",
                           keys[i]);
        if (parsers[i](item, holding, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", keys[i]);
        operand->holding = holding;
    }
    return check_together(holding, sd_json_get(json, "range"), err);
}
