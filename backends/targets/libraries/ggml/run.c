#include "backends/targets/libraries/ggml/run.h"

#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/loader.h"

#include <stdio.h>
#include <unistd.h>

enum { GUARD_BYTES = 512, GUARD_BYTE = 0xfb, TYPE_I8 = 24, THREADS = 2 };
enum { SMALLEST_BUFFER = 1 << 20, SECONDS_TO_COMPILE = 300 };

int32_t sd_ggml_prepare(const strideck_call *call) {
    sd_ggml_device *d = ((sd_ggml_target *)call->user)->device;
    if (d->backend) return STRIDECK_OK;
    if (!(d->backend = sd_ggml.backend_dev_init(d->device, NULL)))
        return strideck_answer(call, STRIDECK_SKIP, "the backend does not start");
    void *found = sd_ggml.backend_reg_get_proc_address(sd_ggml.backend_dev_backend_reg(d->device), "ggml_backend_set_n_threads");
    void (*set_threads)(void *, int);
    memcpy(&set_threads, &found, sizeof found);
    if (found) set_threads(d->backend, THREADS);
    return STRIDECK_OK;
}

static bool make_room(sd_ggml_device *d, void *kind, size_t bytes) {
    if (d->buffer && bytes <= d->buffer_bytes) {
        sd_ggml.backend_buffer_reset(d->buffer);
        return true;
    }
    if (d->buffer) sd_ggml.backend_buffer_free(d->buffer);
    d->buffer_bytes = SD_MAX(bytes, SMALLEST_BUFFER);
    d->buffer = bytes <= sd_ggml.backend_buft_get_max_size(kind) ? sd_ggml.backend_buft_alloc_buffer(kind, d->buffer_bytes) : NULL;
    return d->buffer != NULL;
}

/* Gives each tensor its memory, with `*guard` right after that of node `guarded`. */
static bool allocate(sd_ggml_device *d, const sd_ggml_graph *graph, const sd_ggml_built *built,
                     int guarded, sd_ggml_tensor **guard) {
    void *kind = sd_ggml.backend_dev_buffer_type(d->device);
    const int64_t align = (int64_t)sd_ggml.backend_buft_get_alignment(kind);
    int64_t start[SD_GGML_MOST_NODES] = {0}, end = 0, guard_start = 0;
    for (int n = 0; n < graph->count; n++) {
        if (!built->base[n]) continue;
        start[n] = sd_round_up(end, align);
        end = start[n] + (int64_t)sd_ggml.backend_buft_get_alloc_size(kind, built->base[n]);
        if (n == guarded) guard_start = end;
        end += GUARD_BYTES;
    }
    if (!make_room(d, kind, (size_t)end)) return false;
    char *memory = sd_ggml.backend_buffer_get_base(d->buffer);
    for (int n = 0; n < graph->count; n++) {
        if (built->base[n]) sd_ggml.backend_tensor_alloc(d->buffer, built->base[n], memory + start[n]);
        if (built->tensor[n] && built->tensor[n] != built->base[n]) sd_ggml.backend_view_init(built->tensor[n]);
    }
    *guard = sd_ggml.new_tensor_4d(built->context, TYPE_I8, GUARD_BYTES, 1, 1, 1);
    sd_ggml.backend_tensor_alloc(d->buffer, *guard, memory + guard_start);
    return true;
}

/* An input's whole buffer goes both ways, so that a write into it shows. A result that ggml
 * allocates starts as the output did, so that an element that it leaves out shows. */
static void transfer(const sd_ggml_graph *graph, const sd_ggml_built *built, bool uploads) {
    for (int n = 0; n < graph->count; n++) {
        const bool is_result = n == graph->result && graph->written < 0;
        if (graph->node[n].function && !is_result) continue;
        void *host = is_result ? strideck_data(sd_ggml_output(graph)) : graph->node[n].view.tensor->buffer;
        if (uploads)
            sd_ggml.backend_tensor_set(built->base[n], host, 0, sd_ggml.nbytes(built->base[n]));
        else
            sd_ggml.backend_tensor_get(built->base[n], host, 0, sd_ggml.nbytes(built->base[n]));
    }
}

/* A backend may compile its kernels in their first call. */
static int compute(sd_ggml_target *target, const sd_ggml_graph *graph, const sd_ggml_built *built) {
    void *nodes = sd_ggml.new_graph_custom(built->context, (size_t)4 * SD_GGML_MOST_NODES, false);
    sd_ggml.build_forward_expand(nodes, built->tensor[graph->result]);
    if (!target->has_run) {
        sd_loader_clock(false);
        alarm(SECONDS_TO_COMPILE);
    }
    const int status = sd_ggml.backend_graph_compute(target->device->backend, nodes);
    if (!target->has_run) {
        alarm(0);
        sd_loader_clock(true);
    }
    target->has_run = true;
    return status;
}

int32_t sd_ggml_run(const strideck_call *call) {
    sd_ggml_target *target = call->user;
    sd_ggml_graph graph;
    sd_ggml_built built;
    sd_ggml_tensor *guard;
    sd_error err;
    sd_ggml_graph_of(call, &graph);
    if (sd_ggml_build(&graph, target->device->device, &built, &err) != SD_OK)
        return strideck_answer(call, STRIDECK_SKIP, err.text);
    const strideck_tensor *out = sd_ggml_output(&graph);
    if (graph.written < 0 && sd_ggml.nbytes(built.tensor[graph.result]) != (size_t)out->numel * (out->dtype.bits / 8))
        return strideck_answer(call, STRIDECK_ERROR, "ggml's result has another size than the op's");
    if (!allocate(target->device, &graph, &built, graph.written < 0 ? graph.result : graph.written, &guard))
        return strideck_answer(call, STRIDECK_SKIP, "the backend has no buffer so large");

    uint8_t before[GUARD_BYTES], after[GUARD_BYTES];
    sd_ggml.backend_tensor_set(guard, memset(before, GUARD_BYTE, sizeof before), 0, sizeof before);
    transfer(&graph, &built, true);
    const int status = compute(target, &graph, &built);
    if (status != 0) {
        snprintf(call->message, call->message_bytes, "ggml_backend_graph_compute returned %d", status);
        return STRIDECK_ERROR;
    }
    transfer(&graph, &built, false);
    sd_ggml.backend_tensor_get(guard, after, 0, sizeof after);
    if (memcmp(before, after, sizeof after) == 0) return STRIDECK_OK;
    return strideck_answer(call, STRIDECK_ERROR, "it wrote past the end of its result");
}
