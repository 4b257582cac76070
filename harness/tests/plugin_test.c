/* Plugins, through the program. `make plugins` builds them beside it. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(plugin, .init = enter_test_folder, .fini = leave_test_folder);

#define BUILT "\"${STRIDECK%%/*}\"/"
#define EXAMPLES BUILT "backends/targets/plugin/examples/"
#define UNARY BUILT "cases/corpus/plugin/recip_sign_missing_dispatch/"
#define GATHER BUILT "cases/corpus/plugin/gather_strided_source/"
#define AND_KEEP "; status=$?; cp strideck-report.json r.json; exit $status"
#define RUN_REPRO(id, target) "eval \"$(\"$STRIDECK\" repro r.json " id " " target " -o r)\""

/* Builds p.so: a host target whose `run` has this body. `change` may then spoil its structs. */
static void build_plugin(const char *settings, const char *body, const char *change) {
    write_file(
        "p.c",
        "#include <stdlib.h>\n#include <strideck_plugin.h>\n"
        "static int32_t run(const strideck_call *call) {\n"
        "    const strideck_tensor *out = call->tensor[call->tensor_count - 1];\n"
        "    for (int64_t i = 0; i < out->numel; i++)\n"
        "        ((float *)out->buffer)[strideck_place(out, i)] = call->param[0];\n"
        "    %s;\n    return STRIDECK_OK;\n}\n"
        "#define TEXT(...) #__VA_ARGS__\n"
        "const strideck_plugin *strideck_plugin_v1(void) {\n"
        "    static strideck_target target = {sizeof target, STRIDECK_HOST, TEXT(%s), run};\n"
        "    static strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
        "    %s;\n    return &plugin;\n}\n",
        body, settings, change);
    expect_status(shell("cc -shared -fPIC -I" BUILT "include p.c -o p.so"), 0);
}

#define FILL "{\"op\": \"fill\"}"

Test(plugin, the_host_and_opencl_examples_pass) {
    const outcome result = strideck("run " EXAMPLES "host.so " EXAMPLES "opencl.so --cases 300");
    expect_status(result, 0);
    cr_expect_gt(int_at(result.report, "summary.passed"), 500);
}

Test(plugin, strided_recip_and_sign_are_missing_dispatches) {
    const outcome result = strideck("run " UNARY "bug.so --cases 300");
    expect_status(result, 1);
    cr_assert_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 2);
    SD_JSON_EACH(finding, json_at(result.report, "findings")) {
        cr_expect_str_eq(text_at(finding, "cause"), "missing_dispatch");
        cr_expect_str_neq(text_at(finding, "op"), "neg");
    }
    expect_status(strideck("run " UNARY "fix.so --cases 300"), 0);
}

Test(plugin, a_gather_that_reads_its_source_as_dense_is_found_and_replays) {
    const cJSON *finding =
        expect_one_finding(strideck("run " GATHER "bug.so --cases 300"), "strides", "x");
    expect_status(strideck("replay %s " GATHER "bug.so", text_at(finding, "case.id")), 1);
    expect_status(strideck("replay %s " GATHER "fix.so", text_at(finding, "case.id")), 0);
    expect_status(strideck("run " GATHER "fix.so --cases 300"), 0);
}

Test(plugin, one_side_refusing_a_strided_source_is_a_contract_finding) {
    const outcome result =
        strideck("run " GATHER "bug.so --against " GATHER "refuses.so --cases 300");
    expect_status(result, 1);
    cr_expect_str_eq(text_at(result.report, "findings.0.cause"), "contract");
}

Test(plugin, a_crash_is_a_finding_and_the_sweep_goes_on) {
    build_plugin(FILL, "if (out->numel == 0) abort()", "");
    const outcome result = strideck("run p.so --cases 200");
    cr_expect_str_eq(text_at(expect_one_finding(result, "empty", ""), "symptom"), "crash");
    cr_expect_gt(int_at(result.report, "summary.passed"), 100);
}

Test(plugin, an_error_carries_its_message) {
    build_plugin(FILL, "return strideck_answer(call, STRIDECK_ERROR, \"no pipeline\")", "");
    expect_output(strideck("run p.so --cases 20"), "no pipeline");
}

Test(plugin, wide_buffers_are_not_offered_for_upload) {
    build_plugin(FILL, "", "");
    const outcome result = strideck("run p.so --scale small,wide --cases 300");
    expect_status(result, 0);
    expect_output(result, "STRIDECK_SPARSE_BUFFERS");
}

Test(plugin, a_target_struct_without_the_optional_fields_still_runs) {
    build_plugin(FILL, "", "target.size = 24; target.prepare = (void *)abort");
    expect_status(strideck("run p.so --cases 20"), 0);
}

Test(plugin, a_folder_gives_its_plugins_and_ignores_other_libraries) {
    build_plugin(FILL, "", "");
    expect_status(shell("echo 'int x;' | cc -shared -xc - -o other.so"), 0);
    expect_output(strideck("list targets ."), "fill on cpu");
    const outcome result = strideck("run other.so");
    expect_status(result, 2);
    expect_output(result, "other.so: it does not export strideck_plugin_v1");
}

Test(plugin, each_mistake_is_bad_input_and_is_named) {
    static const struct {
        const char *settings, *change, *said;
    } mistakes[] = {
        {FILL, "plugin.abi = 2", "ABI version 2"},
        {FILL, "plugin.size = 0", "sizeof(strideck_plugin)"},
        {FILL, "target.run = 0", "targets[0]: `run` is NULL"},
        {FILL, "target.memory = 9", "`memory` must be"},
        {FILL, "return 0", "returned NULL"},
        {FILL, "abort()", "loading it ended the process"},
        {"{\"op\": \"fill\", \"dtyps\": 1}", "", "did you mean \"dtypes\""},
        {"{\"op\": }", "", "targets[0]: settings"},
    };
    for (int i = 0; i < SD_COUNT(mistakes); i++) {
        build_plugin(mistakes[i].settings, "", mistakes[i].change);
        const outcome result = strideck("run p.so");
        expect_status(result, 2);
        expect_output(result, mistakes[i].said);
    }
}

Test(plugin, clblast_amax_gives_a_storage_position_and_its_other_vector_routines_pass) {
    expect_status(strideck("run clblast --op axpy,dot --dtype f32 --scale small --cases 100"), 0);
    const outcome result =
        strideck("run clblast --op amax --dtype f32 --scale small --cases 100" AND_KEEP);
    /* Later releases have mended it. */
    cr_expect_gt(int_at(result.report, "summary.passed"), 0);
    if (shell("dpkg-query -W libclblast1 | grep -q '1\\.5\\.'").status != 0) return;
    expect_status(result, 1);
    expect_output(shell(RUN_REPRO("%s", ""), text_at(result.report, "findings.0.id")),
                  "FAIL: 1 wrong");
    expect_status(shell("grep -q CLBlastiSamax r/repro.c && ! grep -i strideck r/*.c"), 0);
}

Test(plugin, a_repro_calls_the_plugin_and_passes_once_it_is_mended) {
    static const char *const pairs[][2] = {{"gather_strided_source", " wrong"},
                                           {"recip_sign_missing_dispatch", "FAIL: declined"}};
    for (int i = 0; i < SD_COUNT(pairs); i++) {
        /* Those of the build may need a sanitizer, which the repro lacks. */
        expect_status(
            shell("for p in bug fix; do cc -shared -fPIC -I" BUILT
                  "include \"$ROOT\"/cases/corpus/plugin/%s/$p.c -o $p.so; done; cp bug.so p.so",
                  pairs[i][0]),
            0);
        const outcome found = strideck("run p.so --scale small --cases 100" AND_KEEP);
        const outcome broken =
            shell(RUN_REPRO("%s", "p.so"), text_at(found.report, "findings.0.id"));
        expect_status(broken, 1);
        expect_output(broken, pairs[i][1]);
        expect_output(shell("cp fix.so p.so && r/repro"), "PASS");
    }
}

Test(plugin, a_write_that_lands_far_from_every_case_is_traced_to_its_writer) {
    for (int position = -200000; position <= 400000; position += 600000) {
        char *body = sd_format("if (out->numel == 7) ((float *)out->buffer)[%d] = 1", position);
        build_plugin("{\"op\": \"fill\", \"requires\": \"out.rank == 1\"}", body, "");
        const cJSON *finding = expect_one_finding(
            strideck("run p.so --scale small --layout dense --cases 600"), "size", "");
        cr_expect_eq(int_at(finding, "mismatches.0.position"), position);
        free(body);
    }
}
