/* A call in BLAS's terms: column-major matrices with leading dimensions, and increments. */
#ifndef SD_BLAS_H
#define SD_BLAS_H

#include "backends/targets/plugin/strideck_plugin.h"

#include <stdbool.h>

typedef enum sd_blas_routine {
    SD_BLAS_COPY,
    SD_BLAS_AXPY,
    SD_BLAS_DOT,
    SD_BLAS_AMAX,
    SD_BLAS_GEMV,
    SD_BLAS_GEMM,
    SD_BLAS_BATCHED_GEMM,
    SD_BLAS_ROUTINE_COUNT
} sd_blas_routine;

typedef struct sd_blas_operand {
    void *buffer;
    int64_t
        offset; /* of its lowest element, which is where BLAS wants a negative increment to start */
    int64_t step; /* the increment, or the leading dimension */
    int64_t batch_step;
    bool transposed;
} sd_blas_operand;

/* `a` and `b` are the inputs that the routine has, and `c` is its output. */
typedef struct sd_blas_call {
    sd_blas_routine routine;
    strideck_dtype dtype;
    int64_t m, n, k, batch; /* a vector's length is n; gemv's m and n are of `a` as it is stored */
    double alpha, beta;
    sd_blas_operand a, b, c;
} sd_blas_call;

sd_blas_call sd_blas_call_of(const strideck_call *call);

/* How one library differs from the next. */
typedef struct sd_blas_library {
    const char *name;
    uint32_t memory;
    int32_t (*run)(const strideck_call *call), (*prepare)(const strideck_call *call);
    bool negative_increments, empty_operands, half_gemm;
} sd_blas_library;

/* Starts zeroed. */
typedef struct sd_blas_plugin {
    strideck_plugin plugin;
    strideck_target target[SD_BLAS_ROUTINE_COUNT];
} sd_blas_plugin;

/* Gives `offer` a target for each routine, which requires the layouts that BLAS can describe. */
const strideck_plugin *sd_blas_offer(const sd_blas_library *library, sd_blas_plugin *offer);

#endif
