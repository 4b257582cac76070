#include "harness/diagnose/fault.h"

static void unplant(sd_case *c, int operand, const sd_call *call) {
    (void)call;
    c->operand[operand].content.special = SD_NO_SPECIAL;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    static const char *const names[SD_SPECIAL_COUNT] = {"a special value",
                                                        "a NaN",
                                                        "minus infinity",
                                                        "infinity",
                                                        "a zero",
                                                        "a subnormal",
                                                        "a run of minus infinity, as a mask makes",
                                                        "a row or a block of zeros"};
    const sd_case *c = &fault->smallest;
    const sd_special special =
        (fault->operand == SD_NO_OPERAND ? sd_case_content(c) : c->operand[fault->operand].content)
            .special;
    sd_text_add(text, "it %s when %s holds %s", verb, operand,
                sd_is_float(c->dtype) || special == SD_ZERO ? names[special] : "an extreme value");
    if (sd_is_float(c->dtype) && special == SD_SUBNORMAL)
        sd_text_add(text,
                    "; if it may flush those, as fast maths and CUDA's atomicAdd do, declare ftz");
}

const sd_cause_kind sd_special_value_cause = {"special_value", unplant, SD_OF_AN_OPERAND,
                                              .removal = "holds only ordinary values",
                                              .word = word};
