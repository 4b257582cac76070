#include "harness/link.h"

#include "backends/command.h"
#include "backends/driver_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 20,
    PREPARING_SECONDS = 1800,
    REFERENCE_SECONDS = 120,
    DYING_MILLISECONDS = 10000,
    FIRST_SPARE_FD = 10
};

_Atomic int sd_stop_signal;

static void note_signal(int number) {
    sd_stop_signal = number;
}

void sd_catch_stop_signals(void) {
    const struct sigaction stop = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < SD_COUNT(numbers); i++) {
        struct sigaction before;
        /* Under nohup a hang-up is to be ignored. */
        if (numbers[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 &&
            before.sa_handler == SIG_IGN)
            continue;
        sigaction(numbers[i], &stop, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Out of the way of the descriptors that a worker is given. */
static int moved_up(int fd) {
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    close(fd);
    return moved;
}

sd_status sd_link_open(sd_link *link, sd_error *err) {
    if (link->mailbox) return SD_OK;
    link->memory = moved_up(memfd_create("strideck-mailbox", MFD_CLOEXEC));
    void *shared =
        ftruncate(link->memory, sizeof(sd_mailbox)) != 0
            ? MAP_FAILED
            : mmap(NULL, sizeof(sd_mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, link->memory, 0);
    if (shared == MAP_FAILED)
        return sd_fail(err, SD_UNAVAILABLE, "cannot share memory with a worker: %s",
                       strerror(errno));
    link->mailbox = shared;
    return SD_OK;
}

static int spawn(sd_link *link, int doorbell, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, link->memory, SD_MAILBOX_FD);
    posix_spawn_file_actions_adddup2(&actions, doorbell, SD_DOORBELL_FD);
    /* A group of its own: Ctrl-C reaches only the supervisor, and one kill ends its compilers too.
     */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *const words[] = {"strideck", "--worker", NULL};
    const int refused =
        posix_spawn(&link->worker, "/proc/self/exe", &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return refused;
}

/* The supervisor holds both ends of this pipe. However it dies, one end closes first, and the other
 * then sends SIGKILL to the worker's group: that ends whatever a target has started, too. */
static void tie_lifeline(sd_link *link) {
    link->lifeline[0] = link->lifeline[1] = -1;
    if (pipe2(link->lifeline, O_CLOEXEC) != 0) return;
    /* The owner comes last, in case a sandbox's kernel takes O_ASYNC itself for an event. */
    for (int end = 0; end < 2; end++)
        if (fcntl(link->lifeline[end], F_SETFL, O_ASYNC) == 0 &&
            fcntl(link->lifeline[end], F_SETSIG, SIGKILL) == 0)
            fcntl(link->lifeline[end], F_SETOWN, -link->worker);
}

static void ring(const sd_link *link, char byte) {
    send(link->doorbell, &byte, 1, MSG_NOSIGNAL); /* a worker that is gone shows in the wait */
}

static sd_status start_worker(sd_link *link, sd_error *err) {
    link->mailbox->kept_worker = 0;
    if (link->keeper) {
        link->worker = link->keeper;
        link->keeper = 0;
        ring(link, SD_RING_FORK);
        return SD_OK;
    }
    int sockets[2] = {-1, -1}, pipe_ends[2] = {-1, -1};
    const bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                      pipe2(pipe_ends, O_CLOEXEC) == 0;
    int refused = made ? 0 : errno;
    const int doorbell = moved_up(sockets[1]), output = moved_up(pipe_ends[1]);
    link->doorbell = sockets[0];
    link->output = pipe_ends[0];
    if (made) refused = spawn(link, doorbell, output);
    close(doorbell);
    close(output);
    if (made && !refused) {
        fcntl(link->output, F_SETFL, O_NONBLOCK);
        tie_lifeline(link);
        return SD_OK;
    }
    close(link->doorbell);
    close(link->output);
    link->worker = 0;
    return sd_fail(err, SD_UNAVAILABLE, "cannot start a worker: %s", strerror(refused));
}

/* Returns false at the end of the output. */
static bool keep_output(sd_link *link) {
    char chunk[1 << 16];
    const ssize_t got = read(link->output, chunk, sizeof chunk);
    if (got <= 0) return false;
    const size_t room = sizeof link->said - 1, taken = SD_MIN((size_t)got, room),
                 had = strlen(link->said);
    const size_t kept = SD_MIN(had, room - taken);
    memmove(link->said, link->said + had - kept, kept);
    memcpy(link->said + kept, chunk + got - taken, taken);
    for (char *at = link->said + kept; at < link->said + kept + taken; at++)
        if (!*at) *at = '?';
    link->said[kept + taken] = '\0';
    return true;
}

/* Returns its wait status. */
static int reap(sd_link *link) {
    int result = 0;
    kill(-link->worker, SIGKILL);
    close(link->lifeline[0]);
    close(link->lifeline[1]);
    while (waitpid(link->worker, &result, 0) < 0 && errno == EINTR) continue;
    keep_output(link);
    close(link->doorbell);
    close(link->output);
    link->worker = 0;
    return result;
}

/* The keeper has said that its worker is gone. Returns the worker's wait status. */
static int rest_keeper(sd_link *link) {
    keep_output(link);
    link->keeper = link->worker;
    link->worker = 0;
    return link->mailbox->kept_result;
}

/* Ends a worker that is of no more use, but spares its keeper if it has one. */
static void retire(sd_link *link) {
    const pid_t kept = link->mailbox->kept_worker;
    struct pollfd doorbell = {link->doorbell, POLLIN, 0};
    char byte = SD_RING;
    if (kept > 0 && getpgid(kept) == link->worker && kill(kept, SIGKILL) == 0)
        while (byte != SD_RING_DIED && poll(&doorbell, 1, DYING_MILLISECONDS) > 0 &&
               read(link->doorbell, &byte, 1) == 1)
            continue;
    if (byte == SD_RING_DIED)
        rest_keeper(link);
    else
        reap(link);
}

void sd_link_end_worker(sd_link *link) {
    if (link->keeper) link->worker = link->keeper;
    link->keeper = 0;
    if (link->worker) reap(link);
}

sd_status sd_link_post(sd_link *link, sd_request request, sd_error *err) {
    if (!link->worker) SD_TRY(start_worker(link, err));
    link->mailbox->request = request;
    link->mailbox->done = link->mailbox->cache_steps = 0;
    link->mailbox->target_ran = false;
    link->mailbox->text[0] = link->said[0] = '\0';
    sd_mailbox_enter(link->mailbox, SD_PREPARING);
    ring(link, SD_RING);
    return SD_OK;
}

/* What people, shells and schedulers send, and no kernel's fault raises. */
static bool comes_from_outside(int number) {
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP ||
           number == SIGQUIT || number == SIGUSR1 || number == SIGUSR2 || number == SIGXCPU;
}

static sd_reply post_mortem(int result, sd_error *err) {
    const int number = WIFSIGNALED(result) ? WTERMSIG(result) : 0;
    if (number)
        sd_error_set(err, "%s (signal %d)", strsignal(number), number);
    else
        sd_error_set(err, "the process exited with status %d", WEXITSTATUS(result));
    return comes_from_outside(number) ? SD_KILLED : SD_DIED;
}

static bool is_overdue(const sd_mailbox *mailbox, double timeout) {
    const sd_phase phase = mailbox->phase;
    const double spent = sd_now() - mailbox->phase_start;
    return spent > (phase == SD_IN_TARGET      ? timeout
                    : phase == SD_IN_REFERENCE ? REFERENCE_SECONDS
                                               : PREPARING_SECONDS);
}

/* A child of the target may keep a dead worker's end of the doorbell open. */
static bool has_ended(const sd_link *link) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)link->worker, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid != 0;
}

static sd_reply wait_for_reply(sd_link *link, double timeout, sd_error *err) {
    struct pollfd watched[] = {{link->doorbell, POLLIN, 0}, {link->output, POLLIN, 0}};
    for (;;) {
        poll(watched, SD_COUNT(watched), POLL_MILLISECONDS);
        if (watched[1].revents && !keep_output(link)) watched[1].fd = -1;
        if (watched[0].revents) break;
        if (has_ended(link)) return post_mortem(reap(link), err);
        if (!sd_stop_signal && !is_overdue(link->mailbox, timeout)) continue;
        retire(link);
        sd_error_set(err, "no answer in %.3g s", sd_now() - link->mailbox->phase_start);
        return sd_stop_signal ? SD_STOPPED : SD_TIMED_OUT;
    }
    char byte;
    if (read(link->doorbell, &byte, 1) != 1) return post_mortem(reap(link), err);
    if (byte == SD_RING_DIED) return post_mortem(rest_keeper(link), err);
    keep_output(link);
    if (link->mailbox->status != SD_OK)
        sd_copy_text(err->text, sizeof err->text, link->mailbox->error.text);
    if (link->mailbox->status != SD_CRASHED) return SD_ANSWERED;
    retire(link);
    return SD_DIED;
}

static bool may_be_the_cache(const sd_link *link, sd_reply reply) {
    return link->mailbox->cache_steps > 0 && (reply == SD_ANSWERED || reply == SD_DIED);
}

/* Puts the request to a new worker that has a spare cache, which the link then keeps. */
static sd_status post_with_spare_cache(sd_link *link, sd_error *err) {
    sd_link_end_worker(link);
    link->spare_cache = sd_driver_cache_make_spare();
    if (!link->spare_cache)
        return sd_fail(err, SD_UNAVAILABLE,
                       "the OpenCL driver's cache may be full or damaged, and there is no room for "
                       "another: free some space, or set TMPDIR\n%s\n%s",
                       link->mailbox->status != SD_OK ? link->mailbox->error.text : "", link->said);
    sd_copy_text(link->mailbox->spare_cache, sizeof link->mailbox->spare_cache, link->spare_cache);
    return sd_link_post(link, link->mailbox->request, err);
}

sd_reply sd_link_wait(sd_link *link, double timeout, sd_error *err) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    sd_reply reply = wait_for_reply(link, timeout, err);
    if (link->spare_cache || !may_be_the_cache(link, reply)) return reply;
    const sd_status posted = post_with_spare_cache(link, err);
    if (posted != SD_OK) {
        link->mailbox->status = posted;
        link->mailbox->done = 0;
        return SD_ANSWERED;
    }
    reply = wait_for_reply(link, timeout, err);
    if (reply == SD_ANSWERED && !may_be_the_cache(link, reply) &&
        !atomic_flag_test_and_set(&warned))
        fputs("strideck: PoCL's cache seems damaged, full or read-only, so a temporary one stands "
              "in. Delete ~/.cache/pocl, or set POCL_CACHE_DIR.\n",
              stderr);
    return reply;
}

void sd_link_close(sd_link *link) {
    sd_link_end_worker(link);
    sd_scratch_folder_remove(link->spare_cache);
    link->spare_cache = NULL;
    if (!link->mailbox) return;
    munmap(link->mailbox, sizeof(sd_mailbox));
    close(link->memory);
    link->mailbox = NULL;
}
