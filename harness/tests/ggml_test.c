/* All but the first need ggml: set STRIDECK_GGML if the loader does not find it. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(ggml, .init = enter_test_folder, .fini = leave_test_folder);

static void need_device(const char *name) {
    const outcome targets = strideck("list targets ggml");
    if (targets.status == 3) cr_skip_test("ggml is not installed");
    expect_status(targets, 0);
    if (!strstr(targets.output, name)) cr_skip_test("ggml has no device for %s", name);
}

static outcome run_repro(void) {
    return shell("sh -c \"$(\"$STRIDECK\" repro r.json %s ggml -o r)\"",
                 text_at(shell("cp r.json strideck-report.json").report, "findings.0.id"));
}

Test(ggml, a_library_that_is_missing_or_is_another_is_exit_3) {
    const outcome missing = shell("STRIDECK_GGML=./libggml.so \"$STRIDECK\" run ggml");
    expect_status(missing, 3);
    expect_output(missing, "set STRIDECK_GGML");
    const outcome other = shell("STRIDECK_GGML=libm.so.6 \"$STRIDECK\" run ggml");
    expect_status(other, 3);
    expect_output(other, "this ggml lacks ggml_init");
}

Test(ggml, every_op_and_quantised_type_passes_on_dense_tensors) {
    need_device("ggml.CPU");
    const outcome result = strideck("run ggml::ggml.CPU --layout dense --scale small --cases 20");
    expect_status(result, 0);
    cr_expect_geq(int_at(result.report, "summary.passed"), 70 * 20, "%s", result.output);
}

Test(ggml, views_and_broadcasts_reach_it) {
    need_device("ggml.CPU");
    const outcome result =
        strideck("run ggml::ggml.CPU --op copy,cat,mul_mat_q4_K --scale small --cases 150");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 3 * 150, "%s", result.output);
    const outcome repeated =
        strideck("run ggml::ggml.CPU --op add --layout broadcast --scale small --cases 50");
    cr_expect_eq(int_at(repeated.report, "summary.passed"), 50, "%s", repeated.output);
}

Test(ggml, vulkans_get_rows_aborts_on_an_offset_and_so_does_the_repro) {
    need_device("ggml.Vulkan0");
    const outcome result = keeping_report("run ggml::ggml.Vulkan0 --op embedding --dtype f32 "
                                          "--layout misaligned --scale small --cases 30");
    if (result.status == 0 && shell("realpath \"$STRIDECK_GGML\" | grep -q 0.12.0$").status != 0)
        cr_skip_test("this release of ggml does not have the fault");
    expect_output(result, "GGML_ASSERT");
    cr_expect_str_eq(text_at(result.report, "findings.0.symptom"), "crash");
    expect_output(run_repro(), "GGML_ASSERT");
    expect_status(shell("grep -q ggml_get_rows r/repro.c && ! grep -i strideck r/*.c"), 0);
}

Test(ggml, the_worker_goes_on_after_an_assertion_of_vulkans) {
    need_device("ggml.Vulkan0");
    const outcome result = strideck("run ggml::ggml.Vulkan0 --op neg --scale small --cases 200");
    if (result.status == 0) cr_skip_test("this release of ggml does not have the fault");
    const cJSON *finding = expect_one_finding(result, "alignment", "x");
    cr_expect_str_eq(text_at(finding, "symptom"), "crash");
    cr_expect_str_eq(text_at(finding, "error"), "Aborted by an assertion");
    cr_expect_gt(int_at(result.report, "summary.passed"), 50);
}

/* The result is right, and the step before it writes one float too many. */
Test(ggml, a_write_past_any_tensor_of_the_graph_is_found_and_its_repro_shows_it) {
    need_device("ggml.CPU");
    write_file(
        "past.c",
        "#include <stddef.h>\nvoid *ggml_graph_node(void *, int), *ggml_get_data(void *);\n"
        "size_t ggml_nbytes(void *);\nint ggml_backend_graph_compute_async(void *, void *);\n"
        "int ggml_backend_graph_compute(void *backend, void *graph) {\n"
        "    const int status = ggml_backend_graph_compute_async(backend, graph);\n"
        "    void *first = ggml_graph_node(graph, 0);\n"
        "    ((float *)ggml_get_data(first))[ggml_nbytes(first) / 4] = 1;\n"
        "    return status;\n}\n");
    expect_status(
        shell("cc -shared -fPIC past.c -o past.so -Wl,--no-as-needed \"${STRIDECK_GGML:--lggml}\" "
              "-Wl,-rpath,\"$(dirname \"${STRIDECK_GGML:-.}\")\""),
        0);
    const outcome result = shell("STRIDECK_GGML=./past.so \"$STRIDECK\" run ggml::ggml.CPU --op "
                                 "rms_norm --layout dense --scale small --cases 10; "
                                 "cp strideck-report.json r.json");
    cr_expect_str_eq(text_at(result.report, "findings.0.symptom"), "stray_write");
    expect_output(result, "it wrote past the end of the result of ggml_rms_norm");
    expect_output(run_repro(), "PASS");
    expect_output(shell("LD_PRELOAD=./past.so r/repro"), "past the end of a tensor of op RMS_NORM");
}
