/* A function that is not told of something can only assume it. */
#include "backends/targets/spec/draft/drafter.h"

static void add_layout(const sd_drafter *d, int operand, sd_text *text) {
    const char *x = sd_name_of_operand(d, operand);
    const unsigned known = d->strides[operand];
    if (!known) sd_text_add(text, "\"%s.contiguous\", ", x);
    if (!known) return;
    if (d->is_ggml) sd_text_add(text, "\"min(%s.stride) >= 0\", ", x);
    if (known == SD_ALL_STRIDES) return;
    if (!(known & 1)) sd_text_add(text, "\"%s.stride[-1] == 1\", ", x);
    for (int axis = 2; known >> axis; axis++) {
        if (known & SD_BIT(axis - 1)) continue;
        /* ggml's mul_mat has its right factor transposed, and so this axis is the dense one. */
        if (d->is_ggml && axis == 2 && known & 1)
            sd_text_add(text, "\"%s.stride[-2] == 1\", ", x);
        else
            sd_text_add(text, "\"%s.stride[-%d] == %s.stride[-%d] * %s.shape[-%d]\", ", x, axis, x, axis - 1, x, axis - 1);
    }
}

static void add_rank(const sd_drafter *d, sd_text *text) {
    const char *x = sd_name_of_operand(d, 0);
    if (d->op->min_rank == d->op->max_rank) return;
    if (d->rank)
        sd_text_add(text, "\"%s.rank == %d\", ", x, d->rank);
    else if (d->has_rows && d->op->min_rank == 0)
        sd_text_add(text, "\"%s.rank >= 1\", ", x);
    if (d->is_ggml) sd_text_add(text, "\"%s.rank <= 4\", ", x);
}

void sd_draft_requires(const sd_drafter *d, sd_text *text) {
    const sd_op *op = d->op;
    add_rank(d, text);
    for (int p = 0; p < sd_param_count(op); p++) {
        const sd_param *param = &op->param[p];
        if (d->params & SD_BIT(p)) continue;
        if (param->kind == SD_PARAM_AXIS)
            sd_text_add(text, "\"%s == %s.rank - 1\", ", param->name, sd_name_of_operand(d, 0));
        else if (param->choice_count > 0)
            sd_text_add(text, "\"%s == %g\", ", param->name, param->choices[0]);
    }
    for (int s = 0; s < sd_size_count(op) && d->sizes; s++)
        if (!(d->sizes & SD_BIT(s)) && strcmp(op->size_name[s], "batch") == 0)
            sd_text_add(text, "\"batch == 1\", ");
    for (int o = 0; o < sd_operand_count(op); o++) add_layout(d, o, text);
}
