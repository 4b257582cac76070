#include "backends/targets/libraries/ggml/run.h"

#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/loader.h"
#include "backends/targets/plugin/call.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { DEVICE_CPU = 0, THREADS = 2, SECONDS_TO_COMPILE = 300 };

int32_t sd_ggml_prepare(const strideck_call *call) {
    sd_ggml_device *d = call->user;
    if (d->backend) return STRIDECK_OK;
    if (!(d->backend = sd_ggml.backend_dev_init(d->device, NULL)))
        return strideck_answer(call, STRIDECK_SKIP, "the backend does not start");
    void *found = sd_ggml.backend_reg_get_proc_address(sd_ggml.backend_dev_backend_reg(d->device),
                                                       "ggml_backend_set_n_threads");
    void (*set_threads)(void *, int);
    memcpy(&set_threads, &found, sizeof found);
    if (found) set_threads(d->backend, THREADS);
    return STRIDECK_OK;
}

static void start_the_clock(int signal) {
    (void)signal;
    sd_loader_clock(true);
}

typedef struct computation {
    void *backend, *nodes;
    int status;
} computation;

static void compute(void *argument) {
    computation *c = argument;
    c->status = sd_ggml.backend_graph_compute(c->backend, c->nodes);
}

/* Vulkan's backend asserts while it records commands, which freeing it discards. A new backend
 * keeps the device and its shaders, for which a new worker would take seconds. Other backends may
 * assert on several threads, or of an error that lasts. */
static bool outlives_assertions(const sd_ggml_device *d) {
    return !strcmp(sd_ggml.backend_reg_name(sd_ggml.backend_dev_backend_reg(d->device)), "Vulkan");
}

/* A GPU's backend compiles each kernel when some shape first needs it, and does not say when. So
 * the time limit starts only after any compile would have ended. Returns an assertion, or NULL. */
static const char *compute_on(const sd_ggml_device *d, computation *c) {
    const bool compiles = sd_ggml.backend_dev_type(d->device) != DEVICE_CPU;
    const char *assertion = NULL;
    if (compiles) {
        sigaction(SIGALRM,
                  &(struct sigaction){.sa_handler = start_the_clock, .sa_flags = SA_RESTART}, NULL);
        sd_loader_clock(false);
        alarm(SECONDS_TO_COMPILE);
    }
    if (outlives_assertions(d))
        assertion = sd_ggml_catch(compute, c);
    else
        compute(c);
    if (compiles) {
        alarm(0);
        sd_loader_clock(true);
    }
    return assertion;
}

static int32_t run_graph(const strideck_call *call, const sd_ggml_graph *graph,
                         const sd_ggml_built *built) {
    sd_ggml_device *d = call->user;
    if (sd_ggml_prepare(call) != STRIDECK_OK) return STRIDECK_SKIP;
    if (!sd_ggml_upload(&d->memory, d->device, graph, built))
        return strideck_answer(call, STRIDECK_SKIP, "the backend has no buffer so large");
    computation c = {d->backend, sd_ggml.new_graph_custom(built->context,
                                                          (size_t)4 * SD_GGML_MOST_NODES, false)};
    sd_ggml.build_forward_expand(c.nodes, built->tensor[graph->result]);
    const char *assertion = compute_on(d, &c);
    if (assertion) {
        fprintf(stderr, "%s\n", assertion);
        sd_ggml.backend_free(d->backend);
        d->backend = NULL;
        return sd_abi_call_fail(call, SD_ABORTED, "Aborted by an assertion");
    }
    char why[128];
    if (c.status != 0) {
        snprintf(why, sizeof why, "ggml_backend_graph_compute returned %d", c.status);
        return strideck_answer(call, STRIDECK_ERROR, why);
    }
    const int overrun = sd_ggml_download(&d->memory, graph, built);
    if (overrun < 0) return STRIDECK_OK;
    const sd_ggml_node *node = &graph->node[overrun];
    snprintf(why, sizeof why, "it wrote past the end of %s%s",
             node->function ? "the result of ggml_" : "",
             node->function ? node->function : node->view.tensor->name);
    return sd_abi_call_fail(call, SD_OVERRAN, why);
}

int32_t sd_ggml_run(const strideck_call *call) {
    const sd_ggml_device *d = call->user;
    sd_ggml_graph graph;
    sd_ggml_built built;
    sd_error err;
    sd_ggml_graph_of(call, &graph);
    if (sd_ggml_build(&graph, &built, &err) != SD_OK)
        return strideck_answer(call, STRIDECK_SKIP, err.text);
    if (!sd_ggml_device_takes(d->device, &graph, &built))
        return strideck_answer(call, STRIDECK_SKIP, "the backend's supports_op refuses it");
    const strideck_tensor *out = sd_ggml_output(&graph);
    if (graph.written < 0 &&
        sd_ggml.nbytes(built.tensor[graph.result]) != (size_t)out->numel * (out->dtype.bits / 8))
        return strideck_answer(call, STRIDECK_ERROR,
                               "ggml's result has another size than the op's");
    return run_graph(call, &graph, &built);
}
