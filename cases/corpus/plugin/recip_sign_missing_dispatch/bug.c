/* Unary ops whose host code picks a kernel from one table for dense inputs and another for strided
 * ones. The second table lacks two entries. */
#include <stdbool.h>
#include <strideck_plugin.h>
#include <string.h>

typedef struct kernel {
    const char *op;
    float (*apply)(float);
} kernel;

static float neg(float x) {
    return -x;
}

static float recip(float x) {
    return 1 / x;
}

static float sign(float x) {
    return (float)((x > 0) - (x < 0));
}

static const kernel dense_kernels[] = {{"neg", neg}, {"recip", recip}, {"sign", sign}, {0}};
#ifdef FIXED
static const kernel strided_kernels[] = {{"neg", neg}, {"recip", recip}, {"sign", sign}, {0}};
#else
static const kernel strided_kernels[] = {{"neg", neg}, {0}};
#endif

static bool is_contiguous(const strideck_tensor *x) {
    int64_t step = 1;
    for (int axis = x->rank - 1; axis >= 0 && x->numel > 0; step *= x->shape[axis--])
        if (x->shape[axis] > 1 && x->stride[axis] != step) return false;
    return true;
}

static int32_t dispatch(const strideck_call *call) {
    const strideck_tensor *x = call->tensor[0], *out = call->tensor[1];
    const kernel *chosen = is_contiguous(x) ? dense_kernels : strided_kernels;
    while (chosen->op && strcmp(chosen->op, call->op) != 0) chosen++;
    if (!chosen->op)
        return strideck_answer(call, STRIDECK_DECLINED, "strided unary op not implemented");
    float *result = strideck_data(out);
    for (int64_t i = 0; i < out->numel; i++)
        result[i] = chosen->apply(((const float *)x->buffer)[strideck_place(x, i)]);
    return STRIDECK_OK;
}

#define TARGET(op)                                                                                 \
    {                                                                                              \
        sizeof(strideck_target), STRIDECK_HOST,                                                    \
            "{\"name\": \"unary\", \"op\": \"" op "\", \"requires\": [\"out.contiguous\"]}",       \
            dispatch, .flags = STRIDECK_SPARSE_BUFFERS                                             \
    }

const strideck_plugin *strideck_plugin_v1(void) {
    static const strideck_target targets[] = {TARGET("neg"), TARGET("recip"), TARGET("sign")};
    static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 3, targets};
    return &plugin;
}
