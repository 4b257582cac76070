#include "backends/targets/libraries/blas.h"

#include "ops/base/text.h"

#include <string.h>

typedef struct routine {
    const char *op, *vectors[2], *matrices[3], *requires;
} routine;

static const routine routines[SD_BLAS_ROUTINE_COUNT] = {
    {"copy", {"x", "out"}, {0}, "x.rank == 1"},
    {"axpy", {"x", "out"}},
    {"dot", {"x", "y"}},
    {"amax", {"x"}, {0}, "x.stride[0] > 0"},
    /* With no columns BLAS returns at once, and leaves out unscaled. */
    {"gemv", {"x", "out"}, {"a"}, "a.shape[1] > 0"},
    {"gemm", {0}, {"a", "b", "out"}},
    {"matmul", {0}, {"a", "b", "out"}, "min(a.stride[0], min(b.stride[0], out.stride[0])) >= 0"},
};

static sd_blas_operand vector_of(const strideck_tensor *tensor) {
    const int64_t step = tensor->rank ? tensor->stride[0] : 1;
    const int64_t below = step < 0 && tensor->numel ? (tensor->numel - 1) * step : 0;
    return (sd_blas_operand){tensor->buffer, tensor->offset + below, step};
}

/* A row-major matrix is the transpose of a column-major one. */
static sd_blas_operand matrix_of(const strideck_tensor *tensor) {
    const int64_t *shape = tensor->shape + tensor->rank - 2,
                  *step = tensor->stride + tensor->rank - 2;
    const bool by_columns = step[0] == 1 && step[1] >= SD_MAX(shape[0], 1);
    return (sd_blas_operand){tensor->buffer, tensor->offset, step[by_columns],
                             tensor->rank > 2 ? tensor->stride[0] : 0, !by_columns};
}

static void read_gemm(const strideck_call *call, sd_blas_call *blas) {
    const strideck_tensor *a = call->tensor[0], *out = call->tensor[2];
    blas->c = matrix_of(out);
    /* For a row-major result, its transpose is computed: bT times aT. */
    const bool swap = blas->c.transposed;
    blas->a = matrix_of(call->tensor[swap]);
    blas->b = matrix_of(call->tensor[!swap]);
    blas->a.transposed ^= swap;
    blas->b.transposed ^= swap;
    blas->m = out->shape[out->rank - 2 + swap];
    blas->n = out->shape[out->rank - 1 - swap];
    blas->k = a->shape[a->rank - 1];
    blas->batch = out->rank > 2 ? out->shape[0] : 1;
}

sd_blas_call sd_blas_call_of(const strideck_call *call) {
    const strideck_tensor *first = call->tensor[0];
    sd_blas_call blas = {.dtype = first->dtype,
                         .n = first->numel,
                         .alpha = call->param_count > 0 ? call->param[0] : 1,
                         .beta = call->param_count > 1 ? call->param[1] : 0};
    while (strcmp(routines[blas.routine].op, call->op) != 0) blas.routine++;
    if (blas.routine >= SD_BLAS_GEMM) {
        read_gemm(call, &blas);
        return blas;
    }
    blas.a = blas.routine == SD_BLAS_GEMV ? matrix_of(first) : vector_of(first);
    blas.b = vector_of(call->tensor[1]);
    blas.c = vector_of(call->tensor[call->tensor_count - 1]);
    if (blas.routine == SD_BLAS_GEMV) {
        blas.m = first->shape[blas.a.transposed];
        blas.n = first->shape[!blas.a.transposed];
    }
    return blas;
}

static char *settings_of(const sd_blas_library *library, const routine *r) {
    const bool has_half = library->half_gemm && r >= &routines[SD_BLAS_GEMM];
    sd_text text = {0};
    sd_text_add(&text, "{\"name\": \"%s\", \"op\": \"%s\", \"dtypes\": [\"f32\", \"f64\"%s], ",
                library->name, r->op, has_half ? ", \"f16\", \"bf16\"" : "");
    sd_text_add(&text, "\"requires\": [");
    if (r->requires) sd_text_add(&text, "\"%s\", ", r->requires);
    for (int i = 0; i < SD_COUNT(r->vectors) && r->vectors[i]; i++) {
        if (!library->empty_operands) sd_text_add(&text, "\"%s.numel > 0\", ", r->vectors[i]);
        sd_text_add(&text, "\"%s.stride[0] %s 0\", ", r->vectors[i],
                    library->negative_increments ? "!=" : ">");
    }
    for (int i = 0; i < SD_COUNT(r->matrices) && r->matrices[i]; i++) {
        const char *m = r->matrices[i];
        if (!library->empty_operands) sd_text_add(&text, "\"%s.numel > 0\", ", m);
        sd_text_add(&text, "\"(%s.stride[-1] == 1 && %s.stride[-2] >= max(%s.shape[-1], 1)) || ", m,
                    m, m);
        sd_text_add(&text, "(%s.stride[-2] == 1 && %s.stride[-1] >= max(%s.shape[-2], 1))\", ", m,
                    m, m);
    }
    sd_text_add(&text, "]}");
    return sd_text_take(&text);
}

const strideck_plugin *sd_blas_offer(const sd_blas_library *library, sd_blas_plugin *offer) {
    for (int r = 0; r < SD_BLAS_ROUTINE_COUNT && !offer->plugin.targets; r++)
        offer->target[r] =
            (strideck_target){sizeof(strideck_target), library->memory,
                              settings_of(library, &routines[r]), library->run, library->prepare};
    offer->plugin =
        (strideck_plugin){sizeof offer->plugin, STRIDECK_ABI, SD_BLAS_ROUTINE_COUNT, offer->target};
    return &offer->plugin;
}
