#include "ops/core/reach.h"

sd_reach sd_reach_of(const sd_eval *eval, int output, int64_t first, int64_t end) {
    const sd_tensor *tensor = &eval->call->tensor[output];
    const sd_dtype_info *info = &sd_dtypes[tensor->dtype];
    const bool is_float = sd_is_float(tensor->dtype);
    const double normal = is_float ? ldexp(1, info->min_exponent) : 0,
                 least_step = is_float ? ldexp(1, info->min_exponent + 1 - info->digits) : 1,
                 largest = info->largest;
    const sd_value *want = eval->value[output];
    const double *bounds = eval->bound[output];
    double best_size = 0, best_bound = 0, ratio = INFINITY;
    sd_reach reach = {0};
    for (int64_t i = first; i < end; i++) {
        const double size = fabs(is_float ? want[i].f : (double)want[i].i), bound = bounds[i];
        reach.checked += bound != SD_UNSPECIFIED && (!(bound >= size) || bound <= normal);
        if (!(bound + least_step < ratio * size) || bound < 0 || size > largest) continue;
        ratio = (bound + least_step) / size;
        best_size = size;
        best_bound = bound;
    }
    if (best_size == 0) return reach;
    /* The bound and the wrong result are each rounded, by half a step. */
    const double step =
        is_float ? fmax(ldexp(1, ilogb(best_size + best_bound) + 1 - info->digits), least_step)
                 : 0.5;
    reach.sensitivity = (float)fmin((best_bound + step) / best_size, 1e30);
    return reach;
}
