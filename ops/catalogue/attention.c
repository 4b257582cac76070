/* Scaled dot-product attention. */
#include "ops/catalogue/family.h"

#include <stdlib.h>

enum { QUERY, KEY, VALUE, MASK };
enum { BATCH = SD_SIZE0, HEADS, QUERIES, KEYS, D, GROUP };

/* One key's share of a query's attention, and that share's relative error. */
typedef struct share {
    double weight, error;
    bool is_negligible;
} share;

static bool is_grouped(const sd_call *call) {
    return call->op->size_name[GROUP - SD_SIZE0];
}

static int out_of(const sd_call *call) {
    return MASK + is_grouped(call);
}

/* How many heads of the query share one of the keys. */
static int64_t group_of(const sd_call *call) {
    return is_grouped(call) ? call->problem.extent[GROUP] : 1;
}

static bool attention_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    for (int o = KEY; o <= VALUE; o++)
        SD_SHAPE(&call->tensor[o], extent[BATCH], extent[HEADS], extent[KEYS], extent[D]);
    SD_SHAPE(&call->tensor[QUERY], extent[BATCH], extent[HEADS] * group_of(call), extent[QUERIES],
             extent[D]);
    sd_tensor_shape(&call->tensor[out_of(call)], 4, call->tensor[QUERY].shape);
    if (is_grouped(call))
        SD_SHAPE(&call->tensor[MASK], extent[BATCH], extent[QUERIES], extent[KEYS]);
    return extent[KEYS] > 0 && extent[D] > 0 && group_of(call) > 0;
}

static unsigned attention_growth(const sd_problem *problem, int slot) {
    const bool is_causal = problem->param[0] != 0;
    return slot == BATCH || slot == HEADS || (slot == QUERIES && !is_causal) ? SD_CAN_TILE : 0;
}

static double attention_work(const sd_call *call) {
    return (double)call->tensor[QUERY].numel * (double)call->problem.extent[KEYS];
}

/* Returns the weighted mean of the shares' errors. */
static double share_out(const sd_eval *eval, const sd_value *query, const sd_value *keys,
                        const sd_value *mask, int64_t count, share *shares) {
    const sd_precision precision = sd_precision_of(eval);
    const int64_t d = eval->call->problem.extent[D];
    const double scale = 1 / sqrt((double)d);
    /* The scale is inexact, and may be applied to either factor first. */
    const double term_error = sd_product_error(eval, &precision) + 12 * precision.unit;
    double top = -INFINITY, mean_error = 0;
    for (int64_t j = 0; j < count; j++) {
        sd_sum score = {.fractional = true};
        for (int64_t i = 0; i < d; i++) sd_sum_add(&score, query[i].f * keys[j * d + i].f);
        shares[j] = (share){(double)score.total * scale,
                            sd_sum_bound(&score, &precision, term_error) * scale};
        if (mask) {
            /* The mask may be divided by the scale, and added first. */
            shares[j].error += 6 * precision.unit * (fabs(shares[j].weight) + fabs(mask[j].f));
            shares[j].weight += mask[j].f;
            if (isinf(mask[j].f)) shares[j].error = 0;
        }
        top = fmax(top, shares[j].weight);
    }
    if (top == -INFINITY) return INFINITY; /* with no key to see, some give zeros and some NaN */
    long double total = 0;
    for (share *s = shares; s < shares + count; s++) {
        const double error = s->error + sd_exp_error(&precision, s->weight, top);
        /* A weight too small for a double may yet be the largest, if its score is that unsure. */
        if (error > 700 && s->weight + 2 * error > top) mean_error = INFINITY;
        s->is_negligible = sd_is_narrow(&precision) &&
                           sd_is_negligible(&precision, exp(s->weight - top + error), count);
        s->error = sd_compounded(error);
        total += s->weight = exp(s->weight - top);
    }
    for (share *s = shares; s < shares + count; s++) {
        s->weight /= (double)total;
        mean_error += s->weight * s->error;
    }
    return mean_error;
}

static void attend(const sd_eval *eval, int64_t row, share *shares) {
    const int64_t *extent = eval->call->problem.extent;
    const int64_t d = extent[D], head = row / extent[QUERIES] / group_of(eval->call),
                  head_start = head * extent[KEYS] * d;
    const int out = out_of(eval->call);
    const bool has_mask = is_grouped(eval->call) && !eval->call->tensor[MASK].absent;
    const int64_t mask_row = head / extent[HEADS] * extent[QUERIES] + row % extent[QUERIES];
    const int64_t count = sd_int_param(eval->call, 0)
                              ? SD_MIN(row % extent[QUERIES] + 1, extent[KEYS])
                              : extent[KEYS];
    const sd_precision precision = sd_precision_of(eval);
    const sd_precision storage = sd_precision_in(eval, eval->call->dtype);
    const double mean_error =
        share_out(eval, eval->value[QUERY] + row * d, eval->value[KEY] + head_start,
                  has_mask ? eval->value[MASK] + mask_row * extent[KEYS] : NULL, count, shares);
    int64_t negligible = 0;
    for (int64_t j = 0; j < count; j++) negligible += shares[j].is_negligible;
    /* Both sums round, and fused kernels store the weights, and partial results, in the dtype. */
    const double once = sd_product_error(eval, &precision) + 2 * storage.unit;
    /* A negligible share may be lost whole, or rounded up, and its value need not be small. */
    const double roundings[] = {
        sd_compounded(3 * sd_peaked_sum_error(&precision, count, negligible) + once),
        negligible ? 2 * (double)count : 0};
    for (int64_t i = 0; i < d; i++) {
        const sd_value *value = eval->value[VALUE] + head_start + i;
        long double total = 0;
        for (int64_t j = 0; j < count; j++) total += shares[j].weight * value[j * d].f;
        const double y = (double)total;
        double shifted = 0, rounded = 0;
        for (int64_t j = 0; j < count; j++) {
            const share *s = &shares[j];
            const double rounding = roundings[s->is_negligible];
            shifted += s->weight * s->error * fabs(value[j * d].f - y);
            rounded +=
                (s->weight * (1 + s->error) * rounding + storage.tiny) * fabs(value[j * d].f);
        }
        eval->value[out][row * d + i].f = isfinite(y) ? y : 0;
        eval->bound[out][row * d + i] =
            mean_error < 1 ? (shifted + rounded) / (1 - mean_error) : SD_UNSPECIFIED;
    }
}

static void attention(const sd_eval *eval) {
    const int64_t *extent = eval->call->problem.extent;
    share *shares = sd_alloc((size_t)extent[KEYS], sizeof *shares);
    for (int64_t row = 0; row < eval->call->tensor[QUERY].numel / extent[D]; row++)
        attend(eval, row, shares);
    free(shares);
}

/* clang-format off */
#define INPUTS {"query", .traits = SD_OF_ANY_SIZE},                                                \
    {"key", .traits = SD_OF_ANY_SIZE | SD_LOGITS, .axes_after_sum = 1}, {"value", .axes_after_sum = 1}
#define KINDS SD_BATCH, SD_HEADS, SD_TOKENS, SD_TOKENS, SD_HEAD_SIZE
#define KERNEL(defines) .builtin = {"attention.cl", defines, "{\"rows\": \"out.numel / d\"}",      \
    "rows * keys * max(out.itemsize, 4)", "[\"i64 rows\"]",                                        \
    {{"score", "rows * keys"}, {"weigh", "rows"}, {"mix_values", "out.numel"}}}

const sd_op sd_attention_ops[] = {
    {"attention", "softmax(query keyT / sqrt(d)) value; each is [batch, heads, queries or keys, d]",
     SD_FLOATS, SD_PLAIN_DATA,
     {INPUTS, SD_OUT}, {SD_FLAG("is_causal")},
     {"batch", "heads", "queries", "keys", "d"}, .shape = attention_shape, attention_growth,
     attention_work, attention, .size_kind = {KINDS},
     KERNEL("")},
    {"grouped_attention",
     "attention in which query has kv_heads * group heads, and mask [batch, queries, keys] is added "
     "to the scores",
     SD_FLOATS, SD_PLAIN_DATA, {INPUTS, {"mask", .optional = true, .traits = SD_MASK}, SD_OUT},
     {SD_FLAG("is_causal")}, {"batch", "kv_heads", "queries", "keys", "d", "group"},
     .shape = attention_shape, attention_growth, attention_work, attention,
     .size_kind = {KINDS, SD_GROUP}, KERNEL("#define GROUPED")},
    {0},
};
/* clang-format on */
