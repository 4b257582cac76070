/* The scale `model`. */
#include "cases/case_id.h"
#include "cases/generate/generate.h"
#include "harness/stage/tiling.h"
#include "harness/tests/numpy.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

TestSuite(model, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

static bool has_shape(const char *name, int operand, int rank, const int64_t *shape,
                      sd_dtype dtype) {
    sd_contract contract = {0};
    sd_error err;
    cr_assert_eq(sd_op_find(name, &contract.op, &err), SD_OK);
    contract.dtypes = SD_BIT(dtype);
    contract.index_dtypes = SD_BIT(SD_I64);
    const sd_generator generator = {&contract, contract.dtypes, SD_ALL_FEATURES, 1};
    bool found = false;
    for (int64_t n = 0; n < sd_quick_count(&generator, SD_MODEL); n++) {
        sd_case c, read;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_MODEL, n, &c, &call), "%s %d", name, (int)n);
        char *id = sd_case_id(&c);
        cr_expect(sd_case_parse(id, c.op, &read, &err) == SD_OK && sd_case_equal(&c, &read), "%s",
                  id);
        free(id);
        found |= call.tensor[operand].rank == rank &&
                 !memcmp(call.tensor[operand].shape, shape, (size_t)rank * sizeof *shape);
    }
    return found;
}

Test(model, has_the_shapes_of_real_models) {
    cr_expect(has_shape("matmul", 1, 3, (int64_t[]){1, 4096, 4096}, SD_F16));
    cr_expect(has_shape("cross_entropy", 0, 2, (int64_t[]){4096, 128256}, SD_BF16));
    cr_expect(has_shape("softmax", 0, 2, (int64_t[]){7, 262144}, SD_F32));
    cr_expect(has_shape("attention", 0, 4, (int64_t[]){1, 32, 4096, 128}, SD_BF16));
}

typedef struct walk {
    int64_t cell_at[4096];
    int visits;
} walk;

static void note_run(void *context, sd_tile_run run) {
    walk *w = context;
    for (int64_t i = 0; i < run.count; i++, w->visits++)
        w->cell_at[run.place + i * run.step] = run.cell + i;
}

Test(model, chunks_meet_each_element_once) {
    const sd_tensor real = {SD_F32, 3, 7 * 5 * 11, 9, .shape = {7, 5, 11}, {2, 400, 17}},
                    table = {SD_F32, 3, 3 * 5 * 7, .shape = {3, 5, 7}, {1, 21, 3}};
    const sd_tiling tiling = sd_tiling_of(&real, &table);
    for (int64_t chunk = 1; chunk < 500; chunk += 7) {
        static walk w;
        w = (walk){0};
        for (int64_t low = -20; low < tiling.end; low += chunk)
            sd_tiling_each_run(&tiling, low, low + chunk, note_run, &w);
        cr_assert_eq(w.visits, real.numel);
        for (int64_t i = 0; i < real.numel; i++) {
            const int64_t a = i / 55, b = i / 11 % 5, c = i % 11;
            cr_assert_eq(w.cell_at[9 + 2 * a + 400 * b + 17 * c], a % 3 + 21 * b + c % 7 * 3);
        }
    }
}

static void write_copy(const char *body) {
    char *source = sd_format("kernel void k(global float *x, global float *out, long rows, long n, "
                             "long x_row, long out_row) {\n"
                             "    const long r = get_global_id(1), c = get_global_id(0);\n"
                             "    out[r * out_row + c] = x[r * x_row + c];\n    %s\n}",
                             body);
    write_kernel("\"op\": \"copy\", \"entry\": \"k\", \"requires\": [\"x.rank == 2\", "
                 "\"x.stride[1] == 1\", \"out.stride[1] == 1\"],"
                 "\"global\": [\"x.shape[1]\", \"x.shape[0]\"], \"local\": [1, 1], \"args\": "
                 "[\"ptr x\", \"ptr out\", \"i64 x.shape[0]\", \"i64 x.shape[1]\","
                 "\"i64 x.stride[0]\", \"i64 out.stride[0]\"]",
                 source);
    free(source);
}

#define FIRST_CASES "run k.json --backend opencl --scale model --cases 1"

static outcome run_repro(void) {
    return shell("PATH=${STRIDECK_PYTHON%%/*}:$PATH; line=$(\"$STRIDECK\" repro r.json '' -o r) || "
                 "exit 9; eval \"$line\"");
}

Test(model, one_wrong_copy_is_found_at_its_threshold) {
    write_copy("");
    const outcome right = strideck(FIRST_CASES);
    expect_status(right, 0);
    cr_expect_eq(int_at(right.report, "coverage.0.elements_checked"), 4096 * 4096);

    write_copy("if (rows > 1500 && n > 500 && r == 1400 && c == 333) out[r * out_row + c] = 77;");
    const cJSON *finding = expect_one_finding(keeping_report(FIRST_CASES), "size", "");
    cr_expect_eq(int_at(finding, "threshold.fails"), 1501);
    cr_expect_eq(int_at(finding, "case.tensors.x.shape.1"), 501);
    cr_expect_eq(int_at(finding, "mismatches.0.index.0"), 1400);
    cr_expect_eq(int_at(finding, "mismatches.0.index.1"), 333);
    cr_expect_eq(int_at(finding, "counts.wrong"), 1);
    expect_output(run_repro(), "FAIL: 1 wrong");
    write_copy("");
    expect_output(run_repro(), "PASS");
}

Test(model, inputs_and_margins_are_checked) {
    write_copy("if (rows > 1500 && n > 500 && r == 1400 && c == 0) x[r * x_row] = 77;");
    cr_expect_str_eq(text_at(strideck(FIRST_CASES).report, "findings.0.symptom"), "input_changed");
    write_copy("if (rows > 1500 && n > 500 && r + c == 0) out[rows * out_row + 5] = 77;");
    cr_expect_str_eq(text_at(strideck(FIRST_CASES).report, "findings.0.symptom"), "stray_write");
}

Test(model, what_does_not_fit_says_how_much_it_needs) {
    write_copy("");
    expect_output(strideck(FIRST_CASES " --max-memory 100M"), "needs 128");
}

Test(model, a_description_of_only_large_shapes_gets_them) {
    write_file(
        "k.py",
        "import strideck\n"
        "@strideck.target(inputs=dict(x=['rows', 4096], w=[4096, 4096]), framework='numpy',\n"
        "    outputs=dict(out=['rows', 4096]), independent='rows', reference=lambda x, w: x + "
        "w[7])\n"
        "def project(x, w):\n"
        "    return x + w[7]\n");
    const outcome result = strideck("run k.py --scale small --cases 2");
    expect_status(result, 0);
    cr_expect_str_eq(text_at(result.report, "coverage.0.scale"), "model");
    cr_expect_eq(int_at(result.report, "summary.passed"), 2);
}
