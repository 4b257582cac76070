#include "backends/compile/command.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LOG = 1 << 20 };

/* A compiler that was killed, or had no room for its files, says nothing of the source. */
static sd_status blame(int result, const char *log) {
    const bool had_no_room =
        log && (strstr(log, strerror(ENOSPC)) || strstr(log, strerror(EDQUOT)));
    return WIFSIGNALED(result) || had_no_room ? SD_UNAVAILABLE : SD_BAD_INPUT;
}

/* Of two variables of one name, the first counts. The caller frees the list alone. */
static char **environment_with(const char *variable) {
    size_t count = 0;
    while (environ[count]) count++;
    char **all = sd_alloc(count + 2, sizeof *all);
    all[0] = (char *)variable;
    memcpy(all + (variable != NULL), environ, count * sizeof *all);
    return all;
}

sd_status sd_command_capture(const char *const *words, const char *variable, const char *output,
                             sd_text *log, sd_error *err) {
    int ends[2], result = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return sd_fail(err, SD_UNAVAILABLE, "pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0600);
    else
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    char **variables = environment_with(variable);
    const int refused =
        posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, variables);
    free(variables);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char chunk[4096];
    for (ssize_t got; (got = read(ends[0], chunk, sizeof chunk)) > 0;)
        if (log->length < LONGEST_LOG) sd_text_add_bytes(log, chunk, (size_t)got);
    close(ends[0]);
    sd_status status = SD_OK;
    if (refused)
        status = sd_fail(err, SD_UNAVAILABLE, "cannot run %s: %s", words[0], strerror(refused));
    else if (waitpid(child, &result, 0) < 0 || result != 0)
        status =
            sd_fail(err, blame(result, log->chars), "%s", log->chars ? log->chars : "(no message)");
    return status;
}

sd_status sd_command_run(const char *const *words, sd_error *err) {
    sd_text log = {0};
    const sd_status status = sd_command_capture(words, NULL, NULL, &log, err);
    free(log.chars);
    return status;
}

char *sd_scratch_folder(void) {
    const char *under = getenv("TMPDIR");
    char *folder = sd_format("%s/strideck-XXXXXX", under && *under ? under : "/tmp");
    if (mkdtemp(folder)) return folder;
    free(folder);
    return NULL;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

void sd_scratch_folder_remove(char *folder) {
    if (folder) nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
