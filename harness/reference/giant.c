#include "harness/reference/giant.h"

static sd_case model_of(const sd_stage *stage) {
    sd_case model = stage->c;
    model.problem = stage->geometry.model->problem;
    return model;
}

sd_giant sd_giant_of(const sd_stage *stage, const sd_reference *reference) {
    sd_giant giant = {reference, model_of(stage)};
    for (int o = 0; o < sd_operand_count(stage->c.op); o++) {
        giant.initial[o] = sd_segments_of(stage, o, false);
        if (sd_is_output(stage->c.op, o) || sd_may_overwrite(stage->eval.numerics, o))
            giant.wanted[o] = sd_segments_of(stage, o, true);
    }
    return giant;
}

bool sd_giant_reuse(sd_giant *giant, const sd_stage *stage, const sd_reference *reference) {
    const sd_case model = model_of(stage);
    if (model.form != SD_TILED || giant->reference != reference ||
        !sd_case_equal(&giant->model, &model))
        return false;
    for (int o = 0; o < sd_operand_count(model.op); o++) {
        sd_segments_retile(&giant->initial[o], stage, o);
        if (giant->wanted[o].high) sd_segments_retile(&giant->wanted[o], stage, o);
    }
    return true;
}

void sd_giant_free(sd_giant *giant) {
    for (int o = 0; o < SD_MAX_OPERANDS; o++) {
        sd_segments_free(&giant->initial[o]);
        sd_segments_free(&giant->wanted[o]);
    }
    giant->reference = NULL;
}
