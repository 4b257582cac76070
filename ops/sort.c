/* Ordering along `dim`. NaN is the largest value, and ties may come in any order. */
#include "ops/family.h"

#include <stdlib.h>

enum { X, OUT };

typedef struct line {
    const sd_value *x;
    int64_t step;
    sd_dtype dtype;
    int direction;
} line;

static bool sort_shape(sd_call *call) {
    const int dim = sd_int_param(call, 0);
    sd_shape_all_alike(call);
    if (call->op->operand[OUT].typing != SD_FIXED_TYPED) return true;
    call->tensor[OUT].range = call->problem.extent[dim];
    call->tensor[X].unique_axis = dim;
    return true;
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
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    int64_t *order = sd_alloc((size_t)lines.length, sizeof *order);
    for (int64_t each = 0; each < lines.outer * lines.inner && lines.length > 0; each++) {
        const int64_t start = sd_line_start(lines, each);
        line along = {eval->value[X] + start, lines.inner, call->dtype,
                      sd_int_param(call, 1) ? -1 : 1};
        for (int64_t j = 0; j < lines.length; j++) order[j] = j;
        qsort_r(order, (size_t)lines.length, sizeof *order, compare_positions, &along);
        for (int64_t j = 0; j < lines.length; j++)
            eval->value[OUT][start + j * lines.inner] = call->tensor[OUT].range
                                                            ? (sd_value){.i = order[j]}
                                                            : along.x[order[j] * lines.inner];
    }
    free(order);
}

/* A line is accepted as it stands if it names each position once, and sorts the data. */
static void ties_in_any_order(const sd_eval *eval, const sd_value *got) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    bool *named = sd_alloc((size_t)lines.length, sizeof *named);
    for (int64_t each = 0; each < lines.outer * lines.inner; each++) {
        const int64_t start = sd_line_start(lines, each), end = start + lines.length * lines.inner;
        const sd_value *x = eval->value[X] + start;
        sd_value *want = eval->value[OUT];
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
    {0},
};
/* clang-format on */
