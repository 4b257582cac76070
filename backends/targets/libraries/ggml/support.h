/* Asks a device's supports_op what is worth generating for it. */
#ifndef SD_GGML_SUPPORT_H
#define SD_GGML_SUPPORT_H

#include "cases/contract.h"

/* Whether the device takes some plain call of this dtype. If so, and `clauses` is not NULL, adds a
 * clause with quotes and a comma for each size of which it takes only large values, or multiples.
 */
bool sd_ggml_supports(void *device, const sd_contract *contract, sd_dtype dtype, sd_text *clauses);

#endif
