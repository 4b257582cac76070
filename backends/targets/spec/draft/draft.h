/* Drafts a spec from the signature of a kernel or a launcher. */
#ifndef SD_SPEC_DRAFT_H
#define SD_SPEC_DRAFT_H

#include "backends/compile/signature.h"
#include "backends/compile/words.h"
#include "ops/core/op.h"

typedef struct sd_op_guess {
    const sd_op *op;
    bool is_only_part; /* the name says that it does more than this, or something else */
} sd_op_guess;

/* The catalogue op that a function's or a file's name speaks of. */
sd_op_guess sd_guess_op(const char *name);

typedef struct sd_draft_request {
    const sd_signature *function;
    const char *code; /* that defines its types, from sd_code_only */
    sd_op_guess op;
    bool op_is_given, needs_nvcc;
    const char *source, *compile_commands; /* as the spec is to name them; the last may be NULL */
    const sd_words *options;
} sd_draft_request;

/* JSON with comments. Each guess has a TODO in its comment. What could not be guessed has one for
 * its value, which keeps the spec from loading. The caller frees it. */
char *sd_spec_draft(const sd_draft_request *request);
/* Whether a spec could make every argument of the function. */
bool sd_can_draft(const sd_signature *function, const char *code);

#endif
