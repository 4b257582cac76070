/* Rotary position embedding: each pair of features is turned by its token's angle. */
#include "ops/catalogue/family.h"

enum { X, COS, SIN, OUT };
enum { TOKENS = SD_SIZE0, HEADS, PAIRS };

static bool rope_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[X], extent[TOKENS], extent[HEADS], 2 * extent[PAIRS]);
    SD_SHAPE(&call->tensor[COS], extent[TOKENS], extent[PAIRS]);
    SD_SHAPE(&call->tensor[SIN], extent[TOKENS], extent[PAIRS]);
    SD_SHAPE(&call->tensor[OUT], extent[TOKENS], extent[HEADS], 2 * extent[PAIRS]);
    return true;
}

static unsigned tile_but_pairs(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == PAIRS ? 0 : SD_CAN_TILE;
}

/* Frameworks round each product to the tensor's dtype before they add the two. */
static void put_sum(const sd_eval *eval, const sd_precision *precision, const sd_precision *storage,
                    int64_t at, double first, double second) {
    const double y = eval->value[OUT][at].f = first + second;
    const bool may_overflow = (isfinite(first) && fabs(first) > storage->largest) ||
                              (isfinite(second) && fabs(second) > storage->largest);
    const double bound = sd_storage_error(storage, first) + sd_storage_error(storage, second) +
                         sd_ulps(precision, fabs(first) + fabs(second), 1.5);
    eval->bound[OUT][at] = may_overflow ? SD_UNSPECIFIED : isfinite(y) ? bound : 0;
}

static void rope(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const int64_t heads = call->problem.extent[HEADS], pairs = call->problem.extent[PAIRS];
    const bool interleaved = sd_int_param(call, 0);
    const sd_precision precision = sd_precision_of(eval);
    const sd_precision storage = sd_precision_in(eval, call->dtype);
    for (int64_t i = 0; i < call->tensor[X].numel / 2; i++) {
        const int64_t head = i / pairs, pair = i % pairs, angle = head / heads * pairs + pair;
        const int64_t first = interleaved ? 2 * i : 2 * head * pairs + pair;
        const int64_t second = first + (interleaved ? 1 : pairs);
        const double a = eval->value[X][first].f, b = eval->value[X][second].f;
        const double cosine = eval->value[COS][angle].f, sine = eval->value[SIN][angle].f;
        put_sum(eval, &precision, &storage, first, a * cosine, -b * sine);
        put_sum(eval, &precision, &storage, second, b * cosine, a * sine);
    }
}

/* clang-format off */
const sd_op sd_rope_ops[] = {
    {"rope", "turns the pairs of x [tokens, heads, 2 * pairs] by cos and sin [tokens, pairs]",
     SD_FLOATS, 0, {{"x"}, {"cos", .domain = SD_WITHIN_ONE}, {"sin", .domain = SD_WITHIN_ONE}, SD_OUT},
     {SD_FLAG("interleaved")}, {"tokens", "heads", "pairs"}, .shape = rope_shape, tile_but_pairs,
     .reference = rope, .size_kind = {SD_TOKENS, SD_HEADS, SD_HEAD_SIZE},
     .builtin = {"rope.cl", "", .step = {{"rope", "x.numel / 2"}}}},
    {0},
};
/* clang-format on */
