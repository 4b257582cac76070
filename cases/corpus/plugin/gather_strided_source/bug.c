/* A gather whose kernel needs a contiguous source, with host code that does not see to it. */
#include <strideck_plugin.h>

enum { MOST_AXES = 8 };

/* The source as the kernel addresses it: row-major, from its first element. */
static void dense_strides(const strideck_tensor *x, int64_t *stride) {
    int64_t step = 1;
    for (int axis = x->rank - 1; axis >= 0; step *= x->shape[axis--]) stride[axis] = step;
}

static int32_t gather(const strideck_call *call) {
    const strideck_tensor *x = call->tensor[0], *index = call->tensor[1], *out = call->tensor[2];
    const int dim = (int)call->param[0];
    int64_t stride[MOST_AXES] = {0};
    dense_strides(x, stride);
    for (int axis = 0; axis < x->rank && x->numel > 0; axis++) {
        if (x->shape[axis] == 1 || x->stride[axis] == stride[axis]) continue;
#if defined(FIXED)
        stride[axis] = x->stride[axis];
#elif defined(REFUSES)
        return strideck_answer(call, STRIDECK_DECLINED, "gather requires a contiguous source");
#endif
    }
    const float *source = strideck_data(x);
    const int64_t *picks = strideck_data(index);
    float *result = strideck_data(out);
    for (int64_t i = 0; i < out->numel; i++) {
        int64_t place = 0, rest = i;
        for (int axis = out->rank - 1; axis >= 0; rest /= out->shape[axis--])
            place += (axis == dim ? picks[i] : rest % out->shape[axis]) * stride[axis];
        result[i] = source[place];
    }
    return STRIDECK_OK;
}

const strideck_plugin *strideck_plugin_v1(void) {
    static const strideck_target target = {
        sizeof target, STRIDECK_HOST,
        "{\"name\": \"gather\", \"op\": \"gather\","
        " \"requires\": [\"index.contiguous\", \"out.contiguous\"]}",
        gather, .flags = STRIDECK_SPARSE_BUFFERS};
    static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};
    return &plugin;
}
