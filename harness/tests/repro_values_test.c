/* Repros of findings whose values the report does not hold. */
#include "harness/tests/numpy.h"

#include <stdlib.h>

TestSuite(repro_values, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

#define SWEEP " --scale small --cases 300"
#define SHAPES "\"inputs\": {\"x\": [\"rows\", \"n\"]}, \"outputs\": {\"out\": [\"rows\", \"n\"]}"

static outcome run_repro(const char *words) {
    return shell("PATH=${STRIDECK_PYTHON%%/*}:$PATH; line=$(\"$STRIDECK\" repro r.json '' %s -o r) "
                 "|| exit 9; eval \"$line\"",
                 words);
}

static void expect_repro(const char *words, int status, const char *part) {
    const outcome result = run_repro(words);
    expect_output(result, part);
    expect_status(result, status);
}

static void write_spec(const char *reference, const char *value) {
    char *keys = sd_format(
        "\"op\": {\"name\": \"twice\", " SHAPES ", \"independent\": \"rows\"%s}, \"entry\": \"k\","
        "\"requires\": [\"x.contiguous\", \"out.contiguous\"], \"global\": [\"n\", \"rows\"],"
        "\"args\": [\"ptr x\", \"ptr out\", \"i64 n\"]",
        reference);
    char *source = sd_format("kernel void k(global float *x, global float *out, long n) {\n"
                             "    const long r = get_global_id(1), i = r * n + get_global_id(0);\n"
                             "    out[i] = %s;\n}",
                             value);
    write_kernel(keys, source);
    write_file("ref.c", "void reference(int64_t rows, int64_t n, const double *x, double *out) {\n"
                        "    for (int64_t i = 0; i < rows * n; i++) out[i] = 2 * x[i];\n}\n");
    free(source);
    free(keys);
}

static void expect_spec_to_be_rebuilt(const char *reference) {
    write_spec(reference, "r == 100 ? x[i] : 2 * x[i]");
    expect_status(keeping_report("run k.json" SWEEP), 1);
    expect_repro("", 1, "results unchecked: the report does not hold them");
    expect_repro("k.json", 1, "FAIL: 1 wrong");
    write_spec(reference, "2 * x[i]");
    expect_repro("", 0, "PASS");
    expect_repro("k.json", 0, "PASS");
    write_spec(reference, "r == 80 ? x[i] : 2 * x[i]");
    expect_repro("k.json", 1, "position 80");
}

Test(repro_values, a_spec_with_a_reference_in_c) {
    expect_spec_to_be_rebuilt(", \"reference\": \"ref.c\"");
}

Test(repro_values, a_spec_with_no_reference) {
    expect_spec_to_be_rebuilt("");
}

static void write_python(const char *file, const char *keys, const char *body) {
    write_file(file,
               IMPORTS "@strideck.target(framework='numpy', inputs={'x': ['n']}, "
                       "outputs={'out': ['n']}%s)\ndef f(x):\n    %s\n",
               keys, body);
}

#define TWICE ", reference=lambda x: 2 * x"

Test(repro_values, a_reference_in_python) {
    write_python("t.py", TWICE, "return np.where(np.arange(len(x)) == 99, x, 2 * x)");
    expect_status(keeping_report("run t.py" SWEEP), 1);
    expect_repro("t.py", 1, "position 99 of out");
    write_python("t.py", TWICE, "return 2 * x");
    expect_repro("t.py", 0, "PASS");
    write_python("t.py", ", reference=lambda x: os.abort()", "return 2 * x");
    expect_repro("t.py", 9, "the reference failed, not the kernel");
}

Test(repro_values, a_crash_has_no_values_in_the_report) {
    write_python("t.py", TWICE, "return os._exit(7) if len(x) > 3 else 2 * x");
    expect_status(keeping_report("run t.py" SWEEP), 1);
    expect_status(run_repro("t.py"), 7);
    write_python("t.py", TWICE, "return x + 0");
    expect_repro("t.py", 1, "FAIL: ");
}

Test(repro_values, a_crash_that_dense_copies_share) {
    write_python("t.py", "", "return os._exit(7) if len(x) > 3 else 2 * x");
    expect_status(keeping_report("run t.py" SWEEP), 1);
    expect_repro("t.py", 7, "4 results unchecked");
}

Test(repro_values, another_target_in_the_place_of_a_reference) {
    write_python("t.py", "", "return np.where(np.arange(len(x)) == 99, x, 2 * x)");
    write_python("other.py", "", "return 2 * x");
    expect_status(keeping_report("run t.py --against other.py" SWEEP), 1);
    expect_repro("t.py", 1, "give --against as the run did");
    expect_repro("t.py --against other.py", 1, "position 99 of out");
    expect_repro("t.py --against t.py", 0, "PASS");
}

Test(repro_values, against_heeds_the_tolerance_of_an_op_with_no_reference) {
    static const char *const keys[] = {"", ", tolerance={'rtol': 0.02}",
                                       ", tolerance={'rtol': 0.001}"};
    write_python("other.py", "", "return 2 * x");
    for (int i = 0; i < SD_COUNT(keys); i++) {
        write_python("t.py", keys[i], "return np.float32(2.02) * x");
        expect_status(strideck("run t.py --against other.py" SWEEP), i != 1);
    }
}

Test(repro_values, chunks_that_repeat_still_count_each_wrong_element) {
    write_file("m.c",
               "#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
               "#include <sys/mman.h>\n#include \"repro_host.h\"\n#include \"repro.h\"\n"
               "enum { CHUNK = sizeof repro_chunk / 7 * 7, COUNT = 5 * CHUNK + 100 };\n"
               "int main(void) {\n"
               "    const struct repro_run run = {0, 0, COUNT, 7, 0, 0, NULL, \"abcdefg\"};\n"
               "    struct repro_buffer b = {\"b\", 1, 0, 0, COUNT, 1, &run};\n"
               "    repro_fill(&b);\n"
               "    for (long i = 0; i < COUNT; i++) if (b.start[i] != 'a' + i %% 7) return 100;\n"
               "    b.start[CHUNK + 3] = b.start[2 * CHUNK + 3] = b.start[COUNT - 1] = 0;\n"
               "    return (int)repro_check(&b);\n}\n");
    expect_status(shell("cc -O1 -w m.c -I\"$ROOT\"/backends/repro/embedded && ./a.out"), 3);
}
