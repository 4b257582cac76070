/* A machine in a bad state gives no false pass and no false finding. */
#include "backends/compile/cache.h"
#include "harness/tests/night.h"

#include <stdlib.h>
#include <unistd.h>

/* Every cache, and every scratch file, is then in the test's folder. */
static void enter_own_home(void) {
    enter_test_folder();
    char *here = getcwd(NULL, 0), *scratch = sd_format("%s/tmp", here);
    shell("mkdir tmp disk");
    setenv("HOME", here, true);
    setenv("TMPDIR", scratch, true);
    unsetenv("XDG_CACHE_HOME");
    unsetenv("POCL_CACHE_DIR");
    unsetenv("STRIDECK_CACHE");
    free(scratch);
    free(here);
}

TestSuite(machine, .init = enter_own_home, .fini = leave_test_folder);

#define FEW " --scale small --cases 100 --jobs 1"
#define RUN_KERNEL "\"$STRIDECK\" run kernels --backend opencl" FEW
#define RUN_PLUGIN                                                                                 \
    "\"$STRIDECK\" run \"$(dirname "                                                               \
    "\"$STRIDECK\")\"/backends/targets/plugin/examples/opencl.so" FEW
#define RUN_ON_HOST "\"$STRIDECK\" run --backend cpu --op neg" FEW

static void expect_all_pass(outcome result) {
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 100, "%s", result.output);
}

/* Permissions do not bind root, so these tests mount file systems, where only they see them. */
static outcome with_mounts(const char *mounts, const char *command) {
    if (shell("unshare -rm mount -t tmpfs none disk").status != 0)
        cr_skip_test("this machine lets no test mount a file system: unshare -rm is refused");
    write_file("mounted.sh", "set -e\n%s\n%s\n", mounts, command);
    return shell("unshare -rm sh mounted.sh");
}

/* `set -e` overlooks a command that starts with "!". */
#define READ_ONLY_CACHE                                                                            \
    "mkdir -p .cache; mount --bind -o ro .cache .cache\n"                                          \
    "if touch .cache/x 2>/dev/null; then echo the mount is writable; exit 99; fi"
#define FULL_DISK "mount -t tmpfs -o size=4k none disk; echo > disk/filler"

Test(machine, a_damaged_driver_cache_costs_only_a_compile) {
    static const char *const damage[] = {"'*.so' -exec truncate -s 1000 {} +",
                                         "'*.bc' -exec truncate -s 0 {} +"};
    put_kernel("fill_flat_offsets", "fix");
    expect_all_pass(shell(RUN_KERNEL));
    for (int i = 0; i < SD_COUNT(damage); i++) {
        shell("find .cache -name %s", damage[i]);
        const outcome result = shell(RUN_KERNEL);
        expect_all_pass(result);
        expect_output(result, "PoCL's cache seems damaged");
    }
    expect_status(shell("rmdir tmp"), 0); /* the stand-in is gone */
}

Test(machine, a_damaged_driver_cache_is_not_held_against_a_plugin) {
    expect_all_pass(shell(RUN_PLUGIN));
    shell("find .cache -name '*.so' -exec truncate -s 1000 {} +");
    expect_all_pass(shell(RUN_PLUGIN));
}

Test(machine, a_read_only_cache_hides_no_device_and_no_fault) {
    put_kernel("fill_flat_offsets", "bug");
    expect_one_finding(with_mounts(READ_ONLY_CACHE, RUN_KERNEL), "strides", "out");
    expect_output(with_mounts(READ_ONLY_CACHE, "\"$STRIDECK\" doctor"), "missing cache");
}

Test(machine, a_run_needs_no_home) {
    put_kernel("fill_flat_offsets", "fix");
    expect_all_pass(shell("env -u HOME " RUN_KERNEL));
    expect_all_pass(shell("env -u HOME STRIDECK_PYTHON=/usr/bin/python3 \"$STRIDECK\" run "
                          "numpy::numpy --op neg" FEW));
    expect_all_pass(shell("HOME=/dev/null " RUN_KERNEL));
}

Test(machine, a_full_cache_costs_only_a_compile_and_with_no_room_anywhere_it_is_exit_3) {
    put_kernel("fill_flat_offsets", "fix");
    expect_all_pass(with_mounts(FULL_DISK, "HOME=$PWD/disk " RUN_KERNEL));
    static const char *const commands[] = {RUN_KERNEL, RUN_PLUGIN};
    for (int i = 0; i < SD_COUNT(commands); i++) {
        const outcome result =
            with_mounts(FULL_DISK "; export HOME=$PWD/disk TMPDIR=$PWD/disk", commands[i]);
        expect_status(result, 3);
        expect_output(result, "free some space");
    }
}

Test(machine, a_report_that_cannot_be_saved_is_exit_3_and_the_earlier_one_stays) {
    const outcome before = with_mounts(FULL_DISK, RUN_ON_HOST " --json disk/r.json");
    expect_status(before, 3);
    expect_output(before, "No space left");

    /* There is room to begin with, but not for the report. */
    const outcome after = with_mounts("mount -t tmpfs -o size=8k none disk",
                                      "echo last night > disk/r.json; trap 'ls disk; cat disk/*' "
                                      "EXIT\n" RUN_ON_HOST " --op 'a*' --json disk/r.json");
    expect_status(after, 3);
    expect_output(after, "cannot write disk/r.json: No space left");
    expect_output(after, "\nr.json\nlast night\n");
}

Test(machine, output_that_is_lost_is_exit_3) {
    expect_status(strideck("list ops >/dev/full"), 3);
    expect_status(shell(RUN_ON_HOST " --json - >/dev/full"), 3);
}

Test(machine, a_reference_that_has_no_room_to_compile_is_not_called_wrong) {
    write_kernel("\"op\": {\"name\": \"zero\", \"inputs\": {}, \"outputs\": {\"out\": [\"n\"]},"
                 "\"reference\": \"ref.c\"}, \"entry\": \"k\", \"global\": \"n\","
                 "\"requires\": \"out.contiguous\", \"args\": [\"ptr out\"]",
                 "kernel void k(global float *out) { out[get_global_id(0)] = 0; }");
    write_file("ref.c", "void reference(double *out) {}\n");
    const outcome result = with_mounts("mount -t tmpfs -o size=8k none tmp",
                                       "\"$STRIDECK\" run k.json --backend opencl" FEW);
    expect_status(result, 3);
    expect_output(result, "No space left");
}

/* strideck's own cache holds CUDA kernels, so without a GPU only its functions can be tried. */
static bool is_cached(uint64_t key) {
    sd_text found;
    if (!sd_cache_get(key, &found)) return false;
    cr_expect_str_eq(found.chars, "a kernel");
    free(found.chars);
    return true;
}

Test(machine, a_damaged_entry_of_the_kernel_cache_is_a_miss) {
    static const char *const damage[] = {"truncate -s 0 $one", "truncate -s 12 $one",
                                         "sed -i s/kernel/kernal/ $one", "cp $two $one"};
    const sd_text kernel = {"a kernel", 8};
    sd_cache_put(2, &kernel);
    for (int i = 0; i < SD_COUNT(damage); i++) {
        sd_cache_put(1, &kernel);
        cr_assert(is_cached(1));
        expect_status(shell("cd .cache/strideck; one=*1 two=*2; %s", damage[i]), 0);
        cr_expect_not(is_cached(1), "after %s", damage[i]);
    }
    unsetenv("HOME");
    sd_cache_put(3, &kernel);
    cr_expect_not(is_cached(3));
    setenv("STRIDECK_CACHE", "/dev/null/cache", true);
    sd_cache_put(3, &kernel);
    cr_expect_not(is_cached(3));
}
