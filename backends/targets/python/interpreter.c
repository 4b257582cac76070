/* Finds the package and the interpreter, and starts one with the other. */
#include "backends/targets/python/python.h"
#include "ops/base/file.h"
#include "ops/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A sanitized libstrideck.so loads only into a process that began with the sanitizer's runtime,
 * and an interpreter never frees all that it allocates. */
static void pass_on_the_sanitizer(void) {
    Dl_info runtime;
    const void *symbol = dlsym(RTLD_DEFAULT, "__asan_init");
    if (!symbol || !dladdr(symbol, &runtime)) return;
    char *options =
        sd_format("%s:detect_leaks=0", getenv("ASAN_OPTIONS") ? getenv("ASAN_OPTIONS") : "");
    setenv("ASAN_OPTIONS", options, true);
    setenv("LD_PRELOAD", runtime.dli_fname, true);
    free(options);
}

/* The build puts the package beside the program; a wheel puts the program inside the package. */
static char *find_script(const char *program) {
    static const char *const places[] = {"python/strideck/_start.py", "../_start.py"};
    for (int i = 0; i < SD_COUNT(places); i++) {
        char *script = sd_path_beside(program, places[i]);
        if (access(script, R_OK) == 0) return script;
        free(script);
    }
    return NULL;
}

sd_status sd_python_pass_on(const cJSON *entry, sd_error *err) {
    static int file = -1;
    if (file < 0) {
        file = memfd_create("strideck-inferred", MFD_CLOEXEC);
        if (file < 0)
            return sd_fail(err, SD_UNAVAILABLE, "cannot make a file: %s", strerror(errno));
        char *path = sd_format("/proc/%d/fd/%d", getpid(), file);
        setenv("STRIDECK_INFERRED", path, true);
        free(path);
    }
    char *line = cJSON_PrintUnformatted(sd_json_get(entry, "for_workers"));
    dprintf(file, "%s\n", line);
    free(line);
    return SD_OK;
}

const char *sd_python_command(void) {
    const char *chosen = getenv("STRIDECK_PYTHON");
    return chosen && *chosen ? chosen : "python3";
}

sd_status sd_python_exec(const char *mode, const char *first, const char *second, sd_error *err) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return sd_fail(err, SD_UNAVAILABLE, "cannot find the program's folder: %s",
                       strerror(errno));
    const char *python = sd_python_command();
    char *script = find_script(program), *library = sd_path_beside(program, "libstrideck.so");
    if (script && access(library, R_OK) == 0) {
        const char *const words[] = {python, "-u", script, mode, library, first, second, NULL};
        pass_on_the_sanitizer();
        execvp(python, (char *const *)words);
        sd_error_set(err, "cannot run %s: %s. Install Python 3, or name it in STRIDECK_PYTHON",
                     python, strerror(errno));
    } else {
        sd_error_set(err,
                     "Python targets need libstrideck.so and python/ beside %s: run `make`, or "
                     "`make install` in place of copying the program",
                     program);
    }
    free(library);
    free(script);
    return SD_UNAVAILABLE;
}
