/* strideck's plugin ABI. A plugin is a shared library that exports strideck_plugin_v1, and needs
 * nothing of strideck but this header.
 *
 * Within ABI 1 fields are only ever appended. Each struct starts with its size as its writer
 * compiled it, so check `size` before reading a field that is newer than the strideck you allow. */
#ifndef STRIDECK_PLUGIN_H
#define STRIDECK_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STRIDECK_ABI 1

/* Where a target wants its tensors. The values are those of DLPack's DLDeviceType. */
enum { STRIDECK_HOST = 1, STRIDECK_CUDA = 2, STRIDECK_OPENCL = 4 };

/* The values of DLPack's DLDataTypeCode. */
enum {
    STRIDECK_INT = 0,
    STRIDECK_UINT = 1,
    STRIDECK_FLOAT = 2,
    STRIDECK_BFLOAT = 4,
    STRIDECK_BOOL = 6,
    STRIDECK_F8E4M3 = 10,
    STRIDECK_F8E5M2 = 12
};

/* What `run` and `prepare` answer. With any but the first, say why in the call's `message`. */
enum {
    STRIDECK_OK = 0,
    STRIDECK_DECLINED = 1, /* the code under test does not support this call */
    STRIDECK_ERROR = 2,    /* it tried and failed: a finding */
    STRIDECK_SKIP = 3      /* the call cannot be put to it at all, or memory ran out */
};

/* A host target that touches only its tensors' elements can take `wide` cases, whose buffers are
 * mostly address space. One that uploads whole buffers cannot, and leaves this flag out. */
enum { STRIDECK_SPARSE_BUFFERS = 1 };

/* Laid out as DLPack's DLDataType. */
typedef struct strideck_dtype {
    uint8_t code, bits;
    uint16_t lanes;
} strideck_dtype;

/* Element [i, j] is number offset + i * stride[0] + j * stride[1] of the buffer. */
typedef struct strideck_tensor {
    uint32_t size;
    int32_t rank;
    const char *name;
    void *buffer; /* a host pointer, a CUDA device pointer or a cl_mem; NULL in `prepare` */
    int64_t buffer_bytes;
    int64_t offset, numel;
    const int64_t *shape;
    const int64_t *stride; /* in elements; may be 0 or negative */
    strideck_dtype dtype;
    uint32_t is_output;
} strideck_tensor;

/* All of it is borrowed until the function returns. */
typedef struct strideck_call {
    uint32_t size;
    int32_t tensor_count, param_count, size_count;
    const char *op;
    /* Both are in the order of `strideck list ops`, inputs before outputs. In an in-place case two
     * tensors have the same buffer. An optional input that is left out is NULL. */
    const strideck_tensor *const *tensor;
    const double *param;
    const char *const *param_name;
    const int64_t *sizes; /* the list parameter, for an op that has one */
    void *context;        /* a CUcontext (the primary one, and current), a cl_context, or NULL */
    void *queue;          /* a cudaStream_t or a cl_command_queue; work on it may be left queued */
    void *user;           /* the target's own */
    char *message;
    uint64_t message_bytes;
    /* For each parameter, its string, or NULL if it is not one. In `param` a string is its place
     * among the parameter's values, a boolean is 0 or 1, and null is NaN. */
    const char *const *param_text;
} strideck_call;

typedef struct strideck_target {
    uint32_t size;
    uint32_t memory; /* STRIDECK_HOST, STRIDECK_CUDA or STRIDECK_OPENCL */
    /* A JSON object with a spec's keys: "op", and any of "name", "dtypes", "requires" and so on. */
    const char *settings;
    int32_t (*run)(const strideck_call *call);
    /* Optional, and called before each `run`. It is not timed, so compile kernels here. */
    int32_t (*prepare)(const strideck_call *call);
    void *user;
    uint64_t flags;
} strideck_target;

typedef struct strideck_plugin {
    uint32_t size;
    uint32_t abi; /* STRIDECK_ABI */
    uint64_t target_count;
    const strideck_target *targets; /* an array; its first `size` gives the distance between them */
} strideck_plugin;

/* What it returns must last as long as the process. Each worker process calls it again. */
__attribute__((visibility("default"))) const strideck_plugin *strideck_plugin_v1(void);

/* The address of element [0, ..., 0] of a host or CUDA tensor. */
static inline void *strideck_data(const strideck_tensor *tensor) {
    return (char *)tensor->buffer + tensor->offset * (tensor->dtype.bits / 8);
}

/* Where in its buffer element number `flat`, counted in row-major order, lies. */
static inline int64_t strideck_place(const strideck_tensor *tensor, int64_t flat) {
    int64_t place = tensor->offset;
    for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
        place += flat % tensor->shape[axis] * tensor->stride[axis];
        flat /= tensor->shape[axis];
    }
    return place;
}

/* Sets the call's message, and returns `answer`. */
static inline int32_t strideck_answer(const strideck_call *call, int32_t answer, const char *why) {
    uint64_t length = 0;
    for (; why[length] && length + 1 < call->message_bytes; length++)
        call->message[length] = why[length];
    call->message[length] = '\0';
    return answer;
}

#ifdef __cplusplus
}
#endif

#endif
