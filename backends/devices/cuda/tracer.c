/* Traces through NVIDIA's Sanitizer API. The callbacks come on whichever thread calls the driver,
 * and may not call it. Patching in a launch's callback never returns on a stream that torch has
 * made, so one call shows which modules are launched, and those are patched for the next. */
#include "backends/devices/cuda/compile.h"
#include "backends/devices/cuda/cubin.h"
#include "backends/devices/cuda/sanitizer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_ROOM = 1 << 21 /* accesses */ };

typedef struct module {
    void *handle; /* NULL once it is unloaded */
    sd_cubin cubin;
    bool is_wanted, is_patched, is_refused;
} module;

static struct {
    pthread_mutex_t lock; /* recursive: patching loads modules */
    bool is_attached, is_only_call;
    void *subscriber, *context;
    sd_status status; /* of attaching and starting, neither of which is tried again */
    sd_error error;
    module **module;
    int module_count;
    sd_buffer on_device;
    sd_access *item;
    sd_traced_launch launch[SD_MOST_TRACED_LAUNCHES];
    int launch_count;
    const char *unseen;
    bool has_missed; /* a kernel that was not yet patched */
} tracer = {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static module *module_of(void *handle) {
    for (int i = tracer.module_count - 1; i >= 0; i--)
        if (tracer.module[i]->handle == handle) return tracer.module[i];
    tracer.module = sd_resize(tracer.module, (size_t)tracer.module_count + 1, sizeof(module *));
    module *added = tracer.module[tracer.module_count++] = sd_alloc(1, sizeof *added);
    added->handle = handle;
    return added;
}

/* Until now, the last log may have needed them. */
static void forget_unloaded_modules(void) {
    int kept = 0;
    for (int i = 0; i < tracer.module_count; i++) {
        if (tracer.module[i]->handle) {
            tracer.module[kept++] = tracer.module[i];
            continue;
        }
        sd_cubin_free(&tracer.module[i]->cubin);
        free(tracer.module[i]);
    }
    tracer.module_count = kept;
}

static void patch(module *m) {
    static const struct {
        int instruction;
        const char *function;
    } patches[] = {{SD_SAN_GLOBAL_ACCESS, "on_global"},  {SD_SAN_SHARED_ACCESS, "on_shared"},
                   {SD_SAN_ASYNC_COPY, "on_async_copy"}, {SD_SAN_MATRIX_ACCESS, "on_matrix"},
                   {SD_SAN_BARRIER, "on_barrier"},       {SD_SAN_MBARRIER, "on_signal"},
                   {SD_SAN_CLUSTER_ARRIVE, "on_signal"}, {SD_SAN_SYNCWARP, "on_warp_sync"},
                   {SD_SAN_SHUFFLE, "on_warp_sync"}};
    if (m->is_patched || m->is_refused) return;
    for (int i = 0; i < SD_COUNT(patches); i++)
        m->is_refused |=
            sd_san.patch_instructions(patches[i].instruction, m->handle, patches[i].function) != 0;
    m->is_refused = m->is_refused || sd_san.patch_module(m->handle) != 0;
    m->is_patched = !m->is_refused;
}

static void patch_wanted(void) {
    for (int i = 0; i < tracer.module_count; i++) {
        module *m = tracer.module[i];
        if (m->is_wanted && m->handle) patch(m);
        m->is_wanted = false;
    }
}

static bool set_log(const sd_san_launch *launch, uint64_t log) {
    return !sd_san.set_launch_data(launch->handle, launch->function, launch->stream_handle,
                                   (void *)log);
}

/* A patched kernel that is given nothing takes whatever is there for its log. */
static void leave_out(const sd_san_launch *launch, const char *unseen) {
    if (module_of(launch->module)->is_patched) set_log(launch, 0);
    tracer.unseen = unseen;
}

static void on_launch(const sd_san_launch *launch) {
    const uint64_t number = (uint64_t)tracer.launch_count;
    module *m = module_of(launch->module);
    uint64_t first_pc = 0, code_bytes = 0;
    if (number == SD_MOST_TRACED_LAUNCHES) {
        leave_out(launch, "the launches after the first 4,096 of a call");
        return;
    }
    m->is_wanted = launch->context == tracer.context;
    if (m->is_wanted && tracer.is_only_call) patch(m);
    if (m->is_wanted && !m->is_patched && !m->is_refused) {
        tracer.has_missed = true;
        tracer.unseen = "a kernel that the call launches only now and then";
        return;
    }
    if (!m->is_wanted || !m->is_patched ||
        !set_log(launch, (uint64_t)tracer.on_device.address | number << SD_LAUNCH_SHIFT)) {
        tracer.unseen = "a kernel that the Sanitizer API could not patch";
        return;
    }
    sd_san.function_range(launch->module, launch->name, &first_pc, &code_bytes);
    const sd_kernel_code *code = sd_cubin_kernel(&m->cubin, launch->name);
    if (!code) tracer.unseen = "any TMA copies of a kernel whose code could not be read";
    if (code && code->has_bulk_copy) tracer.unseen = "TMA and bulk copies";
    tracer.launch[tracer.launch_count++] =
        (sd_traced_launch){code, (uint32_t)first_pc, (uint32_t)code_bytes,
                           (int)(launch->block[0] * launch->block[1] * launch->block[2])};
}

static void on_module(uint32_t id, const sd_san_module *about) {
    module *m = module_of(about->module);
    if (id == SD_SAN_MODULE_UNLOADING)
        m->handle = NULL;
    else if (!m->cubin.kernel)
        m->cubin = sd_cubin_read(about->cubin, about->cubin_bytes);
}

/* Events that were never enabled come too: 13.0 tells of each reservation of addresses. */
static void on_event(void *user, int domain, uint32_t id, const void *data) {
    (void)user;
    pthread_mutex_lock(&tracer.lock);
    if (domain == SD_SAN_RESOURCE && (id == SD_SAN_MODULE_LOADED || id == SD_SAN_MODULE_UNLOADING))
        on_module(id, data);
    if (domain == SD_SAN_LAUNCH && id == SD_SAN_LAUNCH_BEGIN) on_launch(data);
    if (domain == SD_SAN_GRAPHS && id == SD_SAN_NODE_LAUNCH_BEGIN &&
        ((const sd_san_node *)data)->type == SD_SAN_KERNEL_NODE)
        leave_out(&((const sd_san_node *)data)->launch, "the kernels of a CUDA graph");
    pthread_mutex_unlock(&tracer.lock);
}

static sd_status enable(bool on, int domain, uint32_t id, sd_error *err) {
    return sd_san_check(sd_san.enable(on, tracer.subscriber, domain, id), "set a callback", err);
}

static sd_status hear_of_launches(bool on, sd_error *err) {
    SD_TRY(enable(on, SD_SAN_LAUNCH, SD_SAN_LAUNCH_BEGIN, err));
    return enable(on, SD_SAN_GRAPHS, SD_SAN_NODE_LAUNCH_BEGIN, err);
}

static sd_status subscribe(sd_error *err) {
    SD_TRY(sd_san_load(err));
    SD_TRY(sd_san_check(sd_san.subscribe(&tracer.subscriber, on_event, NULL),
                        "start (it must suit the driver, and no other tool may be attached)", err));
    SD_TRY(enable(true, SD_SAN_RESOURCE, SD_SAN_MODULE_LOADED, err));
    return enable(true, SD_SAN_RESOURCE, SD_SAN_MODULE_UNLOADING, err);
}

static void attach(void) {
    if (tracer.is_attached) return;
    tracer.is_attached = true;
    tracer.status = subscribe(&tracer.error);
}

static sd_status add_patches(const sd_device *device, sd_error *err) {
    static sd_text cubin; /* the API may read it later */
    SD_TRY(sd_cuda_compile_patches(device->info.architecture, &cubin, err));
    SD_TRY(sd_san_check(sd_san.add_patches(cubin.chars, device->context), "load its patches", err));
    tracer.context = device->context;
    tracer.item = sd_resize(NULL, LOG_ROOM, sizeof(sd_access));
    return SD_OK;
}

static sd_status begin(sd_device *device, bool is_only_call, sd_error *err) {
    static const sd_access_header empty = {0, LOG_ROOM};
    if (!tracer.is_attached)
        return sd_fail(err, SD_UNAVAILABLE, "its worker started with no tracer");
    if (tracer.status == SD_OK && !tracer.item) tracer.status = add_patches(device, &tracer.error);
    if (tracer.status != SD_OK) return sd_fail(err, tracer.status, "%s", tracer.error.text);
    if (!tracer.on_device.bytes)
        SD_TRY(device->backend->allocate(device, sizeof empty + LOG_ROOM * sizeof(sd_access),
                                         &tracer.on_device, err));
    SD_TRY(device->backend->write(device, &tracer.on_device, 0, &empty, sizeof empty, err));
    SD_TRY(device->backend->finish(device, err));
    pthread_mutex_lock(&tracer.lock);
    forget_unloaded_modules();
    patch_wanted();
    tracer.is_only_call = is_only_call;
    tracer.has_missed = false;
    tracer.launch_count = 0;
    tracer.unseen = NULL;
    pthread_mutex_unlock(&tracer.lock);
    return hear_of_launches(true, err);
}

static sd_status fetch(sd_device *device, int64_t at, void *to, int64_t bytes, sd_error *err) {
    SD_TRY(device->backend->read(device, &tracer.on_device, at, to, bytes, err));
    return device->backend->finish(device, err);
}

/* A patched kernel is many times slower even while nothing is logged. */
static void unpatch_all(void) {
    pthread_mutex_lock(&tracer.lock);
    for (int i = 0; i < tracer.module_count; i++) {
        module *m = tracer.module[i];
        m->is_wanted = false;
        if (m->handle && m->is_patched) m->is_patched = sd_san.unpatch_module(m->handle) != 0;
    }
    pthread_mutex_unlock(&tracer.lock);
}

static sd_status end(sd_device *device, sd_access_log *log, sd_error *err) {
    sd_access_header header;
    SD_TRY(hear_of_launches(false, err));
    SD_TRY(device->backend->finish(device, err));
    SD_TRY(fetch(device, 0, &header, sizeof header, err));
    *log = (sd_access_log){tracer.item,
                           (int64_t)SD_MIN(header.count, LOG_ROOM),
                           tracer.launch,
                           tracer.launch_count,
                           header.count > LOG_ROOM
                               ? "the accesses after the 2,097,152 that fill the log"
                               : tracer.unseen,
                           tracer.has_missed};
    SD_TRY(fetch(device, sizeof header, tracer.item, log->count * (int64_t)sizeof(sd_access), err));
    for (int64_t i = 0; i < log->count; i++)
        if (log->item[i].launch >= log->launch_count)
            return sd_fail(err, SD_SKIP, "a kernel wrote into the log");
    return SD_OK;
}

const sd_tracer sd_cuda_tracer = {sd_san_load, attach, begin, end, unpatch_all};
