/* Plugins as targets. */
#include "backends/compile/c_reference.h"
#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"
#include "backends/targets/plugin/cl_buffers.h"
#include "backends/targets/plugin/repro.h"
#include "ops/base/file.h"
#include "ops/base/skip_reasons.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { MOST_TARGETS = 1 << 16 };

typedef struct plugin_target {
    sd_target base;
    strideck_target offered; /* zeroed outside a worker */
} plugin_target;

/* The one that this process loaded last, whose targets are being made. */
static const strideck_plugin *loaded;

static sd_status prepare(sd_target *target, sd_device *device, const sd_call *call,
                         bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err) {
    (void)unoptimised, (void)plan;
    const strideck_target *offered = &((const plugin_target *)target)->offered;
    if (!offered->prepare) return SD_OK;
    sd_abi_call abi;
    sd_abi_call_fill(&abi, device, call, NULL);
    abi.call.user = offered->user;
    return sd_abi_call_answer(&abi, device, offered->prepare(&abi.call), answer, err);
}

static bool has_sparse_buffer(const sd_invocation *invocation) {
    for (int o = 0; o < sd_operand_count(invocation->call->op); o++)
        if (invocation->operand[o].buffer && invocation->operand[o].buffer->backed_count > 0)
            return true;
    return false;
}

static sd_status run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                     sd_answer *answer, sd_error *err) {
    const strideck_target *offered = &((const plugin_target *)target)->offered;
    if (offered->memory == STRIDECK_HOST && !(offered->flags & STRIDECK_SPARSE_BUFFERS) &&
        has_sparse_buffer(invocation))
        return sd_fail(err, SD_SKIP, SD_SKIP_WHOLE_UPLOAD ": see STRIDECK_SPARSE_BUFFERS");
    sd_abi_call abi;
    sd_abi_call_fill(&abi, device, invocation->call, invocation);
    abi.call.user = offered->user;
    if (offered->memory == STRIDECK_OPENCL)
        return sd_run_with_cl_buffers(offered->run, &abi, device, invocation, answer, err);
    return sd_abi_call_answer(&abi, device, offered->run(&abi.call), answer, err);
}

static const sd_target_kind plugin_kind = {
    .prepare = prepare, .run = run, .repro = sd_plugin_repro};

/* Fields that the plugin's header did not have yet are zero. */
static strideck_target target_at(const strideck_plugin *plugin, uint64_t index) {
    const size_t size = plugin->targets->size;
    strideck_target target = {0};
    memcpy(&target, (const char *)plugin->targets + index * size, SD_MIN(size, sizeof target));
    return target;
}

static sd_status open_library(const char *path, const strideck_plugin **plugin, sd_error *err) {
    /* Without a slash the loader would search the system's folders. */
    char *explicit = sd_format("%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(explicit, RTLD_NOW | RTLD_LOCAL);
    free(explicit);
    if (!library) return sd_fail(err, SD_BAD_INPUT, "it cannot be loaded: %s", dlerror());
    const strideck_plugin *(*entry)(void);
    if (sd_load_symbols(library, (const char *[]){"strideck_plugin_v1"}, 1, (void *)&entry))
        return sd_fail(err, SD_BAD_INPUT,
                       "it does not export strideck_plugin_v1: see strideck_plugin.h");
    *plugin = entry();
    return *plugin ? SD_OK : sd_fail(err, SD_BAD_INPUT, "strideck_plugin_v1 returned NULL");
}

static sd_status check_plugin(const strideck_plugin *plugin, sd_error *err) {
    if (plugin->abi != STRIDECK_ABI)
        return sd_fail(err, SD_BAD_INPUT, "it has ABI version %u, and this strideck speaks %d",
                       plugin->abi, STRIDECK_ABI);
    if (plugin->size < offsetof(strideck_plugin, targets) + sizeof(void *))
        return sd_fail(err, SD_BAD_INPUT, "`size` is %u: set it to sizeof(strideck_plugin)",
                       plugin->size);
    if (plugin->target_count == 0 || !plugin->targets)
        return sd_fail(err, SD_BAD_INPUT, "it defines no target");
    if (plugin->target_count > MOST_TARGETS)
        return sd_fail(err, SD_BAD_INPUT, "`target_count` is above the limit of %d", MOST_TARGETS);
    if (plugin->targets->size < offsetof(strideck_target, prepare))
        return sd_fail(err, SD_BAD_INPUT,
                       "targets[0]: `size` is %u: set it to sizeof(strideck_target)",
                       plugin->targets->size);
    return SD_OK;
}

static sd_status describe_target(const strideck_target *target, const char *default_name,
                                 cJSON *entry, sd_error *err) {
    const char *backend = target->memory == STRIDECK_HOST     ? "cpu"
                          : target->memory == STRIDECK_CUDA   ? "cuda"
                          : target->memory == STRIDECK_OPENCL ? "opencl"
                                                              : NULL;
    if (!backend)
        return sd_fail(err, SD_BAD_INPUT,
                       "`memory` must be STRIDECK_HOST, STRIDECK_CUDA or STRIDECK_OPENCL");
    if (!target->run || !target->settings)
        return sd_fail(err, SD_BAD_INPUT, "`%s` is NULL", target->run ? "settings" : "run");
    cJSON *settings;
    if (sd_json_parse(target->settings, strlen(target->settings), &settings, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "settings");
    sd_json_set(entry, "settings", settings);
    sd_json_set_text(entry, "backend", backend);
    if (!cJSON_IsObject(settings))
        return sd_fail(err, SD_BAD_INPUT, "settings: expected a JSON object");
    if (!sd_json_get(settings, "name")) sd_json_set_text(settings, "name", default_name);
    return SD_OK;
}

static sd_status load(const char *source, cJSON **description, sd_error *err) {
    const sd_library *library = sd_library_named(source);
    SD_TRY(library ? library->open(&loaded, err) : open_library(source, &loaded, err));
    SD_TRY(check_plugin(loaded, err));
    const char *file = strrchr(source, '/') ? strrchr(source, '/') + 1 : source;
    char *stem = sd_format("%.*s", (int)strcspn(file, "."), file);
    sd_status status = SD_OK;
    *description = cJSON_CreateArray();
    for (uint64_t i = 0; i < loaded->target_count && status == SD_OK; i++) {
        const strideck_target target = target_at(loaded, i);
        status = describe_target(&target, stem, sd_json_append_object(*description), err);
        if (status != SD_OK) sd_error_prefix(err, "targets[%d]", (int)i);
    }
    free(stem);
    return status;
}

static void describe(const char *source, int answer) {
    static sd_error err;
    cJSON *description = NULL;
    const sd_status status = load(source, &description, &err);
    sd_loader_answer(answer, status, description, &err);
    cJSON_Delete(description);
}

static sd_target *make(const char *source, int ordinal, const cJSON *entry) {
    (void)source, (void)entry;
    plugin_target *target = sd_alloc(1, sizeof *target);
    target->base.kind = &plugin_kind;
    if (loaded) target->offered = target_at(loaded, (uint64_t)ordinal);
    return &target->base;
}

static sd_status finish(sd_target *target, const cJSON *entry, sd_error *err) {
    (void)entry;
    char *source = sd_origin_source(target->origin);
    const sd_library *library = sd_library_named(source);
    free(source);
    if (library && sd_op_is_own(target->contract.op)) target->reference = library->reference;
    return library ? SD_OK : sd_c_reference_check(target->contract.op, target->origin, err);
}

const sd_loader sd_plugin_loader = {describe, load, make, finish};
