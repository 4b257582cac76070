/* Compiles OpenCL C, and reads each kernel's signature back. */
#include "backends/compile/driver_cache.h"
#include "backends/compile/includes.h"
#include "backends/devices/opencl/api.h"
#include "ops/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Drivers split options at spaces, and not all know quotes. Such a folder is named by a descriptor
 * instead, which is returned; otherwise -1. */
static int add_include(sd_text *text, const char *folder) {
    const int held = strchr(folder, ' ') ? open(folder, O_PATH | O_CLOEXEC) : -1;
    if (held >= 0) sd_text_add(text, " -I /proc/self/fd/%d", held);
    if (!strchr(folder, ' ')) sd_text_add(text, " -I %s", folder);
    return held;
}

/* Fills `held`, one for each option and one more, with descriptors to close after the build. */
static char *build_options(const sd_device *device, const sd_source *source, int *held) {
    for (int i = 0; i <= source->option_count; i++) held[i] = -1;
    sd_text text = {0};
    sd_text_add(&text, "-cl-kernel-arg-info");
    /* LLVM widens signed arithmetic, which hides overflows that a GPU shows. */
    if (source->unoptimised && device->info.is_cpu) sd_text_add(&text, " -cl-opt-disable");
    if (source->on_disk && strstr(source->text, "include")) {
        char *folder = sd_path_folder(source->path);
        held[source->option_count] = add_include(&text, folder);
        /* The hash is for drivers whose own cache does not look into included files. */
        sd_text_add(&text, " -DSTRIDECK_SOURCE_HASH=%" PRIx64, sd_source_hash(source));
        free(folder);
    }
    for (int i = 0; i < source->option_count; i++) {
        if (strncmp(source->option[i], "-I", 2) == 0 && sd_file_is_special(source->option[i] + 2))
            held[i] = add_include(&text, source->option[i] + 2);
        else
            sd_text_add(&text, " %s", source->option[i]);
    }
    return sd_text_take(&text);
}

static void classify(const char *type, sd_slot_kind *kind, int *size) {
    static const struct {
        const char *name;
        sd_slot_kind kind;
        int size;
    } types[] = {{"char", SD_SLOT_INTEGER, 1}, {"short", SD_SLOT_INTEGER, 2},
                 {"int", SD_SLOT_INTEGER, 4},  {"long", SD_SLOT_INTEGER, 8},
                 {"half", SD_SLOT_FLOAT, 2},   {"float", SD_SLOT_FLOAT, 4},
                 {"double", SD_SLOT_FLOAT, 8}};
    type += strncmp(type, "unsigned ", 9) == 0 ? 9 : type[0] == 'u';
    const size_t length = strcspn(type, " *");
    for (int i = 0; i < SD_COUNT(types); i++) {
        if (strlen(types[i].name) != length || strncmp(type, types[i].name, length) != 0) continue;
        *kind = types[i].kind;
        *size = types[i].size;
    }
}

static void read_slot(cl_kernel kernel, cl_uint index, sd_slot *slot) {
    cl_kernel_arg_address_qualifier space;
    char type[256] = "", name[256] = "";
    *slot = (sd_slot){0};
    if (sd_cl.GetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                               NULL))
        return;
    sd_cl.GetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
    sd_cl.GetKernelArgInfo(kernel, index, CL_KERNEL_ARG_NAME, sizeof name, name, NULL);
    snprintf(slot->text, sizeof slot->text, "%s%.24s %.30s",
             space == CL_KERNEL_ARG_ADDRESS_LOCAL ? "local " : "", type, name);
    if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE) {
        slot->kind = SD_SLOT_STRUCT; /* or a typedef: a value, in any case */
        classify(type, &slot->kind, &slot->size);
    } else {
        slot->kind = space == CL_KERNEL_ARG_ADDRESS_LOCAL ? SD_SLOT_LOCAL : SD_SLOT_POINTER;
        classify(type, &slot->pointee, &slot->size);
    }
}

static sd_status no_such_kernel(cl_program program, const sd_source *source, const char *entry,
                                sd_error *err) {
    char list[4096] = "", *rest = NULL;
    const char *names[256];
    int count = 0;
    sd_cl.GetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof list - 1, list, NULL);
    for (char *name = strtok_r(list, ";", &rest); name && count < SD_COUNT(names);
         name = strtok_r(NULL, ";", &rest))
        names[count++] = name;
    sd_fail_unknown(err, "kernel", entry, names, count);
    return sd_fail_at(err, SD_BAD_INPUT, "%s", source->path);
}

/* What the device lacks, if an error in the log seems to come of that; else NULL. */
static const char *missing_feature(const sd_device_info *info, const char *log) {
    const char *missing = NULL;
    for (const char *at = log; !missing && (at = strcasestr(at, "error")); at++) {
        char *line = sd_format("%.*s", (int)strcspn(at, "\n"), at);
        if (info->lacks_f16 && (strstr(line, "fp16") || strstr(line, "half")))
            missing = "fp16 arithmetic (cl_khr_fp16)";
        if (info->lacks_subgroups && (strstr(line, "sub_group") || strstr(line, "subgroup")))
            missing = "subgroups (cl_khr_subgroups)";
        free(line);
    }
    return missing;
}

static sd_status compile(const sd_cl_device *device, cl_program program, const sd_source *source,
                         sd_error *err) {
    int held[SD_MAX_OPTIONS + 1];
    char *options = build_options(&device->base, source, held);
    const cl_int code = sd_cl.BuildProgram(program, 1, &device->id, options, NULL, NULL);
    for (int i = 0; i <= source->option_count; i++)
        if (held[i] >= 0) close(held[i]);
    free(options);
    size_t size = 0;
    if (code == CL_SUCCESS) {
        /* PoCL would otherwise finish compiling in the first launch, against the time limit. */
        if (device->base.info.is_cpu)
            sd_cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
        return SD_OK;
    }
    sd_cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = sd_alloc(size + 1, 1);
    sd_cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    /* Without a diagnostic it is the machine that failed, as when the driver's cache is full. */
    const bool at_fault =
        code == CL_INVALID_BUILD_OPTIONS || strcasestr(log, "error") || strstr(log, "symbol");
    const sd_status status = at_fault ? SD_BAD_INPUT : SD_UNAVAILABLE;
    if (code == CL_BUILD_PROGRAM_FAILURE)
        sd_error_set(err, "%s does not compile", source->path);
    else
        sd_cl_fail(err, status, source->path, code);
    const char *missing = missing_feature(&device->base.info, log);
    if (missing)
        sd_error_set(err, "%s: it seems to need %s, which %s lacks", err->text, missing,
                     device->base.info.name);
    sd_error_set(err, "%s:\n%s", err->text, log);
    free(log);
    return status;
}

static sd_cl_kernel *wrap(cl_kernel object, uint64_t mix) {
    sd_cl_kernel *kernel = sd_alloc(1, sizeof *kernel);
    *kernel = (sd_cl_kernel){object, mix, NULL};
    return kernel;
}

cl_kernel sd_cl_kernel_for(const sd_kernel *kernel, uint64_t mix) {
    sd_cl_kernel *known = kernel->handle;
    while (known->mix != mix && known->next) known = known->next;
    if (known->mix == mix) return known->object;
    cl_program program = NULL;
    char name[1024] = "";
    sd_cl.GetKernelInfo(known->object, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL);
    sd_cl.GetKernelInfo(known->object, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    cl_kernel object = sd_cl.CreateKernel(program, name, NULL);
    if (object) known->next = wrap(object, mix);
    return object;
}

sd_status sd_cl_build(sd_device *device, const sd_source *source, sd_kernel *kernels,
                      sd_error *err) {
    /* So that the log names the user's file. */
    char *line = strpbrk(source->path, "\"\\\n") ? sd_strdup("\n#line 1\n")
                                                 : sd_format("#line 1 \"%s\"\n", source->path);
    const char *parts[] = {line, source->text};
    cl_int code;
    cl_program program = sd_cl.CreateProgramWithSource(device->context, 2, parts, NULL, &code);
    free(line);
    if (!program) return sd_cl_fail(err, SD_UNAVAILABLE, source->path, code);
    sd_driver_cache_begin();
    sd_status status = compile((sd_cl_device *)device, program, source, err);
    for (int i = 0; i < source->entry_count && status == SD_OK; i++) {
        cl_kernel kernel = sd_cl.CreateKernel(program, source->entry[i], &code);
        if (kernel) kernels[i].handle = wrap(kernel, 0);
        cl_uint count = 0;
        if (!kernel)
            status = no_such_kernel(program, source, source->entry[i], err);
        else
            sd_cl.GetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
        kernels[i].slot_count = (int)count;
        for (cl_uint at = 0; at < count && at < SD_MAX_ARGUMENTS; at++)
            read_slot(kernel, at, &kernels[i].slot[at]);
    }
    if (status != SD_OK) sd_cl.ReleaseProgram(program);
    return sd_driver_cache_end(status);
}
