#include "backends/targets/libraries/ggml/graph.h"

#include "ops/base/text.h"

#include <stdarg.h>
#include <string.h>

sd_ggml_type sd_ggml_type_of(strideck_dtype dtype) {
    if (dtype.code == STRIDECK_BFLOAT) return (sd_ggml_type){"BF16", 30, 2, 1};
    if (dtype.code != STRIDECK_FLOAT) return (sd_ggml_type){"I32", 26, 4, 1};
    return dtype.bits == 16 ? (sd_ggml_type){"F16", 1, 2, 1} : (sd_ggml_type){"F32", 0, 4, 1};
}

/* An axis of length 1 gets the stride that ggml would give it, since some of its tests read that. */
static void settle(sd_ggml_view *view) {
    int64_t dense = view->type.bytes, reach = dense;
    view->is_whole = view->offset == 0;
    for (int axis = 0; axis < SD_GGML_AXES; axis++) {
        const int64_t count = view->ne[axis] / (axis ? 1 : view->type.block);
        if (count == 1) view->nb[axis] = reach;
        view->is_whole &= view->nb[axis] == dense;
        dense *= count;
        reach = SD_MAX(reach, view->nb[axis] * count);
    }
    view->is_whole &= dense == view->tensor->buffer_bytes;
}

int sd_ggml_operand(sd_ggml_graph *graph, int operand, const char *axes) {
    const strideck_tensor *tensor = graph->call->tensor[operand];
    const bool has_records = graph->quantised && operand == 0;
    const int rank = tensor->rank - has_records, item = tensor->dtype.bits / 8;
    sd_ggml_node *node = &graph->node[graph->count];
    *node = (sd_ggml_node){.view = {tensor, has_records ? *graph->quantised : sd_ggml_type_of(tensor->dtype),
                                    .offset = tensor->offset * item}};
    for (int axis = 0; axis < SD_GGML_AXES; axis++) {
        const int from = !axes ? rank - 1 - axis : axis < (int)strlen(axes) ? axes[axis] - '0' : -1;
        node->view.ne[axis] = (from < 0 ? 1 : tensor->shape[from]) * (axis ? 1 : node->view.type.block);
        node->view.nb[axis] = from < 0 ? 0 : tensor->stride[from] * item;
    }
    settle(&node->view);
    if (tensor->is_output) graph->written = graph->count;
    return graph->count++;
}

int sd_ggml_broadcast(sd_ggml_graph *graph, int operand) {
    const int node = sd_ggml_operand(graph, operand, NULL);
    sd_ggml_view *view = &graph->node[node].view;
    for (int axis = 0; axis < SD_GGML_AXES; axis++)
        if (view->nb[axis] == 0) view->ne[axis] = 1;
    settle(view);
    return node;
}

int sd_ggml_apply(sd_ggml_graph *graph, const char *function, const char *signature, ...) {
    sd_ggml_node *node = &graph->node[graph->count];
    *node = (sd_ggml_node){function, signature};
    va_list list;
    va_start(list, signature);
    signature += *signature == '-';
    for (int i = 0; signature[i]; i++) {
        if (signature[i] == 'f')
            node->argument[i].f = (float)va_arg(list, double);
        else
            node->argument[i].i = signature[i] == 'l' ? va_arg(list, int64_t) : va_arg(list, int);
    }
    va_end(list);
    return graph->count++;
}
