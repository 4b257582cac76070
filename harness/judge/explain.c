/* Tries to reproduce the wrong bytes, by addressing one operand under a faulty rule. */
#include "harness/judge/judge.h"

#include <stdlib.h>

enum { MOST_ELEMENTS = 1 << 14 };

typedef struct trial {
    const sd_stage *stage;
    int operand;
    int64_t *image;              /* where the rule puts each element */
    int64_t moved, should, went; /* the first element that it misplaces, and the two places */
} trial;

/* False if the rule changes nothing, or leads outside what was staged. */
static bool apply_rule(trial *t, sd_rule rule) {
    const sd_tensor *tensor = &t->stage->geometry.call.tensor[t->operand];
    t->moved = -1;
    for (int64_t i = t->stage->geometry.model->tensor[t->operand].numel - 1; i >= 0; i--) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(t->stage, t->operand, i, coordinates);
        const int64_t place = sd_rule_place(rule, tensor, coordinates),
                      right = sd_rule_place(SD_RULE_TRUE, tensor, coordinates);
        if ((t->image[i] = sd_stage_image_of(t->stage, t->operand, place)) < 0) return false;
        if (place != right) *t = (trial){t->stage, t->operand, t->image, i, right, place};
    }
    return t->moved >= 0;
}

/* Where several elements land on one place, any of them may have been the last. */
static bool written_so(const trial *t) {
    const sd_stage *stage = t->stage;
    const sd_tensor *tensor = &stage->geometry.model->tensor[t->operand];
    const int size = sd_itemsize(tensor->dtype);
    const double *bound = stage->eval.bound[t->operand];
    bool any_moved_write = false;
    for (int64_t i = 0; i < tensor->numel; i++) {
        const uint64_t bits = sd_load_bits(stage->got + t->image[i], size);
        const bool changed = bits != sd_load_bits(stage->sent + t->image[i], size);
        const bool kept = bound[i] == SD_UNTOUCHED ||
                          (stage->c.op->operand[t->operand].role == SD_UPDATED &&
                           sd_encode(tensor->dtype, stage->eval.value[t->operand][i]) ==
                               sd_stage_initial_bits(stage, t->operand, i));
        if (kept) continue;
        bool matched = sd_element_is_right(stage, t->operand, i, bits);
        any_moved_write |= matched && changed && t->image[i] != stage->places[t->operand][i];
        for (int64_t j = 0; j < tensor->numel && !matched; j++)
            matched = t->image[j] == t->image[i] && bound[j] != SD_UNTOUCHED &&
                      sd_element_is_right(stage, t->operand, j, bits);
        if (!matched) return false;
    }
    return any_moved_write;
}

static bool outputs_match(const sd_stage *stage, const sd_eval *eval) {
    const sd_op *op = stage->c.op;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        for (int64_t i = 0; i < tensor->numel; i++) {
            const uint64_t bits =
                sd_load_bits(stage->got + stage->places[o][i], sd_itemsize(tensor->dtype));
            if (eval->bound[o][i] != SD_UNTOUCHED &&
                !sd_accepts(tensor->dtype, eval->value[o][i], eval->bound[o][i], false, bits))
                return false;
        }
    }
    return true;
}

static bool read_so(const trial *t, sd_reference *reference) {
    const sd_stage *stage = t->stage;
    const sd_op *op = stage->c.op;
    const int count = sd_operand_count(op);
    sd_eval eval = stage->eval;
    eval.random_data = false;
    bool valid = true, differs = false;
    for (int o = 0; o < count; o++) {
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        eval.value[o] = sd_alloc((size_t)tensor->numel, sizeof(sd_value));
        eval.bound[o] = sd_alloc((size_t)tensor->numel, sizeof(double));
        for (int64_t i = 0; i < tensor->numel && op->operand[o].role != SD_OUTPUT; i++) {
            sd_value *value = &eval.value[o][i];
            const int64_t image = o == t->operand ? t->image[i] : stage->places[o][i];
            *value = sd_decode(tensor->dtype,
                               sd_load_bits(stage->sent + image, sd_itemsize(tensor->dtype)));
            if (o != t->operand && op->operand[o].role == SD_INPUT)
                *value = stage->eval.value[o][i];
            if (o == t->operand) differs |= value->i != stage->eval.value[o][i].i;
            const sd_holding *holding = op->operand[o].holding;
            valid &= !tensor->range ||
                     (holding && holding->has_padding && value->i == holding->padding) ||
                     (value->i >= -tensor->holes && value->i < tensor->range);
        }
    }
    const bool match =
        valid && differs && sd_reference_compute(reference, &eval) && outputs_match(stage, &eval);
    for (int o = 0; o < count; o++) {
        free(eval.value[o]);
        free(eval.bound[o]);
    }
    return match;
}

sd_explanation sd_explain(const sd_stage *stage, sd_reference *reference) {
    const sd_op *op = stage->c.op;
    if (sd_call_largest(stage->geometry.model) > MOST_ELEMENTS) return (sd_explanation){0};
    const bool outputs_are_wrong = !outputs_match(stage, &stage->eval);
    /* In a wide case several rules may fit, and a wrap is what it was made to find. */
    const int first = sd_case_is_wide(&stage->c) ? SD_FIRST_WRAP : SD_RULE_TRUE + 1;
    trial t = {stage, .image = sd_alloc(MOST_ELEMENTS, sizeof(int64_t))};
    sd_explanation found = {0};
    for (int rule = first; rule < SD_RULE_COUNT && !found.rule; rule++)
        for (t.operand = sd_operand_count(op) - 1; t.operand >= 0 && !found.rule; t.operand--)
            if (apply_rule(&t, (sd_rule)rule) &&
                (sd_is_output(op, t.operand) ? written_so(&t)
                                             : outputs_are_wrong && read_so(&t, reference)))
                found = (sd_explanation){(sd_rule)rule, t.operand,
                                         sd_stage_real_element(stage, t.operand, t.moved), t.should,
                                         t.went};
    free(t.image);
    return found;
}
