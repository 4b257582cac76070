#include "ops/core/tensor.h"

#include <stdlib.h>

void sd_tensor_shape(sd_tensor *tensor, int rank, const int64_t *shape) {
    tensor->rank = rank;
    for (int d = 0; d < rank; d++) tensor->shape[d] = shape[d];
}

bool sd_tensor_same_shape(const sd_tensor *a, const sd_tensor *b) {
    return a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

void sd_tensor_make_dense(sd_tensor *tensor) {
    int64_t step = !tensor->absent;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        tensor->stride[d] = step;
        step *= SD_MAX(tensor->shape[d], 1);
    }
    tensor->offset = 0;
}

bool sd_tensor_contiguous(const sd_tensor *tensor) {
    int64_t step = 1;
    for (int d = tensor->rank - 1; d >= 0 && tensor->numel > 0; d--) {
        if (tensor->shape[d] != 1 && tensor->stride[d] != step) return false;
        step *= tensor->shape[d];
    }
    return true;
}

int64_t sd_tensor_span(const sd_tensor *tensor) {
    if (tensor->numel == 0) return 0;
    int64_t span = 1;
    for (int d = 0; d < tensor->rank; d++)
        span += (tensor->shape[d] - 1) * llabs(tensor->stride[d]);
    return span;
}

int64_t sd_tensor_end(const sd_tensor *tensor) {
    if (tensor->numel == 0) return tensor->offset;
    int64_t end = tensor->offset + 1;
    for (int d = 0; d < tensor->rank; d++)
        end += (tensor->shape[d] - 1) * SD_MAX(tensor->stride[d], 0);
    return end;
}

int64_t sd_tensor_align(const sd_tensor *tensor) {
    const int64_t bytes = tensor->offset * sd_itemsize(tensor->dtype) | SD_BUFFER_ALIGN;
    return bytes & -bytes;
}

sd_lines sd_tensor_lines(const sd_tensor *tensor, int axis) {
    sd_lines lines = {1, tensor->shape[axis], 1};
    for (int d = 0; d < axis; d++) lines.outer *= tensor->shape[d];
    for (int d = axis + 1; d < tensor->rank; d++) lines.inner *= tensor->shape[d];
    return lines;
}

void sd_tensor_coordinates(const sd_tensor *tensor, int64_t flat, int64_t *coordinates) {
    for (int d = tensor->rank - 1; d >= 0; d--) {
        coordinates[d] = flat % tensor->shape[d];
        flat /= tensor->shape[d];
    }
}

static void shift_places(const int64_t *restrict from, int64_t count, int64_t shift,
                         int64_t *restrict to) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) /* a fixed length is vectorised even at -O2 */
        for (int j = 0; j < 4; j++) to[i + j] = from[i + j] + shift;
    for (; i < count; i++) to[i] = from[i] + shift;
}

void sd_tensor_places(const sd_tensor *tensor, int64_t *places) {
    if (tensor->numel == 0) return;
    int64_t done = 1;
    places[0] = tensor->offset;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        /* Doubling keeps the loops long, however short the axes are. */
        const int64_t all = done * tensor->shape[d];
        for (int64_t shift = tensor->stride[d]; done < all; shift *= 2) {
            const int64_t count = SD_MIN(done, all - done);
            shift_places(places, count, shift, places + done);
            done += count;
        }
    }
}
