/* The host's conversions, against MPFR and the formats' definitions. */
#include "ops/core/eval.h"

#include <criterion/criterion.h>
#include <mpfr.h>

/* From IEEE 754 and the OCP 8-bit specification, not from the table under test. */
typedef struct narrow_format {
    sd_dtype dtype;
    int exponent_bits, fraction_bits;
    double largest;
} narrow_format;

static const narrow_format formats[] = {{SD_F16, 5, 10, 65504},
                                        {SD_BF16, 8, 7, 0x1.fep127},
                                        {SD_F8E4M3, 4, 3, 448},
                                        {SD_F8E5M2, 5, 2, 57344}};

static int bias_of(const narrow_format *f) {
    return (1 << (f->exponent_bits - 1)) - 1;
}

static int sign_bit(const narrow_format *f) {
    return 1 << (f->exponent_bits + f->fraction_bits);
}

/* What the bits would mean if no pattern were set aside for infinity and NaN. */
static double magnitude_of(const narrow_format *f, int bits) {
    const int exponent = bits >> f->fraction_bits, one = 1 << f->fraction_bits;
    return ldexp(bits % one + (exponent ? one : 0),
                 SD_MAX(exponent, 1) - bias_of(f) - f->fraction_bits);
}

static double rounded_by_mpfr(const narrow_format *f, double x) {
    MPFR_DECL_INIT(storage, 64);
    mpfr_t y;
    mpfr_custom_init_set(y, MPFR_ZERO_KIND, 0, f->fraction_bits + 1,
                         mpfr_custom_get_significand(storage));
    const mpfr_exp_t least = mpfr_get_emin();
    mpfr_set_emin(2 - bias_of(f) - f->fraction_bits);
    mpfr_subnormalize(y, mpfr_set_d(y, x, MPFR_RNDN), MPFR_RNDN);
    mpfr_set_emin(least);
    const double result = mpfr_get_d(y, MPFR_RNDN);
    if (fabs(result) <= f->largest) return result;
    return f->dtype == SD_F8E4M3 ? NAN : copysign(INFINITY, x);
}

static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

Test(dtype, every_narrow_pattern_decodes_as_its_format_says) {
    for (const narrow_format *f = formats; f < formats + SD_COUNT(formats); f++) {
        for (int bits = 0; bits < 2 * sign_bit(f); bits++) {
            double want = magnitude_of(f, bits % sign_bit(f));
            if (want > f->largest) want = bits % (1 << f->fraction_bits) ? NAN : INFINITY;
            if (bits >= sign_bit(f)) want = -want;
            const sd_value got = sd_decode(f->dtype, (uint64_t)bits);
            if (!same(got.f, want) || (!isnan(want) && sd_encode(f->dtype, got) != (uint64_t)bits))
                cr_assert_fail("%s %#x: %a, not %a", sd_dtypes[f->dtype].name, bits, got.f, want);
        }
    }
}

Test(dtype, narrow_floats_round_as_mpfr_does_around_every_number_and_every_tie) {
    for (const narrow_format *f = formats; f < formats + SD_COUNT(formats); f++) {
        for (int bits = 0; bits < sign_bit(f); bits++) {
            const double at = magnitude_of(f, bits), tie = (at + magnitude_of(f, bits + 1)) / 2;
            const double probes[] = {at,  nextafter(at, 0),  nextafter(at, INFINITY),
                                     tie, nextafter(tie, 0), nextafter(tie, INFINITY)};
            for (int i = 0; i < 2 * SD_COUNT(probes); i++) {
                const double x = i % 2 ? -probes[i / 2] : probes[i / 2];
                const double got = sd_round(f->dtype, (sd_value){.f = x}).f;
                if (!same(got, rounded_by_mpfr(f, x)))
                    cr_assert_fail("%s of %a: %a, not %a", sd_dtypes[f->dtype].name, x, got,
                                   rounded_by_mpfr(f, x));
            }
        }
    }
}

Test(dtype, values_far_out_of_range_convert_as_mpfr_has_them) {
    static const double far[] = {INFINITY, -INFINITY, NAN, 1e300, -1e300, 1e-300, -1e-300};
    for (const narrow_format *f = formats; f < formats + SD_COUNT(formats); f++) {
        for (int i = 0; i < SD_COUNT(far); i++)
            cr_expect(same(sd_round(f->dtype, (sd_value){.f = far[i]}).f,
                           isnan(far[i]) ? NAN : rounded_by_mpfr(f, far[i])),
                      "%s of %g", sd_dtypes[f->dtype].name, far[i]);
    }
}

Test(dtype, integers_wrap_and_bool_is_anything_but_zero) {
    cr_expect_eq(sd_round(SD_I8, (sd_value){.i = 130}).i, -126);
    cr_expect_eq(sd_round(SD_U8, (sd_value){.i = -1}).i, 255);
    cr_expect_eq(sd_round(SD_I16, (sd_value){.i = -32769}).i, 32767);
    cr_expect_eq(sd_round(SD_I32, (sd_value){.i = INT64_C(1) << 31}).i, INT32_MIN);
    cr_expect_eq(sd_round(SD_U32, (sd_value){.i = -1}).i, UINT32_MAX);
    cr_expect_eq(sd_round(SD_BOOL, (sd_value){.i = 256}).i, 1);
}

Test(dtype, a_bound_applies_before_the_last_rounding) {
    cr_expect(sd_accepts_float(SD_F16, 2049.1, 0, 2050));
    cr_expect_not(sd_accepts_float(SD_F16, 2049.1, 0, 2048));
    cr_expect(sd_accepts_float(SD_F16, 2049.1, 0.2, 2048));
    cr_expect_not(sd_accepts_float(SD_F32, 1, 1e30, NAN));
    cr_expect_not(sd_accepts_float(SD_F32, NAN, 1e30, 1));
}

Test(dtype, only_eight_bit_floats_may_saturate) {
    cr_expect(sd_accepts_float(SD_F8E4M3, 1000, 0, 448));
    cr_expect(sd_accepts_float(SD_F8E4M3, 1000, 0, NAN));
    cr_expect_not(sd_accepts_float(SD_F8E4M3, 1000, 0, 416));
    cr_expect(sd_accepts_float(SD_F16, 1e5, 0, INFINITY));
    cr_expect_not(sd_accepts_float(SD_F16, 1e5, 0, 65504));
}
