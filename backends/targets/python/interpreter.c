/* Finds the package and the interpreter, and starts one with the other. */
#include "backends/targets/python/python.h"
#include "ops/base/file.h"
#include "ops/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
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

static int inferred = -1;

sd_status sd_python_prepare_to_pass_on(sd_error *err) {
    if (inferred >= 0) return SD_OK;
    inferred = memfd_create("strideck-inferred", MFD_CLOEXEC);
    if (inferred < 0)
        return sd_fail(err, SD_UNAVAILABLE, "cannot make a file: %s", strerror(errno));
    char *path = sd_format("/proc/%d/fd/%d", getpid(), inferred);
    setenv("STRIDECK_INFERRED", path, true);
    free(path);
    return SD_OK;
}

sd_status sd_python_pass_on(const cJSON *entry, sd_error *err) {
    SD_TRY(sd_python_prepare_to_pass_on(err));
    char *line = cJSON_PrintUnformatted(sd_json_get(entry, "for_workers"));
    dprintf(inferred, "%s\n", line);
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

static _Noreturn void be_the_warm_interpreter(int requests) {
    static sd_error ignored; /* those that find it gone start cold, and meet the error themselves */
    const int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(requests, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    sd_python_exec("warm", NULL, NULL, &ignored);
    _exit(1);
}

void sd_python_keep_warm(const char *library) {
    enum { FIRST_SPARE_FD = 64 /* above those that a worker is given */ };
    int ends[2];
    if (getenv("STRIDECK_WARM") || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    const pid_t server = fork();
    if (server == 0) be_the_warm_interpreter(ends[1]);
    const int inherited = server > 0 ? fcntl(ends[0], F_DUPFD, FIRST_SPARE_FD) : -1;
    close(ends[0]);
    close(ends[1]);
    if (inherited < 0) return;
    char *value = sd_format("%d:run %s", inherited, library);
    setenv("STRIDECK_WARM", value, true);
    free(value);
}
