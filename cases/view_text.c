/* Words a view as slicing where it can, and as as_strided where it cannot. */
#include "cases/layout.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_tuple(sd_text *text, const int64_t *items, int count) {
    for (int i = 0; i < count; i++) sd_text_add(text, "%s%" PRId64, i ? ", " : "", items[i]);
}

static void add_slice(sd_text *text, int64_t start, int64_t stop, int64_t step) {
    if (start) sd_text_add(text, "%" PRId64, start);
    sd_text_add(text, ":");
    if (stop >= 0) sd_text_add(text, "%" PRId64, stop);
    if (step != 1) sd_text_add(text, ":%" PRId64, step);
}

/* Succeeds if each stride, taken in falling order, is a whole number of the next. */
static bool add_sliced(sd_text *text, const sd_tensor *tensor, const int *order) {
    const int rank = tensor->rank;
    int64_t base[SD_MAX_RANK], step = llabs(tensor->stride[order[rank - 1]]);
    for (int i = 0; i < rank; i++) {
        const int64_t own = llabs(tensor->stride[order[i]]), length = tensor->shape[order[i]];
        const int64_t unit = i == rank - 1 ? 1 : own;
        const int64_t outer = i ? llabs(tensor->stride[order[i - 1]]) : own * length;
        if (own == 0 || outer % unit != 0 || outer <= own * (length - 1)) return false;
        base[i] = outer / unit;
    }
    const int64_t lowest = sd_tensor_end(tensor) - sd_tensor_span(tensor);
    sd_text_add(text, "base");
    if (lowest) sd_text_add(text, "[%" PRId64 ":]", lowest);
    if (rank > 1) {
        sd_text_add(text, ".reshape(");
        add_tuple(text, base, rank);
        sd_text_add(text, ")");
    }
    sd_text slices = {0};
    bool cut = step != 1;
    for (int i = 0; i < rank; i++) {
        const int64_t by = i == rank - 1 ? step : 1, length = tensor->shape[order[i]];
        const bool whole = sd_cdiv(base[i], by) == length;
        const bool flipped = tensor->stride[order[i]] < 0;
        sd_text_add(&slices, i ? ", " : "[");
        if (flipped)
            add_slice(&slices, whole && by == 1 ? 0 : (length - 1) * by, -1, -by);
        else
            add_slice(&slices, 0, whole ? -1 : (length - 1) * by + 1, by);
        cut |= flipped || !whole;
    }
    if (cut) sd_text_add(text, "%s]", slices.chars);
    free(slices.chars);
    return true;
}

char *sd_view_text(const sd_tensor *tensor) {
    int order[SD_MAX_RANK] = {0};
    int64_t back[SD_MAX_RANK];
    bool permuted = false;
    for (int d = 0; d < tensor->rank; d++) {
        int at = d;
        for (; at > 0 && llabs(tensor->stride[order[at - 1]]) < llabs(tensor->stride[d]); at--)
            order[at] = order[at - 1];
        order[at] = d;
        permuted |= at != d;
    }
    for (int i = 0; i < tensor->rank; i++) back[order[i]] = i;

    sd_text text = {0};
    if (tensor->rank == 0) {
        sd_text_add(&text, "base[%" PRId64 "]", tensor->offset);
    } else if (tensor->numel == 0 || !add_sliced(&text, tensor, order)) {
        sd_text_add(&text, "base.as_strided(");
        sd_text_add_list(&text, tensor->shape, tensor->rank);
        sd_text_add(&text, ", ");
        sd_text_add_list(&text, tensor->stride, tensor->rank);
        sd_text_add(&text, ", %" PRId64 ")", tensor->offset);
    } else if (permuted && tensor->rank == 2) {
        sd_text_add(&text, ".T");
    } else if (permuted) {
        sd_text_add(&text, ".permute(");
        add_tuple(&text, back, tensor->rank);
        sd_text_add(&text, ")");
    }
    return sd_text_take(&text);
}
