/* Case ids, and the names that stand for a few of them. */
#ifndef SD_CASE_ID_H
#define SD_CASE_ID_H

#include "cases/case.h"

/* "gather-f32-1-<letters>": op, dtype, version and the rest. The caller frees it. */
char *sd_case_id(const sd_case *c);
/* The op that an id or a name is for. The caller frees it. */
char *sd_case_id_op(const char *id);
/* Reads an id or a name. Whatever it holds, the case that comes back is safe to stage. */
sd_status sd_case_parse(const char *id, const sd_op *op, sd_case *c, sd_error *err);

/* A shape from a public bug report. */
typedef struct sd_named_case {
    const char *name, *op, *what;
    sd_dtype dtype;
    sd_problem problem;
    int giant_slot;
} sd_named_case;

extern const sd_named_case sd_named_cases[]; /* ends at a NULL name */
/* Gives `c`, whose op and dtypes are set, the shape. */
void sd_named_case_apply(const sd_named_case *named, sd_case *c);

#endif
