/* Own ops at the limits on operands, sizes and parameters. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(many_operands, .init = enter_test_folder, .fini = leave_test_folder);

/* Writes `piece` for each number below `count`, which takes the place of every @. */
static void add_each(sd_text *text, const char *piece, int count) {
    for (int i = 0; i < count; i++)
        for (const char *c = piece; *c; c++)
            sd_text_add(text, *c == '@' ? "%d" : "%c", *c == '@' ? i : *c);
}

/* out = the sum of (i + 1) * x<i> over 19 inputs. */
static char *sum_operands(void) {
    sd_text text = {0};
    sd_text_add(&text, "\"inputs\": {");
    add_each(&text, "\"x@\": [\"n\"], ", 19);
    sd_text_add(&text, "}, \"outputs\": {\"out\": [\"n\"]}, \"independent\": \"n\"");
    return sd_text_take(&text);
}

static void write_sum_reference(void) {
    sd_text text = {0};
    sd_text_add(&text, "void reference(");
    add_each(&text, "const double *x@, ", 19);
    sd_text_add(&text, "double *out, int64_t n) {\n    for (int64_t i = 0; i < n; i++) out[i] = 0");
    add_each(&text, " + (@ + 1) * x@[i]", 19);
    write_file("ref.c", "%s;\n}\n", text.chars);
    free(text.chars);
}

/* `fault` is a statement that may change a stride, s<i>. */
static void write_sum_spec(const char *fault) {
    sd_text keys = {0}, source = {0};
    char *operands = sum_operands();
    sd_text_add(&keys,
                "\"op\": {\"name\": \"sum19\", %s, \"reference\": \"ref.c\"}, \"tolerance\": "
                "{\"atol\": 0.001}, \"args\": [",
                operands);
    add_each(&keys, "\"ptr x@\", \"i64 x@.stride[0]\", ", 19);
    sd_text_add(&keys, "\"ptr out\", \"i64 out.stride[0]\"], \"entry\": \"k\", \"global\": \"n\"");
    sd_text_add(&source, "kernel void k(");
    add_each(&source, "global float *x@, long s@, ", 19);
    sd_text_add(&source,
                "global float *out, long step) {\n    const long i = get_global_id(0);\n%s\n    "
                "out[i * step] = 0",
                fault);
    add_each(&source, " + (@ + 1) * x@[i * s@]", 19);
    sd_text_add(&source, ";\n}");
    write_kernel(keys.chars, source.chars);
    write_sum_reference();
    free(operands);
    free(keys.chars);
    free(source.chars);
}

Test(many_operands, the_ignored_stride_of_the_eighteenth_is_named_replayed_and_reproduced) {
    write_sum_spec("s17 = 1;");
    const outcome result = keeping_report(
        "run k.json --scale small --cases 600 --html r.html --junit r.xml --markdown r.md");
    const cJSON *finding = expect_one_finding(result, "strides", "x17");
    expect_output(result, "x17 is read as if dense");
    cr_expect_str_eq(text_at(finding, "case.tensors.x17.view"), "base[::2]");
    cr_expect_eq(cJSON_GetArraySize(json_at(finding, "values")), 20);
    expect_output(shell("grep -l 'x17 is read' r.html r.md r.xml"), "r.html\nr.md\nr.xml\n");
    expect_status(strideck("replay %s k.json", text_at(finding, "case.id")), 1);
    const outcome written = strideck("repro r.json %s k.json -o r", text_at(finding, "id"));
    expect_status(shell("%s", written.output), 1);

    write_sum_spec("");
    expect_status(shell("%s", written.output), 0);
    const outcome mended = strideck("run k.json --baseline r.json");
    expect_status(mended, 0);
    expect_output(mended, "small long wide");
    cr_expect_str_eq(text_at(mended.report, "findings.0.status"), "fixed");
}

Test(many_operands, a_path_for_just_two_strided_operands_is_reached) {
    sd_text fault = {0};
    sd_text_add(&fault, "if ((step != 1)");
    add_each(&fault, " + (s@ != 1)", 19);
    sd_text_add(&fault, " == 2 && s4 > 1 && s17 > 1) s17 = 1;");
    write_sum_spec(fault.chars);
    free(fault.chars);
    const outcome result = strideck("run k.json --scale small");
    expect_status(result, 1);
    cr_expect_str_eq(text_at(result.report, "findings.0.cause"), "strides");
    cr_expect_str_eq(text_at(result.report, "findings.0.case.tensors.x4.view"), "base[::2]");
    cr_expect_str_eq(text_at(result.report, "findings.0.case.tensors.x17.view"), "base[::2]");
}

Test(many_operands, an_overflow_in_the_eighteenth_is_named) {
    write_sum_spec("s17 = (int)s17;");
    expect_one_finding(strideck("run k.json --scale wide"), "index_overflow", "x17");
}

Test(many_operands, a_plugin_gets_them_all) {
    char *operands = sum_operands();
    write_sum_reference();
    write_file("p.c",
               "#include \"strideck_plugin.h\"\n#define TEXT(...) #__VA_ARGS__\n"
               "static int32_t run(const strideck_call *call) {\n"
               "    const strideck_tensor *const *t = call->tensor;\n"
               "    for (int64_t i = 0; i < t[19]->numel; i++) {\n"
               "        double sum = 0;\n"
               "        for (int o = 0; o < 19; o++)\n"
               "            sum += (o + 1.0) * ((float *)strideck_data(t[o]))[i * (o == 17 ? 1 : "
               "t[o]->stride[0])];\n"
               "        ((float *)t[19]->buffer)[strideck_place(t[19], i)] = sum;\n    }\n    "
               "return 0;\n}\n"
               "static const strideck_target target = {sizeof target, STRIDECK_HOST,\n"
               "    TEXT({\"op\": {\"name\": \"sum19\", %s, \"reference\": \"ref.c\"}}), run};\n"
               "static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
               "const strideck_plugin *strideck_plugin_v1(void) { return &plugin; }\n",
               operands);
    free(operands);
    expect_status(shell("cc -shared -fPIC -I\"${STRIDECK%%/*}/include\" p.c -o p.so"), 0);
    expect_one_finding(strideck("run p.so --scale small --cases 600"), "strides", "x17");
}

Test(many_operands, a_python_function_gets_twenty_four_of_each) {
    write_file("t.py",
               "import numpy as np, strideck\n"
               "def total(a):\n"
               "    return [sum(a[f'x{i}'].astype(float).sum() for i in range(23)) + "
               "sum(a[f'p{i}'] for i in range(24))]\n"
               "@strideck.target(framework='numpy', inputs={f'x{i}': [f'n{i}'] for i in "
               "range(23)}, dtypes=['f64'],\n"
               "    outputs={'out': ['n23']}, params={f'p{i}': [i, -1] for i in range(24)},\n"
               "    reference=lambda out, **a: out.fill(*total(a)))\n"
               "def f(out, **a):\n"
               "    out.fill(*total(a))\n"
               "    if a['p23'] < 0 and len(out) > 4: out[-1] += 1\n");
    const outcome result =
        shell("STRIDECK_PYTHON=/usr/bin/python3 \"$STRIDECK\" run t.py --scale small --cases 200");
    expect_status(result, 1);
    const cJSON *smallest = json_at(result.report, "findings.0.case");
    cr_expect_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 1, "%s", result.output);
    cr_expect(int_at(smallest, "params.p22") == 22 && int_at(smallest, "params.p23") == -1, "%s",
              result.output);
    cr_expect(int_at(smallest, "tensors.x22.shape.0") == 1 &&
                  int_at(smallest, "tensors.out.shape.0") == 5,
              "%s", result.output);
    expect_status(shell("STRIDECK_PYTHON=/usr/bin/python3 \"$STRIDECK\" replay %s t.py",
                        text_at(smallest, "id")),
                  1);
}
