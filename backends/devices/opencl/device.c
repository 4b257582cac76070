/* Finds, describes and opens OpenCL devices. */
#include "backends/compile/driver_cache.h"
#include "backends/devices/opencl/api.h"
#include "backends/devices/pages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const sd_backend sd_opencl_backend;

#define QUERY(id, name, value) sd_cl.GetDeviceInfo(id, name, sizeof(value), &(value), NULL)

static bool has_svm(cl_device_id id) {
    cl_device_svm_capabilities svm = 0;
    return QUERY(id, CL_DEVICE_SVM_CAPABILITIES, svm) == CL_SUCCESS &&
           svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
}

static int sub_buffer_align(cl_device_id id) {
    cl_uint bits = 1024;
    QUERY(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, bits);
    return (int)bits / 8;
}

static void describe_language(cl_device_id id, sd_device_info *info) {
    enum { MAX_SUB_GROUPS = 0x105C, HAS_UNEVEN_GROUPS = 0x1065 }; /* from OpenCL 2.1 and 3.0 */
    size_t size = 0;
    sd_cl.GetDeviceInfo(id, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
    char *extensions = sd_alloc(size + 1, 1), version[1024] = "";
    sd_cl.GetDeviceInfo(id, CL_DEVICE_EXTENSIONS, size, extensions, NULL);
    cl_uint sub_groups = 0;
    cl_bool uneven = CL_FALSE;
    QUERY(id, CL_DEVICE_VERSION, version);
    QUERY(id, MAX_SUB_GROUPS, sub_groups);
    QUERY(id, HAS_UNEVEN_GROUPS, uneven);
    info->lacks_f16 = !strstr(extensions, "cl_khr_fp16");
    info->lacks_64_bit_atomics = !strstr(extensions, "cl_khr_int64_base_atomics");
    info->lacks_subgroups = !strstr(extensions, "_subgroups") && sub_groups == 0;
    info->uneven_groups_standard = strncmp(version, "OpenCL 2.", 9) == 0 ? 20 : uneven ? 30 : 0;
    free(extensions);
}

static void describe(cl_device_id id, int index, sd_device_info *info) {
    cl_device_type type = 0;
    cl_ulong memory = 0, largest = 0;
    cl_device_fp_config f64 = 0, f32 = 0;
    cl_bool is_unified = CL_FALSE;

    char name[1024] = "", driver[1024] = "";
    QUERY(id, CL_DEVICE_TYPE, type);
    QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
    QUERY(id, CL_DEVICE_DOUBLE_FP_CONFIG, f64);
    QUERY(id, CL_DEVICE_SINGLE_FP_CONFIG, f32);
    QUERY(id, CL_DEVICE_HOST_UNIFIED_MEMORY, is_unified);

    QUERY(id, CL_DEVICE_NAME, name);
    QUERY(id, CL_DRIVER_VERSION, driver);
    const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU);
    *info = (sd_device_info){"opencl",
                             .index = index,
                             is_cpu,
                             f64 != 0,
                             is_cpu ? sd_pages_total_memory() : (int64_t)memory,
                             (int64_t)largest,
                             has_svm(id) ? 1 : sub_buffer_align(id),
                             is_cpu && has_svm(id)};
    info->flushes_f32 = !(f32 & CL_FP_DENORM);
    info->is_integrated = is_unified && !is_cpu;
    describe_language(id, info);
    sd_copy_text(info->name, sizeof info->name, name);
    sd_copy_text(info->driver, sizeof info->driver, driver);

    /* CUDA names its pools by PCI bus too, so both know when they share a GPU. */
    enum { PCI_BUS_ID_NV = 0x4008 };
    cl_uint bus = 0;
    if (is_cpu || is_unified)
        snprintf(info->pool, sizeof info->pool, "host");
    else if (QUERY(id, PCI_BUS_ID_NV, bus) == CL_SUCCESS)
        snprintf(info->pool, sizeof info->pool, "pci:%u", bus);
    else
        snprintf(info->pool, sizeof info->pool, "opencl:%d", index);
}

static sd_status find_devices(cl_device_id ids[SD_MAX_DEVICES], int *count, sd_error *err) {
    SD_TRY(sd_cl_load(err));
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    if (sd_cl.GetPlatformIDs(SD_COUNT(platforms), platforms, &platform_count)) platform_count = 0;
    if (platform_count > 0) sd_driver_cache_begin();
    *count = 0;
    for (cl_uint p = 0; p < SD_MIN(platform_count, 16) && *count < SD_MAX_DEVICES; p++) {
        cl_uint found = 0;
        const cl_uint room = (cl_uint)(SD_MAX_DEVICES - *count);
        if (sd_cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, room, ids + *count, &found) ==
            CL_SUCCESS)
            *count += (int)SD_MIN(found, room);
    }
    if (*count > 0) return sd_driver_cache_end(SD_OK);
    return sd_fail(
        err, SD_UNAVAILABLE,
        "no OpenCL device: run `make setup`, or install pocl-opencl-icd or your GPU's driver");
}

static sd_status list(sd_device_info *infos, int *count, sd_error *err) {
    cl_device_id ids[SD_MAX_DEVICES];
    SD_TRY(find_devices(ids, count, err));
    for (int i = 0; i < *count; i++) describe(ids[i], i, &infos[i]);
    return SD_OK;
}

static sd_status open_device(int index, sd_device **opened, sd_error *err) {
    static sd_cl_device device = {{&sd_opencl_backend}};
    cl_device_id ids[SD_MAX_DEVICES];
    int count;
    cl_int code;
    SD_TRY(find_devices(ids, &count, err));
    if (index >= count) return sd_fail(err, SD_UNAVAILABLE, "OpenCL device %d is gone", index);
    device.id = ids[index];
    device.has_svm = has_svm(device.id);
    describe(device.id, index, &device.base.info);
    device.sub_buffer_align = sub_buffer_align(device.id);
    device.base.context = sd_cl.CreateContext(NULL, 1, &device.id, NULL, NULL, &code);
    if (device.base.context)
        device.base.queue = sd_cl.CreateCommandQueue(device.base.context, device.id, 0, &code);
    if (!device.base.queue) return sd_cl_fail(err, SD_UNAVAILABLE, device.base.info.name, code);
    *opened = &device.base;
    return SD_OK;
}

static int64_t free_memory(sd_device *device) {
    if (!device->info.is_cpu && !device->info.is_integrated) return device->info.memory;
    const int64_t spare = sd_pages_free_memory(device);
    return SD_MIN(spare, device->info.memory);
}

/* A CPU device may accept any host address as an SVM pointer, though OpenCL does not promise it. */
static bool takes_host_pointers(sd_device *device) {
    static const char text[] = "kernel void mark(global int *at) { *at = 1; }";
    static sd_kernel kernel;
    static volatile int cell;
    const sd_source source = {"probe", text, sizeof text - 1, .entry_count = 1, .entry = {"mark"}};
    const sd_buffer buffer = {.address = (char *)&cell, true, sizeof cell};
    const sd_launch launch = {&kernel, 1, {1}, {1}, 1, {{SD_ARG_POINTER, .buffer = &buffer}}};
    sd_error ignored;
    return device->info.is_cpu && ((sd_cl_device *)device)->has_svm &&
           sd_cl_build(device, &source, &kernel, &ignored) == SD_OK &&
           sd_cl_launch(device, &launch, &(sd_answer){0}, &ignored) == SD_OK &&
           sd_cl_finish(device, &ignored) == SD_OK && cell == 1;
}

static sd_status reserve(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    int *known = &((sd_cl_device *)device)->takes_host_pointers;
    if (*known == 0) *known = takes_host_pointers(device) ? 1 : -1;
    if (*known < 0) return sd_fail(err, SD_UNAVAILABLE, "the device has no virtual memory");
    return sd_pages_reserve(device, bytes, buffer, err);
}

const sd_backend sd_opencl_backend = {
    .name = "opencl",
    .language = "opencl",
    .list = list,
    .open = open_device,
    .free_memory = free_memory,
    .allocate = sd_cl_allocate,
    .reserve = reserve,
    .back = sd_pages_back,
    .release = sd_cl_release,
    .write = sd_cl_write,
    .read = sd_cl_read,
    .launch = sd_cl_launch,
    .finish = sd_cl_finish,
    .build = sd_cl_build,
};
