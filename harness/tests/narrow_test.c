/* Correct kernels that round every step to bf16 meet the bounds of "accumulate", in each usual way
 * of adding up; and with the last term left out they do not, though their rows are long. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(narrow, .init = enter_test_folder, .fini = leave_test_folder);

enum { IN_TURN, BACKWARDS, IN_LANES, ONLINE, WAYS };

/* R rounds to bf16, and SUM adds `terms` terms in the way that the call names. */
static const char prelude[] =
    "#define IN global const float *\n"
    "#define FOR(j, n) for (long j = 0; j < (n); j++)\n"
    "enum { IN_TURN, BACKWARDS, IN_LANES, ONLINE };\n"
    "float R(float x) {\n"
    "    return as_float((as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) & 0xffff0000);\n"
    "}\n"
    "#define SUM(total, j, terms, term) float total; {\\\n"
    "    float lane[16] = {0};\\\n"
    "    FOR(step, terms) {\\\n"
    "        long j = way == BACKWARDS ? (terms) - 1 - step : step, to = way == IN_LANES ? j % 16 "
    ": 0;\\\n"
    "        lane[to] = R(lane[to] + R(term));\\\n"
    "    }\\\n"
    "    for (int apart = 8; apart; apart /= 2) FOR(l, apart) lane[l] = R(lane[l] + lane[l + "
    "apart]);\\\n"
    "    total = lane[0]; }\n";

/* One work-item for each row of `n` terms, of which it takes `kept`. */
typedef struct row_kernel {
    const char *op, *inputs, *arguments, *length, *rows, *clauses, *body;
    bool is_slow; /* so its dropped term is sought, and diagnosed, among few results */
} row_kernel;

static outcome sweep(const row_kernel *kernel, int way, int dropped, int least) {
    char *source = sd_format("%skernel void k(%s, global float *out, long rows, long n, long kept,"
                             " int way) {\n"
                             "    const long row = get_global_id(0);\n"
                             "    if (row >= rows) return;\n"
                             "    %s\n"
                             "}",
                             prelude, kernel->inputs, kernel->body);
    char *keys = sd_format(
        "\"op\": \"%s\", \"entry\": \"k\", \"dtypes\": [\"f32\"], \"accumulate\": \"bf16\","
        "\"nan\": false, \"let\": {\"length\": \"%s\", \"lines\": \"%s\"},"
        "\"requires\": [\"%s\", \"length >= %d\"%s], \"args\": [%s, \"ptr out\", \"i64 lines\","
        "\"i64 length\", \"i64 length - %d\", \"i32 %d\"], \"grid\": [\"cdiv(lines, 4)\"], "
        "\"block\": [4]",
        kernel->op, kernel->length, kernel->rows, kernel->clauses, least,
        dropped && kernel->is_slow ? ", \"out.numel <= 16\"" : "", kernel->arguments, dropped, way);
    write_kernel(keys, source);
    free(keys);
    free(source);
    return strideck("run k.json --backend opencl --jobs 1 --layout dense --scale small --cases %d",
                    dropped ? 100 : 1200);
}

static void expect_only_the_dropped_term_caught(const row_kernel *kernel) {
    for (int way = 0; way < WAYS; way++) {
        const outcome right = sweep(kernel, way, 0, 1);
        expect_status(right, 0);
        cr_assert_gt(int_at(right.report, "summary.passed"), 1000, "%s", right.output);
    }
    expect_status(sweep(kernel, IN_LANES, 1, 256), 1);
}

#define OF_X "IN x", "\"ptr x\""
#define LAST_AXIS "x.shape[-1]", "x.numel / max(x.shape[-1], 1)"

Test(narrow, mean) {
    expect_only_the_dropped_term_caught(
        &(row_kernel){"mean", OF_X, LAST_AXIS, "dim == x.rank - 1",
                      "SUM(total, j, kept, x[row * n + j] * (way == ONLINE ? R(1.0f / n) : 1));"
                      "out[row] = way == ONLINE ? total : R(total / n);"});
}

Test(narrow, softmax) {
    expect_only_the_dropped_term_caught(&(row_kernel){
        "softmax", OF_X, LAST_AXIS, "dim == x.rank - 1",
        "x += row * n;"
        "float top = -INFINITY, running = 0;"
        "FOR(j, n) {"
        "    float next = fmax(top, R(x[j]));"
        "    running = R(R(running * R(exp(R(top - next)))) + R(exp(R(R(x[j]) - next))));"
        "    top = next;"
        "}"
        "SUM(total, j, kept, exp(R(R(x[j]) - top)));"
        "FOR(j, n) out[row * n + j] = R(R(exp(R(R(x[j]) - top))) / (way == ONLINE ? running : "
        "total));"});
}

Test(narrow, rms_norm) {
    expect_only_the_dropped_term_caught(
        &(row_kernel){"rms_norm", "IN x, IN weight, float eps",
                      "\"ptr x\", \"ptr weight\", \"f32 eps\"", LAST_AXIS, "1",
                      "x += row * n;"
                      "SUM(squares, j, kept, x[j] * x[j]);"
                      "FOR(j, n) out[row * n + j] = R(R(x[j] * R(rsqrt(R(R(squares / n) + eps)))) "
                      "* weight[j]);"});
}

Test(narrow, variance) {
    expect_only_the_dropped_term_caught(
        &(row_kernel){"var", OF_X, LAST_AXIS, "dim == x.rank - 1 && correction == 0",
                      "x += row * n;"
                      "float mean = 0, welford = 0;"
                      "FOR(j, n) {"
                      "    float before = R(R(x[j]) - mean);"
                      "    mean = R(mean + R(before / (j + 1)));"
                      "    welford = R(welford + R(before * R(R(x[j]) - mean)));"
                      "}"
                      "SUM(total, j, kept, x[j]);"
                      "mean = R(total / n);"
                      "SUM(squares, j, kept, R(R(x[j]) - mean) * R(R(x[j]) - mean));"
                      "out[row] = R((way == ONLINE ? welford : squares) / n);"});
}

Test(narrow, attention) {
    expect_only_the_dropped_term_caught(&(row_kernel){
        "attention", "IN query, IN key, IN value, long queries, long d",
        "\"ptr query\", \"ptr key\", \"ptr value\", \"i64 queries\", \"i64 d\"", "keys",
        "out.numel", "is_causal == 0 && d <= 64",
        "long head = row / d / queries * n * d;"
        "float top = -INFINITY, total = 0, mixed = 0;"
        "FOR(step, kept) {"
        "    long at = head + (way == BACKWARDS ? kept - 1 - step : step) * d;"
        "    SUM(score, f, d, R(query[row / d * d + f] * R(rsqrt((float)d))) * key[at + f]);"
        "    float next = fmax(top, score), keep = R(exp(R(top - next)));"
        "    float share = R(exp(R(score - next)));"
        "    total = R(R(total * keep) + share);"
        "    mixed = R(R(mixed * keep) + R(share * value[at + row % d]));"
        "    top = next;"
        "}"
        "out[row] = R(mixed / total);",
        .is_slow = true});
}
