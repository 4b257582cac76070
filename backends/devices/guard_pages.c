#include "backends/devices/guard_pages.h"

#include "ops/core/tensor.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROOM_STEP = 1 << 20 };

static sd_guarded *armed;
static int armed_count;
static struct sigaction displaced;

sd_status sd_guarded_make_room(sd_device *device, sd_guarded *guarded, int64_t bytes,
                               sd_error *err) {
    if (guarded->room > bytes) return SD_OK;
    const int64_t room = sd_round_up(bytes + 1, ROOM_STEP);
    sd_buffer_release(device, &guarded->buffer);
    guarded->room = 0;
    SD_TRY(device->backend->reserve(device, room + INT64_C(2) * SD_GUARD_BYTES, &guarded->buffer,
                                    err));
    SD_TRY(device->backend->back(device, &guarded->buffer, SD_GUARD_BYTES, room, err));
    guarded->room = room;
    return SD_OK;
}

static void protect_guards(const sd_guarded *guarded, int protection) {
    mprotect(guarded->buffer.address, SD_GUARD_BYTES, protection);
    mprotect(guarded->buffer.address + SD_GUARD_BYTES + guarded->room, SD_GUARD_BYTES, protection);
}

/* The faulting instruction runs again on return: with the guard open, or to the former handler. */
static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)context;
    for (sd_guarded *guarded = armed; guarded < armed + armed_count; guarded++) {
        char *none = NULL;
        if ((uintptr_t)info->si_addr - (uintptr_t)guarded->buffer.address >=
            (uintptr_t)guarded->buffer.bytes)
            continue;
        atomic_compare_exchange_strong(&guarded->touched, &none, info->si_addr);
        protect_guards(guarded, PROT_READ | PROT_WRITE);
        return;
    }
    sigaction(signal, &displaced, NULL);
}

void sd_guards_arm(sd_guarded *all, int count) {
    armed = all;
    armed_count = count;
    for (int i = 0; i < count; i++) all[i].touched = NULL;
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              &displaced);
}

static void close_guards(sd_guarded *guarded) {
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    const char *page = guarded->touched - (uintptr_t)guarded->touched % page_bytes;
    guarded->was_written = page[0] || memcmp(page, page + 1, page_bytes - 1) != 0;
    madvise(guarded->buffer.address, SD_GUARD_BYTES, MADV_DONTNEED);
    madvise(guarded->buffer.address + SD_GUARD_BYTES + guarded->room, SD_GUARD_BYTES,
            MADV_DONTNEED);
    protect_guards(guarded, PROT_NONE);
}

void sd_guards_disarm(void) {
    sigaction(SIGSEGV, &displaced, NULL);
    for (int i = 0; i < armed_count; i++)
        if (armed[i].touched) close_guards(&armed[i]);
    armed_count = 0;
}
