#include <ggml-backend.h>
#include <ggml.h>

static ggml_backend_t start_backend(const char *name) {
    if (ggml_backend_dev_count() == 0) ggml_backend_load_all();
    ggml_backend_t backend = ggml_backend_init_by_name(name, NULL);
    if (!backend) printf("cannot run: ggml has no device %s\n", name), exit(2);
    return backend;
}

enum { GUARD_BYTES = 512, GUARD_BYTE = 0xfb };
static struct { struct ggml_tensor *tensor, *guard; } guarded[32];
static int guarded_count;

/* As ggml_backend_alloc_ctx_tensors, with a guard right after each tensor. */
static void allocate(struct ggml_context *ctx, ggml_backend_t backend) {
    ggml_backend_buffer_type_t type = ggml_backend_get_default_buffer_type(backend);
    size_t start[32], end = 0;
    for (struct ggml_tensor *t = ggml_get_first_tensor(ctx); t; t = ggml_get_next_tensor(ctx, t)) {
        if (t->view_src) continue;
        start[guarded_count] = end;
        guarded[guarded_count++].tensor = t;
        end = GGML_PAD(end + ggml_backend_buft_get_alloc_size(type, t) + GUARD_BYTES,
                       ggml_backend_buft_get_alignment(type));
    }
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, end);
    if (!buffer) puts("cannot run: no memory"), exit(2);
    unsigned char bytes[GUARD_BYTES];
    memset(bytes, GUARD_BYTE, sizeof bytes);
    for (int i = 0; i < guarded_count; i++) {
        char *at = (char *)ggml_backend_buffer_get_base(buffer) + start[i];
        ggml_backend_tensor_alloc(buffer, guarded[i].tensor, at);
        guarded[i].guard = ggml_new_tensor_1d(ctx, GGML_TYPE_I8, GUARD_BYTES);
        ggml_backend_tensor_alloc(buffer, guarded[i].guard,
                                  at + ggml_backend_buft_get_alloc_size(type, guarded[i].tensor));
        ggml_backend_tensor_set(guarded[i].guard, bytes, 0, sizeof bytes);
    }
    for (struct ggml_tensor *t = ggml_get_first_tensor(ctx); t; t = ggml_get_next_tensor(ctx, t))
        if (t->view_src) ggml_backend_view_init(t);
}

static void compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
    if (ggml_backend_graph_compute(backend, graph)) puts("FAIL: an error"), exit(1);
    for (int i = 0; i < guarded_count; i++) {
        unsigned char bytes[GUARD_BYTES];
        ggml_backend_tensor_get(guarded[i].guard, bytes, 0, sizeof bytes);
        for (int at = 0; at < GUARD_BYTES; at++)
            if (bytes[at] != GUARD_BYTE)
                printf("FAIL: it wrote past the end of a tensor of op %s\n",
                       ggml_op_desc(guarded[i].tensor)),
                    exit(1);
    }
}

/* Exits 0 if the backend says that it cannot run the graph: that is a fix too. */
static struct ggml_cgraph *graph_of(struct ggml_context *ctx, ggml_backend_t backend,
                                    struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
        if (!ggml_backend_supports_op(backend, ggml_graph_node(graph, i)))
            puts("PASS: supports_op refuses it"), exit(0);
    allocate(ctx, backend);
    return graph;
}

#define UPLOAD(tensor, host) ggml_backend_tensor_set(tensor, host, 0, ggml_nbytes(tensor))
#define DOWNLOAD(tensor, host) ggml_backend_tensor_get(tensor, host, 0, ggml_nbytes(tensor))
