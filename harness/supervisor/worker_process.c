#include "harness/supervisor/worker_process.h"

#include "backends/compile/command.h"
#include "backends/compile/driver_cache.h"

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

sd_status sd_worker_process_open(sd_worker_process *worker, sd_error *err) {
    if (worker->mailbox) return SD_OK;
    worker->memory = moved_up(memfd_create("strideck-mailbox", MFD_CLOEXEC));
    void *shared =
        ftruncate(worker->memory, sizeof(sd_mailbox)) != 0
            ? MAP_FAILED
            : mmap(NULL, sizeof(sd_mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, worker->memory, 0);
    if (shared == MAP_FAILED)
        return sd_fail(err, SD_UNAVAILABLE, "cannot share memory with a worker: %s",
                       strerror(errno));
    worker->mailbox = shared;
    return SD_OK;
}

static int spawn(sd_worker_process *worker, int doorbell, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, worker->memory, SD_MAILBOX_FD);
    posix_spawn_file_actions_adddup2(&actions, doorbell, SD_DOORBELL_FD);
    /* A group of its own: Ctrl-C reaches only the supervisor, and one kill ends its compilers too.
     */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *const words[] = {"strideck", "--worker", NULL};
    const int refused =
        posix_spawn(&worker->pid, "/proc/self/exe", &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return refused;
}

/* The supervisor holds both ends of this pipe. However it dies, one end closes first, and the other
 * then sends SIGKILL to the worker's group: that ends whatever a target has started, too. */
static void tie_lifeline(sd_worker_process *worker) {
    worker->lifeline[0] = worker->lifeline[1] = -1;
    if (pipe2(worker->lifeline, O_CLOEXEC) != 0) return;
    /* The owner comes last, in case a sandbox's kernel takes O_ASYNC itself for an event. */
    for (int end = 0; end < 2; end++)
        if (fcntl(worker->lifeline[end], F_SETFL, O_ASYNC) == 0 &&
            fcntl(worker->lifeline[end], F_SETSIG, SIGKILL) == 0)
            fcntl(worker->lifeline[end], F_SETOWN, -worker->pid);
}

static void ring(const sd_worker_process *worker, char byte) {
    send(worker->doorbell, &byte, 1, MSG_NOSIGNAL); /* a worker that is gone shows in the wait */
}

static sd_status start_worker(sd_worker_process *worker, sd_error *err) {
    worker->mailbox->forked_worker = worker->mailbox->origins_open = 0;
    if (worker->fork_server) {
        worker->pid = worker->fork_server;
        worker->fork_server = 0;
        ring(worker, SD_RING_FORK);
        return SD_OK;
    }
    int sockets[2] = {-1, -1}, pipe_ends[2] = {-1, -1};
    const bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                      pipe2(pipe_ends, O_CLOEXEC) == 0;
    int refused = made ? 0 : errno;
    const int doorbell = moved_up(sockets[1]), output = moved_up(pipe_ends[1]);
    worker->doorbell = sockets[0];
    worker->output = pipe_ends[0];
    if (made) refused = spawn(worker, doorbell, output);
    close(doorbell);
    close(output);
    if (made && !refused) {
        fcntl(worker->output, F_SETFL, O_NONBLOCK);
        tie_lifeline(worker);
        return SD_OK;
    }
    close(worker->doorbell);
    close(worker->output);
    worker->pid = 0;
    return sd_fail(err, SD_UNAVAILABLE, "cannot start a worker: %s", strerror(refused));
}

/* Returns false at the end of the output. */
static bool keep_output(sd_worker_process *worker) {
    char chunk[1 << 16];
    const ssize_t got = read(worker->output, chunk, sizeof chunk);
    if (got <= 0) return false;
    const size_t room = sizeof worker->said - 1, taken = SD_MIN((size_t)got, room),
                 had = strlen(worker->said);
    const size_t kept = SD_MIN(had, room - taken);
    memmove(worker->said, worker->said + had - kept, kept);
    memcpy(worker->said + kept, chunk + got - taken, taken);
    for (char *at = worker->said + kept; at < worker->said + kept + taken; at++)
        if (!*at) *at = '?';
    worker->said[kept + taken] = '\0';
    return true;
}

/* Returns its wait status. */
static int reap(sd_worker_process *worker) {
    int result = 0;
    kill(-worker->pid, SIGKILL);
    close(worker->lifeline[0]);
    close(worker->lifeline[1]);
    while (waitpid(worker->pid, &result, 0) < 0 && errno == EINTR) continue;
    keep_output(worker);
    close(worker->doorbell);
    close(worker->output);
    worker->pid = 0;
    return result;
}

/* The fork server has said that its worker is gone. Returns the worker's wait status. */
static int idle_fork_server(sd_worker_process *worker) {
    keep_output(worker);
    worker->fork_server = worker->pid;
    worker->pid = 0;
    return worker->mailbox->forked_result;
}

void sd_worker_process_retire(sd_worker_process *worker) {
    if (!worker->pid) return;
    const pid_t kept = worker->mailbox->forked_worker;
    struct pollfd doorbell = {worker->doorbell, POLLIN, 0};
    char byte = SD_RING;
    if (kept > 0 && getpgid(kept) == worker->pid && kill(kept, SIGKILL) == 0)
        while (byte != SD_RING_DIED && poll(&doorbell, 1, DYING_MILLISECONDS) > 0 &&
               read(worker->doorbell, &byte, 1) == 1)
            continue;
    if (byte == SD_RING_DIED)
        idle_fork_server(worker);
    else
        reap(worker);
}

void sd_worker_process_end(sd_worker_process *worker) {
    if (worker->fork_server) worker->pid = worker->fork_server;
    worker->fork_server = 0;
    if (worker->pid) reap(worker);
}

sd_status sd_worker_process_post(sd_worker_process *worker, sd_request request, sd_error *err) {
    if (!worker->pid) SD_TRY(start_worker(worker, err));
    worker->mailbox->request = request;
    worker->mailbox->status = SD_OK;
    worker->mailbox->done = worker->mailbox->cache_steps = 0;
    worker->mailbox->clock.target_ran = false;
    worker->mailbox->detail.is_given = false;
    worker->said[0] = '\0';
    worker->compile_deadline = 0;
    sd_phase_enter(&worker->mailbox->clock, SD_PREPARING);
    ring(worker, SD_RING);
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

bool sd_worker_process_compiles_too_late(const sd_worker_process *worker) {
    return worker->compile_deadline > 0 && sd_now() > worker->compile_deadline &&
           worker->mailbox->clock.is_untimed;
}

static bool is_overdue(const sd_worker_process *worker, double timeout) {
    if (sd_worker_process_compiles_too_late(worker)) return true;
    const sd_phase phase = worker->mailbox->clock.phase;
    const double spent = sd_now() - worker->mailbox->clock.start;
    return spent > (phase == SD_IN_TARGET      ? timeout
                    : phase == SD_IN_REFERENCE ? REFERENCE_SECONDS
                                               : PREPARING_SECONDS);
}

/* A child of the target may keep a dead worker's end of the doorbell open. */
static bool has_ended(const sd_worker_process *worker) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)worker->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid != 0;
}

static sd_reply wait_for_reply(sd_worker_process *worker, double timeout, sd_error *err) {
    struct pollfd watched[] = {{worker->doorbell, POLLIN, 0}, {worker->output, POLLIN, 0}};
    for (;;) {
        poll(watched, SD_COUNT(watched), POLL_MILLISECONDS);
        if (watched[1].revents && !keep_output(worker)) watched[1].fd = -1;
        if (watched[0].revents) break;
        if (has_ended(worker)) return post_mortem(reap(worker), err);
        if (!sd_stop_signal && !is_overdue(worker, timeout)) continue;
        sd_worker_process_retire(worker);
        sd_error_set(err, "no answer in %.3g s", sd_now() - worker->mailbox->clock.start);
        return sd_stop_signal ? SD_STOPPED : SD_TIMED_OUT;
    }
    char byte;
    if (read(worker->doorbell, &byte, 1) != 1) return post_mortem(reap(worker), err);
    if (byte == SD_RING_DIED) return post_mortem(idle_fork_server(worker), err);
    keep_output(worker);
    if (worker->mailbox->status != SD_OK)
        sd_copy_text(err->text, sizeof err->text, worker->mailbox->error.text);
    const sd_status status = worker->mailbox->status;
    if (status != SD_DEVICE_LOST && status != SD_WATCHDOG) return SD_ANSWERED;
    sd_worker_process_retire(worker);
    return status == SD_WATCHDOG ? SD_TIMED_OUT : SD_DIED;
}

unsigned sd_worker_processes_watch(sd_worker_process *workers, unsigned among, double timeout,
                                   bool lingers) {
    enum { MOST = sizeof among * CHAR_BIT };
    struct pollfd watched[MOST][2];
    unsigned ready = 0;
    nfds_t count = 0;
    for (unsigned rest = among; rest; rest &= rest - 1, count++) {
        const sd_worker_process *worker = &workers[__builtin_ctz(rest)];
        watched[count][0] = (struct pollfd){worker->pid ? worker->doorbell : -1, POLLIN, 0};
        watched[count][1] = (struct pollfd){worker->pid ? worker->output : -1, POLLIN, 0};
    }
    const bool is_quiet = poll(*watched, 2 * count, lingers ? POLL_MILLISECONDS : 0) == 0;
    count = 0;
    for (unsigned rest = among; rest; rest &= rest - 1, count++) {
        sd_worker_process *worker = &workers[__builtin_ctz(rest)];
        const bool has_closed_output = watched[count][1].revents && !keep_output(worker);
        if (!worker->pid || watched[count][0].revents || has_closed_output || sd_stop_signal ||
            is_overdue(worker, timeout) || (is_quiet && has_ended(worker)))
            ready |= rest & -rest;
    }
    return ready;
}

bool sd_worker_process_has_succeeded(const sd_worker_process *worker) {
    char byte;
    return worker->pid && recv(worker->doorbell, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1 &&
           byte != SD_RING_DIED && worker->mailbox->status == SD_OK;
}

static bool may_be_the_cache(const sd_worker_process *worker, sd_reply reply) {
    return worker->mailbox->cache_steps > 0 && (reply == SD_ANSWERED || reply == SD_DIED);
}

/* Puts the request to a new worker that has a spare cache, which later workers keep. */
static sd_status post_with_spare_cache(sd_worker_process *worker, sd_error *err) {
    sd_worker_process_end(worker);
    worker->spare_cache = sd_driver_cache_make_spare();
    if (!worker->spare_cache)
        return sd_fail(err, SD_UNAVAILABLE,
                       "the OpenCL driver's cache may be full or damaged, and there is no room for "
                       "another: free some space, or set TMPDIR\n%s\n%s",
                       worker->mailbox->status != SD_OK ? worker->mailbox->error.text : "",
                       worker->said);
    sd_copy_text(worker->mailbox->spare_cache, sizeof worker->mailbox->spare_cache,
                 worker->spare_cache);
    return sd_worker_process_post(worker, worker->mailbox->request, err);
}

sd_reply sd_worker_process_wait(sd_worker_process *worker, double timeout, sd_error *err) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    sd_reply reply = wait_for_reply(worker, timeout, err);
    if (worker->spare_cache || !may_be_the_cache(worker, reply)) return reply;
    const sd_status posted = post_with_spare_cache(worker, err);
    if (posted != SD_OK) {
        worker->mailbox->status = posted;
        worker->mailbox->done = 0;
        return SD_ANSWERED;
    }
    reply = wait_for_reply(worker, timeout, err);
    if (reply == SD_ANSWERED && !may_be_the_cache(worker, reply) &&
        !atomic_flag_test_and_set(&warned))
        fputs("strideck: PoCL's cache seems damaged, full or read-only, so a temporary one stands "
              "in. Delete ~/.cache/pocl, or set POCL_CACHE_DIR.\n",
              stderr);
    return reply;
}

void sd_worker_process_close(sd_worker_process *worker) {
    sd_worker_process_end(worker);
    sd_scratch_folder_remove(worker->spare_cache);
    worker->spare_cache = NULL;
    if (!worker->mailbox) return;
    munmap(worker->mailbox, sizeof(sd_mailbox));
    close(worker->memory);
    worker->mailbox = NULL;
}
