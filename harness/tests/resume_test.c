#include "harness/tests/night.h"
#include "ops/base/hash.h"

#include <stdlib.h>
#include <unistd.h>

TestSuite(resume, .init = enter_test_folder, .fini = leave_test_folder);

enum { KILLS = 20 };

/* Starts a long run, and sends it a signal as soon as its journal has a finding. */
static outcome interrupt(const char *command, const char *signal_name) {
    return shell(
        "\"$STRIDECK\" %s & run=$!\n"
        "until grep -qs stray_write night.json.journal; do kill -0 $run || exit; sleep 0.01; "
        "done; kill -%s $run; wait $run",
        command, signal_name);
}

Test(resume, kill_9_at_random_moments_changes_no_id_and_no_count) {
    static const char sweep[] = "run kernels --scale small,wide --cases 300 --json night.json";
    put_kernel("fill_flat_offsets", "bug");
    put_kernel("gather_dense_source", "bug");
    put_kernel("max_drops_nan", "fix");
    expect_status(strideck("%s", sweep), 1); /* so that the next one has no compiling to do */
    const outcome whole = shell("\"$STRIDECK\" %s; cp night.json strideck-report.json", sweep);
    const double seconds = json_at(whole.report, "summary.seconds")->valuedouble;
    char *outline = outline_of("night.json");
    sd_rng rng = {7, 0};
    int resumed = 0;
    for (int i = 0; i < KILLS; i++) {
        shell("rm night.json; \"$STRIDECK\" %s & sleep %.3f; kill -9 $!; wait", sweep,
              seconds * sd_below(&rng, 1000) / 1000);
        const outcome result = strideck("%s --resume", sweep);
        expect_status(result, 1);
        resumed += strstr(result.output, "Resuming after") != NULL;
        expect_outline("night.json", outline);
        cr_assert_neq(access("night.json.journal", F_OK), 0);
    }
    free(outline);
    cr_assert_gt(resumed, 0, "no kill left a journal");
}

Test(resume, a_killed_run_keeps_its_findings_and_the_earlier_report) {
    static const char sweep[] = "run kernels --scale small --time 1h --json night.json";
    put_kernel("fill_flat_offsets", "bug");
    write_file("night.json", "last night");
    expect_status(interrupt(sweep, "KILL"), 137);
    expect_output(shell("cat night.json"), "last night");
    cJSON_Delete(load_report("night.json.journal"));
    const outcome kept = strideck("triage night.json.journal");
    expect_output(kept, "its strides are ignored");
    expect_output(kept, "incomplete");

    const outcome other = strideck("%s --seed 2 --resume", sweep);
    expect_status(other, 2);
    expect_output(other, "night.json.journal: the journal is not of this run: they differ in seed");
    shell("sed -i 's/\"trigger\":.*/\"trigger\": 1,/' night.json.journal");
    expect_output(strideck("%s --resume", sweep), "jobs[0]: a finding has an unknown cause");
    shell("truncate -s 900 night.json.journal");
    expect_output(strideck("%s --resume", sweep), "cut off");
}

Test(resume, a_stopped_run_goes_on_with_its_evidence) {
    static const char sweep[] = "run kernels --scale small --cases 12000 --json night.json";
    put_kernel("fill_flat_offsets", "bug");
    expect_status(strideck("%s", sweep), 1);
    char *outline = outline_of("night.json");
    const outcome stopped = interrupt(sweep, "TERM");
    expect_status(stopped, 143);
    expect_output(stopped, "--resume continues from night.json.journal");
    expect_output(strideck("%s --resume", sweep), "Resuming after");
    expect_outline("night.json", outline);
    free(outline);
    cJSON *report = load_report("night.json");
    cr_assert_not_null(json_at(report, "findings.0.evidence.0"));
    cr_assert_not_null(json_at(report, "findings.0.buffers.out"));
    cJSON_Delete(report);
}

Test(resume, needs_a_file_to_lie_beside) {
    const outcome result = strideck("run --backend cpu --op neg --resume --json -");
    expect_status(result, 2);
    expect_output(result, "--json must name a file");
}
