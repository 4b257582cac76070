/* The stream of cases for one target: case number k of a scale depends on nothing else. */
#ifndef SD_GENERATE_H
#define SD_GENERATE_H

#include "cases/contract.h"

/* Of an op from an example: its first small cases each have their own values, and later ones share.
 */
enum { SD_QUICK_BY_EXAMPLE = 1000, SD_LAYOUTS_OF_VALUES = 8 };

typedef struct sd_generator {
    const sd_contract *contract;
    sd_dtype_set dtypes; /* not empty, and among the contract's */
    unsigned features;   /* the layouts that may appear */
    uint64_t seed;
    bool avoids_subnormals; /* for a device that has none */
} sd_generator;

/* False if `requires`, the op or the chosen layouts leave no such case. */
bool sd_generate(const sd_generator *generator, sd_scale scale, int64_t number, sd_case *c,
                 sd_call *call);
/* How many cases of this scale the quick preset has. */
int64_t sd_quick_count(const sd_generator *generator, sd_scale scale);
/* Fails, naming the clause, if `requires` admits nothing. Sets `admits_only_large`. */
sd_status sd_check_satisfiable(sd_contract *contract, sd_error *err);

#endif
