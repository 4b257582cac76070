#include "backends/compile/command.h"
#include "backends/devices/host_memory.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* `script` writes the files of a machine, with `put PATH LINE...`. */
static sd_host_bytes memory_of(const char *script) {
    char *root = sd_scratch_folder();
    char *whole = sd_format(
        "cd \"$0\"; put() { mkdir -p ${1%%/*}; f=$1; shift; printf '%%s\\n' \"$@\" > $f; }\n"
        "put proc/meminfo 'MemAvailable: 900000 kB'\n%s",
        script);
    sd_error err;
    cr_assert_eq(sd_command_run((const char *[]){"sh", "-ec", whole, root, NULL}, &err), SD_OK,
                 "%s", err.text);
    const sd_host_bytes bytes = sd_host_memory(root);
    sd_scratch_folder_remove(root);
    free(whole);
    return bytes;
}

Test(host_memory, a_slurm_job_s_limit_is_seen_under_cgroup_v1) {
    const sd_host_bytes bytes =
        memory_of("put proc/self/cgroup 5:cpu,cpuacct:/ 4:memory:/slurm/job_7/step_0 0::/\n"
                  "mkdir -p sys/fs/cgroup/memory; cd sys/fs/cgroup/memory\n"
                  "put slurm/job_7/step_0/memory.limit_in_bytes 9223372036854771712\n"
                  "put slurm/job_7/memory.limit_in_bytes 5000\n"
                  "put slurm/job_7/memory.stat 'rss 0' 'total_cache 3000' 'total_rss 1000'");
    cr_expect_eq(bytes.total, 5000);
    cr_expect_eq(bytes.spare, 4000);
}

Test(host_memory, the_tightest_group_counts_under_cgroup_v2) {
    const sd_host_bytes bytes = memory_of("put proc/self/cgroup 0::/a/b\n"
                                          "put sys/fs/cgroup/a/b/memory.max max\n"
                                          "put sys/fs/cgroup/memory.max 7000\n"
                                          "put sys/fs/cgroup/memory.stat 'anon 500' 'file 6000'");
    cr_expect_eq(bytes.total, 7000);
    cr_expect_eq(bytes.spare, 6500);
}

Test(host_memory, without_a_group_what_is_available_is_spare) {
    cr_expect_eq(memory_of("").spare, INT64_C(900000) * 1024);
}
