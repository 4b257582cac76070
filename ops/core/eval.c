#include "ops/core/eval.h"

static sd_dtype accumulator(const sd_eval *eval) {
    if (eval->numerics->has_accumulate) return eval->numerics->accumulate;
    return eval->call->dtype == SD_F64 ? SD_F64 : SD_F32;
}

sd_precision sd_precision_in(const sd_eval *eval, sd_dtype dtype) {
    const sd_dtype_info *declared = &sd_dtypes[accumulator(eval)];
    const sd_dtype_info *asked = sd_is_float(dtype) ? &sd_dtypes[dtype] : declared;
    const int digits = SD_MIN(declared->digits, asked->digits);
    const double normal = ldexp(1, SD_MAX(declared->min_exponent, asked->min_exponent));
    const double unit = ldexp(1, -digits);
    return (sd_precision){
        .unit = unit,
        /* Bounds are doubles, and subnormal arithmetic is slow: f64 gets no finer floor. */
        .tiny = eval->numerics->ftz || digits == 53 ? normal : 2 * unit * normal,
        .normal = normal,
        .largest = fmin(declared->largest, asked->largest),
        .approx = eval->numerics->math == SD_MATH_FAST ? 0x1p-11 : 0,
        .random_data = eval->random_data,
    };
}

sd_precision sd_precision_of(const sd_eval *eval) {
    return sd_precision_in(eval, SD_F64);
}

double sd_sum_error(const sd_precision *precision, int64_t count) {
    const double n = (double)count;
    if (!precision->random_data || count <= 16) return n * precision->unit;
    /* Once terms shrink towards the sum's last digit their errors lean one way: the n² part. */
    const double steps = 4 * sqrt(n) + 16 * n * n * precision->unit;
    return SD_MIN(n, steps) * precision->unit;
}

double sd_sum_bound(const sd_sum *sum, const sd_precision *precision, double term_error) {
    if (isnan(sum->magnitude)) return 0;
    if (isinf(sum->magnitude)) return precision->largest < 1e30 ? SD_UNSPECIFIED : 0;
    if (!sum->fractional && sum->magnitude * precision->unit <= 1) return 0;
    const int64_t terms = sd_rounding_terms(sum, precision);
    const double bound = (sd_sum_error(precision, terms) + term_error) * sum->magnitude +
                         (double)terms * precision->tiny;
    return sum->magnitude + bound > precision->largest ? SD_UNSPECIFIED : bound;
}

double sd_product_error(const sd_eval *eval, const sd_precision *precision) {
    /* TF32 may cut each factor to 11 digits. */
    return 2 * precision->unit + (eval->numerics->math == SD_MATH_TF32 ? 0x1p-9 : 0);
}

void sd_accepted_range(sd_dtype dtype, double want, double bound, double *low, double *high) {
    const double largest = sd_dtypes[dtype].largest;
    double ends[] = {want - bound, want + bound};
    for (int end = 0; end < 2; end++) {
        const double rounded = sd_round(dtype, (sd_value){.f = ends[end]}).f;
        ends[end] = isnan(rounded) ? copysign(INFINITY, ends[end]) : rounded;
    }
    /* Conversion to an 8-bit float may saturate instead of overflowing. */
    const bool saturates = sd_itemsize(dtype) == 1;
    *low = saturates ? fmin(ends[0], largest) : ends[0];
    *high = saturates ? fmax(ends[1], -largest) : ends[1];
}

bool sd_accepts_float(sd_dtype dtype, double want, double bound, double got) {
    if (isnan(want)) return isnan(got);
    if (fabs(got - want) <= bound) return true;
    double low, high;
    sd_accepted_range(dtype, want, isinf(want) ? 0 : bound, &low, &high);
    if (isnan(got)) return dtype == SD_F8E4M3 && (isinf(low) || isinf(high));
    return low <= got && got <= high;
}

static double declared_bound(const sd_numerics *numerics, const sd_tolerance *tolerance,
                             sd_dtype dtype, double want, double bound) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    if (bound == SD_UNTOUCHED || bound == SD_UNSPECIFIED) return bound;
    if (!(fabs(want) <= info->largest)) return numerics->finite_only ? SD_UNSPECIFIED : bound;
    if (tolerance->is_given) bound = tolerance->atol + tolerance->rtol * fabs(want);
    const bool flushed = numerics->ftz && fabs(want) < ldexp(1, info->min_exponent);
    return flushed ? fmax(bound, fabs(want)) : bound;
}

void sd_apply_numerics(const sd_eval *eval) {
    const sd_op *op = eval->call->op;
    const sd_numerics *numerics = eval->numerics;
    if (op->traits & SD_MOVES_DATA) return;

    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &eval->call->tensor[o];
        const sd_tolerance *tolerance =
            op->operand[o].tolerance.is_given ? &op->operand[o].tolerance : &numerics->tolerance;
        for (int64_t i = 0; i < tensor->numel && numerics->exact; i++)
            if (eval->bound[o][i] > 0 && eval->bound[o][i] != SD_UNSPECIFIED) eval->bound[o][i] = 0;
        if (!tolerance->is_given && !numerics->finite_only && !numerics->ftz) continue;
        /* A quantiser may round a tie either way. A bool that is off by one is simply wrong. */
        const bool may_be_off =
            !sd_is_float(tensor->dtype) && tensor->dtype != SD_BOOL && sd_op_is_own(op);
        for (int64_t i = 0; i < tensor->numel && may_be_off; i++)
            eval->bound[o][i] = fmax(eval->bound[o][i], floor(tolerance->atol));
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++)
            eval->bound[o][i] = declared_bound(numerics, tolerance, tensor->dtype,
                                               eval->value[o][i].f, eval->bound[o][i]);
    }
}
