/* Parameters that are strings, booleans or null, and inputs that may be left out. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(arguments, .init = enter_test_folder, .fini = leave_test_folder);

/* A string that would end a comment, a literal or a line, wherever it were pasted. */
#define AWKWARD "*/ \\\"'\\\\\\n</script>"
#define OP(reference)                                                                              \
    "{\"name\": \"f\", \"inputs\": {\"x\": [\"n\"], \"bias\": {\"shape\": [\"n\"], \"optional\": " \
    "true}},"                                                                                      \
    " \"outputs\": {\"out\": [\"n\"]}, \"independent\": \"n\", " reference                         \
    " \"params\": {\"mode\": [\"sum\", \"mean\", \"" AWKWARD                                       \
    "\"], \"cap\": [2.5, null], \"negate\": [false, true]}}"
#define IN_C "\"reference\": \"ref.c\","
#define PYTHON "STRIDECK_PYTHON=/usr/bin/python3 "

static void write_reference(void) {
    write_file("ref.c", "void reference(const double *x, const double *bias, double *out, int64_t "
                        "n, int mode, double cap, int negate) {\n"
                        "    for (int64_t i = 0; i < n; i++)\n"
                        "        out[i] = (negate ? -1 : 1) * (isnan(cap) ? x[i] : fmin(x[i], "
                        "cap)) / (mode + 1) + (bias ? bias[i] + 9 : 5);\n}\n");
}

/* The kernel is wrong if `fault` holds. */
static void write_spec(const char *op, const char *requires, const char *fault) {
    char *keys = sd_format("\"op\": %s, \"requires\": [\"x.contiguous\", \"out.contiguous\", %s], "
                           "\"entry\": \"k\", \"global\": \"n\","
                           "\"args\": [\"ptr x\", \"ptr bias\", \"i64 bias.stride[0]\", \"i32 "
                           "bias.present\", \"ptr out\", \"i32 mode\", \"i32 mode == 'mean'\", "
                           "\"f32 cap\", \"i32 cap == null\", \"i32 negate\"]",
                           op, requires);
    char *source =
        sd_format("kernel void k(global float *x, global float *bias, long step, int has_bias, "
                  "global float *out,\n"
                  "              int mode, int is_mean, float cap, int uncapped, int negate) {\n"
                  "    const long i = get_global_id(0);\n"
                  "    const bool agree = has_bias == !!bias && (bias || !step) && is_mean == "
                  "(mode == 1) && uncapped == isnan(cap);\n"
                  "    out[i] = !agree || (%s) ? 77 : (negate ? -1 : 1) * fmin(x[i], cap) / (mode "
                  "+ 1) + (bias ? bias[i * step] + 9 : 5);\n}",
                  fault);
    write_kernel(keys, source);
    write_reference();
    free(source);
    free(keys);
}

#define RARE "!bias && mode == 2 && uncapped && negate"

/* The one finding, in a case that is RARE, however that is shown. */
static const cJSON *expect_the_rare_case(outcome result) {
    const cJSON *finding = json_at(result.report, "findings.0");
    expect_status(result, 1);
    cr_assert(!finding->next, "%s", result.output);
    cr_expect_str_eq(text_at(finding, "case.params.mode"), "*/ \"'\\\n</script>");
    cr_expect(cJSON_IsNull(json_at(finding, "case.params.cap")) &&
              cJSON_IsTrue(json_at(finding, "case.params.negate")));
    cr_expect(cJSON_IsFalse(json_at(finding, "case.tensors.bias.present")) &&
              !json_at(finding, "values.bias"));
    expect_output(result, "mode = \"" AWKWARD "\", cap = null, negate = true\n");
    expect_output(result, "bias = None   left out\n");
    return finding;
}

static void expect_replay_and_repro(const cJSON *finding, const char *target) {
    expect_output(shell(PYTHON "\"$STRIDECK\" replay %s %s", text_at(finding, "case.id"), target),
                  "is 77; it should be");
    const outcome written =
        shell(PYTHON "\"$STRIDECK\" repro r.json %s %s -o r", text_at(finding, "id"), target);
    expect_status(written, 0);
    expect_output(shell("PATH=/usr/bin:$PATH; %s", written.output), "FAIL: 1 wrong");
}

Test(arguments, a_right_kernel_is_clean_with_or_without_a_reference) {
    write_spec(OP(IN_C), "1", "false");
    const outcome result = strideck("run k.json");
    expect_status(result, 0);
    expect_output(result, "small long wide");
    write_spec(OP(""), "1", "false");
    expect_status(strideck("run k.json"), 0);
}

Test(arguments, a_fault_that_needs_them_is_found_in_a_spec_and_its_id_outlives_their_order) {
    write_spec(OP(IN_C), "\"bias.stride[0] == 1\"", RARE);
    const cJSON *finding = expect_the_rare_case(
        keeping_report("run k.json --scale small --html r.html --junit r.xml --markdown r.md"));
    expect_output(shell("grep -lE 'bias = None|\"present\":false' r.html r.md r.xml"),
                  "r.html\nr.md\nr.xml\n");
    expect_replay_and_repro(finding, "k.json");
    expect_output(shell("sed -i 's/\"sum\", \"mean\"/\"new\", \"mean\", \"sum\"/' k.json; "
                        "\"$STRIDECK\" replay %s k.json",
                        text_at(finding, "case.id")),
                  "mode = \"" AWKWARD "\"");
}

Test(arguments, requires_can_rule_each_out) {
    static const char *const clauses[] = {"\"bias.present\"",
                                          "\"mode == \\\"mean\\\" || mode == 'sum'\"",
                                          "\"cap != null\"", "\"cap\"", "\"negate == false\""};
    for (int i = 0; i < SD_COUNT(clauses); i++) {
        write_spec(OP(IN_C), clauses[i], RARE);
        const outcome result = strideck("run k.json --scale small --cases 1000");
        cr_expect_eq(int_at(result.report, "summary.passed"), 1000, "%s: %s", clauses[i],
                     result.output);
    }
}

Test(arguments, a_slip_is_refused_with_its_place) {
    static const char *const examples[][2] = {
        {"s/'mean'/'meen'/", "args[6]: column 13: unknown mode \"meen\"; did you mean \"mean\"?"},
        {"s/'mean'/'mean/", "this string has no closing quote"},
        {"s/mode == 'mean'/cap == 'mean'/", "cap is never a string"},
        {"s/mode == 'mean'/'mean' + 1/", "a string can only be compared"},
        {"s/cap == null/null/", "expected an integer, not null"},
        {"s/: true}/: 1}/", "inputs: bias: optional: expected true or false"},
        {"s/2.5, null/{}/", "params: cap: value 0: expected a number below 2^31, a string"},
        {"s/.out.: ..n../\\\"out\\\": {\\\"shape\\\": 1, \\\"optional\\\": true}/",
         "outputs: out: only an input can be optional"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_spec(OP(IN_C), "1", "false");
        const outcome result =
            shell("sed -i \"%s\" k.json; \"$STRIDECK\" run k.json --cases 5", examples[i][0]);
        expect_status(result, 2);
        expect_output(result, examples[i][1]);
    }
}

Test(arguments, a_plugin_gets_a_null_tensor_and_the_text) {
    write_reference();
    write_file("p.c",
               "#include \"strideck_plugin.h\"\n#include <math.h>\n#include <string.h>\n#define "
               "TEXT(...) #__VA_ARGS__\n"
               "#define AT(t, i) ((float *)t->buffer)[strideck_place(t, i)]\n"
               "static int32_t run(const strideck_call *call) {\n"
               "    const strideck_tensor *x = call->tensor[0], *bias = call->tensor[1], *out = "
               "call->tensor[2];\n"
               "    const int mode = call->param[0], uncapped = isnan(call->param[1]), negate = "
               "call->param[2];\n"
               "    const char *const texts[] = {\"sum\", \"mean\", \"%s\"};\n"
               "    if (strcmp(call->param_text[0], texts[mode]) || call->param_text[1]) return "
               "STRIDECK_ERROR;\n"
               "    for (int64_t i = 0; i < x->numel; i++)\n"
               "        AT(out, i) = " RARE
               " ? 77 : (negate ? -1 : 1) * fmin(AT(x, i), call->param[1]) / (mode + 1) + (bias ? "
               "AT(bias, i) + 9.0 : 5);\n"
               "    return STRIDECK_OK;\n}\n"
               "static const strideck_target target = {sizeof target, STRIDECK_HOST, TEXT({\"op\": "
               "%s}), run};\n"
               "static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
               "const strideck_plugin *strideck_plugin_v1(void) { return &plugin; }\n",
               AWKWARD, OP(IN_C));
    expect_status(shell("cc -shared -fPIC -I\"${STRIDECK%%/*}/include\" p.c -o p.so -lm"), 0);
    expect_replay_and_repro(expect_the_rare_case(keeping_report("run p.so --cases 600")), "p.so");
}

Test(arguments, a_python_function_and_its_reference_get_python_values) {
    write_file(
        "t.py",
        "import json, numpy as np, strideck\nop = json.loads(r\"\"\"%s\"\"\")\n"
        "def formula(x, bias, mode, cap, negate):\n"
        "    assert type(negate) is bool and (cap is None or cap == 2.5)\n"
        "    capped = x if cap is None else np.minimum(x, cap)\n"
        "    return (-capped if negate else capped) / (op['params']['mode'].index(mode) + 1) + (5 "
        "if bias is None else bias + 9)\n"
        "@strideck.target(framework='numpy', reference=formula, **op)\n"
        "def f(x, bias, mode, cap, negate):\n"
        "    rare = bias is None and mode == op['params']['mode'][2] and cap is None and negate\n"
        "    return np.full_like(x, 77) if rare else formula(x, bias, mode, cap, negate)\n",
        OP(""));
    setenv("STRIDECK_PYTHON", "/usr/bin/python3", true);
    expect_replay_and_repro(expect_the_rare_case(keeping_report("run t.py --cases 600")), "t.py");
}
