/* Running results along `dim`. */
#include "ops/catalogue/family.h"

enum { X, OUT };

static void cumsum(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t line = 0; line < lines.outer * lines.inner; line++) {
        sd_sum sum = {0};
        int64_t whole = 0, at = sd_line_start(lines, line);
        for (int64_t j = 0; j < lines.length; j++, at += lines.inner) {
            if (!sd_is_float(call->dtype)) {
                eval->value[OUT][at].i = whole = sd_wrap_add(whole, eval->value[X][at].i);
                continue;
            }
            sd_sum_add(&sum, eval->value[X][at].f);
            eval->value[OUT][at].f = (double)sum.total;
            eval->bound[OUT][at] = sd_sum_bound(&sum, &precision, 0);
        }
    }
}

/* clang-format off */
#define KERNEL(defines)                                                                            \
    .builtin = {"scan.cl", defines,                                                                \
        "{\"lines\": \"x.numel / max(x.shape[dim], 1)\","                                          \
        " \"parts\": \"max(1, min(x.shape[dim] / 256, 65536, cdiv(262144, max(lines, 1))))\"}",    \
        "parts > 1 ? 8 * parts * lines : 0", "[\"i64 lines\", \"i64 parts\"]",                     \
        {{"total_parts", "parts * lines", "parts > 1"}, {"scan_totals", "lines", "parts > 1"},     \
         {"scan_parts", "parts * lines"}}}

const sd_op sd_scan_ops[] = {
    {"cumsum", "running sum along dim, in the dtype of x", SD_NUMBERS, SD_SUMS, {{"x"}, SD_OUT},
     {SD_DIM}, SD_RANKS(1), sd_shape_all_alike, sd_tile_or_stretch, .reference = cumsum, KERNEL("")},
    {0},
};
/* clang-format on */
