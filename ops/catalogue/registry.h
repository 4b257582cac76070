/* The catalogue of ops. */
#ifndef SD_REGISTRY_H
#define SD_REGISTRY_H

#include "ops/core/op.h"

enum { SD_MAX_OPS = 256 };

int sd_op_count(void);
const sd_op *sd_op_at(int index);
/* Takes any letter case; an unknown name is an error that suggests the nearest. */
sd_status sd_op_find(const char *name, const sd_op **op, sd_error *err);
/* "gather(x, index; dim) -> out". The caller frees it. */
char *sd_op_signature(const sd_op *op);

#endif
