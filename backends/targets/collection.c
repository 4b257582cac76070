#include "backends/targets/collection.h"

#include "backends/targets/loader.h"
#include "backends/targets/member.h"
#include "backends/targets/python/python.h"
#include "cases/generate/generate.h"
#include "ops/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_table(const sd_collection_request *request) {
    return request->count == 1 && strcmp(request->origins[0], SD_TABLE_OF_OPS) == 0;
}

bool sd_is_collection(const sd_collection_request *request) {
    return request->against ? request->count > 0 && sd_is_problem(request->against)
                            : is_table(request);
}

void sd_collection_place(const char *backends) {
    setenv("STRIDECK_EXAMPLES_ON", backends ? backends : "", true);
}

static char *request_text(const sd_collection_request *request) {
    cJSON *json = cJSON_CreateObject();
    sd_json_set(json, "origins",
                cJSON_CreateStringArray((const char *const *)request->origins, request->count));
    sd_json_set_text(json, "against", request->against);
    sd_json_set_text(json, "ops", request->ops);
    sd_json_set_text(json, "kept", request->kept);
    sd_json_set_int(json, "shard", request->shard);
    sd_json_set_int(json, "shards", request->shards);
    sd_json_set_int(json, "jobs", request->jobs);
    cJSON_AddNumberToObject(json, "timeout", request->timeout);
    char *text = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    return text;
}

/* It keeps stderr, to show its progress. */
static _Noreturn void be_the_child(const sd_collection_request *request, int answer) {
    static sd_error err;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    answer = fcntl(answer, F_DUPFD, STDERR_FILENO + 1); /* these copies survive an exec */
    const int asked = fcntl(memfd_create("strideck-request", MFD_CLOEXEC), F_DUPFD, answer);
    dprintf(asked, "%s", request_text(request));
    lseek(asked, 0, SEEK_SET);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    const sd_status status =
        sd_python_exec("collect", sd_format("%d", asked), sd_format("%d", answer), &err);
    sd_loader_answer(answer, status, NULL, &err);
    _exit(0);
}

/* A signal ends the wait, and the child with it. */
static sd_status ask_python(const sd_collection_request *request, cJSON **answer, sd_error *err) {
    int ends[2] = {-1, -1};
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) be_the_child(request, ends[1]);
    const int refusal = errno;
    close(ends[1]);
    sd_text text = {0};
    char chunk[1 << 14];
    for (ssize_t got; child > 0 && poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) > 0 &&
                      (got = read(ends[0], chunk, sizeof chunk)) > 0;)
        sd_text_add_bytes(&text, chunk, (size_t)got);
    close(ends[0]);
    if (child < 0) return sd_fail(err, SD_UNAVAILABLE, "cannot start: %s", strerror(refusal));
    kill(child, SIGTERM);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    *answer = text.chars ? cJSON_Parse(text.chars) : NULL;
    free(text.chars);
    if (sd_json_get(*answer, "members")) return SD_OK;
    const bool unavailable = !*answer || cJSON_IsTrue(sd_json_get(*answer, "unavailable"));
    return sd_fail(err, unavailable ? SD_UNAVAILABLE : SD_BAD_INPUT, "%s",
                   sd_json_text(*answer, "error", "it was stopped while preparing the targets"));
}

static const cJSON *described; /* the member that is being opened */

static void give_description(const char *source, int answer) {
    (void)source;
    sd_loader_answer(answer, SD_OK, described, NULL);
}

/* An op of the table that no case can stand for is nobody's fault. */
static void leave_unrun(sd_collection *collection, const cJSON *member, const char *op,
                        sd_status status, const char *reason) {
    cJSON *entry = sd_json_append_object(collection->not_run);
    sd_json_set_text(entry, "name", sd_json_text(member, "name", ""));
    sd_json_set_text(entry, "op", op);
    sd_json_set_text(entry, "origin", sd_json_text(member, "origin", ""));
    sd_json_set_text(entry, "not_run", reason);
    if (!collection->is_table && status == SD_BAD_INPUT) cJSON_AddTrueToObject(entry, "at_fault");
}

static void open_member(sd_collection *collection, const cJSON *member, sd_targets *targets) {
    const char *origin = sd_json_text(member, "origin", "");
    const int before = targets->count;
    sd_loader loader = sd_python_loader;
    sd_error err;
    loader.describe = give_description;
    described = sd_json_get(member, "description");
    const sd_status status = sd_loader_open(&loader, origin, NULL, targets, &err);
    if (status != SD_OK)
        leave_unrun(collection, member, "all", status,
                    err.text + SD_MIN(strlen(origin) + strlen(": "), strlen(err.text)));
    int kept = before;
    for (int t = before; t < targets->count; t++) {
        sd_target *target = targets->item[t];
        if (status == SD_OK && sd_check_satisfiable(&target->contract, &err) == SD_OK) {
            targets->item[kept++] = target;
            continue;
        }
        if (status == SD_OK)
            leave_unrun(collection, member, target->contract.op->name, SD_BAD_INPUT, err.text);
        sd_target_free(target);
    }
    targets->count = kept;
}

sd_status sd_collection_open(const sd_collection_request *request, sd_collection *collection,
                             sd_targets *targets, sd_error *err) {
    cJSON *answer = NULL;
    *collection = (sd_collection){cJSON_CreateArray(), is_table(request)};
    sd_status status = ask_python(request, &answer, err);
    collection->on_gpu = strcmp(sd_json_text(answer, "backend", ""), "cuda") == 0;
    const cJSON *members = sd_json_get(answer, "members");
    SD_JSON_EACH(member, members) {
        collection->names = sd_hash_text(collection->names, sd_json_text(member, "name", ""));
        collection->sources =
            sd_hash_text(collection->sources, sd_json_text(member, "version", ""));
        if (!cJSON_IsNull(sd_json_get(member, "description")))
            open_member(collection, member, targets);
    }
    /* With no others to go on with, its failure is the run's. */
    const cJSON *only = cJSON_GetArraySize(members) == 1 ? collection->not_run->child : NULL;
    if (only && targets->count == 0)
        status =
            sd_fail(err, sd_json_get(only, "at_fault") ? SD_BAD_INPUT : SD_UNAVAILABLE, "%s: %s",
                    sd_json_text(only, "name", ""), sd_json_text(only, "not_run", ""));
    cJSON_Delete(answer);
    return status;
}
