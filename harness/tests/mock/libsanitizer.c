/* NVIDIA's Sanitizer API, for the mock driver. A plugin plays the kernel: it calls mock_launch, and
 * then mock_access for each access that a patch would log. */
#include "backends/devices/cuda/sanitizer.h"
#include "backends/devices/embedded/access.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_PC = 0x7000, LARGEST_CUBIN = 1 << 20, UNASKED_EVENT = 26 };

static sd_san_callback *callback;
static bool hears_of_launches, is_patched, is_launching;
static uint64_t launch_data;
static char cubin[LARGEST_CUBIN]; /* its address is the module too */

/* NOLINTBEGIN(readability-identifier-naming) */
int sanitizerGetResultString(int code, const char **text) {
    *text = code ? "mock error" : "no error";
    return 0;
}

int sanitizerSubscribe(void **subscriber, sd_san_callback *function) {
    *subscriber = &callback;
    callback = getenv("MOCK_SUBSCRIBED") ? NULL : function;
    /* The real one sends events that nobody has enabled, with data of another type. */
    for (int domain = 1; callback && domain <= SD_SAN_GRAPHS; domain++)
        callback(NULL, domain, UNASKED_EVENT, NULL);
    return callback ? 0 : 10;
}

int sanitizerEnableCallback(uint32_t on, void *subscriber, int domain) {
    if (domain == SD_SAN_LAUNCH) hears_of_launches = on;
    return subscriber != &callback;
}

int sanitizerAddPatches(const char *image) {
    return image[1] != 'E';
}

int sanitizerPatchInstructions(void) {
    return 0;
}

int sanitizerPatchModule(void) {
    if (is_launching && getenv("MOCK_SIDE_STREAM")) abort(); /* the real one hangs */
    is_patched = true;
    return 0;
}

int sanitizerUnpatchModule(void) {
    is_patched = false;
    return 0;
}

int sanitizerSetLaunchCallbackData(void *launch, void *kernel, void *stream, const void *data) {
    (void)launch, (void)kernel, (void)stream;
    launch_data = (uint64_t)data;
    return 0;
}

int sanitizerGetFunctionPcAndSize(void *module, const char *name, uint64_t *pc, uint64_t *size) {
    (void)module, (void)name;
    *pc = FIRST_PC;
    *size = LARGEST_CUBIN;
    return 0;
}
/* NOLINTEND(readability-identifier-naming) */

/* Of the kernel "k" in k.cubin. Returns whether it is traced. */
bool mock_launch(uint32_t threads) {
    FILE *file = callback && !cubin[0] ? fopen("k.cubin", "rb") : NULL;
    if (file) {
        const size_t size = fread(cubin, 1, sizeof cubin, file);
        fclose(file);
        callback(NULL, SD_SAN_RESOURCE, SD_SAN_MODULE_LOADED,
                 &(sd_san_module){NULL, cubin, size, cubin});
    }
    launch_data = 0;
    is_launching = true;
    if (callback && hears_of_launches)
        callback(NULL, SD_SAN_LAUNCH, SD_SAN_LAUNCH_BEGIN,
                 &(sd_san_launch){.module = cubin, .name = "k", .block = {threads, 1, 1}});
    is_launching = false;
    if (is_patched && !launch_data) abort(); /* a real one would write wherever that points */
    return is_patched;
}

/* Its `pc` counts from the kernel's start. */
void mock_access(sd_access access) {
    sd_access_header *log = (void *)(launch_data & ((UINT64_C(1) << SD_LAUNCH_SHIFT) - 1));
    if (!log || log->count++ >= log->room) return;
    access.pc += FIRST_PC;
    access.launch = (uint16_t)(launch_data >> SD_LAUNCH_SHIFT);
    ((sd_access *)(log + 1))[log->count - 1] = access;
}
