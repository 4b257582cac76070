/* Faulty ways to address a tensor. They place the decoys, and explain wrong bytes. */
#ifndef SD_RULES_H
#define SD_RULES_H

#include "ops/core/tensor.h"

typedef enum sd_rule {
    SD_RULE_TRUE,
    SD_RULE_DENSE,
    SD_RULE_NO_OFFSET,
    SD_RULE_UNIT_STEP,
    SD_RULE_PACKED_ROWS,
    SD_RULE_UNSIGNED_STRIDES,
    SD_RULE_NO_OUTER_AXIS,
    /* Past 2^32 both kinds of wrap agree, and a signed one would have been shrunk to 2^31. So the
     * unsigned come first. */
    SD_RULE_UINT32,
    SD_RULE_INT32,
    SD_RULE_UINT32_BYTES,
    SD_RULE_INT32_BYTES,
    SD_RULE_INT32_TERMS,
    SD_RULE_INT32_BYTE_TERMS,
    SD_RULE_UINT32_STRIDES,
    SD_RULE_INT32_STRIDES,
    SD_RULE_UINT32_BYTE_STRIDES,
    SD_RULE_INT32_BYTE_STRIDES,
    SD_RULE_UINT32_FROM_BUFFER,
    SD_RULE_INT32_FROM_BUFFER,
    SD_RULE_UINT32_BYTES_FROM_BUFFER,
    SD_RULE_INT32_BYTES_FROM_BUFFER,
    SD_RULE_COUNT,
    SD_FIRST_WRAP = SD_RULE_UINT32
} sd_rule;

/* Where the rule puts an element, counted in elements from the buffer's start. */
int64_t sd_rule_place(sd_rule rule, const sd_tensor *tensor, const int64_t *coordinates);
/* Completes "x is read ...". */
const char *sd_rule_text(sd_rule rule);

#endif
