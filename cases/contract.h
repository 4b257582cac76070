/* What a target says that it accepts. Specs, plugins and Python targets share these keys. */
#ifndef SD_CONTRACT_H
#define SD_CONTRACT_H

#include "cases/case.h"
#include "cases/sizes.h"
#include "ops/base/json.h"
#include "ops/core/eval.h"
#include "ops/expr/expr.h"

enum { SD_MAX_REQUIRES = 128 };

#define SD_CONTRACT_KEYS                                                                           \
    "name", "op", "dtypes", "index_dtypes", "operand_dtypes", "requires", "let", "in_place",       \
        "math", "accumulate", "ftz", "nan", "tolerance", "overwrites", "sizes", "exact"

typedef struct sd_contract {
    char *name;
    const sd_op *op;
    sd_scope scope;
    sd_dtype_set dtypes, index_dtypes;
    sd_dtype_set operand_dtypes[SD_MAX_OPERANDS]; /* where not empty, in place of the op's rule */
    int clause_count;
    sd_expr *clause[SD_MAX_REQUIRES];
    sd_listed_sizes sizes;
    sd_numerics numerics;
    bool in_place;
    bool asks_for_nan;      /* in so many words, as an own op must */
    bool admits_only_large; /* so that its cases are all of the scale `model` */
    unsigned inexpressible; /* the layout features that its framework has no tensors for */
} sd_contract;

/* Reads SD_CONTRACT_KEYS and ignores others. `contract` starts zeroed, and is to be freed even
 * after an error. */
sd_status sd_contract_parse(const cJSON *json, const char *default_name, sd_contract *contract,
                            sd_error *err);
void sd_contract_free(sd_contract *contract);

cJSON *sd_numerics_json(const sd_numerics *numerics);

/* The dtypes that an operand may have in a case of this dtype. */
sd_dtype_set sd_contract_operand_dtypes(const sd_contract *contract, int operand, sd_dtype dtype);

bool sd_contract_takes_dtypes(const sd_contract *contract, const sd_case *c);

enum { SD_NOT_A_CALL = -1 };
/* Tidies `c`, builds its call, and counts the clauses that hold before the first that does not.
 * A clause that cannot be evaluated does not hold: the host's assertion would have thrown. */
int sd_contract_progress(const sd_contract *contract, sd_case *c, sd_call *call);
bool sd_contract_admits(const sd_contract *contract, sd_case *c);

#endif
