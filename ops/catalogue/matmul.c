/* Matrix products. */
#include "ops/catalogue/family.h"

enum { A, B, OUT };
enum { BATCH = SD_SIZE0, M, K, N };

static bool matmul_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[A], extent[BATCH], extent[M], extent[K]);
    SD_SHAPE(&call->tensor[B], extent[BATCH], extent[K], extent[N]);
    SD_SHAPE(&call->tensor[OUT], extent[BATCH], extent[M], extent[N]);
    return true;
}

static unsigned tile_but_k(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == K ? 0 : SD_CAN_TILE;
}

static double matmul_work(const sd_call *call) {
    return (double)call->tensor[OUT].numel * (double)call->problem.extent[K];
}

static void matmul(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const int64_t m = call->problem.extent[M], k = call->problem.extent[K];
    const int64_t n = call->problem.extent[N];
    const sd_precision precision = sd_precision_of(eval);
    const double term_error = sd_product_error(eval, &precision);
    for (int64_t at = 0; at < call->tensor[OUT].numel; at++) {
        const sd_value *a = eval->value[A] + at / n * k;
        const sd_value *b = eval->value[B] + at / n / m * k * n + at % n;
        sd_value *out = &eval->value[OUT][at];
        if (!sd_is_float(call->dtype)) {
            for (int64_t j = 0; j < k; j++)
                out->i = sd_wrap_add(out->i, sd_wrap_mul(a[j].i, b[j * n].i));
            continue;
        }
        sd_sum sum = {0};
        for (int64_t j = 0; j < k; j++) sd_sum_add_product(&sum, 1, a[j].f, b[j * n].f);
        out->f = (double)sum.total;
        eval->bound[OUT][at] = sd_sum_bound(&sum, &precision, term_error);
    }
}

const sd_op sd_matmul_ops[] = {
    {"matmul",
     "a [batch, m, k] times b [batch, k, n]",
     SD_NUMBERS,
     SD_SUMS,
     {{"a"}, {"b", .axes_after_sum = 1}, SD_OUT},
     .size_name = {"batch", "m", "k", "n"},
     .shape = matmul_shape,
     tile_but_k,
     matmul_work,
     matmul,
     .builtin = {"matmul.cl", "", .step = {{"matmul", "out.numel"}}}},
    {0},
};
