/* Drafts a spec from a kernel's signature. */
#ifndef SD_SPEC_DRAFT_H
#define SD_SPEC_DRAFT_H

#include "backends/compile/signature.h"
#include "ops/core/op.h"

/* The catalogue op whose name the kernel's name contains, or NULL. */
const sd_op *sd_guess_op(const char *kernel_name);
/* JSON with comments. What could not be guessed is marked TODO, and where it matters keeps the
 * spec from loading. `op` may be NULL. The caller frees it. */
char *sd_spec_draft(const sd_signature *kernel, const sd_op *op, const char *source_name,
                    bool needs_nvcc);

#endif
