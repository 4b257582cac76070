#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

static ggml_backend_t start_backend(const char *name) {
    if (ggml_backend_dev_count() == 0) ggml_backend_load_all();
    ggml_backend_t backend = ggml_backend_init_by_name(name, NULL);
    if (!backend) printf("cannot run: ggml has no device %s\n", name), exit(2);
    return backend;
}

/* Exits 0 if the backend says that it cannot run the graph: that is a fix too. */
static struct ggml_cgraph *graph_of(struct ggml_context *ctx, ggml_backend_t backend, struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
        if (!ggml_backend_supports_op(backend, ggml_graph_node(graph, i))) puts("PASS: supports_op refuses it"), exit(0);
    if (!ggml_backend_alloc_ctx_tensors(ctx, backend)) puts("cannot run: no memory"), exit(2);
    return graph;
}

#define UPLOAD(tensor, host) ggml_backend_tensor_set(tensor, host, 0, ggml_nbytes(tensor))
#define DOWNLOAD(tensor, host) ggml_backend_tensor_get(tensor, host, 0, ggml_nbytes(tensor))
