#include "harness/stage/rules.h"

#include <stdlib.h>

typedef enum wrapped_part { NOTHING, SUM, TERMS, STRIDES, SUM_AND_OFFSET } wrapped_part;

static const struct {
    const char *text;
    wrapped_part part;
    bool is_signed, in_bytes;
} rules[SD_RULE_COUNT] = {
    {"as it should be"},
    {"as if dense: its strides are ignored"},
    {"from the start of its buffer: its offset is ignored"},
    {"as if its last stride were 1"},
    {"as if there were no gap between its rows"},
    {"with the signs of its strides dropped"},
    {"as if its rank were one less: its first axis is ignored"},
    {"at an element offset wrapped to uint32", SUM},
    {"at an element offset wrapped to int32", SUM, true},
    {"at a byte offset wrapped to uint32", SUM, false, true},
    {"at a byte offset wrapped to int32", SUM, true, true},
    {"with index times stride wrapped to int32", TERMS, true},
    {"with index times byte stride wrapped to int32", TERMS, true, true},
    {"with a stride cut to uint32", STRIDES},
    {"with a stride cut to int32", STRIDES, true},
    {"with a byte stride cut to uint32", STRIDES, false, true},
    {"with a byte stride cut to int32", STRIDES, true, true},
    {"at a buffer position wrapped to uint32", SUM_AND_OFFSET},
    {"at a buffer position wrapped to int32", SUM_AND_OFFSET, true},
    {"at a buffer position in bytes wrapped to uint32", SUM_AND_OFFSET, false, true},
    {"at a buffer position in bytes wrapped to int32", SUM_AND_OFFSET, true, true},
};

const char *sd_rule_text(sd_rule rule) {
    return rules[rule].text;
}

static int64_t wrap(sd_rule rule, wrapped_part part, const sd_tensor *tensor, int64_t elements) {
    if (rules[rule].part != part) return elements;
    const int64_t unit = rules[rule].in_bytes ? sd_itemsize(tensor->dtype) : 1;
    const uint32_t low = (uint32_t)(elements * unit);
    return (rules[rule].is_signed ? (int64_t)(int32_t)low : (int64_t)low) / unit;
}

int64_t sd_rule_place(sd_rule rule, const sd_tensor *tensor, const int64_t *coordinates) {
    const int last = tensor->rank - 1;
    int64_t sum = 0, packed = rule == SD_RULE_PACKED_ROWS && last >= 0 ? tensor->stride[last] : 1;
    for (int d = last; d >= (rule == SD_RULE_NO_OUTER_AXIS && last > 0); d--) {
        int64_t stride = wrap(rule, STRIDES, tensor, tensor->stride[d]);
        if (rule == SD_RULE_DENSE || rule == SD_RULE_PACKED_ROWS) stride = packed;
        if (rule == SD_RULE_UNIT_STEP && d == last) stride = 1;
        if (rule == SD_RULE_UNSIGNED_STRIDES) stride = llabs(stride);
        sum += wrap(rule, TERMS, tensor, coordinates[d] * stride);
        packed *= rule <= SD_RULE_PACKED_ROWS ? tensor->shape[d] : 1;
    }
    const int64_t offset = rule == SD_RULE_NO_OFFSET ? 0 : tensor->offset;
    return wrap(rule, SUM_AND_OFFSET, tensor, offset + wrap(rule, SUM, tensor, sum));
}
