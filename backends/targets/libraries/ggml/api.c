#include "backends/targets/libraries/ggml/api.h"

#include "backends/devices/device.h"
#include "ops/base/file.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_BYTES = 1 << 18, LOG_ERROR = 4 };

sd_ggml_api sd_ggml;
static void *library, *context;

static _Thread_local jmp_buf *catcher;
static _Thread_local char assertion[256];

static void on_abort(const char *message) {
    const char *colon = strchr(message, ':'),
               *slash = colon ? memrchr(message, '/', (size_t)(colon - message)) : NULL;
    sd_copy_text(assertion, sizeof assertion, slash ? slash + 1 : message);
    if (catcher) longjmp(*catcher, 1);
    /* Each of its threads may come here. */
    static atomic_flag has_spoken = ATOMIC_FLAG_INIT;
    flockfile(stderr);
    if (!atomic_flag_test_and_set(&has_spoken)) fprintf(stderr, "%s\n", assertion);
    funlockfile(stderr);
}

const char *sd_ggml_catch(void (*work)(void *), void *argument) {
    static _Thread_local jmp_buf caught;
    if (setjmp(caught)) {
        catcher = NULL;
        return assertion;
    }
    catcher = &caught;
    work(argument);
    catcher = NULL;
    return NULL;
}

static void on_log(int level, const char *text, void *user) {
    (void)user;
    if (level == LOG_ERROR) fputs(text, stderr);
}

static sd_status open_library(sd_error *err) {
    const char *chosen = getenv("STRIDECK_GGML");
    /* Its idle threads would spin, on cores that other workers need. */
    setenv("OMP_WAIT_POLICY", "passive", false);
    setenv("GGML_NO_BACKTRACE", "1", false);
    if (chosen && *chosen)
        library = dlopen(chosen, RTLD_NOW);
    else if (!(library = dlopen("libggml.so.0", RTLD_NOW)))
        library = dlopen("libggml.so", RTLD_NOW);
    if (library) return SD_OK;
    return sd_fail(err, SD_UNAVAILABLE,
                   "%s. Install ggml or llama.cpp as shared libraries, and if need be set "
                   "STRIDECK_GGML to the path of libggml.so",
                   dlerror());
}

/* Backends may be built in, or be modules beside the library or in a folder that it knows. */
static void load_backends(void) {
    Dl_info info;
    if (sd_ggml.backend_dev_count() == 0 &&
        dladdr(dlsym(library, "ggml_backend_load_all"), &info)) {
        char *folder = sd_path_folder(info.dli_fname);
        sd_ggml.backend_load_all_from_path(folder);
        free(folder);
    }
    if (sd_ggml.backend_dev_count() == 0) sd_ggml.backend_load_all();
}

sd_status sd_ggml_load(sd_error *err) {
#define NAME(result, name, ...) "ggml_" #name,
    static const char *const names[] = {SD_GGML_FUNCTIONS(NAME)};
    if (context) return SD_OK;
    SD_TRY(open_library(err));
    const char *missing = sd_load_symbols(library, names, SD_COUNT(names), &sd_ggml);
    if (missing) return sd_fail(err, SD_UNAVAILABLE, "this ggml lacks %s: update it", missing);
    sd_ggml.set_abort_callback(on_abort);
    sd_ggml.log_set(on_log, NULL);
    void *made = sd_ggml.init((sd_ggml_context_params){CONTEXT_BYTES, NULL, true});
    const sd_ggml_tensor *probe = made ? sd_ggml.new_tensor_4d(made, 1, 3, 5, 7, 11) : NULL;
    if (!probe || probe->type != 1 || probe->ne[3] != 11 || probe->nb[0] != 2 || probe->nb[1] != 6)
        return sd_fail(err, SD_UNAVAILABLE,
                       "this ggml lays out its tensors in a way that strideck does not know");
    context = made;
    load_backends();
    return sd_ggml.backend_dev_count()
               ? SD_OK
               : sd_fail(err, SD_UNAVAILABLE, "ggml found none of its backends");
}

typedef sd_ggml_tensor *tensor;

/* clang-format off */
static tensor call_function(void (*function)(void), const sd_ggml_node *node, const tensor *made) {
#define T(n) (node->argument[n].i < 0 ? NULL : made[node->argument[n].i])
#define I(n) ((int)node->argument[n].i)
#define L(n) (node->argument[n].i)
#define F(n) (node->argument[n].f)
#define TYPES(...) (void *, __VA_ARGS__)
#define CALL(letters, types, ...) if (strcmp(node->signature, letters) == 0) return ((tensor (*) TYPES types)function)(context, __VA_ARGS__)
    CALL("t", (tensor), T(0));
    CALL("tt", (tensor, tensor), T(0), T(1));
    CALL("ttt", (tensor, tensor, tensor), T(0), T(1), T(2));
    CALL("ti", (tensor, int), T(0), I(1));
    CALL("tf", (tensor, float), T(0), F(1));
    CALL("tff", (tensor, float, float), T(0), F(1), F(2));
    CALL("tif", (tensor, int, float), T(0), I(1), F(2));
    CALL("tti", (tensor, tensor, int), T(0), T(1), I(2));
    CALL("ttf", (tensor, tensor, float), T(0), T(1), F(2));
    CALL("ttff", (tensor, tensor, float, float), T(0), T(1), F(2), F(3));
    CALL("fff", (float, float, float), F(0), F(1), F(2));
    CALL("illll", (int, int64_t, int64_t, int64_t, int64_t), I(0), L(1), L(2), L(3), L(4));
    CALL("tiiii", (tensor, int, int, int, int), T(0), I(1), I(2), I(3), I(4));
    CALL("tiiiiiiii", (tensor, int, int, int, int, int, int, int, int), T(0), I(1), I(2), I(3), I(4), I(5), I(6), I(7), I(8));
    CALL("tiiiiiff", (tensor, int, int, int, int, int, float, float), T(0), I(1), I(2), I(3), I(4), I(5), F(6), F(7));
    CALL("ttiiiiiff", (tensor, tensor, int, int, int, int, int, float, float), T(0), T(1), I(2), I(3), I(4), I(5), I(6), F(7), F(8));
    CALL("ttiiiiii", (tensor, tensor, int, int, int, int, int, int), T(0), T(1), I(2), I(3), I(4), I(5), I(6), I(7));
    CALL("ttiiiiiibi", (tensor, tensor, int, int, int, int, int, int, bool, int), T(0), T(1), I(2), I(3), I(4), I(5), I(6), I(7), I(8), I(9));
    CALL("ttttfff", (tensor, tensor, tensor, tensor, float, float, float), T(0), T(1), T(2), T(3), F(4), F(5), F(6));
    if (strcmp(node->signature, "-ti") == 0) ((void (*)(tensor, int))function)(T(0), I(1));
    return NULL;
}
/* clang-format on */

static void make_operand(const sd_ggml_view *view, tensor *made, tensor *base) {
    const int64_t *ne = view->ne, *nb = view->nb;
    if (view->is_whole) {
        *made = *base =
            sd_ggml.new_tensor_4d(context, view->type.number, ne[0], ne[1], ne[2], ne[3]);
        return;
    }
    *base = sd_ggml.new_tensor_4d(context, view->type.number,
                                  view->tensor->buffer_bytes / view->type.bytes * view->type.block,
                                  1, 1, 1);
    *made = sd_ggml.view_4d(context, *base, ne[0], ne[1], ne[2], ne[3], (size_t)nb[1],
                            (size_t)nb[2], (size_t)nb[3], (size_t)view->offset);
    (*made)->nb[0] = (size_t)nb[0]; /* as ggml_permute would leave it */
}

static sd_status make_nodes(const sd_ggml_graph *graph, sd_ggml_built *built, sd_error *err) {
    static const char *const give_views[] = {"cpy", "clamp", "permute"};
    for (int n = 0; n < graph->count; n++) {
        const sd_ggml_node *node = &graph->node[n];
        if (!node->function) {
            make_operand(&node->view, &built->tensor[n], &built->base[n]);
            continue;
        }
        char name[64];
        void (*function)(void);
        snprintf(name, sizeof name, "ggml_%s", node->function);
        if (sd_load_symbols(library, (const char *[]){name}, 1, (void *)&function))
            return sd_fail(err, SD_SKIP, "this ggml lacks %s", name);
        built->tensor[n] = call_function(function, node, built->tensor);
        if (sd_name_index(node->function, give_views, SD_COUNT(give_views)) < 0)
            built->base[n] = built->tensor[n];
    }
    return SD_OK;
}

typedef struct building {
    const sd_ggml_graph *graph;
    sd_ggml_built *built;
    sd_error *err;
    sd_status status;
} building;

static void build(void *argument) {
    building *b = argument;
    b->status = make_nodes(b->graph, b->built, b->err);
}

sd_status sd_ggml_build(const sd_ggml_graph *graph, sd_ggml_built *built, sd_error *err) {
    sd_ggml.reset(context);
    *built = (sd_ggml_built){context};
    building b = {graph, built, err};
    /* An assertion here is how ggml refuses an argument. */
    const char *refusal = sd_ggml_catch(build, &b);
    return refusal ? sd_fail(err, SD_SKIP, "ggml makes no such graph: %s", refusal) : b.status;
}

bool sd_ggml_device_takes(void *device, const sd_ggml_graph *graph, const sd_ggml_built *built) {
    for (int n = 0; n < graph->count; n++)
        if (graph->node[n].function && built->tensor[n] &&
            !sd_ggml.backend_dev_supports_op(device, built->tensor[n]))
            return false;
    return true;
}
