/* A plugin on host buffers: where a Metal or Vulkan one would upload them, this one loops.
 *   cc -shared -fPIC -Ibuild/include host.c -o host.so && strideck run host.so */
#include <strideck_plugin.h>

static int32_t add(const strideck_call *call) {
    const strideck_tensor *a = call->tensor[0], *b = call->tensor[1], *out = call->tensor[2];
    const float *left = a->buffer, *right = b->buffer;
    float *sum = out->buffer;
    for (int64_t i = 0; i < out->numel; i++)
        sum[strideck_place(out, i)] = left[strideck_place(a, i)] + right[strideck_place(b, i)];
    return STRIDECK_OK;
}

const strideck_plugin *strideck_plugin_v1(void) {
    static const strideck_target target = {
        .size = sizeof target,
        .memory = STRIDECK_HOST,
        .settings = "{\"op\": \"add\", \"dtypes\": [\"f32\"], \"in_place\": true}",
        .run = add,
        .flags = STRIDECK_SPARSE_BUFFERS};
    static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};
    return &plugin;
}
