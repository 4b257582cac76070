/* ggml's C API, loaded at run time. */
#ifndef SD_GGML_API_H
#define SD_GGML_API_H

#include "backends/targets/libraries/ggml/graph.h"
#include "ops/base/status.h"

#include <stddef.h>

/* How a struct ggml_tensor starts. Loading checks that it still does. */
typedef struct sd_ggml_tensor {
    int type;
    void *buffer;
    int64_t ne[SD_GGML_AXES];
    size_t nb[SD_GGML_AXES];
} sd_ggml_tensor;

typedef struct sd_ggml_context_params {
    size_t bytes;
    void *memory;
    bool no_alloc;
} sd_ggml_context_params;

/* Contexts, graphs, devices, backends and buffers are all void pointers here. */
/* clang-format off */
#define SD_GGML_FUNCTIONS(X) \
    X(void *, init, sd_ggml_context_params) \
    X(void, reset, void *) \
    X(sd_ggml_tensor *, new_tensor_4d, void *, int, int64_t, int64_t, int64_t, int64_t) \
    X(sd_ggml_tensor *, view_4d, void *, sd_ggml_tensor *, int64_t, int64_t, int64_t, int64_t, size_t, size_t, size_t, size_t) \
    X(size_t, nbytes, const sd_ggml_tensor *) \
    X(void *, new_graph_custom, void *, size_t, bool) \
    X(void, build_forward_expand, void *, sd_ggml_tensor *) \
    X(void, log_set, void (*)(int, const char *, void *), void *) \
    X(void *, set_abort_callback, void (*)(const char *)) \
    X(void, backend_load_all, void) \
    X(void, backend_load_all_from_path, const char *) \
    X(size_t, backend_dev_count, void) \
    X(void *, backend_dev_get, size_t) \
    X(const char *, backend_dev_name, void *) \
    X(int, backend_dev_type, void *) \
    X(void *, backend_dev_init, void *, const char *) \
    X(void, backend_free, void *) \
    X(void *, backend_dev_backend_reg, void *) \
    X(const char *, backend_reg_name, void *) \
    X(void *, backend_reg_get_proc_address, void *, const char *) \
    X(bool, backend_dev_supports_op, void *, const sd_ggml_tensor *) \
    X(void *, backend_dev_buffer_type, void *) \
    X(size_t, backend_buft_get_alignment, void *) \
    X(size_t, backend_buft_get_max_size, void *) \
    X(size_t, backend_buft_get_alloc_size, void *, const sd_ggml_tensor *) \
    X(void *, backend_buft_alloc_buffer, void *, size_t) \
    X(void, backend_buffer_free, void *) \
    X(void, backend_buffer_reset, void *) \
    X(void *, backend_buffer_get_base, void *) \
    X(int, backend_tensor_alloc, void *, sd_ggml_tensor *, void *) \
    X(int, backend_view_init, sd_ggml_tensor *) \
    X(void, backend_tensor_set, sd_ggml_tensor *, const void *, size_t, size_t) \
    X(void, backend_tensor_get, const sd_ggml_tensor *, void *, size_t, size_t) \
    X(int, backend_graph_compute, void *, void *)
/* clang-format on */

#define SD_GGML_DECLARE(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT */
typedef struct sd_ggml_api {
    SD_GGML_FUNCTIONS(SD_GGML_DECLARE)
} sd_ggml_api;
extern sd_ggml_api sd_ggml;

/* SD_UNAVAILABLE says how to get it. */
sd_status sd_ggml_load(sd_error *err);

/* Runs `work`, and returns NULL; or ends it at an assertion on this thread, and returns that. */
const char *sd_ggml_catch(void (*work)(void *), void *argument);

/* A graph's nodes as ggml's tensors, without memory. */
typedef struct sd_ggml_built {
    void *context;
    sd_ggml_tensor *tensor[SD_GGML_MOST_NODES];
    sd_ggml_tensor *base[SD_GGML_MOST_NODES]; /* what needs memory for it, or NULL */
} sd_ggml_built;

/* SD_SKIP if ggml refuses to make the graph. It ends the one before. */
sd_status sd_ggml_build(const sd_ggml_graph *graph, sd_ggml_built *built, sd_error *err);
bool sd_ggml_device_takes(void *device, const sd_ggml_graph *graph, const sd_ggml_built *built);

#endif
