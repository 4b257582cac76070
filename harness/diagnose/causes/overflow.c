#include "harness/diagnose/fault.h"

/* Keeps the low bits of each number, on which tails and alignment depend. */
static void bring_near(sd_case *c, int operand, const sd_call *call) {
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        sd_layout *layout = &c->operand[o].layout;
        if (operand != SD_NO_OPERAND && operand != o) continue;
        if (layout->lead > 1 << 20) layout->lead = 256 + layout->lead % 256;
        if (layout->far_stride <= 1 << 20) continue;
        const int64_t others = sd_tensor_span(&call->tensor[o]) -
                               (call->tensor[o].shape[layout->far_axis] - 1) * layout->far_stride;
        layout->far_stride = sd_round_up(SD_MAX(others, 0) + 1, 256) + layout->far_stride % 256;
    }
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++) {
        int64_t *extent = &c->problem.extent[slot];
        const bool giant = sd_slot_is_giant(c, slot);
        if (!giant || (operand != SD_NO_OPERAND && c->form != SD_WHOLE &&
                       sd_slot_axis(c, slot, operand) == SD_NO_AXIS))
            continue;
        int64_t period = 1024;
        while (period > 32 &&
               (double)sd_call_largest(call) / (double)*extent * (double)period > 1 << 16 &&
               c->form != SD_WHOLE)
            period /= 2;
        *extent = SD_MIN(*extent, period + *extent % period);
        if (c->form == SD_STRETCHED) sd_case_set_flavour(c, SD_EXACT);
        c->form = SD_WHOLE;
    }
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)verb;
    if (fault->verdict.number_overflowed)
        sd_text_add(text, "%s", fault->verdict.note);
    else if (fault->threshold.limit[0])
        sd_text_add(text, "an index overflows once %s passes %s", operand, fault->threshold.limit);
    else
        sd_text_add(text, "an index into %s overflows", operand);
}

const sd_cause_kind sd_overflow_cause = {"index_overflow", bring_near, SD_OF_A_GIANT,
                                         .is_about_addressing = true, .word = word};
