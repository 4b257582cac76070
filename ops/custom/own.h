/* Ops that a target defines for itself, in place of a name from the catalogue. */
#ifndef SD_OWN_H
#define SD_OWN_H

#include "ops/base/json.h"
#include "ops/core/eval.h"

/* On SD_OK the caller releases `*op` with sd_own_op_free. */
sd_status sd_own_op_parse(const cJSON *json, const sd_op **op, sd_error *err);
/* These accept any op, and treat one from the catalogue as having nothing of its own. */
void sd_own_op_free(const sd_op *op);
/* The definition's "reference", or NULL. */
const char *sd_own_op_reference_name(const sd_op *op);
/* An own op with no "reference": its kernel is held to its own results. */
bool sd_op_lacks_reference(const sd_op *op);

#endif
