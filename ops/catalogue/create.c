/* Ops whose output follows from positions and parameters. */
#include "ops/catalogue/family.h"

static void fill(const sd_eval *eval) {
    const sd_value value = sd_value_of(eval->call->dtype, eval->call->problem.param[0]);
    for (int64_t i = 0; i < eval->call->tensor[0].numel; i++) eval->value[0][i] = value;
}

static bool arange_shape(sd_call *call) {
    const int64_t count = call->problem.extent[SD_SIZE0];
    SD_SHAPE(&call->tensor[0], count);
    call->tensor[0].range = count;
    return (double)count - 1 <= sd_dtypes[call->dtype].largest;
}

static void arange(const sd_eval *eval) {
    for (int64_t i = 0; i < eval->call->tensor[0].numel; i++)
        eval->value[0][i] = sd_value_of(eval->call->dtype, (double)i);
}

static bool unravel_shape(sd_call *call) {
    const sd_problem *problem = &call->problem;
    SD_SHAPE(&call->tensor[0], problem->extent[SD_SIZE0]);
    SD_SHAPE(&call->tensor[1], problem->rank, problem->extent[SD_SIZE0]);
    call->tensor[0].range = 1;
    for (int d = 0; d < problem->rank; d++) call->tensor[0].range *= problem->extent[d];
    return call->tensor[0].range > 0;
}

static unsigned unravel_growth(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == SD_SIZE0 ? SD_CAN_TILE : SD_CAN_GROW;
}

static void unravel(const sd_eval *eval) {
    const sd_problem *problem = &eval->call->problem;
    const int64_t count = problem->extent[SD_SIZE0];
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = eval->value[0][i].i;
        for (int d = problem->rank - 1; d >= 0; d--) {
            eval->value[1][d * count + i].i = rest % problem->extent[d];
            rest /= problem->extent[d];
        }
    }
}

const sd_op sd_create_ops[] = {
    {"fill",
     "every element becomes value",
     SD_ALL_DTYPES,
     SD_MOVES_DATA,
     {SD_OUT},
     {{"value", SD_PARAM_VALUE, 4, {1.5, -3, 0, 96}}},
     SD_RANKS(0),
     sd_shape_all_alike,
     sd_tile_any,
     .reference = fill,
     .builtin = {"create.cl", "#define FILL", .step = {{"fill", "out.numel"}}}},
    {"arange",
     "out[i] = i; out is [n]",
     SD_NUMBERS,
     0,
     {SD_OUT},
     .size_name = {"n"},
     .shape = arange_shape,
     sd_stretch_any,
     .reference = arange,
     .builtin = {"create.cl", "#define ARANGE", .step = {{"arange", "out.numel"}}}},
    {"unravel_index",
     "coordinates of flat positions; index is [n], out [len(sizes), n]",
     SD_BIT(SD_I64),
     0,
     {SD_INDEX("index"), SD_OUT},
     {{"sizes", SD_PARAM_SIZES}},
     {"n"},
     SD_RANKS(1),
     unravel_shape,
     unravel_growth,
     .reference = unravel,
     .builtin = {"create.cl", "#define UNRAVEL", .step = {{"unravel", "index.numel"}}}},
    {0},
};
