/* Tracing from end to end, with a plugin that plays the kernel on a mock of the Sanitizer API. */
#include "backends/devices/cuda/compile.h"
#include "backends/devices/cuda/cubin.h"
#include "backends/tests/nvrtc.h"
#include "harness/tests/mock_gpu.h"
#include "ops/base/file.h"

#include <stdlib.h>

static void enter(void) {
    enter_test_folder();
    skip_without_nvrtc();
}

TestSuite(tracer, .init = enter, .fini = leave_test_folder);

#define RUN MOCKED "run p.so --scale small --cases 600"
#define DENSE "'x.contiguous', 'out.contiguous'"

static const char KERNEL[] = "extern \"C\" __global__ void k(const float *x, float *out) {\n"
                             "    const float v = x[threadIdx.x];\n"
                             "    out[threadIdx.x] = -v; /* 100%, <b> */\n"
                             "}\n";

static uint32_t offset_of_line(const sd_kernel_code *code, int line) {
    int row = 0;
    while (row < code->row_count && code->row[row].line != line) row++;
    cr_assert_lt(row, code->row_count);
    return code->row[row].offset;
}

/* out = -x, with element i read from `x[from]`; then `also`. READ is on line 2 of k.cu, and WRITE
 * on line 3. */
static void build(const char *requires, const char *from, const char *also) {
    write_file("k.cu", "%s", KERNEL);
    char *folder = shell("printf %%s \"$PWD\"").output, *path = sd_format("%s/k.cu", folder),
         *image = sd_format("%s/k.cubin", folder);
    sd_text cubin = {0};
    sd_error err;
    cr_assert_eq(sd_cuda_compile(&(sd_source){path, KERNEL, sizeof KERNEL - 1, true,
                                              .option_count = 1, .option = {"-lineinfo"}},
                                 90, &cubin, &err),
                 SD_OK, "%s", err.text);
    cr_assert_eq(sd_file_write(image, cubin.chars, cubin.length, &err), SD_OK);
    sd_cubin read = sd_cubin_read(cubin.chars, cubin.length);
    const sd_kernel_code *code = sd_cubin_kernel(&read, "k");
    cr_assert(code);
    write_file(
        "p.c",
        "#include <strideck_plugin.h>\n#include <stdlib.h>\n#include "
        "\"backends/devices/embedded/access.h\"\n"
        "extern int mock_sticky_error; _Bool mock_launch(int); void mock_access(sd_access);\n"
        "#define LOG(at, pc, kind, ...) mock_access((sd_access){(uint64_t)(at), {0}, pc, 0, 0, 0, "
        "kind, 4, __VA_ARGS__})\n"
        "#define READ(at, ...) LOG(at, %u, SD_ACCESS_READ, __VA_ARGS__)\n"
        "#define WRITE(at, ...) LOG(at, %u, SD_ACCESS_WRITE, __VA_ARGS__)\n"
        "static int32_t run(const strideck_call *call) {\n"
        "    const strideck_tensor *X = call->tensor[0], *OUT = call->tensor[1];\n"
        "    float *x = X->buffer, *out = OUT->buffer;\n"
        "    const int64_t n = X->numel;\n    const _Bool traced = mock_launch(64);\n"
        "    for (int64_t i = 0; i < n; i++) {\n"
        "        float *from = x + (%s), *to = out + strideck_place(OUT, i);\n"
        "        READ(from), WRITE(to), *to = -*from;\n    }\n"
        "    x += X->offset, out += OUT->offset;\n    if (n) { %s; }\n    return STRIDECK_OK;\n}\n"
        "static char text[] = \"{'op': 'neg', 'name': 'p', 'requires': ['x.rank == 1', %s]}\";\n"
        "static strideck_target target = {sizeof target, STRIDECK_CUDA, text, run};\n"
        "static strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
        "const strideck_plugin *strideck_plugin_v1(void) {\n"
        "    for (char *c = text; *c; c++) if (*c == 39) *c = 34;\n    return &plugin;\n}\n",
        offset_of_line(code, 2), offset_of_line(code, 3), from ? from : "strideck_place(X, i)",
        also, requires);
    build_on_mock_gpu(true);
    sd_cubin_free(&read);
    free(cubin.chars);
    free(image);
    free(path);
}

static void expect_line(const cJSON *finding, const char *symptom, int line) {
    cr_expect_str_eq(text_at(finding, "symptom"), symptom);
    cr_expect_str_eq(text_at(finding, "source.file"), "k.cu");
    cr_expect_eq(int_at(finding, "source.line"), line);
}

Test(tracer, a_right_kernel_is_watched_in_every_layout_and_has_no_finding) {
    build("'x.numel >= 0'", NULL, "");
    const outcome result = shell("MOCK_SIDE_STREAM=1 " RUN " --trace all");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "coverage.0.watched"), 600);
    cr_expect_null(json_at(result.report, "coverage.0.unseen"));
    expect_output(shell(MOCKED "doctor"), "found   tracer");
}

Test(tracer, a_worker_with_a_head_start_has_it_too) {
    build(DENSE, NULL, "");
    /* Loading the target gives that worker the time to start. */
    write_file("slow.py", "import strideck, time\ntime.sleep(2)\n"
                          "@strideck.target(op='abs', framework='numpy')\n"
                          "def f(x): return abs(x)\n");
    const outcome result =
        shell("STRIDECK_PYTHON=/usr/bin/python3 STRIDECK_LIKELY_BACKEND=cuda " RUN
              " slow.py --op neg --trace all --jobs 1");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "coverage.0.watched"), 600);
}

Test(tracer, a_stray_read_is_found_by_default_and_its_line_is_in_every_view) {
    build(DENSE, NULL, "READ(x + (n + 31) / 32 * 32 - 1)");
    const outcome result = shell(
        RUN " --html r.html --annotations a.txt; s=$?; cp strideck-report.json r.json; exit $s");
    const cJSON *finding = expect_one_finding(result, "bounds", "x");
    expect_line(finding, "stray_read", 2);
    cr_expect_eq(int_at(finding, "access.distance"), 121);
    expect_output(result,
                  "k.cu:2 reads position 31 of the buffer of x, which is past its last element.\n"
                  "    const float v = x[threadIdx.x];\n");
    expect_output(shell("cat a.txt"),
                  "::error file=k.cu,line=2,title=p::it reads past the end of x");
    expect_output(shell("cat r.html"), "const float v = x[threadIdx.x];");
    const outcome replayed = shell(MOCKED "%s", text_at(finding, "replay") + strlen("strideck "));
    expect_status(replayed, 1);
    expect_output(replayed, "k.cu:2 reads position 31");
    expect_output(shell(MOCKED "repro r.json %s p.so -o r", text_at(finding, "id")),
                  "compute-sanitizer --padding");

    const char *again = RUN " --baseline r.json";
    cr_expect_str_eq(text_at(shell("%s", again).report, "findings.0.status"), "known");
    build(DENSE, NULL, "");
    cr_expect_str_eq(text_at(shell("%s", again).report, "findings.0.status"), "fixed");
}

Test(tracer, a_gap_that_is_rewritten_with_its_own_value_is_a_stray_write) {
    build("'out.stride[0] > 0'", NULL, "if (n > 1 && OUT->stride[0] > 1) WRITE(out + 1)");
    const outcome result = shell(MOCKED "run p.so --scale small");
    expect_line(expect_one_finding(result, "strides", "out"), "stray_write", 3);
    expect_output(result, "k.cu:3 writes position 1 of the buffer of out, which is in a gap");
    expect_status(shell(MOCKED "run p.so --scale small --trace off"), 0);
}

Test(tracer, a_wrong_result_gets_the_line_of_its_access) {
    build("'x.stride[0] > 0', 'x.numel <= 64'", "X->offset + i", "");
    const outcome result = shell(RUN);
    expect_line(expect_one_finding(result, "strides", "x"), "wrong_value", 2);
    expect_output(result, "k.cu:2 reads x[1] from position 1; it is at position 2.\n");
    cr_expect_null(json_at(shell(RUN " --trace off").report, "findings.0.source"));
}

Test(tracer, a_misaligned_access_gets_its_line_though_it_crashes) {
    build(DENSE, NULL,
          "if ((uint64_t)x % 16) { READ(x, .bytes = 16); if (!traced) mock_sticky_error = 716; }");
    const outcome result = shell(RUN);
    expect_line(expect_one_finding(result, "alignment", "x"), "crash", 2);
    expect_output(result, "reads 16 bytes of x at once");
}

Test(tracer, so_does_one_that_the_length_of_a_row_brings_about) {
    build(DENSE ", 'x.align >= 16'", NULL,
          "if (n % 4) { READ(x + n, .bytes = 16); if (!traced) mock_sticky_error = 716; }");
    expect_line(expect_one_finding(shell(RUN), "size", ""), "crash", 2);
}

Test(tracer, a_race_of_blocks_is_shrunk_and_has_both_lines) {
    build(DENSE, NULL, "if (n > 32) READ(out, .block = 1)");
    const outcome result = shell(RUN "; s=$?; cp strideck-report.json r.json; exit $s");
    const cJSON *finding = expect_one_finding(result, "race", "out");
    expect_line(finding, "data_race", 3);
    cr_expect_eq(int_at(finding, "source.other.line"), 2);
    cr_expect_eq(int_at(finding, "case.tensors.x.shape.0"), 33);
    expect_output(shell(MOCKED "repro r.json %s p.so -o r", text_at(finding, "id")),
                  "use its replay line");
}

Test(tracer, a_missing_barrier_is_one_finding_whether_or_not_it_strikes) {
#define RACE "WRITE(1024, .is_shared = 1), READ(1024, .is_shared = 1, .thread = 40)"
    build(DENSE, NULL, RACE);
    const outcome result = shell(RUN);
    expect_line(expect_one_finding(result, "race", ""), "data_race", 3);
    expect_output(result, "a barrier is missing");
    build(DENSE, NULL, RACE "; if (n > 5 && rand() % 3 == 0) *out = 77");
    cr_expect_eq(int_at(expect_one_finding(shell(RUN), "race", ""), "source.line"), 3);
}

Test(tracer, a_full_log_is_said_and_mends_no_finding) {
    build(DENSE, NULL, "READ(x - 8)");
    expect_status(shell(RUN "; s=$?; cp strideck-report.json r.json; exit $s"), 1);
    build(DENSE, NULL, "for (int i = 0; traced && i < 3000000; i++) READ(x); READ(x - 8)");
    const outcome result =
        shell(MOCKED "run p.so --scale small --cases 6 --trace all --baseline r.json --markdown -");
    expect_output(result, "that fill the log");
    expect_output(result, "- Not watched: in ");
    cr_expect_str_eq(text_at(result.report, "findings.0.status"), "not_run");
}

Test(tracer, one_that_does_not_start_costs_only_the_watch) {
    build(DENSE, NULL, "READ(x - 8)");
    outcome result = shell("MOCK_SUBSCRIBED=1 " RUN);
    expect_status(result, 0);
    expect_output(result, "no other tool may be attached");
    expect_output(result, "cuda:0: no case");
    result = shell("MOCK_SUBSCRIBED=1 " RUN " --trace all");
    expect_status(result, 3);
    expect_output(result, "no other tool may be attached");
}

Test(tracer, a_crash_of_the_traced_call_alone_is_said_and_is_no_finding) {
    build(DENSE, NULL, "if (traced) mock_sticky_error = 700");
    const outcome result = shell(RUN);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 600);
    const cJSON *row = json_at(shell(RUN " --trace all").report, "coverage.0");
    int64_t accounted = sd_json_int(row, "watched");
    for (const cJSON *why = json_at(row, "unseen")->child; why; why = why->next)
        accounted += sd_json_as_int(why);
    cr_expect_eq(accounted, 600);
    expect_output(result, "a watched call that crashed or timed out: the kernel faulted");
    expect_output(result, "anything, since an earlier watched call had crashed");
}
