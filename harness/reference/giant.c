#include "harness/reference/giant.h"

static sd_case model_of(const sd_stage *stage) {
    sd_case model = stage->c;
    model.problem = stage->geometry.model.problem;
    return model;
}

sd_contents sd_contents_of(const sd_stage *stage, const sd_target *target,
                           const sd_target *against) {
    sd_contents contents = {target, against, model_of(stage)};
    for (int o = 0; o < sd_operand_count(stage->c.op); o++) {
        contents.initial[o] = sd_segments_of(stage, o, false);
        if (sd_is_output(stage->c.op, o)) contents.wanted[o] = sd_segments_of(stage, o, true);
    }
    return contents;
}

bool sd_contents_reuse(sd_contents *contents, const sd_stage *stage, const sd_target *target,
                       const sd_target *against) {
    const sd_case model = model_of(stage);
    if (model.form != SD_TILED || contents->target != target || contents->against != against ||
        !sd_case_equal(&contents->model, &model))
        return false;
    for (int o = 0; o < sd_operand_count(model.op); o++) {
        sd_segments_retile(&contents->initial[o], stage, o);
        if (sd_is_output(model.op, o)) sd_segments_retile(&contents->wanted[o], stage, o);
    }
    return true;
}

void sd_contents_free(sd_contents *contents) {
    for (int o = 0; o < SD_MAX_OPERANDS; o++) {
        sd_segments_free(&contents->initial[o]);
        sd_segments_free(&contents->wanted[o]);
    }
    contents->target = NULL;
}
