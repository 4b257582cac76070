/* Ordering along `dim`. NaN is the largest value, and ties may come in any order. */
#include "ops/catalogue/family.h"

#include <stdlib.h>

enum { X, OUT };
enum { DIM, DESCENDING, K };

typedef struct line {
    const sd_value *x;
    int64_t step;
    sd_dtype dtype;
    int direction;
} line;

/* Values go to the first output and positions to the last, where the op has each. */
static int last_output(const sd_call *call) {
    return sd_operand_count(call->op) - 1;
}

static bool sort_shape(sd_call *call) {
    const int dim = sd_int_param(call, DIM), last = last_output(call);
    sd_shape_all_alike(call);
    if (call->op->operand[last].typing != SD_FIXED_TYPED) return true;
    call->tensor[last].range = call->problem.extent[dim];
    call->tensor[X].unique_axis = dim;
    return true;
}

static bool topk_shape(sd_call *call) {
    const int dim = sd_int_param(call, DIM), k = sd_int_param(call, K);
    sort_shape(call);
    for (int o = OUT; o <= last_output(call); o++) call->tensor[o].shape[dim] = k;
    return k <= call->problem.extent[dim];
}

static double sort_work(const sd_call *call) {
    const double length = (double)call->problem.extent[sd_int_param(call, 0)];
    return (double)call->tensor[X].numel * 4 * log2(length + 1);
}

static int compare_positions(const void *a, const void *b, void *context) {
    const line *along = context;
    const int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    const int order =
        sd_compare(along->dtype, along->x[i * along->step], along->x[j * along->step]);
    return order ? order * along->direction : (i > j) - (i < j);
}

static void sort(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, DIM));
    const sd_lines kept = sd_tensor_lines(&call->tensor[OUT], sd_int_param(call, DIM));
    int64_t *order = sd_alloc((size_t)lines.length, sizeof *order);
    for (int64_t each = 0; each < lines.outer * lines.inner && lines.length > 0; each++) {
        line along = {eval->value[X] + sd_line_start(lines, each), lines.inner, call->dtype,
                      sd_int_param(call, DESCENDING) ? -1 : 1};
        for (int64_t j = 0; j < lines.length; j++) order[j] = j;
        qsort_r(order, (size_t)lines.length, sizeof *order, compare_positions, &along);
        for (int o = OUT; o <= last_output(call); o++) {
            sd_value *out = eval->value[o] + sd_line_start(kept, each);
            for (int64_t j = 0; j < kept.length; j++)
                out[j * kept.inner] = call->tensor[o].range ? (sd_value){.i = order[j]}
                                                            : along.x[order[j] * lines.inner];
        }
    }
    free(order);
}

/* A line of positions is accepted as it stands if it names none twice, and sorts the data. */
static void ties_in_any_order(const sd_eval *eval, const sd_value *got) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, DIM));
    const sd_lines kept = sd_tensor_lines(&call->tensor[OUT], sd_int_param(call, DIM));
    bool *named = sd_alloc((size_t)lines.length, sizeof *named);
    for (int64_t each = 0; each < lines.outer * lines.inner; each++) {
        const int64_t start = sd_line_start(kept, each), end = start + kept.length * kept.inner;
        const sd_value *x = eval->value[X] + sd_line_start(lines, each);
        sd_value *want = eval->value[last_output(call)];
        memset(named, 0, (size_t)lines.length);
        bool valid = true;
        for (int64_t at = start; at < end && valid; at += lines.inner) {
            const int64_t j = got[at].i;
            valid = j >= 0 && j < lines.length && !named[j] &&
                    !sd_compare(call->dtype, x[j * lines.inner], x[want[at].i * lines.inner]);
            if (valid) named[j] = true;
        }
        for (int64_t at = start; at < end && valid; at += lines.inner) want[at] = got[at];
    }
    free(named);
}

/* clang-format off */
/* Runs of 32 are sorted by counting, then merged in passes between the halves of the scratch. */
#define KERNEL(defines)                                                                            \
    .builtin = {"sort.cl", defines, "{\"n\": \"x.shape[dim]\"}", "n > 32 ? 8 * x.numel : 0", NULL, \
        {{"sort_runs", "x.numel"}, {"merge_runs", "x.numel", "n > 32 << PASS", 26}}}
#define ALONG_DIM {SD_DIM, SD_FLAG("descending")}, SD_RANKS(1), sort_shape, sd_tile_but_dim,       \
    sort_work, sort

const sd_op sd_sort_ops[] = {
    {"sort", "x in order along dim", SD_NUMBERS, SD_SELECTS, {{"x"}, SD_OUT}, ALONG_DIM, KERNEL("")},
    {"argsort", "the positions that put x in order along dim, as i64", SD_NUMBERS, SD_SELECTS,
     {{"x"}, SD_POSITIONS_OUT}, ALONG_DIM, ties_in_any_order, KERNEL("#define POSITIONS")},
    {"topk", "the k largest along dim, or least, in order; and their positions, as i64", SD_NUMBERS,
     SD_SELECTS, {{"x"}, SD_OUT, {"indices", SD_OUTPUT, SD_FIXED_TYPED, SD_I64}},
     {SD_DIM, {"largest", SD_PARAM_INT, 2, {1, 0}}, {"k", SD_PARAM_INT, 8, {2, 1, 2, 3, 5, 8, 33, 100}}},
     SD_RANKS(1), topk_shape, sd_tile_but_dim, sort_work, sort, ties_in_any_order,
     KERNEL("#define TOP")},
    {0},
};
/* clang-format on */
