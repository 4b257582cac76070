#include "backends/compile/cache.h"
#include "backends/compile/command.h"
#include "backends/compile/toolchain.h"
#include "backends/devices/cuda/compile.h"
#include "backends/targets/python/python.h"
#include "harness/cli/cli.h"
#include "harness/supervisor/devices.h"
#include "ops/base/file.h"
#include "reports/report.h"

#include <stdlib.h>

static void say(const sd_screen *screen, bool found, const char *what, const char *text) {
    sd_say(screen, found ? SD_GOOD : SD_WARN, "%-8s", found ? "found" : "missing");
    sd_say(screen, SD_NORMAL, "%-9s %s\n", what, text);
}

static void report_language(const sd_screen *screen, const sd_device_info *device,
                            const char *name) {
    if (device->lacks_f16)
        say(screen, false, name,
            "fp16 (cl_khr_fp16): kernels may store half, but not compute in it");
    if (device->lacks_subgroups)
        say(screen, false, name,
            "subgroups (cl_khr_subgroups): kernels that use them do not compile");
    if (strcmp(device->backend, "opencl") == 0 && !device->uneven_groups_standard)
        say(screen, false, name,
            "non-uniform work-groups: cases whose `local` does not divide `global` are skipped");
}

/* Returns how many can run kernels. */
static int report_devices(const sd_screen *screen, const sd_devices *devices) {
    int usable = 0;
    bool has_cuda = false, has_nvidia_opencl = false;
    for (const sd_device_info *device = devices->item; device < devices->item + devices->count;
         device++) {
        char *name = sd_format("%s:%d", device->backend, device->index);
        char *text =
            sd_format("%s, %s%s", device->name, sd_bytes(device->memory).text,
                      device->pointer_align > 1
                          ? "; no shared virtual memory, so `ptr` arguments skip unaligned views"
                          : "");
        say(screen, true, name, text);
        report_language(screen, device, name);
        free(text);
        free(name);
        usable += strcmp(device->backend, "cpu") != 0;
        has_cuda |= strcmp(device->backend, "cuda") == 0;
        has_nvidia_opencl |=
            strcmp(device->backend, "opencl") == 0 && strncmp(device->pool, "pci:", 4) == 0;
    }
    for (int b = 0; sd_backends[b]; b++)
        if (devices->missing[b][0]) say(screen, false, sd_backends[b]->name, devices->missing[b]);
    if (has_cuda && !has_nvidia_opencl)
        say(screen, false, "opencl",
            "the GPU has no OpenCL device. In a container its driver is often there, but not "
            "registered:\n"
            "                  mkdir -p DIR; echo libnvidia-opencl.so.1 > DIR/nvidia.icd; export "
            "OCL_ICD_VENDORS=DIR");
    return usable;
}

static void report_tool(const sd_screen *screen, const char *tool, const char *purpose) {
    sd_error err;
    say(screen, sd_command_run((const char *[]){tool, "--version", NULL}, &err) == SD_OK, tool,
        purpose);
}

static void report_compiler(const sd_screen *screen, sd_language language, const char *name,
                            const char *purpose) {
    sd_words command = {0};
    sd_error err;
    sd_compiler_add(&command, language);
    SD_WORDS_ADD(&command, "--version");
    say(screen, sd_compiler_run(&command, NULL, &err) == SD_OK, name, purpose);
    sd_words_free(&command);
}

/* It may load, and yet lack its built-ins or its headers, or not know the GPU. */
static void report_nvrtc(const sd_screen *screen, const sd_devices *devices) {
    static const char text[] = "#include <cuda_fp16.h>\n__global__ void k(__half *x) { *x = 1.f; }";
    const sd_source source = {"probe.cu", text, sizeof text - 1};
    int architecture = 80;
    for (int i = devices->count - 1; i >= 0; i--)
        if (devices->item[i].architecture) architecture = devices->item[i].architecture;
    char *target = sd_format("sm_%d", architecture);
    sd_word version;
    sd_text image = {0};
    sd_error err;
    const bool works =
        sd_nvrtc_version(&version, &err) == SD_OK &&
        sd_nvrtc_check_architecture(architecture, &err) == SD_OK &&
        sd_nvrtc_compile(&source, text, (char *[]){NULL}, target, &image, &err) == SD_OK;
    if (works) sd_error_set(&err, "%s, %s", version.text, sd_nvrtc_path());
    say(screen, works, "nvrtc", err.text);
    free(image.chars);
    free(target);
}

/* Its patches are compiled for the GPU, so NVRTC must work too. */
static void report_tracer(const sd_screen *screen, const sd_devices *devices) {
    for (const sd_device_info *device = devices->item; device < devices->item + devices->count;
         device++) {
        if (!device->tracer_note[0]) continue;
        sd_text patches = {0};
        sd_error err;
        sd_error_set(&err, "%s", device->tracer_note);
        const bool works = device->has_tracer &&
                           sd_cuda_compile_patches(device->architecture, &patches, &err) == SD_OK;
        sd_error_prefix(&err, "for stray reads, races and source lines on CUDA");
        say(screen, works, "tracer", err.text);
        free(patches.chars);
        return;
    }
}

static int doctor(const sd_arguments *arguments, sd_error *err) {
    (void)arguments;
    const sd_screen screen = sd_screen_of(stdout);
    sd_devices *devices = sd_alloc(1, sizeof *devices);
    const sd_status status = sd_devices_find(~0U, devices, err);
    sd_say(&screen, SD_BOLD, "strideck " SD_VERSION "\n");
    const int usable = report_devices(&screen, devices);
    if (status == SD_OK) report_nvrtc(&screen, devices);
    if (status == SD_OK) report_tracer(&screen, devices);
    free(devices);
    if (status != SD_OK) return sd_exit_status(status);

    report_compiler(
        &screen, SD_CUDA, "nvcc",
        "for a `call` in a .cu file, and \"compiler\": \"nvcc\"; it comes with the CUDA Toolkit");
    report_tool(&screen, "cc",
                "for `init`, a `call` in a .c file, and the C reference of an own op");
    report_compiler(&screen, SD_CXX, "c++", "for a `call` in a .cpp file");
    report_tool(&screen, sd_python_command(), "for Python targets; STRIDECK_PYTHON names another");
    char *cache = sd_cache_folder();
    const bool can_cache = cache && sd_make_folders(cache);
    say(&screen, can_cache, "cache",
        can_cache ? cache
                  : "CUDA kernels compile on every run: set STRIDECK_CACHE to a writable folder");
    free(cache);
    err->text[0] = '\0';
    return usable ? SD_EXIT_CLEAN : sd_fail(err, SD_EXIT_CANNOT_RUN, "no device can run kernels");
}

const sd_command sd_doctor_command = {"doctor",
                                      "",
                                      "Say what was found, what is missing, and how to get it.",
                                      "  strideck doctor\n",
                                      0,
                                      0,
                                      doctor};
