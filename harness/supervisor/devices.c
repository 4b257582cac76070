#include "harness/supervisor/devices.h"

#include "harness/supervisor/worker_process.h"

#include <stdlib.h>
#include <strings.h>

static int backend_number(const char *name) {
    int number = 0;
    while (sd_backends[number] && strcasecmp(sd_backends[number]->name, name) != 0) number++;
    return number;
}

unsigned sd_backends_for(const sd_target *target) {
    unsigned wanted = 0;
    for (int b = 0; sd_backends[b]; b++)
        if (sd_target_is_meant_for(target, sd_backends[b])) wanted |= SD_BIT(b);
    return wanted;
}

static sd_status ask(sd_worker_process *worker, int backend, sd_error *err) {
    SD_TRY(sd_worker_process_open(worker, err));
    sd_copy_text(worker->mailbox->device.backend, sizeof worker->mailbox->device.backend,
                 sd_backends[backend]->name);
    return sd_worker_process_post(worker, SD_LIST_DEVICES, err);
}

static sd_worker_process workers[SD_MAX_BACKENDS];

void sd_devices_ask_early(const char *backend) {
    sd_error ignored; /* it is met again */
    const int b = backend_number(backend);
    if (sd_backends[b]) ask(&workers[b], b, &ignored);
}

sd_status sd_devices_find(unsigned wanted, sd_devices *devices, sd_error *err) {
    sd_status status = SD_OK;
    *devices = (sd_devices){0};
    for (int b = 0; sd_backends[b] && status == SD_OK; b++)
        if (wanted >> b & 1 && !workers[b].pid) status = ask(&workers[b], b, err);
    for (int b = 0; sd_backends[b] && status == SD_OK; b++) {
        if (!(wanted >> b & 1) || !workers[b].pid) continue;
        sd_reply reply = sd_worker_process_wait(&workers[b], 0, err);
        /* Otherwise the run would go on without this backend, and pass. */
        if (reply == SD_KILLED && ask(&workers[b], b, err) == SD_OK)
            reply = sd_worker_process_wait(&workers[b], 0, err);
        const sd_mailbox *mailbox = workers[b].mailbox;
        if (reply != SD_ANSWERED) sd_error_prefix(err, "its driver failed while listing devices");
        if (reply != SD_ANSWERED || mailbox->status != SD_OK)
            sd_copy_text(devices->missing[b], sizeof devices->missing[b], err->text);
        for (int i = 0; i < mailbox->done; i++)
            devices->item[devices->count++] = mailbox->devices[i];
    }
    for (int b = 0; b < SD_MAX_BACKENDS; b++) sd_worker_process_close(&workers[b]);
    return status;
}

typedef struct choice {
    int backend;
    long index; /* -1 for all */
} choice;

static sd_status parse_choice(char *word, choice *chosen, sd_error *err) {
    char *colon = strchr(word, ':'), *end = NULL;
    const sd_backend *backend;
    chosen->index = colon ? strtol(colon + 1, &end, 10) : -1;
    if (colon && (end == colon + 1 || *end || chosen->index < 0))
        return sd_fail(err, SD_BAD_INPUT,
                       "\"%s\": after the colon comes a device's number, as in cuda:0", word);
    if (colon) *colon = '\0';
    SD_TRY(sd_backend_find(word, &backend, err));
    chosen->backend = backend_number(backend->name);
    return SD_OK;
}

static bool matches(const choice *chosen, const sd_device_info *device) {
    return backend_number(device->backend) == chosen->backend &&
           (chosen->index < 0 || chosen->index == device->index);
}

static sd_status keep_chosen(const choice *choices, int count, sd_devices *devices, sd_error *err) {
    int kept = 0;
    for (int d = 0; d < devices->count; d++) {
        bool chosen = false;
        for (int i = 0; i < count; i++) chosen |= matches(&choices[i], &devices->item[d]);
        if (chosen) devices->item[kept++] = devices->item[d];
    }
    devices->count = kept;
    for (const choice *chosen = choices; chosen < choices + count; chosen++) {
        bool found = false;
        for (int d = 0; d < kept; d++) found |= matches(chosen, &devices->item[d]);
        const char *name = sd_backends[chosen->backend]->name,
                   *reason = devices->missing[chosen->backend];
        if (!found && *reason) return sd_fail(err, SD_UNAVAILABLE, "%s: %s", name, reason);
        if (!found)
            return sd_fail(err, SD_UNAVAILABLE, "there is no %s:%ld; see `strideck list devices`",
                           name, chosen->index);
    }
    return SD_OK;
}

sd_status sd_devices_choose(const char *list, sd_devices *devices, sd_error *err) {
    choice choices[SD_MAX_DEVICES];
    char *words = sd_strdup(list), *rest = NULL;
    int count = 0;
    unsigned wanted = 0;
    sd_status status = SD_OK;
    for (char *word = strtok_r(words, ", ", &rest);
         word && status == SD_OK && count < SD_MAX_DEVICES; word = strtok_r(NULL, ", ", &rest))
        if ((status = parse_choice(word, &choices[count], err)) == SD_OK)
            wanted |= 1U << choices[count++].backend;
    free(words);
    if (status == SD_OK && count == 0)
        status = sd_fail(err, SD_BAD_INPUT, "expected a backend, such as cuda or opencl");
    if (status == SD_OK) status = sd_devices_find(wanted, devices, err);
    if (status == SD_OK) status = keep_chosen(choices, count, devices, err);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "--backend");
}

sd_status sd_devices_imagine_cuda(const char *list, sd_devices *devices, sd_status status) {
    if (!devices->missing[backend_number("cuda")][0] || (status != SD_OK && !list)) return status;
    devices->item[devices->count++] =
        (sd_device_info){"cuda", "no GPU is here, so sm_90 stands in", .has_f64 = true,
                         .pointer_align = 1, .architecture = 90};
    return status == SD_UNAVAILABLE ? SD_OK : status;
}

const char *sd_why_stranded(const sd_devices *devices, const sd_target *target) {
    const char *reason =
        devices->missing[backend_number(target->backend ? target->backend : "opencl")];
    return *reason ? reason : "--backend names no device that it runs on";
}

sd_status sd_device_for(const char *list, const sd_target *target, sd_device_info *device,
                        sd_error *err) {
    sd_devices *devices = sd_alloc(1, sizeof *devices);
    sd_status status = list ? sd_devices_choose(list, devices, err)
                            : sd_devices_find(sd_backends_for(target), devices, err);
    int d = 0;
    while (d < devices->count && !sd_target_runs_on(target, &devices->item[d])) d++;
    if (d < devices->count)
        *device = devices->item[d];
    else if (status == SD_OK)
        status = sd_fail(err, list ? SD_BAD_INPUT : SD_UNAVAILABLE, "%s: %s", target->origin,
                         sd_why_stranded(devices, target));
    free(devices);
    return status;
}
