/* CUDA devices, in the primary context and on the default stream, which frameworks share. */
#include "backends/devices/cuda/compile.h"
#include "backends/devices/cuda/driver.h"
#include "backends/devices/pages.h"
#include "backends/devices/tracer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const sd_backend sd_cuda_backend;
extern const sd_tracer sd_cuda_tracer;

typedef struct cuda_device {
    sd_device base;
    int id;
} cuda_device;

static int attribute(int id, int which) {
    int value = 0;
    sd_cu.device_attribute(&value, which, id);
    return value;
}

static int id_of(const sd_device *device) {
    return ((const cuda_device *)device)->id;
}

static int describe(int index, sd_device_info *info) {
    int id = 0, version = 0;
    size_t memory = 0;
    sd_cu.device_get(&id, index);
    sd_cu.device_memory(&memory, id);
    sd_cu.version(&version);
    *info = (sd_device_info){
        "cuda",          .index = index,  false, true,
        (int64_t)memory, (int64_t)memory, 1,     attribute(id, SD_CU_DEVICE_HAS_VIRTUAL_MEMORY)};
    info->architecture = 10 * attribute(id, SD_CU_DEVICE_MAJOR) + attribute(id, SD_CU_DEVICE_MINOR);
    sd_cu.device_name(info->name, sizeof info->name, id);
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    snprintf(info->pool, sizeof info->pool, "pci:%d", attribute(id, SD_CU_DEVICE_PCI_BUS));
    info->is_exclusive = attribute(id, SD_CU_DEVICE_COMPUTE_MODE) == SD_CU_MODE_EXCLUSIVE_PROCESS;
    info->is_integrated = attribute(id, SD_CU_DEVICE_INTEGRATED);
    if (info->is_integrated) snprintf(info->pool, sizeof info->pool, "host");
    return id;
}

static sd_status list(sd_device_info *infos, int *count, sd_error *err) {
    SD_TRY(sd_cu_load(err));
    if (sd_cu.device_count(count) || *count == 0)
        return sd_fail(err, SD_UNAVAILABLE, "the CUDA driver sees no GPU");
    *count = SD_MIN(*count, SD_MAX_DEVICES);
    for (int i = 0; i < *count; i++) describe(i, &infos[i]);
    return SD_OK;
}

static sd_status open_device(int index, sd_device **opened, sd_error *err) {
    static cuda_device device = {{&sd_cuda_backend}};
    SD_TRY(sd_cu_load(err));
    device.id = describe(index, &device.base.info);
    int code = sd_cu.retain_context(&device.base.context, device.id);
    /* The driver takes a moment to free the context of a worker that was killed. */
    for (int tries = 0; code == SD_CU_DEVICE_UNAVAILABLE && tries < 20; tries++) {
        usleep(100000);
        code = sd_cu.retain_context(&device.base.context, device.id);
    }
    if (code == SD_CU_DEVICE_UNAVAILABLE && device.base.info.is_exclusive)
        return sd_fail(
            err, SD_UNAVAILABLE,
            "%s admits one process at a time, and another has it. Leave out --jobs; and "
            "if a Python that has used the GPU calls strideck, use `strideck run` instead",
            device.base.info.name);
    if (code == 0) code = sd_cu.set_context(device.base.context);
    if (code) return sd_cu_fail(err, SD_UNAVAILABLE, device.base.info.name, code);
    *opened = &device.base;
    return SD_OK;
}

static int64_t free_memory(sd_device *device) {
    /* There the driver leaves out the page cache, which the system would give up. */
    if (device->info.is_integrated) return sd_pages_free_memory(device);
    size_t spare = 0, total = 0;
    sd_cu.memory_info(&spare, &total);
    return (int64_t)spare;
}

/* Once a kernel has faulted, every call fails. */
static sd_status outcome(int code, sd_error *err) {
    if (code == SD_CU_OUT_OF_MEMORY) return sd_fail(err, SD_SKIP, "the device ran out of memory");
    if (code == SD_CU_ECC_UNCORRECTABLE || code == SD_CU_NVLINK_UNCORRECTABLE)
        return sd_cu_fail(err, SD_UNAVAILABLE, "the GPU's hardware failed, not the kernel", code);
    if (code == SD_CU_LAUNCH_TIMEOUT)
        return sd_cu_fail(err, SD_WATCHDOG, "the display's watchdog ended the kernel", code);
    return code ? sd_cu_fail(err, SD_DEVICE_LOST, "the kernel faulted", code) : SD_OK;
}

static sd_status allocate(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    (void)device;
    *buffer = (sd_buffer){0};
    SD_TRY(outcome(sd_cu.allocate(&buffer->address, (size_t)bytes), err));
    buffer->bytes = bytes;
    return SD_OK;
}

static sd_cu_allocation device_memory(const sd_device *device) {
    return (sd_cu_allocation){SD_CU_ALLOCATION_PINNED, 0, SD_CU_LOCATION_DEVICE, id_of(device)};
}

static sd_status reserve(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    const sd_cu_allocation kind = device_memory(device);
    size_t granule = 0;
    if (!attribute(id_of(device), SD_CU_DEVICE_HAS_VIRTUAL_MEMORY) ||
        sd_cu.granularity(&granule, &kind, 0) || !granule)
        return sd_fail(err, SD_UNAVAILABLE, "the device has no virtual memory");
    const size_t size = ((size_t)bytes + granule - 1) / granule * granule;
    *buffer = (sd_buffer){0};
    SD_TRY(outcome(sd_cu.reserve(&buffer->address, size, 0, NULL, 0), err));
    buffer->bytes = (int64_t)size;
    buffer->granule = (int64_t)granule;
    return SD_OK;
}

static sd_status back(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                      sd_error *err) {
    const sd_cu_allocation kind = device_memory(device);
    const sd_cu_access access = {SD_CU_LOCATION_DEVICE, id_of(device), SD_CU_ACCESS_READ_WRITE};
    uint64_t memory = 0;
    SD_TRY(outcome(sd_cu.create(&memory, (size_t)bytes, &kind, 0), err));
    int code = sd_cu.map(buffer->address + at, (size_t)bytes, 0, memory, 0);
    sd_cu.drop(memory); /* the mapping keeps it alive */
    if (code == 0 && (code = sd_cu.grant(buffer->address + at, (size_t)bytes, &access, 1)))
        sd_cu.unmap(buffer->address + at, (size_t)bytes);
    return outcome(code, err);
}

static void release(sd_device *device, sd_buffer *buffer) {
    (void)device;
    sd_cu.synchronize();
    for (int i = 0; i < buffer->backed_count; i++)
        sd_cu.unmap(buffer->address + buffer->backed[i] * buffer->granule, (size_t)buffer->granule);
    if (buffer->granule)
        sd_cu.unreserve(buffer->address, (size_t)buffer->bytes);
    else
        sd_cu.deallocate(buffer->address);
}

static void *allocate_on_host(sd_device *device, int64_t bytes) {
    (void)device;
    void *memory = NULL;
    return sd_cu.allocate_on_host(&memory, (size_t)bytes) ? NULL : memory;
}

static void pin(sd_device *device, void *host, int64_t bytes) {
    (void)device;
    if (bytes)
        sd_cu.pin(host, (size_t)bytes, 0);
    else
        sd_cu.unpin(host);
}

static sd_status write_bytes(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                             int64_t bytes, sd_error *err) {
    return outcome(sd_cu.upload(to->address + at, from, (size_t)bytes, device->queue), err);
}

static sd_status read_bytes(sd_device *device, const sd_buffer *from, int64_t at, void *to,
                            int64_t bytes, sd_error *err) {
    return outcome(sd_cu.download(to, from->address + at, (size_t)bytes, device->queue), err);
}

static sd_status finish(sd_device *device, sd_error *err) {
    (void)device;
    return outcome(sd_cu.synchronize(), err);
}

static sd_status launch_kernel(sd_device *device, const sd_launch *launch, sd_answer *answer,
                               sd_error *err) {
    enum { SHARED_WITHOUT_ASKING = 48 << 10 };
    const void *parameters[SD_MAX_ARGUMENTS];
    char *addresses[SD_MAX_ARGUMENTS];
    int64_t shared = 0, grid[3] = {1, 1, 1}, block[3] = {1, 1, 1}, largest = 0;
    for (int i = 0, count = 0; i < launch->count; i++) {
        const sd_argument *argument = &launch->argument[i];
        addresses[i] = argument->buffer ? argument->buffer->address + argument->at : NULL;
        if (argument->kind == SD_ARG_LOCAL)
            shared += argument->size;
        else
            parameters[count++] =
                argument->kind == SD_ARG_POINTER ? &addresses[i] : argument->bytes;
    }
    for (int axis = 0; axis < launch->axes; axis++) {
        block[axis] = launch->local[axis];
        grid[axis] = (launch->global[axis] + block[axis] - 1) / block[axis];
        largest = SD_MAX(largest, SD_MAX(grid[axis], block[axis]));
    }
    void *kernel = launch->kernel->handle;
    if (shared > SHARED_WITHOUT_ASKING && shared <= INT32_MAX)
        sd_cu.set_function_attribute(kernel, SD_CU_FUNCTION_MAX_DYNAMIC_SHARED, (int)shared);
    int code = 1; /* "invalid argument" */
    if (SD_MAX(largest, shared) <= INT32_MAX)
        code = sd_cu.launch(kernel, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2],
                            (unsigned)block[0], (unsigned)block[1], (unsigned)block[2],
                            (unsigned)shared, device->queue, (void **)parameters, NULL);
    if (code == 0 || code == SD_CU_OUT_OF_MEMORY) return outcome(code, err);
    /* The refusal may be the wake of an earlier launch's fault. */
    SD_TRY(finish(device, err));
    sd_text what = {0};
    sd_text_add(&what, "the launch of grid ");
    sd_text_add_list(&what, grid, launch->axes);
    sd_text_add(&what, ", block ");
    sd_text_add_list(&what, block, launch->axes);
    sd_text_add(&what, " was refused");
    sd_cu_fail(err, SD_OK, what.chars, code);
    sd_answer_set(answer, SD_ERRED, err->text);
    free(what.chars);
    return SD_OK;
}

/* Of a kernel that came compiled, the driver knows only the sizes of its parameters. */
static void ask_signature(sd_kernel *kernel) {
    size_t offset, size;
    kernel->slot_count = sd_cu.parameter_info ? 0 : -1;
    for (int i = 0; kernel->slot_count >= 0 && i < SD_MAX_ARGUMENTS; i++, kernel->slot_count++) {
        if (sd_cu.parameter_info(kernel->handle, (size_t)i, &offset, &size)) return;
        kernel->slot[i] = (sd_slot){.size = (int)size};
        snprintf(kernel->slot[i].text, sizeof kernel->slot[i].text, "of %zu bytes", size);
    }
}

static sd_status build(sd_device *device, const sd_source *source, sd_kernel *kernels,
                       sd_error *err) {
    const bool compiled = sd_source_is_compiled(source->path);
    const char *names[SD_MAX_ENTRIES], *image = source->text;
    sd_text result = {0};
    if (!compiled) {
        SD_TRY(sd_cuda_compile(source, device->info.architecture, &result, err));
        image = result.chars;
    }
    for (int i = 0; i < source->entry_count; i++) {
        names[i] = compiled ? source->entry[i] : image;
        if (compiled) continue;
        image += strlen(image) + 1;
        sd_cuda_read_signature(image, &kernels[i]);
        image += strlen(image) + 1;
    }
    /* The driver reads an ELF image in place, so it must be aligned. */
    if (!compiled) {
        const size_t size = result.length - (size_t)(image - result.chars);
        image = memcpy(sd_alloc(size + 1, 1), image, size);
    }
    void *module = NULL;
    int code = sd_cu.load_module(&module, image);
    sd_status status = SD_OK;
    if (code)
        status =
            sd_cu_fail(err, compiled && code != SD_CU_OUT_OF_MEMORY ? SD_BAD_INPUT : SD_UNAVAILABLE,
                       source->path, code);
    for (int i = 0; i < source->entry_count && status == SD_OK; i++) {
        code = sd_cu.get_function(&kernels[i].handle, module, names[i]);
        if (code == SD_CU_NOT_FOUND)
            status = sd_fail(err, SD_BAD_INPUT,
                             "%s has no kernel \"%s\" (a C++ name must be given mangled)",
                             source->path, names[i]);
        else if (code)
            status = sd_cu_fail(err, SD_UNAVAILABLE, source->path, code);
        else if (compiled)
            ask_signature(&kernels[i]);
    }
    if (!compiled) free((char *)image);
    free(result.chars);
    return status;
}

const sd_backend sd_cuda_backend = {
    .name = "cuda",
    .language = "cuda",
    .list = list,
    .open = open_device,
    .free_memory = free_memory,
    .allocate = allocate,
    .reserve = reserve,
    .back = back,
    .release = release,
    .allocate_on_host = allocate_on_host,
    .pin = pin,
    .write = write_bytes,
    .read = read_bytes,
    .launch = launch_kernel,
    .finish = finish,
    .build = build,
    .tracer = &sd_cuda_tracer,
};
