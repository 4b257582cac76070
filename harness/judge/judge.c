/* Accounts for every byte that came back. */
#include "harness/judge/judge.h"
#include "harness/judge/classify.h"
#include "ops/core/reach.h"

#include <stdlib.h>

bool sd_element_is_right(const sd_stage *stage, int operand, int64_t element, uint64_t bits) {
    const sd_dtype dtype = stage->geometry.model->tensor[operand].dtype;
    const double bound = stage->eval.bound[operand][element];
    if (bound == SD_UNTOUCHED)
        return bits ==
               sd_load_bits(stage->sent + stage->places[operand][element], sd_itemsize(dtype));
    return sd_accepts(
        dtype, stage->eval.value[operand][element], bound,
        stage->c.op->traits & SD_MOVES_DATA || (stage->eval.numerics->exact && bound == 0), bits);
}

/* Returns whether all elements are right, and notes how near the right ones came to their bound. */
SD_SPECIALISED bool check_as(sd_dtype dtype, const sd_stage *stage, int operand,
                             sd_verdict *verdict) {
    const int size = sd_itemsize(dtype);
    const int64_t count = stage->geometry.model->tensor[operand].numel,
                  *places = stage->places[operand];
    const sd_value *want = stage->eval.value[operand];
    const double *bound = stage->eval.bound[operand];
    const char *got = stage->got;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = sd_load_bits(got + places[i], size);

        if (bits == sd_encode(dtype, want[i]) && bound[i] != SD_UNTOUCHED) continue;
        if (!sd_element_is_right(stage, operand, i, bits)) return false;
        /* In a narrower dtype the last rounding swamps the error that the bound is about. */
        if (dtype > SD_F32 || !(bound[i] > 0)) continue;
        const double ratio = fabs(sd_decode(dtype, bits).f - want[i].f) /
                             (bound[i] + ldexp(fabs(want[i].f), -sd_dtypes[dtype].digits));
        if (ratio > verdict->worst_ratio && ratio <= 1) verdict->worst_ratio = (float)ratio;
    }

    return true;
}

static bool check_quickly(const sd_stage *stage, int operand, sd_verdict *verdict) {
    return SD_FOR_DTYPE(check_as, sd_region_dtype(stage, operand), stage, operand, verdict);
}

static void settle(const sd_stage *stage, int operand) {
    sd_value *got = sd_stage_results(stage, operand);
    stage->c.op->settle(&stage->eval, got);
    free(got);
}

static void name_the_symptom(const sd_stage *stage, int operand, sd_verdict *verdict) {
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    const int size = sd_itemsize(tensor->dtype);

    double largest = 0, worst = 0;
    for (int64_t i = 0; i < tensor->numel; i++) {
        const int64_t place = stage->places[operand][i];
        const uint64_t bits = sd_load_bits(stage->got + place, size);
        const double want = sd_number_of(tensor->dtype, stage->eval.value[operand][i]);
        if (isfinite(want)) largest = fmax(largest, fabs(want));
        if (sd_element_is_right(stage, operand, i, bits)) continue;
        const double error =
            fabs(sd_number_of(tensor->dtype, sd_decode(tensor->dtype, bits)) - want);
        worst = isnan(error) ? INFINITY : fmax(worst, error);
        verdict->excess = fmaxf(verdict->excess,
                                (float)fmin(error / fmax(stage->eval.bound[operand][i], 0), 1e30));
        sd_verdict_add_miss(verdict, &stage->c,
                            (sd_miss){operand, stage->eval.bound[operand][i] != SD_UNTOUCHED,
                                      bits == sd_load_bits(stage->sent + place, size)});
    }
    verdict->relative_error = fmaxf(verdict->relative_error, (float)fmin(worst / largest, 1e30));
}

static bool windows_match(const sd_stage *stage, const sd_region *region) {
    for (const sd_window *window = region->windows; window < region->windows + region->window_count;
         window++)
        if (memcmp(stage->sent + window->image, stage->got + window->image,
                   (size_t)window->bytes) != 0)
            return false;
    return true;
}

/* Compares all but the elements, by hiding them for a moment. */
SD_SPECIALISED bool match_around(sd_dtype dtype, const sd_stage *stage, int operand) {
    const sd_region *region = &stage->region[operand];
    const int size = sd_itemsize(dtype);
    const char *sent = stage->sent;
    char *got = stage->got;
    const int64_t count = stage->geometry.model->tensor[operand].numel,
                  *places = stage->places[operand];
    uint64_t few[512],
        *kept = count <= SD_COUNT(few) ? few : sd_resize(NULL, (size_t)count, sizeof *kept);
    for (int64_t i = 0; i < count; i++) {
        kept[i] = sd_load_bits(got + places[i], size);
        sd_store_bits(got + places[i], size, sd_load_bits(sent + places[i], size));
    }
    const bool match = windows_match(stage, region);
    for (int64_t i = count - 1; i >= 0; i--) sd_store_bits(got + places[i], size, kept[i]);
    if (kept != few) free(kept);
    return match;
}

static bool surroundings_match(const sd_stage *stage, int operand) {
    return SD_FOR_DTYPE(match_around, sd_region_dtype(stage, operand), stage, operand);
}

static bool margins_match(const sd_stage *stage, const sd_region *region) {
    const sd_window *window = &region->only;
    const int64_t after = window->image - window->at + region->bytes;
    return memcmp(stage->sent + window->image, stage->got + window->image, (size_t)-window->at) ==
               0 &&
           memcmp(stage->sent + after, stage->got + after,
                  (size_t)(window->image + window->bytes - after)) == 0;
}

/* A sum of no terms is checked, but says nothing of the kernel's arithmetic. */
static bool has_empty_input(const sd_stage *stage) {
    for (int o = sd_first_output(stage->c.op) - 1; o >= 0; o--)
        if (stage->geometry.call.tensor[o].numel == 0 && stage->c.operand[o].present) return true;
    return false;
}

void sd_judge(sd_stage *stage, sd_verdict *verdict) {
    const sd_op *op = stage->c.op;
    for (int o = sd_operand_count(op) - 1; o >= 0; o--) {
        if (!sd_is_output(op, o)) {
            if (windows_match(stage, &stage->region[o])) continue;
            const bool within = surroundings_match(stage, o);
            if (!within || !sd_may_overwrite(stage->eval.numerics, o))
                sd_verdict_add_miss(verdict, &stage->c, (sd_miss){o, within});
            continue;
        }
        bool right = check_quickly(stage, o, verdict);
        if (!right && op->settle) {
            settle(stage, o);
            right = check_quickly(stage, o, verdict);
        }
        if (!right) name_the_symptom(stage, o, verdict);
        const sd_reach reach =
            sd_reach_of(&stage->eval, o, 0, stage->geometry.model->tensor[o].numel);
        verdict->checked += right && !has_empty_input(stage) ? reach.checked : 0;
        verdict->sensitivity[o] = reach.sensitivity;
        const sd_region *region = &stage->region[o];
        const bool gapless =
            !region->is_far && region->bytes == stage->geometry.model->tensor[o].numel *
                                                    sd_itemsize(sd_region_dtype(stage, o));
        if (!(gapless ? margins_match(stage, region) : surroundings_match(stage, o)))
            sd_verdict_add_miss(verdict, &stage->c, (sd_miss){o});
    }
    for (int r = SD_FIRST_SCRATCH; r < SD_REGION_COUNT; r++) {
        const sd_region *region = &stage->region[r];
        if (region->window_count &&
            !(r == SD_TABLE ? windows_match(stage, region) : margins_match(stage, region)))
            sd_verdict_add_miss(verdict, &stage->c, (sd_miss){r});
    }
}
