/* ggml's quantised types, and references for the ops on them that share no code with it. */
#ifndef SD_GGML_BLOCKS_H
#define SD_GGML_BLOCKS_H

#include "backends/targets/libraries/ggml/graph.h"
#include "backends/targets/target.h"

typedef struct sd_ggml_block {
    const char *name;
    sd_ggml_type type;
    const char *fields; /* as a "record" has them */
    double (*element)(const uint8_t *block, int i);
} sd_ggml_block;

/* It ends at a NULL name. */
extern const sd_ggml_block sd_ggml_blocks[];

/* The type whose name an op's ends in, or NULL. */
const sd_ggml_block *sd_ggml_block_of(const char *op);
/* Defines get_rows_NAME or mul_mat_NAME, as JSON. */
void sd_ggml_add_own_op(const char *stem, const sd_ggml_block *block, sd_text *text);

#endif
