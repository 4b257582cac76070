/* Reads an operand's "record". */
#include "ops/custom/own_op.h"

#include <stdlib.h>

static sd_status parse_type(const char *text, sd_field *field, sd_error *err) {
    text += strspn(text, " ");
    const size_t length = sd_name_length(text);
    char *name = sd_format("%.*s", (int)length, text), *end = NULL;
    const sd_status status = length ? sd_dtype_parse(name, &field->dtype, err) : SD_OK;
    free(name);
    SD_TRY(status);
    const char *rest = text + length + strspn(text + length, " ");
    const long count = *rest == '[' ? strtol(rest + 1, &end, 10) : 1;
    if (end) end += strspn(end, " ");
    if (end && *end == ']') rest = end + 1 + strspn(end + 1, " ");
    if (!length || *rest || count < 1)
        return sd_fail(err, SD_BAD_INPUT, "expected a type, such as \"f16\" or \"u8[16]\"");
    field->count = (int)SD_MIN(count, SD_LARGEST_RECORD + 1);
    return SD_OK;
}

static sd_status parse_range(const cJSON *range, sd_field *field, sd_error *err) {
    const sd_dtype_info *info = &sd_dtypes[field->dtype];
    const double most = fmin(info->largest, 0x1p52) + !sd_is_float(field->dtype);
    if (cJSON_IsArray(range) && cJSON_GetArraySize(range) == 2) {
        field->least = cJSON_GetNumberValue(range->child);
        field->limit = cJSON_GetNumberValue(range->child->next);
    }
    if (field->least < field->limit && field->least >= (info->is_signed ? -most : 0) && field->limit <= most)
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "range: expected [least, limit], within what %s holds", info->name);
}

static sd_status parse_field(const cJSON *json, sd_field *field, sd_error *err) {
    static const char *const keys[] = {"type", "range"};
    if (!sd_is_identifier(field->name = json->string))
        return sd_fail(err, SD_BAD_INPUT, "it is not a name: use letters, digits and _");
    if (!cJSON_IsObject(json)) return parse_type(cJSON_IsString(json) ? json->valuestring : "", field, err);
    SD_TRY(sd_json_check_keys(json, keys, SD_COUNT(keys), err));
    SD_TRY(parse_type(sd_json_text(json, "type", ""), field, err));
    return sd_json_get(json, "range") ? parse_range(sd_json_get(json, "range"), field, err) : SD_OK;
}

sd_status sd_record_parse(const cJSON *operand, sd_record *record, sd_error *err) {
    static const char *const excluded[] = {"dtype", "range", "tolerance", SD_HOLDING_KEYS};
    const cJSON *json = sd_json_get(operand, "record");
    for (int i = 0; i < SD_COUNT(excluded); i++)
        if (sd_json_get(operand, excluded[i]))
            return sd_fail(err, SD_BAD_INPUT, "its fields say what it holds: remove \"%s\"", excluded[i]);
    if (!cJSON_IsObject(json) || !json->child)
        return sd_fail(err, SD_BAD_INPUT, "expected fields, such as {\"d\": \"f16\", \"qs\": \"u8[16]\"}");
    for (const cJSON *item = json->child; item; item = item->next) {
        if (record->field_count == SD_MAX_FIELDS)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d fields", SD_MAX_FIELDS);
        sd_field *field = &record->field[record->field_count++];
        if (parse_field(item, field, err) != SD_OK) return sd_fail_at(err, SD_BAD_INPUT, "%.40s", item->string);
        field->offset = record->bytes;
        record->bytes += field->count * sd_itemsize(field->dtype);
        if (record->bytes > SD_LARGEST_RECORD)
            return sd_fail(err, SD_BAD_INPUT, "larger than the limit of %d bytes", SD_LARGEST_RECORD);
    }
    return SD_OK;
}
