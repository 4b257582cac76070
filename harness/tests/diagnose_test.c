#include "harness/tests/support.h"

TestSuite(diagnose, .init = enter_test_folder, .fini = leave_test_folder);

static bool has_finding(outcome result, const char *cause, const char *operand) {
    SD_JSON_EACH(finding, json_at(result.report, "findings"))
        if (!strcmp(text_at(finding, "cause"), cause) &&
            !strcmp(text_at(finding, "operand"), operand))
            return true;
    return false;
}

Test(diagnose, a_common_fault_does_not_hide_rarer_ones) {
    write_kernel(
        "\"op\": \"maximum\", \"entry\": \"k\", \"requires\": [\"a.rank == 1\"], \"global\": "
        "\"out.numel\","
        "\"args\": [\"ptr a\", \"i64 a.stride[0]\", \"ptr b\", \"ptr out\", \"i64 out.stride[0]\"]",
        "kernel void k(global float *a, long a_step, global float *b, global float *out, long "
        "step) {\n"
        "    const long i = get_global_id(0);\n    const float x = a[i * a_step], y = b[i];\n"
        "    out[i * step] = 0 * out[i * step] + (x > y || isnan(y) ? isnan(y) ? y : x : y);\n}");
    const outcome result = strideck("run k.json --scale small");
    cr_expect(has_finding(result, "uninitialized", "out") && has_finding(result, "strides", "b") &&
                  has_finding(result, "special_value", "a"),
              "%s", result.output);
    cr_expect_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 3, "%s", result.output);
}

Test(diagnose, a_threshold_and_the_experiments_are_in_the_report) {
    const outcome result =
        strideck("run \"$ROOT\"/cases/corpus/opencl/relu_grid_capped/bug.json --scale long");
    const cJSON *finding = expect_one_finding(result, "grid_limit", "");
    expect_output(result, "x.shape[0] passes at 65,535, fails at 65,536");
    const char *result_at_limit = "";
    SD_JSON_EACH(experiment, json_at(finding, "evidence"))
        if (!strcmp(text_at(experiment, "change"), "x.shape[0] is 65,535"))
            result_at_limit = text_at(experiment, "result");
    cr_expect_str_eq(result_at_limit, "passes");
}

Test(diagnose, a_count_that_passes_a_grid_s_limit_by_chance_is_no_grid_limit) {
    static const char *const examples[][2] = {{"rows >= 16384", "size"},
                                              {"rows * columns > 65535", "grid_limit"}};
    write_file("k.json",
               "{\"strideck\": 1, \"op\": \"fill\", \"dtypes\": \"u8\", \"source\": \"k.c\", "
               "\"call\": \"f\", \"returns\": 0, \"requires\": [\"out.rank == 2\", "
               "\"out.contiguous\", \"out.shape[1] >= 4\", \"out.shape[1] < 9\"], "
               "\"args\": [\"ptr out\", \"i64... out.shape\", \"value value\"]}");
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_file("k.c",
                   "#include <string.h>\n"
                   "int f(char *out, long rows, long columns, char value) {\n"
                   "    return (%s) || !memset(out, value, rows * columns);\n}\n",
                   examples[i][0]);
        expect_one_finding(strideck("run k.json --scale long"), examples[i][1], "");
    }
}

Test(diagnose, replay_draws_the_buffer_with_its_faults_marked) {
    const outcome run =
        strideck("run \"$ROOT\"/cases/corpus/opencl/fill_flat_offsets/bug.json --cases 40");
    const char *id = text_at(expect_one_finding(run, "strides", "out"), "case.id");
    cr_expect_str_eq(text_at(run.report, "findings.0.case.tensors.out.view"), "base[::2]");
    const outcome drawn =
        strideck("replay %s \"$ROOT\"/cases/corpus/opencl/fill_flat_offsets/bug.json > drawn; tr "
                 "-s ' ' < drawn",
                 id);
    expect_output(
        drawn, " element . . [0] . [1] . . \n want . . 1.5 . 1.5 . . \n got . . 1.5 1.5* ? . . \n");
    expect_output(drawn, "Failed: out is written as if dense");
    expect_status(
        strideck("replay %s \"$ROOT\"/cases/corpus/opencl/fill_flat_offsets/fix.json", id), 0);
}

Test(diagnose, another_target_can_take_the_references_place) {
#define RECIP "\"$ROOT\"/cases/corpus/opencl/recip_dense_read/"
    expect_one_finding(strideck("run " RECIP "bug.json --against " RECIP "fix.json --cases 300"),
                       "strides", "x");
    expect_status(strideck("run " RECIP "fix.json --against builtin --cases 300"), 0);
    expect_status(strideck("run " RECIP "bug.json --against " RECIP
                           "bug.json --layout permuted --scale small --cases 50"),
                  0);
}

static void expect_repro_to_follow_the_mend(const char *pair, const char *options) {
    const outcome run =
        shell("cp \"$ROOT\"/cases/corpus/opencl/%s/* . && \"$STRIDECK\" run bug.json %s\n"
              "cp strideck-report.json kept.json",
              pair, options);
    expect_status(strideck("repro kept.json %s -o 'the repro' > build.sh",
                           text_at(run.report, "findings.0.id")),
                  0);
    const outcome faulty = shell("sh build.sh");
    cr_assert(faulty.status == 1 || faulty.status > 128, "exit %d: %s", faulty.status,
              faulty.output);
    const outcome mended = shell("cp fix.cl bug.cl; sh build.sh");
    expect_status(mended, 0);
    expect_output(mended, "PASS");
    expect_status(shell("grep -ri strideck 'the repro'/*.[ch] | grep -v KERNEL_FILE"), 1);
}

Test(diagnose, a_repro_fails_until_the_kernel_is_mended) {
    expect_repro_to_follow_the_mend("take_backward_flat_out", "--cases 200");
    expect_repro_to_follow_the_mend("layer_norm_spare_lanes", "--cases 100");
    expect_repro_to_follow_the_mend("softmax_in_place", "--cases 200");
}

Test(diagnose, a_repro_covers_scratch_nan_and_giant_strides) {
    expect_repro_to_follow_the_mend("sort_ping_pong", "--cases 100 --scale small");
    expect_output(
        shell("sed -i s/work/work-1/ bug.json && \"$STRIDECK\" repro kept.json '' -o r | sh"),
        "PASS");
    expect_repro_to_follow_the_mend("max_drops_nan", "--scale small");
    expect_repro_to_follow_the_mend("moe_permute_int32", "--scale wide");
}
