#include "strideck_plugin.h"
#include <dlfcn.h>

static void repro_call_plugin(int ordinal, strideck_call call) {
    static char message[1024];
    void *library = dlopen(PLUGIN_FILE, RTLD_NOW), *entry = library ? dlsym(library, "strideck_plugin_v1") : NULL;
    if (!entry) printf("cannot run: %s\n", dlerror()), exit(2);
    const strideck_target *first = ((const strideck_plugin *(*)(void))entry)()->targets;
    strideck_target target;
    memset(&target, 0, sizeof target);
    memcpy(&target, (const char *)first + ordinal * first->size, first->size < sizeof target ? first->size : sizeof target);
    call.user = target.user;
    call.message = message;
    call.message_bytes = sizeof message;
    int32_t answer = target.prepare ? target.prepare(&call) : STRIDECK_OK;
    if (answer == STRIDECK_OK) answer = target.run(&call);
    if (answer == STRIDECK_OK) return;
    printf("%s: %s\n", answer == STRIDECK_SKIP ? "cannot run" : answer == STRIDECK_DECLINED ? "FAIL: declined" : "FAIL", message);
    exit(answer == STRIDECK_SKIP ? 2 : 1);
}
