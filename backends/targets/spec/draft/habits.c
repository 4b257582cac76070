/* What host code usually passes for a parameter of some name. */
#include "backends/targets/spec/draft/drafter.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define STRIDE_WORDS "stride strides pitch step ld inc"
#define COLUMN_WORDS "col cols ncols column columns hidden width features"
#define ROW_WORDS "row rows nrows token tokens height"

static bool has_parameter(const sd_drafter *d, const char *list) {
    for (const sd_item *item = d->item; item < d->item + d->count; item++)
        if (!item->declared.is_pointer && item->name.count == 1 && sd_name_has(&item->name, list))
            return true;
    return false;
}

static bool is_elementwise(const sd_op *op) {
    return op->shape == sd_shape_all_alike && sd_param_named(op, "dim") < 0;
}

static bool sees_rows(const sd_drafter *d) {
    bool has_columns = has_parameter(d, "m c");
    for (int i = 0; i < d->count; i++) has_columns |= sd_name_has(&d->item[i].name, COLUMN_WORDS);
    return has_columns || !is_elementwise(d->op);
}

static int size_named(const sd_op *op, const char *word) {
    if (strcmp(word, "b") == 0) word = "batch";
    for (int s = 0; s < sd_size_count(op); s++)
        if (strcasecmp(op->size_name[s], word) == 0) return s;
    return -1;
}

/* A numbered axis needs the rank: the op's, or else as many axes as any such number needs. */
static int rank_of(const sd_drafter *d, int operand) {
    if (d->op->min_rank == d->op->max_rank) return d->sample.tensor[operand].rank;
    int rank = 1 + sees_rows(d);
    for (const sd_item *item = d->item; item < d->item + d->count; item++) {
        const char *last = item->name.word[SD_MAX(item->name.count - 1, 0)];
        if (sd_name_has(&item->name, STRIDE_WORDS " shape size dim") && !last[1] &&
            last[0] >= '0' && last[0] < '0' + SD_MAX_RANK)
            rank = SD_MAX(rank, last[0] - '0' + 1);
    }
    return d->sample.tensor[operand].rank == 1 ? 1 : rank;
}

/* Counted from the last, which is 1. 0 if the word names none. */
static int axis_called(const sd_drafter *d, int operand, const char *word) {
    const sd_tensor *tensor = &d->sample.tensor[operand];
    const int size = size_named(d->op, word);
    for (int axis = 0; axis < tensor->rank && size >= 0; axis++)
        if (tensor->shape[axis] == d->sample.problem.extent[SD_SIZE0 + size])
            return tensor->rank - axis;
    if (isdigit((unsigned char)word[0]) && !word[1])
        return SD_MAX(rank_of(d, operand) - (word[0] - '0'), 0);
    return sd_is_listed(word, ROW_WORDS " m r") ? 2 : sd_is_listed(word, COLUMN_WORDS " n c") ? 1 : 0;
}

typedef struct place {
    int operand, axis;
    bool has_other_word;
} place;

/* From what a name has beside its keywords: "x_row", "1", or an operand and a letter, as "am". */
static place place_of(const sd_drafter *d, const sd_name *name, const char *keywords) {
    place p = {SD_NO_OPERAND};
    const char *axis = NULL;
    for (int i = 0; i < name->count; i++) {
        char word[sizeof *name->word];
        memcpy(word, name->word[i], sizeof word);
        if (sd_is_listed(word, keywords)) continue;
        const bool may_own = p.operand < 0 && !isdigit((unsigned char)word[0]);
        if (may_own && (p.operand = sd_operand_called(d, word)) >= 0) continue;
        p.has_other_word |= axis != NULL;
        axis = name->word[i];
        if (!may_own || !word[1] || axis_called(d, 0, word)) continue;
        word[strlen(word) - 1] = '\0';
        if ((p.operand = sd_operand_called(d, word)) >= 0) axis += strlen(word);
    }
    p.operand = SD_MAX(p.operand, 0);
    p.axis = axis ? axis_called(d, p.operand, axis) : 0;
    p.has_other_word |= axis && !p.axis;
    return p;
}

static char *on_axis(sd_drafter *d, place p, const char *list) {
    const int rank = rank_of(d, p.operand);
    if (p.has_other_word || p.axis == 0 || p.axis > SD_MAX(rank, 2 * (d->op->max_rank > 1))) return NULL;
    if (d->op->min_rank < d->op->max_rank && d->sample.tensor[p.operand].rank > 1)
        d->rank = SD_MAX(d->rank, SD_MAX(rank, p.axis));
    return sd_format("%s.%s[-%d]", sd_name_of_operand(d, p.operand), list, p.axis);
}

/* BLAS writes lda and incx as one word. */
static sd_name with_prefix_apart(const sd_name *name) {
    const size_t length = sd_starts_with(name->word[0], "ld")    ? 2
                          : sd_starts_with(name->word[0], "inc") ? 3
                                                                 : 0;
    if (name->count != 1 || !length || strlen(name->word[0]) != length + 1) return *name;
    sd_name apart = *name;
    apart.word[apart.count++][0] = name->word[0][length];
    apart.word[0][length] = '\0';
    return apart;
}

static char *guess_stride(sd_drafter *d, const sd_name *name) {
    place p = place_of(d, name, STRIDE_WORDS);
    if (!p.axis) p.axis = sd_name_has(name, "inc") ? 1 : SD_MIN(rank_of(d, p.operand), 2);
    char *expression = on_axis(d, p, "stride");
    if (expression) d->strides[p.operand] |= SD_BIT(p.axis - 1);
    return expression;
}

/* candle's "info" is the shape, and then each input's strides. */
static char *guess_list(sd_drafter *d, const sd_name *name) {
    const place p = place_of(d, name, STRIDE_WORDS " shape shapes sizes dims extents info and");
    const bool has_strides = sd_name_has(name, "stride strides info"),
               has_shape = !has_strides || sd_name_has(name, "shape dims sizes info");
    if (p.has_other_word || p.axis) return NULL;
    sd_text text = {0};
    if (has_shape) sd_text_add(&text, "%s.shape", sd_name_of_operand(d, p.operand));
    const int last = has_shape && p.operand == 0 && is_elementwise(d->op) ? sd_first_output(d->op) - 1 : 0;
    for (int o = p.operand; has_strides && o <= SD_MAX(last, p.operand); o++) {
        sd_text_add(&text, "%s%s.stride", text.length ? ", " : "", sd_name_of_operand(d, o));
        d->strides[o] = SD_ALL_STRIDES;
    }
    return sd_text_take(&text);
}

static char *guess_param(sd_drafter *d, sd_item *item) {
    static const char *const usual[][2] = {{"dim", "axis"}, {"eps", "eps epsilon"}, {"value", "v val"}};
    int param = sd_param_named(d->op, item->declared.name);
    /* Many a "dim" is a length. */
    item->is_certain = param >= 0 && d->op->param[param].kind != SD_PARAM_AXIS;
    for (int i = 0; i < SD_COUNT(usual) && param < 0; i++)
        if (sd_name_has(&item->name, usual[i][1])) param = sd_param_named(d->op, usual[i][0]);
    if (param < 0) return NULL;
    d->params |= SD_BIT(param);
    return sd_strdup(d->op->param[param].name);
}

/* The extents before, on and after the op's axis. */
static char *guess_around_dim(sd_drafter *d, const sd_name *name) {
    const int dim = sd_param_named(d->op, "dim");
    const place p = place_of(d, name, "dim size len");
    const char *x = sd_name_of_operand(d, 0), *owner = sd_name_of_operand(d, p.operand);
    char *expression = NULL;
    if (dim < 0) return NULL;
    if (sd_name_has(name, "left outer"))
        expression = sd_format("prod(%s.shape, 0, dim)", x);
    else if (sd_name_has(name, "right inner"))
        expression = sd_format("prod(%s.shape, dim + 1, %s.rank)", x, x);
    else if (sd_name_has(name, "dim") && sd_name_has(name, "size len") && !p.has_other_word && !p.axis)
        expression = sd_format(d->sample.tensor[p.operand].rank == 1 ? "%s.numel" : "%s.shape[dim]", owner);
    if (expression) d->params |= SD_BIT(dim);
    return expression;
}

static char *guess_named_size(sd_drafter *d, const sd_name *name) {
    int size = -1;
    for (int i = 0; i < name->count; i++) {
        const bool is_filler = name->count > 1 && sd_is_listed(name->word[i], "n num size count");
        if (is_filler) continue;
        if (size >= 0 || (size = size_named(d->op, name->word[i])) < 0) return NULL;
    }
    if (size < 0) return NULL;
    d->sizes |= SD_BIT(size);
    return sd_strdup(d->op->size_name[size]);
}

/* With M, N counts columns. With C or D it counts rows, and B, T and C are a transformer's axes. */
static char *guess_extent(sd_drafter *d, const sd_name *name) {
    const char *x = sd_name_of_operand(d, 0), *only = name->count == 1 ? name->word[0] : "";
    const bool n_is_rows = has_parameter(d, "c d");
    if (sd_is_listed(only, "b t") && has_parameter(d, "b") && has_parameter(d, "t") && n_is_rows &&
        d->op->max_rank >= 3) {
        d->rank = 3;
        return sd_format("%s.shape[%d]", x, only[0] == 't');
    }
    const bool is_rows = sd_name_has(name, ROW_WORDS) || sd_is_listed(only, n_is_rows ? "m n" : "m");
    if (is_rows || sd_name_has(name, COLUMN_WORDS) || (sees_rows(d) && sd_is_listed(only, "n c d"))) {
        d->has_rows = true;
        return sd_format(is_rows && !sd_name_has(name, "size len length") ? "prod(%s.shape, 0, -1)" : "%s.shape[-1]", x);
    }
    if (!sd_name_has(name, "numel nelements elements elems total") &&
        !(is_elementwise(d->op) && sd_is_listed(only, "n k count size length len")))
        return NULL;
    d->counts_elements = true;
    return sd_format("%s.numel", sd_name_of_operand(d, sd_first_output(d->op)));
}

static char *guess_integer(sd_drafter *d, const sd_item *item) {
    const sd_name name = with_prefix_apart(&item->name);
    if (sd_name_has(&name, STRIDE_WORDS)) return guess_stride(d, &name);
    if (sd_name_has(&name, "offset off")) {
        const place p = place_of(d, &name, "offset off");
        if (p.has_other_word || p.axis) return NULL;
        d->offsets |= SD_BIT(p.operand);
        return sd_format("%s.offset", sd_name_of_operand(d, p.operand));
    }
    if (sd_name_has(&name, "rank ndim ndims") || (sd_name_has(&name, "dims") && sd_name_has(&name, "n num")))
        return sd_format("%s.rank", sd_name_of_operand(d, place_of(d, &name, "rank ndim ndims n num dims").operand));
    char *expression = guess_named_size(d, &name);
    if (!expression) expression = guess_around_dim(d, &name);
    if (!expression && sd_name_has(&name, "shape size dim"))
        expression = on_axis(d, place_of(d, &name, "shape size dim"), "shape");
    return expression ? expression : guess_extent(d, &name);
}

void sd_guess_habits(sd_drafter *d) {
    for (sd_item *item = d->item; item < d->item + d->count; item += SD_MAX(item->stands_for, 1)) {
        if (item->expression || item->operand >= 0 || item->kind != SD_ITEM_VALUE) continue;
        if (item->declared.is_pointer) {
            if (sd_is_list(item)) item->expression = guess_list(d, &item->name);
            continue;
        }
        item->expression = guess_param(d, item);
        if (!item->expression && sd_is_integer_item(item)) item->expression = guess_integer(d, item);
    }
}
