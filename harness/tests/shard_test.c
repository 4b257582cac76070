#include "harness/tests/night.h"

#include <stdlib.h>

TestSuite(shard, .init = enter_test_folder, .fini = leave_test_folder);

#define TINY "run --backend cpu --op neg,add --scale small --cases 50"

static void run_shards(const char *command, int count) {
    for (int i = 1; i <= count; i++)
        expect_status(strideck("%s --shard %d/%d", command, i, count), 0);
}

Test(shard, four_ranks_of_mpirun_merge_to_the_unsharded_run) {
    put_kernel("fill_flat_offsets", "bug");
    put_kernel("gather_dense_source", "bug");
    put_kernel("copy_rows_pitch", "fix");
    put_kernel("max_drops_nan", "bug");
    put_kernel("moe_permute_int32", "bug");
    expect_status(strideck("run kernels --cases 700 --json one.json"), 1);
    expect_status(shell("mpirun --allow-run-as-root --oversubscribe -n 4 \"$STRIDECK\" run kernels "
                        "--cases 700 --shard auto"),
                  0);
    const outcome merged = strideck("merge strideck-report.*-of-4.json");
    expect_status(merged, 1);
    expect_output(merged, "4 findings in 3,500 cases");
    cr_assert(cJSON_IsTrue(json_at(merged.report, "run.complete")));
    char *outline = outline_of("one.json");
    expect_outline("strideck-report.json", outline);
    free(outline);
}

Test(shard, more_shards_than_jobs_divide_the_cases_of_each) {
    put_kernel("fill_flat_offsets", "bug");
    put_kernel("gather_dense_source", "fix");
    expect_status(strideck("run kernels --cases 300 --json one.json"), 1);
    run_shards("run kernels --cases 300", 5);
    cJSON *first = load_report("strideck-report.1-of-5.json");
    cr_assert_eq(int_at(first, "summary.cases"), 100);
    cJSON_Delete(first);
    expect_status(strideck("merge strideck-report.*-of-5.json"), 1);
    char *outline = outline_of("one.json");
    expect_outline("strideck-report.json", outline);
    free(outline);
}

Test(shard, cases_is_met_where_many_numbers_have_no_case_and_a_shard_may_be_empty) {
    run_shards("run --backend cpu --op neg --layout flipped --cases 101", 3);
    expect_status(strideck("merge strideck-report.*-of-3.json"), 0);
    expect_outline("strideck-report.json", "101 cases:");
    run_shards("run --backend cpu --op neg --cases 1", 2);
    expect_status(strideck("merge strideck-report.*-of-2.json"), 0);
    expect_outline("strideck-report.json", "1 cases:");
}

Test(shard, merge_names_a_missing_shard_and_takes_it_later) {
    run_shards(TINY, 3);
    const outcome partial = strideck("merge strideck-report.[13]-of-3.json --json partial.json");
    expect_status(partial, 3);
    expect_output(partial, "missing: shard 2 of 3");
    expect_output(partial, "incomplete");
    expect_status(strideck("merge partial.json strideck-report.2-of-3.json"), 0);
    expect_outline("strideck-report.json", "100 cases:");
}

Test(shard, merge_refuses_a_repeated_shard_and_one_of_another_run) {
    static const char *const others[][2] = {
        {"--seed 2 --shard 2/2", "differ in seed"},
        {"--cases 51 --shard 2/2", "differ in cases (50 and 51)"},
        {"--shard 2/3", "the number of shards"},
        {"--shard 1/2", "shard 1 of 2 is repeated"}};
    expect_status(strideck(TINY " --shard 1/2 --json first.json"), 0);
    for (int i = 0; i < SD_COUNT(others); i++) {
        expect_status(strideck(TINY " %s --json other.json", others[i][0]), 0);
        const outcome result = strideck("merge first.json other.json");
        expect_status(result, 2);
        expect_output(result, others[i][1]);
        cr_assert_null(result.report);
    }
}

Test(shard, merge_refuses_shards_of_a_kernel_that_changed_between_them) {
    put_kernel("fill_flat_offsets", "fix");
    expect_status(strideck("run kernels --cases 4 --shard 1/2"), 0);
    put_kernel("fill_flat_offsets", "bug");
    expect_status(strideck("run kernels --cases 4 --shard 2/2"), 0);
    expect_output(strideck("merge strideck-report.*-of-2.json"), "differ in sources");
}

#define ARRAY(id, count)                                                                           \
    "SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=5 SLURM_ARRAY_TASK_STEP=2 "                       \
    "SLURM_ARRAY_TASK_ID=" #id " SLURM_ARRAY_TASK_COUNT=" #count

Test(shard, auto_reads_each_launcher) {
    static const char *const launchers[][2] = {
        {"PMI_RANK=2 PMI_SIZE=3", "out.3-of-3.json"},
        {"SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4", "out.2-of-4.json"},
        {ARRAY(3, 3) " SLURM_PROCID=0 SLURM_NTASKS=2", "out.2-of-3.json"},
        {ARRAY(5, 3) " SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", "out.6-of-6.json"},
        {ARRAY(5, 2), "not one even range"},
        {"SLURM_PROCID=0 SLURM_NTASKS=2", "no MPI rank"},
        {"PMI_RANK=x PMI_SIZE=3", "PMI_RANK is \"x\""}};
    for (int i = 0; i < SD_COUNT(launchers); i++)
        expect_output(shell("%s \"$STRIDECK\" " TINY " --shard auto --json 'out.{shard}.json'",
                            launchers[i][0]),
                      launchers[i][1]);
}

Test(shard, a_place_that_cannot_be_is_a_usage_error) {
    static const char *const places[] = {"0/4", "5/4", "1", "1/", "1/2x", "-1/2", "1/99999999999"};
    for (int i = 0; i < SD_COUNT(places); i++) {
        const outcome result = strideck(TINY " --shard=%s", places[i]);
        expect_status(result, 2);
        expect_output(result, "I from 1 to N");
    }
}
