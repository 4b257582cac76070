/* Ops that put each element in a place that follows from its coordinates. */
#include "ops/catalogue/family.h"

enum { DIM, BEFORE, AFTER, VALUE, SHIFTS = 1, DIAGONAL = 0 };
enum { B_LENGTH = SD_SIZE0 };
enum { BATCH = SD_SIZE0, ROWS, COLUMNS };

static bool cat_shape(sd_call *call) {
    const int dim = sd_int_param(call, DIM);
    sd_shape_all_alike(call);
    call->tensor[1].shape[dim] = call->problem.extent[B_LENGTH];
    call->tensor[2].shape[dim] += call->problem.extent[B_LENGTH];
    return true;
}

static bool pad_shape(sd_call *call) {
    sd_shape_all_alike(call);
    call->tensor[1].shape[sd_int_param(call, DIM)] +=
        sd_int_param(call, BEFORE) + sd_int_param(call, AFTER);
    return true;
}

static bool matrices_shape(sd_call *call) {
    for (int o = 0; o < 2; o++) sd_tensor_shape(&call->tensor[o], 3, &call->problem.extent[BATCH]);
    return true;
}

/* Copies slice j of `input` along dim to slice (first + j * step) of out, going round. */
static void copy_slices(const sd_eval *eval, int input, int64_t first, int64_t step) {
    const int out = sd_first_output(eval->call->op), dim = sd_int_param(eval->call, DIM);
    const sd_lines from = sd_tensor_lines(&eval->call->tensor[input], dim);
    const int64_t length = eval->call->tensor[out].shape[dim];
    for (int64_t slice = 0; slice < from.outer * from.length; slice++) {
        const int64_t j = ((first + slice % from.length * step) % length + length) % length;
        memcpy(eval->value[out] + (slice / from.length * length + j) * from.inner,
               eval->value[input] + slice * from.inner, (size_t)from.inner * sizeof(sd_value));
    }
}

static void cat(const sd_eval *eval) {
    copy_slices(eval, 0, 0, 1);
    copy_slices(eval, 1, eval->call->tensor[0].shape[sd_int_param(eval->call, DIM)], 1);
}

static void pad(const sd_eval *eval) {
    const sd_value value = sd_value_of(eval->call->dtype, eval->call->problem.param[VALUE]);
    for (int64_t i = 0; i < eval->call->tensor[1].numel; i++) eval->value[1][i] = value;
    copy_slices(eval, 0, sd_int_param(eval->call, BEFORE), 1);
}

static void flip(const sd_eval *eval) {
    copy_slices(eval, 0, -1, -1);
}

static void roll(const sd_eval *eval) {
    copy_slices(eval, 0, sd_int_param(eval->call, SHIFTS), 1);
}

static void keep_triangle(const sd_eval *eval, int side) {
    const int64_t *extent = eval->call->problem.extent;
    for (int64_t i = 0; i < eval->call->tensor[0].numel; i++) {
        const int64_t diagonal = i % extent[COLUMNS] - i / extent[COLUMNS] % extent[ROWS];
        if (side * (diagonal - sd_int_param(eval->call, DIAGONAL)) >= 0)
            eval->value[1][i] = eval->value[0][i];
    }
}

static void tril(const sd_eval *eval) {
    keep_triangle(eval, -1);
}

static void triu(const sd_eval *eval) {
    keep_triangle(eval, 1);
}

/* clang-format off */
#define MOVES SD_ALL_DTYPES, SD_MOVES_DATA | SD_SELECTS
#define KERNEL(name, defines)                                                                      \
    .builtin = {"rearrange.cl", "#define OP_" name "\n" defines, .step = {{name, "out.numel"}}}
#define TRIANGLE MOVES, {{"x"}, SD_OUT}, {{"diagonal", SD_PARAM_INT, 6, {0, 1, -1, 2, -3, 40}}},   \
    {"batch", "rows", "columns"}, .shape = matrices_shape, sd_tile_first_size

const sd_op sd_rearrange_ops[] = {
    {"cat", "a, then b, along dim; b has b_length slices there", MOVES, {{"a"}, {"b"}, SD_OUT},
     {SD_DIM}, {"b_length"}, SD_RANKS(1), cat_shape, sd_tile_but_dim, .reference = cat,
     KERNEL("cat", "")},
    {"pad", "x, with slices of value before and after it along dim", MOVES, {{"x"}, SD_OUT},
     {SD_DIM, {"before", SD_PARAM_INT, 4, {1, 0, 2, 5}}, {"after", SD_PARAM_INT, 4, {1, 0, 3, 8}},
      {"value", SD_PARAM_VALUE, 3, {0, 1.5, -3}}},
     SD_RANKS(1), pad_shape, sd_tile_but_dim, .reference = pad, KERNEL("pad", "")},
    {"flip", "x, reversed along dim", MOVES, {{"x"}, SD_OUT}, {SD_DIM}, SD_RANKS(1),
     sd_shape_all_alike, sd_tile_but_dim, .reference = flip, KERNEL("flip", "")},
    {"roll", "x, moved on by shifts along dim, going round", MOVES, {{"x"}, SD_OUT},
     {SD_DIM, {"shifts", SD_PARAM_INT, 6, {1, -1, 2, 0, -5, 67}}}, SD_RANKS(1), sd_shape_all_alike,
     sd_tile_but_dim, .reference = roll, KERNEL("roll", "")},
    {"tril", "x [batch, rows, columns], with zeros above the diagonal", TRIANGLE, .reference = tril,
     KERNEL("triangle", "#define KEEPS <=")},
    {"triu", "x [batch, rows, columns], with zeros below the diagonal", TRIANGLE, .reference = triu,
     KERNEL("triangle", "#define KEEPS >=")},
    {0},
};
/* clang-format on */
