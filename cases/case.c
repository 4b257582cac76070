#include "cases/case.h"

const char *const sd_scale_names[SD_SCALE_COUNT] = {"small", "long", "wide", "huge", "model"};

bool sd_layout_is_far(const sd_layout *layout) {
    return layout->far_stride > 0 || layout->lead > 1 << 20;
}

bool sd_operand_allows(const sd_op *op, int operand, sd_feature feature) {
    const bool ties = feature == SD_BROADCAST || feature == SD_OVERLAPPING;
    if (feature == SD_IN_PLACE) return !sd_is_output(op, operand);
    const sd_operand *about = &op->operand[operand];
    if (op->traits & SD_BY_EXAMPLE && about->role == SD_OUTPUT) return false;
    return !ties ||
           (about->role == SD_INPUT && !about->always_unique && !sd_is_structured(about->holding));
}

void sd_case_init(sd_case *c, const sd_op *op) {
    memset(c, 0, offsetof(sd_case, operand));
    c->op = op;
    SD_EACH_OPERAND(operand, c) *operand = (sd_operand_case){.present = true};
}

/* The scale follows from the rest. */
bool sd_case_equal(const sd_case *a, const sd_case *b) {
    const sd_problem *p = &a->problem, *q = &b->problem;
    if (a->op != b->op || a->seed != b->seed || a->dtype != b->dtype || a->form != b->form ||
        a->giant_slot != b->giant_slot || a->unoptimised != b->unoptimised || p->rank != q->rank ||
        a->is_model_sized != b->is_model_sized ||
        memcmp(a->period, b->period, sizeof a->period) != 0)
        return false;
    for (int i = sd_param_count(a->op) - 1; i >= 0; i--)
        if (p->param_type[i] != q->param_type[i] ||
            (p->param_type[i] != SD_NULL && p->param[i] != q->param[i]))
            return false;
    return !memcmp(p->extent, q->extent, sizeof p->extent) &&
           !memcmp(a->operand, b->operand, (size_t)sd_operand_count(a->op) * sizeof *a->operand);
}

int sd_case_aliased_input(const sd_case *c, int output) {
    for (int o = 0; o < output; o++)
        if (c->operand[o].alias == output + 1) return o;
    return SD_NO_OPERAND;
}

bool sd_case_is_in_place(const sd_case *c) {
    SD_EACH_OPERAND(operand, c)
        if (operand->alias) return true;
    return false;
}

void sd_case_make_dense(sd_case *c) {
    SD_EACH_OPERAND(operand, c) operand->layout = (sd_layout){0};
}

void sd_case_separate_outputs(sd_case *c) {
    SD_EACH_OPERAND(operand, c) operand->alias = 0;
}

void sd_case_set_flavour(sd_case *c, sd_flavour flavour) {
    SD_EACH_OPERAND(operand, c)
        operand->content.flavour = operand > c->operand && sd_flavours[flavour]->first_operand_only
                                       ? SD_PLAIN
                                       : (uint8_t)flavour;
}

void sd_case_set_unique(sd_case *c, bool unique) {
    SD_EACH_OPERAND(operand, c) operand->content.unique = unique;
}

void sd_case_clear_specials(sd_case *c) {
    SD_EACH_OPERAND(operand, c) {
        operand->content.special = SD_NO_SPECIAL;
        operand->content.nan_around = false;
    }
}

bool sd_case_is_keen(const sd_case *c) {
    SD_EACH_OPERAND(operand, c)
        if (sd_flavours[operand->content.flavour]->is_keen) return true;
    return false;
}

sd_content sd_case_content(const sd_case *c) {
    sd_content all = {0};
    SD_EACH_OPERAND(operand, c) {
        if (all.flavour == SD_PLAIN) all.flavour = operand->content.flavour;
        if (all.special == SD_NO_SPECIAL) all.special = operand->content.special;
        all.unique |= operand->content.unique;
        all.zeroed |= operand->content.zeroed;
    }
    return all;
}
