/* A case in the making, and the steps that the scales share. Private to the generator. */
#ifndef SD_DRAFT_H
#define SD_DRAFT_H

#include "cases/generate/fit.h"
#include "cases/generate/generate.h"

enum { SD_QUICK_LONG = 39, SD_QUICK_HUGE = 8, SD_QUICK_MODEL = 12 };
enum { SD_NO_SLOT = -1 };

typedef struct sd_draft {
    const sd_generator *generator;
    int64_t number;
    int attempt; /* a later attempt may stray further from what its number asks for */
    sd_rng rng;
    sd_case *c;
    sd_call *call;
    int best_progress;
} sd_draft;

/* Each scale's recipe. On success the case satisfies the contract. */
bool sd_draft_small(sd_draft *draft);
bool sd_draft_long(sd_draft *draft);
bool sd_draft_wide(sd_draft *draft);
bool sd_draft_huge(sd_draft *draft);
bool sd_draft_model(sd_draft *draft);
bool sd_draft_small_by_example(sd_draft *draft);
bool sd_draft_long_by_example(sd_draft *draft);
/* Goes round 0, 1, primes, 2^k and its neighbours. */
int64_t sd_listed_extent(int64_t n);
int64_t sd_quick_small_count(const sd_generator *generator);
int64_t sd_quick_wide_count(const sd_op *op);

/* Sets the case's dtype, and draws the operands'. */
void sd_draft_this_dtype(sd_draft *draft, sd_dtype dtype);
/* The same with the n-th of the generator's, going round. */
void sd_draft_dtype(sd_draft *draft, int64_t n);
/* The same, with the dtypes in order of size. */
void sd_draft_dtype_by_size(sd_draft *draft, int64_t n);
/* Draws parameters, which optional operands are there, and extents from [least, most]. */
void sd_draft_tiny_shape(sd_draft *draft, int rank, int least, int most);
/* Draws a flavour for all operands, or one for each. */
void sd_draft_flavours(sd_draft *draft);
/* Rows of which only a few elements count, the last among them. False if the op has no rows. */
bool sd_draft_keen_data(sd_draft *draft);
/* Whether the bounds of its sums would admit nearly anything on other data. */
bool sd_draft_needs_keen_data(const sd_draft *draft);
/* Draws flavours and planted values. */
void sd_draft_data(sd_draft *draft);
/* The same for sums of up to `longest` terms. */
void sd_draft_long_data(sd_draft *draft, int64_t longest);
/* Only such values as inference has found each operand to take. */
void sd_draft_data_by_example(sd_draft *draft);
/* Adds a feature, if the generator and the operand allow it. */
void sd_draft_feature(sd_draft *draft, int operand, sd_feature feature);
void sd_draft_mixed_layouts(sd_draft *draft);
/* Keeps the values. False if the contract leaves no other layout. */
bool sd_draft_other_layouts(sd_draft *draft);
bool sd_draft_fit(sd_draft *draft, sd_keeps *keeps, const void *context);
/* Shortens extents other than `kept_slot` until the work is at most `limit`, or none can be. */
void sd_draft_limit_work(sd_draft *draft, double limit, int kept_slot);

#endif
