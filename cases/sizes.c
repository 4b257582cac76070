#include "cases/sizes.h"

#include <math.h>
#include <stdlib.h>

static sd_status parse_list(const cJSON *list, int size, sd_listed_sizes *sizes, sd_error *err) {
    int *count = &sizes->count[size];
    *count = 0;
    SD_JSON_EACH(item, list) {
        const double value = cJSON_GetNumberValue(item);
        if (!(value >= 0 && value <= 0x1p40) || value != floor(value))
            return sd_fail(err, SD_BAD_INPUT, "expected whole numbers from 0 to 2^40");
        if (*count == SD_MOST_LISTED)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d values", *count);
        sizes->value[size][(*count)++] = (int64_t)value;
    }
    sizes->listed |= SD_BIT(size);
    return *count ? SD_OK : sd_fail(err, SD_BAD_INPUT, "it has no values");
}

sd_status sd_sizes_parse(const cJSON *json, const sd_op *op, sd_listed_sizes *sizes,
                         sd_error *err) {
    if (!cJSON_IsObject(json))
        return sd_fail(err, SD_BAD_INPUT, "expected names with values, such as {\"d\": [64, 128]}");
    for (const cJSON *item = json->child; item; item = item->next) {
        const int size = sd_name_index(item->string, op->size_name, sd_size_count(op));
        if (size < 0 && !op->size_name[0])
            return sd_fail(err, SD_BAD_INPUT, "%s has no named sizes: use \"requires\"", op->name);
        if (size < 0)
            return sd_fail_unknown(err, "size", item->string, op->size_name, sd_size_count(op));
        if (parse_list(item, size, sizes, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", item->string);
    }
    return SD_OK;
}

sd_status sd_sizes_json(const char *text, cJSON **json, sd_error *err) {
    char *words = sd_strdup(text), *rest = NULL;
    cJSON *list = NULL;
    bool is_sound = true;
    *json = cJSON_CreateObject();
    for (char *word = strtok_r(words, ", ", &rest); word && is_sound;
         word = strtok_r(NULL, ", ", &rest)) {
        char *equals = strchr(word, '='), *number = equals ? equals + 1 : word, *end;
        if (equals) {
            *equals = '\0';
            list = sd_json_get(*json, word);
            if (!list) list = cJSON_AddArrayToObject(*json, word);
        }
        const double value = strtod(number, &end);
        is_sound = list && end > number && !*end;
        if (is_sound) cJSON_AddItemToArray(list, cJSON_CreateNumber(value));
    }
    free(words);
    if (is_sound && list) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "expected a size and its values, such as d=64,128");
}

static bool is_listed(const sd_listed_sizes *sizes, int size, int64_t extent) {
    for (int i = 0; i < sizes->count[size]; i++)
        if (sizes->value[size][i] == extent) return true;
    return false;
}

bool sd_sizes_admit(const sd_listed_sizes *sizes, const sd_problem *problem) {
    for (unsigned rest = sizes->listed; rest; rest &= rest - 1) {
        const int size = __builtin_ctz(rest);
        if (!is_listed(sizes, size, problem->extent[SD_SIZE0 + size])) return false;
    }
    return true;
}

void sd_sizes_draw(const sd_listed_sizes *sizes, sd_problem *problem, sd_rng *rng) {
    for (unsigned rest = sizes->listed; rest; rest &= rest - 1) {
        const int size = __builtin_ctz(rest);
        int64_t *extent = &problem->extent[SD_SIZE0 + size];
        if (!is_listed(sizes, size, *extent))
            *extent = sizes->value[size][sd_below(rng, sizes->count[size])];
    }
}
