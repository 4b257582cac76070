/* Ops that read or write through an index tensor. Each pairs the elements of a *walked* tensor
 * with places in an *indexed* one; they differ in the index's shape and in which way data moves. */
#include "ops/catalogue/family.h"

#include <stdlib.h>

enum { DATA, INDEX, OUT };
enum { INDEXED_LENGTH = SD_SIZE0, SLACK }; /* per element: the axes are the index's */
enum { PICKS = SD_SIZE0 };                 /* per slice: the axes are the indexed tensor's */

typedef enum action { READ, WRITE, ADD } action;

typedef struct indexing {
    bool per_element;
    action action;
} indexing;

static const indexing *kind_of(const sd_call *call) {
    return call->op->detail;
}

static int walked(const sd_call *call) {
    return kind_of(call)->action == READ ? OUT : DATA;
}

static int indexed(const sd_call *call) {
    return DATA + OUT - walked(call);
}

/* Ops without the parameter have 0 in its place. */
static bool is_flat(const sd_problem *problem) {
    return problem->param[1] != 0;
}

static bool element_shape(sd_call *call) {
    const sd_problem *problem = &call->problem;
    const int dim = sd_int_param(call, 0);
    sd_shape_all_alike(call);
    sd_tensor *target = &call->tensor[indexed(call)];
    for (int d = 0; d < problem->rank; d++) target->shape[d] += problem->extent[SLACK];
    target->shape[dim] = call->tensor[INDEX].range = problem->extent[INDEXED_LENGTH];
    call->tensor[INDEX].unique_axis = dim;
    return true;
}

static unsigned element_growth(const sd_problem *problem, int slot) {
    if (slot == INDEXED_LENGTH) return SD_CAN_INDEX;
    return problem->extent[SLACK] == 0 ? sd_tile_but_dim(problem, slot) : 0;
}

static unsigned gather_growth(const sd_problem *problem, int slot) {
    return slot == (int)problem->param[0] ? SD_CAN_TILE : element_growth(problem, slot);
}

static bool slice_shape(sd_call *call) {
    const sd_problem *problem = &call->problem;
    const int dim = sd_int_param(call, 0);
    const int64_t picks = problem->extent[PICKS];
    sd_tensor *index = &call->tensor[INDEX], *picked = &call->tensor[walked(call)];
    sd_shape_all_alike(call);
    SD_SHAPE(index, picks);
    index->unique_axis = 0;
    index->range = problem->extent[dim];
    picked->shape[dim] = picks;
    if (!is_flat(problem)) return true;
    SD_SHAPE(picked, picks);
    for (int d = 1; d < problem->rank; d++) index->range *= problem->extent[d];
    return dim == 0;
}

static unsigned slice_growth(const sd_problem *problem, int slot, unsigned indexed_slot) {
    if (slot == PICKS) return 0;
    return is_flat(problem) || slot == (int)problem->param[0] ? indexed_slot : SD_CAN_TILE;
}

static unsigned select_growth(const sd_problem *problem, int slot) {
    return slot == PICKS ? SD_CAN_TILE : slice_growth(problem, slot, SD_CAN_INDEX);
}

static unsigned index_add_growth(const sd_problem *problem, int slot) {
    return slice_growth(problem, slot, SD_CAN_INDEX);
}

/* All of `out` is cleared, so it cannot be left unbacked. */
static unsigned backward_growth(const sd_problem *problem, int slot) {
    return slice_growth(problem, slot, SD_CAN_STRETCH);
}

static bool embedding_shape(sd_call *call) {
    const sd_problem *problem = &call->problem;
    const int64_t rows = problem->extent[SD_SIZE0], width = problem->extent[SD_SIZE0 + 1];
    sd_shape_all_alike(call);
    SD_SHAPE(&call->tensor[DATA], rows, width);
    call->tensor[INDEX].range = rows;
    call->tensor[OUT].shape[call->tensor[OUT].rank++] = width;
    return true;
}

static unsigned embedding_growth(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == SD_SIZE0 ? SD_CAN_INDEX : SD_CAN_TILE;
}

/* For each walked element, its partner's place in the dense indexed tensor. The caller frees. */
static int64_t *partners(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_value *index = eval->value[INDEX];
    const int dim = sd_int_param(call, 0);
    const int64_t count = call->tensor[walked(call)].numel;
    int64_t *places = sd_resize(NULL, (size_t)count, sizeof *places);
    sd_tensor target = call->tensor[indexed(call)];
    sd_tensor_make_dense(&target);
    if (kind_of(call)->per_element) {
        sd_tensor corner = call->tensor[INDEX];
        memcpy(corner.stride, target.stride, sizeof corner.stride);
        corner.stride[dim] = corner.offset = 0;
        sd_tensor_places(&corner, places);
        for (int64_t i = 0; i < count; i++) places[i] += index[i].i * target.stride[dim];
        return places;
    }
    const sd_lines lines =
        is_flat(&call->problem) ? (sd_lines){1, target.numel, 1} : sd_tensor_lines(&target, dim);
    for (int64_t outer = 0, at = 0; at < count; outer++)
        for (int64_t pick = 0; pick < call->tensor[INDEX].numel; pick++)
            for (int64_t inner = 0; inner < lines.inner; inner++)
                places[at++] = (outer * lines.length + index[pick].i) * lines.inner + inner;
    return places;
}

/* Atomic adds round in the dtype of `out`, whatever the accumulator. */
static void add_floats(const sd_eval *eval, const int64_t *places) {
    const sd_call *call = eval->call;
    const sd_precision precision = sd_precision_in(eval, call->dtype);
    sd_sum *sums = sd_alloc((size_t)call->tensor[OUT].numel, sizeof *sums);
    for (int64_t i = 0; i < call->tensor[DATA].numel; i++) {
        sd_sum *sum = &sums[places[i]];
        if (sum->count == 0) sd_sum_add(sum, eval->value[OUT][places[i]].f);
        sd_sum_add(sum, eval->value[DATA][i].f);
    }
    for (int64_t i = 0; i < call->tensor[OUT].numel; i++) {
        if (sums[i].count == 0) continue;
        eval->value[OUT][i].f = (double)sums[i].total;
        eval->bound[OUT][i] = sd_sum_bound(&sums[i], &precision, 0);
        /* CUDA's f32 atomicAdd flushes subnormals. */
        if (sums[i].fractional) eval->bound[OUT][i] += (double)sums[i].count * 0x1p-126;
    }
    free(sums);
}

static void move(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const action act = kind_of(call)->action;
    const sd_value *data = eval->value[DATA];
    sd_value *out = eval->value[OUT];
    int64_t *places = partners(eval);
    const int64_t count = call->tensor[walked(call)].numel;
    if (act == READ)
        for (int64_t i = 0; i < count; i++) out[i] = data[places[i]];
    else if (act == WRITE)
        for (int64_t i = 0; i < count; i++) out[places[i]] = data[i];
    else if (!sd_is_float(call->dtype))
        for (int64_t i = 0; i < count; i++)
            out[places[i]].i = sd_wrap_add(out[places[i]].i, data[i].i);
    else
        add_floats(eval, places);
    free(places);
}

/* Of several writes to one place, any may be the last. */
static void any_write_may_win(const sd_eval *eval, const sd_value *got) {
    const sd_dtype dtype = eval->call->dtype;
    int64_t *places = partners(eval);
    for (int64_t i = 0; i < eval->call->tensor[DATA].numel; i++) {
        const sd_value written = eval->value[DATA][i], seen = got[places[i]];
        const bool both_nan = sd_is_float(dtype) && isnan(written.f) && isnan(seen.f);
        if (written.i == seen.i || both_nan) eval->value[OUT][places[i]] = written;
    }
    free(places);
}

/* clang-format off */
#define MOVES (SD_MOVES_DATA | SD_SELECTS)
#define ADDS (SD_SUMS | SD_COLLIDES)
#define PER_ELEMENT .size_limit = {0, 2}, .size_name = {"length", "slack"}, SD_RANKS(1), element_shape
#define PER_SLICE .size_name = {"picks"}, SD_RANKS(1), slice_shape
#define DOES(per_element, action) .reference = move, .detail = &(const indexing){per_element, action}
#define KERNEL(defines, ...) .builtin = {"indexing.cl", defines, .step = {__VA_ARGS__}}
#define WRITER(defines, ...) .builtin = {"indexing.cl", "#define WRITES\n" defines, .step = {__VA_ARGS__}, true}

const sd_op sd_indexing_ops[] = {
    {"gather", "out[c] = x[c, with index[c] along dim]; x may be larger than index on any axis",
     SD_ALL_DTYPES, MOVES, {{"x"}, SD_INDEX("index"), SD_OUT}, {SD_DIM}, PER_ELEMENT, gather_growth,
     DOES(true, READ), KERNEL("#define PER_ELEMENT\n#define SOURCE x", {"take", "out.numel"})},
    {"scatter", "out[c, with index[c] along dim] = src[c]", SD_ALL_DTYPES, MOVES | SD_COLLIDES,
     {{"src"}, SD_INDEX("index"), SD_UPDATED_OUT}, {SD_DIM}, PER_ELEMENT, element_growth, DOES(true, WRITE),
     .settle = any_write_may_win,
     WRITER("#define PER_ELEMENT\n#define SOURCE src", {"put", "src.numel"})},
    {"scatter_add", "out[c, with index[c] along dim] += src[c]", SD_NUMBERS, ADDS,
     {{"src"}, SD_INDEX("index"), SD_UPDATED_OUT}, {SD_DIM}, PER_ELEMENT, element_growth, DOES(true, ADD),
     WRITER("#define PER_ELEMENT\n#define SOURCE src\n#define ADDS", {"put", "src.numel"})},
    {"index_select", "the slices of x along dim that index [picks] names", SD_ALL_DTYPES, MOVES,
     {{"x"}, SD_INDEX("index"), SD_OUT}, {SD_DIM}, PER_SLICE, select_growth, DOES(false, READ),
     KERNEL("#define SOURCE x", {"take", "out.numel"})},
    {"index_add", "adds each slice of src to the slice of out that index [picks] names",
     SD_NUMBERS, ADDS, {{"src"}, SD_INDEX("index"), SD_UPDATED_OUT}, {SD_DIM}, PER_SLICE, index_add_growth,
     DOES(false, ADD), WRITER("#define SOURCE src\n#define ADDS", {"put", "src.numel"})},
    {"take", "index_select; if flat, from the flattened x", SD_ALL_DTYPES, MOVES,
     {{"x"}, SD_INDEX("index"), SD_OUT}, {SD_DIM, SD_FLAG("flat")}, PER_SLICE, select_growth,
     DOES(false, READ), KERNEL("#define SOURCE x\n#define MAY_BE_FLAT", {"take", "out.numel"})},
    {"take_backward", "zeroes out, then adds grad to the places that take would read",
     SD_NUMBERS, ADDS, {{"grad"}, SD_INDEX("index"), SD_OUT}, {SD_DIM, SD_FLAG("flat")}, PER_SLICE,
     backward_growth, DOES(false, ADD),
     WRITER("#define SOURCE grad\n#define MAY_BE_FLAT\n#define ADDS", {"clear", "out.numel"},
            {"put", "grad.numel"})},
    {"embedding", "out[c] = weight[index[c]]; weight is [rows, width]", SD_ALL_DTYPES, MOVES,
     {{"weight"}, SD_INDEX("index"), SD_OUT}, .size_name = {"rows", "width"}, .max_rank = 3,
     embedding_shape, embedding_growth, DOES(false, READ),
     KERNEL("#define EMBEDDING\n#define SOURCE weight", {"take", "out.numel"})},
    {0},
};
/* clang-format on */
