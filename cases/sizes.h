/* The only values that an op's sizes may take, as the key "sizes" and --size list them. */
#ifndef SD_SIZES_H
#define SD_SIZES_H

#include "ops/base/hash.h"
#include "ops/core/op.h"

enum { SD_MOST_LISTED = 32 };

/* Zeroed, every size is free. */
typedef struct sd_listed_sizes {
    unsigned listed; /* a set of sizes */
    int count[SD_MAX_SIZES];
    int64_t value[SD_MAX_SIZES][SD_MOST_LISTED];
} sd_listed_sizes;

/* From {"d": [64, 128]}. Other sizes keep their lists. */
sd_status sd_sizes_parse(const cJSON *json, const sd_op *op, sd_listed_sizes *sizes, sd_error *err);
/* From "d=64,128,n=3". The caller owns `*json`, even after an error. */
sd_status sd_sizes_json(const char *text, cJSON **json, sd_error *err);
bool sd_sizes_admit(const sd_listed_sizes *sizes, const sd_problem *problem);
/* Gives each size that has another value one from its list. */
void sd_sizes_draw(const sd_listed_sizes *sizes, sd_problem *problem, sd_rng *rng);

#endif
