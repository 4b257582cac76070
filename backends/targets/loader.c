#include "backends/targets/loader.h"

#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_HASHED = 64 << 20, OUTPUT_SHOWN = 2000 };

static void (*worker_clock)(bool running);

void sd_loader_enter_worker(void (*clock)(bool running)) {
    worker_clock = clock;
}

void sd_loader_clock(bool running) {
    if (worker_clock) worker_clock(running);
}

void sd_loader_answer(int answer, sd_status status, const cJSON *description, const sd_error *err) {
    cJSON *failure = cJSON_CreateObject();
    if (status != SD_OK) sd_json_set_text(failure, "error", err->text);
    cJSON_AddBoolToObject(failure, "unavailable", status == SD_UNAVAILABLE);
    char *text = cJSON_PrintUnformatted(status == SD_OK ? description : failure);
    dprintf(answer, "%s", text);
    free(text);
    cJSON_Delete(failure);
}

/* At most the last `most` bytes. Closes the file; the caller frees the text. */
static char *take_tail(int file, off_t most) {
    const off_t end = SD_MAX(lseek(file, 0, SEEK_END), 0), count = SD_MIN(end, most);
    char *text = sd_alloc((size_t)count + 1, 1);
    if (pread(file, text, (size_t)count, end - count) < 0) text[0] = '\0';
    close(file);
    return text;
}

static _Noreturn void be_the_child(const sd_loader *loader, const char *source, int answer,
                                   int output) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    answer = fcntl(answer, F_DUPFD, STDERR_FILENO + 1); /* this copy survives an exec */
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    loader->describe(source, answer);
    _exit(0);
}

static sd_status ask_a_child(const sd_loader *loader, const char *source, cJSON **description,
                             sd_error *err) {
    const int answer = memfd_create("strideck-answer", MFD_CLOEXEC),
              output = memfd_create("strideck-output", MFD_CLOEXEC);
    const pid_t child = answer < 0 || output < 0 ? -1 : fork();
    if (child == 0) be_the_child(loader, source, answer, output);
    const int refusal = errno;
    int result = 0;
    while (child > 0 && waitpid(child, &result, 0) < 0 && errno == EINTR) continue;
    char *text = take_tail(answer, INT32_MAX), *said = take_tail(output, OUTPUT_SHOWN);
    sd_status status = SD_OK;
    if (child < 0)
        status = sd_fail(err, SD_UNAVAILABLE, "cannot start a process: %s", strerror(refusal));
    else if (!(*description = cJSON_Parse(text)))
        status = sd_fail(err, SD_BAD_INPUT, "loading it ended the process (%s)%s%s",
                         WIFSIGNALED(result) ? strsignal(WTERMSIG(result)) : "it called exit",
                         *said ? "\n" : "", said);
    free(said);
    free(text);
    return status;
}

static sd_status describe(const sd_loader *loader, const char *source, cJSON **description,
                          sd_error *err) {
    SD_TRY(worker_clock ? loader->load(source, description, err)
                        : ask_a_child(loader, source, description, err));
    if (cJSON_IsArray(*description)) return SD_OK;
    const bool unavailable = cJSON_IsTrue(sd_json_get(*description, "unavailable"));
    return sd_fail(err, unavailable ? SD_UNAVAILABLE : SD_BAD_INPUT, "%s",
                   sd_json_text(*description, "error", "it cannot be loaded"));
}

static const char *setting(const cJSON *entry, const char *key) {
    const cJSON *item = sd_json_get(sd_json_get(entry, "settings"), key);
    return cJSON_IsString(item) ? item->valuestring : sd_json_text(item, "name", "");
}

static int count_alike(const cJSON *description, const cJSON *entry, bool by_name) {
    int count = 0;
    for (const cJSON *other = description->child; other; other = other->next)
        count += strcmp(setting(other, "op"), setting(entry, "op")) == 0 &&
                 (!by_name || strcmp(setting(other, "name"), setting(entry, "name")) == 0);
    return count;
}

static sd_status find_backend(const cJSON *entry, const char *key, const char **name,
                              sd_error *err) {
    const sd_backend *backend;
    if (!sd_json_text(entry, key, NULL)) return SD_OK;
    SD_TRY(sd_backend_find(sd_json_text(entry, key, NULL), &backend, err));
    *name = backend->name;
    return SD_OK;
}

static sd_status complete(const sd_loader *loader, sd_target *target, const cJSON *entry,
                          sd_error *err) {
    static const char *const keys[] = {SD_CONTRACT_KEYS};
    const cJSON *settings = sd_json_get(entry, "settings");
    SD_TRY(sd_json_check_keys(settings, keys, SD_COUNT(keys), err));
    SD_TRY(sd_contract_parse(settings, "", &target->contract, err));
    SD_TRY(find_backend(entry, "backend", &target->backend, err));
    SD_TRY(find_backend(entry, "second_backend", &target->second_backend, err));
    return loader->finish ? loader->finish(target, entry, err) : SD_OK;
}

/* A bundled library has no file, and is known by its version. */
static uint64_t hash_source(const char *source, const cJSON *description) {
    char *bytes;
    size_t length;
    sd_error ignored;
    if (worker_clock || sd_file_read(source, LARGEST_HASHED, &bytes, &length, &ignored) != SD_OK)
        return sd_hash_text(0, sd_json_text(description->child, "version", source));
    const uint64_t hash = sd_hash_bytes(0, bytes, length);
    free(bytes);
    return hash;
}

static sd_status add_all(const sd_loader *loader, const char *source, const char *only,
                         const cJSON *description, const femode_t *fpu_mode, sd_targets *targets,
                         sd_error *err) {
    const uint64_t hash = hash_source(source, description);
    int ordinal = 0;
    for (const cJSON *entry = description->child; entry; entry = entry->next, ordinal++) {
        const char *name = setting(entry, "name");
        if (only && strcmp(only, name) != 0) continue;
        if (count_alike(description, entry, true) > 1)
            return sd_fail(err, SD_BAD_INPUT,
                           "two targets for %s are called \"%s\": name them apart",
                           setting(entry, "op"), name);
        /* A case's id names its op, so a replay needs the name only to choose among several. */
        char *origin = only || count_alike(description, entry, false) > 1
                           ? sd_format("%s::%s", source, name)
                           : sd_strdup(source);
        sd_target *target = loader->make(source, ordinal, entry);
        target->source_hash = hash;
        target->is_host_code = true;
        target->fpu_mode = memcpy(sd_alloc(1, sizeof *fpu_mode), fpu_mode, sizeof *fpu_mode);
        sd_targets_add(targets, target, origin, ordinal);
        free(origin);
        const sd_status status = complete(loader, target, entry, err);
        if (status != SD_OK) return sd_fail_at(err, status, "target \"%s\"", name);
    }
    return SD_OK;
}

static sd_status fail_for_none(const char *name, const cJSON *description, sd_error *err) {
    if (!name || !description->child) return sd_fail(err, SD_BAD_INPUT, "it defines no target");
    const char **names = sd_alloc((size_t)cJSON_GetArraySize(description), sizeof *names);
    int count = 0;
    for (const cJSON *entry = description->child; entry; entry = entry->next)
        names[count++] = setting(entry, "name");
    const sd_status status = sd_fail_unknown(err, "target", name, names, count);
    free(names);
    return status;
}

sd_status sd_loader_open(const sd_loader *loader, const char *source, const char *name,
                         sd_targets *targets, sd_error *err) {
    const int before = targets->count;
    cJSON *description = NULL;
    sd_status status = describe(loader, source, &description, err);
    /* A library that was linked with -ffast-math turns on flush-to-zero as it loads. */
    femode_t fpu_mode;
    fegetmode(&fpu_mode);
    fesetmode(FE_DFL_MODE);
    if (status == SD_OK)
        status = add_all(loader, source, name, description, &fpu_mode, targets, err);
    if (status == SD_OK && targets->count == before) status = fail_for_none(name, description, err);
    cJSON_Delete(description);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", source);
}
