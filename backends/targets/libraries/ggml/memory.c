#include "backends/targets/libraries/ggml/memory.h"

#include "ops/core/tensor.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 512, GUARD_BYTE = 0xfb, TYPE_I8 = 24, SMALLEST_BUFFER = 1 << 20 };

/* A backend may repack quantised blocks as it takes them, so they travel as their own type. */
static bool travels_alone(const sd_ggml_graph *graph, int n) {
    return !graph->node[n].function && graph->node[n].view.type.block > 1;
}

/* An input's whole buffer goes both ways, so that a write into it shows. A result that ggml
 * allocates starts as the output did, so that an element that it leaves out shows. */
static void *host_side(const sd_ggml_graph *graph, int n) {
    if (n == graph->result && graph->written < 0) return strideck_data(sd_ggml_output(graph));
    return graph->node[n].function ? NULL : graph->node[n].view.tensor->buffer;
}

static void lay_out(sd_ggml_memory *m, void *kind, const sd_ggml_graph *graph,
                    const sd_ggml_built *built) {
    const int64_t align = (int64_t)sd_ggml.backend_buft_get_alignment(kind);
    m->image_start = m->end = 0;
    for (int alone = 1; alone >= 0; alone--)
        for (int n = 0; n < graph->count; n++) {
            if (!built->base[n] || travels_alone(graph, n) != alone) continue;
            m->start[n] = m->end;
            m->guard[n] =
                m->start[n] + (int64_t)sd_ggml.backend_buft_get_alloc_size(kind, built->base[n]);
            m->end = sd_round_up(m->guard[n] + GUARD_BYTES, align);
            if (alone) m->image_start = m->end;
        }
}

static bool make_room(sd_ggml_memory *m, void *kind) {
    if (m->buffer && m->end <= m->room) {
        sd_ggml.backend_buffer_reset(m->buffer);
        return true;
    }
    if (m->buffer) sd_ggml.backend_buffer_free(m->buffer);
    m->buffer = NULL;
    m->room = SD_MAX(m->end, SMALLEST_BUFFER);
    free(m->image);
    m->image =
        (size_t)m->end <= sd_ggml.backend_buft_get_max_size(kind) ? malloc((size_t)m->room) : NULL;
    if (m->image) m->buffer = sd_ggml.backend_buft_alloc_buffer(kind, (size_t)m->room);
    return m->buffer != NULL;
}

bool sd_ggml_upload(sd_ggml_memory *memory, void *device, const sd_ggml_graph *graph,
                    const sd_ggml_built *built) {
    void *kind = sd_ggml.backend_dev_buffer_type(device);
    lay_out(memory, kind, graph, built);
    if (!make_room(memory, kind)) return false;
    char *base = sd_ggml.backend_buffer_get_base(memory->buffer);
    const int64_t first = memory->image_start, length = memory->end - first;
    memset(memory->image + first, GUARD_BYTE, (size_t)length);
    for (int n = 0; n < graph->count; n++) {
        sd_ggml_tensor *tensor = built->base[n];
        if (tensor) sd_ggml.backend_tensor_alloc(memory->buffer, tensor, base + memory->start[n]);
        if (built->tensor[n] && built->tensor[n] != tensor)
            sd_ggml.backend_view_init(built->tensor[n]);
        const void *host = host_side(graph, n);
        if (travels_alone(graph, n))
            sd_ggml.backend_tensor_set(tensor, host, 0, sd_ggml.nbytes(tensor));
        else if (host)
            memcpy(memory->image + memory->start[n], host, sd_ggml.nbytes(tensor));
    }
    memory->all = sd_ggml.new_tensor_4d(built->context, TYPE_I8, length, 1, 1, 1);
    sd_ggml.backend_tensor_alloc(memory->buffer, memory->all, base + first);
    sd_ggml.backend_tensor_set(memory->all, memory->image + first, 0, (size_t)length);
    return true;
}

static bool is_intact(const char *guard) {
    return (uint8_t)guard[0] == GUARD_BYTE && !memcmp(guard, guard + 1, GUARD_BYTES - 1);
}

int sd_ggml_download(sd_ggml_memory *memory, const sd_ggml_graph *graph,
                     const sd_ggml_built *built) {
    int overrun = -1;
    sd_ggml.backend_tensor_get(memory->all, memory->image + memory->image_start, 0,
                               sd_ggml.nbytes(memory->all));
    for (int n = graph->count - 1; n >= 0; n--) {
        const sd_ggml_tensor *tensor = built->base[n];
        void *host = host_side(graph, n);
        if (travels_alone(graph, n)) {
            sd_ggml.backend_tensor_get(tensor, host, 0, sd_ggml.nbytes(tensor));
        } else if (tensor) {
            if (host) memcpy(host, memory->image + memory->start[n], sd_ggml.nbytes(tensor));
            if (!is_intact(memory->image + memory->guard[n])) overrun = n;
        }
    }
    return overrun;
}
