/* A strided view of a buffer, without the buffer. Everything is counted in elements. */
#ifndef SD_TENSOR_H
#define SD_TENSOR_H

#include "ops/core/dtype.h"

enum { SD_MAX_RANK = 8, SD_BUFFER_ALIGN = 256 };
enum { SD_NO_AXIS = -1, SD_ALL_AXES = -2 };

typedef struct sd_tensor {
    sd_dtype dtype;
    int rank;
    int64_t numel, offset;
    int64_t range;      /* above 0 if the elements are positions: they lie in [0, range) */
    double least, most; /* if they differ, its data lies in [least, most) */
    int unique_axis;    /* elements can be made to differ along it; may be SD_ALL_AXES */
    bool holes;         /* a position may be -1 */
    bool absent;        /* the call leaves it out: it has a shape, no elements, and strides of 0 */
    bool starts_zeroed; /* an output that holds zeros in place of poison */
    uint16_t record_bytes; /* if above 0, its last axis is the bytes of one packed struct */
    int64_t shape[SD_MAX_RANK], stride[SD_MAX_RANK];
} sd_tensor;

/* A dense tensor seen as [outer, length, inner] around one axis. */
typedef struct sd_lines {
    int64_t outer, length, inner;
} sd_lines;

void sd_tensor_shape(sd_tensor *tensor, int rank, const int64_t *shape);
#define SD_SHAPE(tensor, ...)                                                                      \
    sd_tensor_shape(tensor, SD_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
bool sd_tensor_same_shape(const sd_tensor *a, const sd_tensor *b);
void sd_tensor_make_dense(sd_tensor *tensor);

/* The same view with a record as its element. A tensor of plain elements stays as it is. */
static inline sd_tensor sd_tensor_in_records(const sd_tensor *tensor) {
    sd_tensor view = *tensor;
    const int bytes = tensor->record_bytes;
    if (bytes == 0) return view;
    view.record_bytes = 0;
    view.rank--;
    view.numel /= bytes;
    view.offset /= bytes;
    for (int d = 0; d < view.rank; d++) view.stride[d] /= bytes;
    return view;
}

/* As PyTorch has it: axes of length 1 do not count, and an empty tensor is contiguous. */
bool sd_tensor_contiguous(const sd_tensor *tensor);
/* From its lowest element to its highest, both included. */
int64_t sd_tensor_span(const sd_tensor *tensor);
/* The length of the shortest buffer that holds it. */
int64_t sd_tensor_end(const sd_tensor *tensor);
/* The bytes to which element [0, ..., 0] is aligned, at most SD_BUFFER_ALIGN. */
int64_t sd_tensor_align(const sd_tensor *tensor);

/* Of an integer tensor with a range of either kind: its data lies in [least, limit). */
static inline int64_t sd_least_of(const sd_tensor *tensor) {
    return tensor->range ? 0 : (int64_t)tensor->least;
}

static inline int64_t sd_limit_of(const sd_tensor *tensor) {
    return tensor->range ? tensor->range : (int64_t)tensor->most;
}

sd_lines sd_tensor_lines(const sd_tensor *tensor, int axis);
/* Where line number `line`, of outer * inner, starts in the dense tensor. */
static inline int64_t sd_line_start(sd_lines lines, int64_t line) {
    return line / lines.inner * lines.length * lines.inner + line % lines.inner;
}

void sd_tensor_coordinates(const sd_tensor *tensor, int64_t flat, int64_t *coordinates);
/* Writes each element's place in the buffer, in row-major order. */
void sd_tensor_places(const sd_tensor *tensor, int64_t *places);

static inline int64_t sd_cdiv(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t sd_round_up(int64_t a, int64_t multiple) {
    return sd_cdiv(a, multiple) * multiple;
}

static inline int64_t sd_gcd(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
