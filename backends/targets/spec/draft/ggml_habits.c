/* ggml's names. ne01 is the extent of source 0 on axis 1, and ne1 that of the result; axes count
 * from the last. nb01 is a stride in bytes, s01 one in elements, and offset0 an offset in bytes. */
#include "backends/targets/spec/draft/drafter.h"

#include <ctype.h>
#include <stdlib.h>

enum { AXES = 4 };

typedef struct field {
    const char *kind;
    int operand, axis;
} field;

/* Its first source is the right factor, transposed. */
static bool is_mul_mat(const sd_drafter *d) {
    return strcmp(d->op->name, "matmul") == 0;
}

static int source_operand(const sd_drafter *d, char digit) {
    const int source = digit - '0';
    if (source < 0 || source >= sd_first_output(d->op)) return SD_NO_OPERAND;
    return is_mul_mat(d) ? 1 - source : source;
}

/* Its operand is SD_NO_OPERAND if the name is not one of these. */
static field field_of(const sd_drafter *d, const sd_item *item) {
    const char *digits = item->name.word[1];
    const size_t length = strlen(digits);
    if (item->name.count != 2 || !sd_is_listed(item->name.word[0], "ne nb s") ||
        !isdigit((unsigned char)digits[0]) || length > 2 || digits[length - 1] >= '0' + AXES ||
        item->declared.is_pointer)
        return (field){"", SD_NO_OPERAND};
    return (field){item->name.word[0],
                   length == 2 ? source_operand(d, digits[0]) : sd_first_output(d->op),
                   digits[length - 1] - '0'};
}

static bool is_transposed(const sd_drafter *d, field f) {
    return is_mul_mat(d) && f.operand == 1 && f.axis < 2;
}

/* With a negative axis, the whole list. */
static char *expression_of(const sd_drafter *d, field f, int axis) {
    const char *x = sd_name_of_operand(d, f.operand);
    sd_text text = {0};
    if (strcmp(f.kind, "ne") == 0)
        sd_text_add(&text, "pad(reverse(%s.shape), 4, 1)", x);
    else
        sd_text_add(&text, "pad(reverse(%s.stride), 4, %s.span)", x, x);
    if (axis >= 0) sd_text_add(&text, "[%d]", axis);
    if (strcmp(f.kind, "nb") == 0) sd_text_add(&text, " * %s.itemsize", x);
    return sd_text_take(&text);
}

static bool starts_whole_list(const sd_drafter *d, const sd_item *item) {
    const field first = field_of(d, item);
    for (int axis = 0; axis < AXES; axis++) {
        if (item + axis == d->item + d->count) return false;
        const field f = field_of(d, item + axis);
        if (f.operand != first.operand || f.axis != axis || strcmp(f.kind, first.kind) != 0 ||
            item[axis].type != item->type || is_transposed(d, f))
            return false;
    }
    return true;
}

static char *guess_other(sd_drafter *d, const sd_item *item) {
    const char *name = item->declared.name;
    if (strcmp(name, "dim") == 0 && sd_param_named(d->op, name) >= 0) {
        d->params |= SD_BIT(sd_param_named(d->op, name));
        return sd_format("%s.rank - 1 - dim", sd_name_of_operand(d, 0));
    }
    return is_mul_mat(d) && sd_is_listed(name, "r2 r3") ? sd_strdup("1") : NULL;
}

static void guess_offset(sd_drafter *d, sd_item *item) {
    const char *name = item->declared.name;
    if (!sd_starts_with(name, "offset") || strlen(name) != strlen("offset0")) return;
    const char last = name[strlen("offset")];
    const int operand = last == 'd' ? sd_first_output(d->op) : source_operand(d, last);
    if (operand < 0) return;
    d->offsets |= SD_BIT(operand);
    item->expression = sd_format("%s.offset * %s.itemsize", sd_name_of_operand(d, operand),
                                 sd_name_of_operand(d, operand));
}

void sd_guess_ggml(sd_drafter *d) {
    sd_item *end = d->item + d->count;
    /* Anyone may write s0 or s1. */
    for (const sd_item *item = d->item; item < end; item++)
        d->is_ggml |= (field_of(d, item).operand >= 0 && item->name.word[0][0] == 'n') ||
                      strcmp(item->declared.name, "offsetd") == 0;
    for (sd_item *item = d->item; item < end && d->is_ggml; item++) {
        const field f = field_of(d, item);
        if (is_mul_mat(d) && (item->operand == 0 || item->operand == 1) && !item->is_certain)
            item->operand = 1 - item->operand;
        if (item->declared.is_pointer || !sd_is_integer_item(item)) continue;
        if (f.operand < 0) {
            item->expression = guess_other(d, item);
            guess_offset(d, item);
            continue;
        }
        const int axis = is_transposed(d, f) ? 1 - f.axis : f.axis;
        const bool is_whole = starts_whole_list(d, item);
        item->expression = expression_of(d, f, is_whole ? -1 : axis);
        if (strcmp(f.kind, "ne") != 0) d->strides[f.operand] |= is_whole ? SD_ALL_STRIDES : SD_BIT(axis);
        if (!is_whole) continue;
        item->stands_for = AXES;
        item += AXES - 1;
    }
}
