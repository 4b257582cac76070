/* Each line is an expression, which later lines may use as the let a, b, c and so on. */
#include "cases/generate/generate.h"
#include "harness/bench/fuzz/fuzz.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

/* Between them they have every kind of parameter, and named sizes. */
static const char *const ops[] = {"gather", "fill", "layer_norm", "unravel_index", "matmul"};
static sd_call calls[SD_COUNT(ops)][SD_SCALE_COUNT];

static void make_calls(const char *name, sd_call *of_scale) {
    sd_contract contract = {.index_dtypes = SD_BIT(SD_I64)};
    sd_error err;
    sd_case c;
    fuzz_require(sd_op_find(name, &contract.op, &err) == SD_OK, "the op exists");
    contract.dtypes = contract.op->dtypes;
    const sd_generator generator = {&contract, contract.dtypes, SD_ALL_FEATURES, 1};
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
        if (!sd_generate(&generator, scale, 2000, &c, &of_scale[scale]))
            sd_generate(&generator, SD_SMALL, 0, &c, &of_scale[scale]);
}

static void try_lines(char *rest, const sd_call *of_scale) {
    sd_scope scope = {of_scale->op};
    sd_error err;
    for (const char *line; scope.let_count < 26 && (line = strsep(&rest, "\n"));) {
        sd_expr **expr = &scope.let[scope.let_count];
        int64_t number;
        if (sd_expr_parse(line, &scope, expr, &err) != SD_OK) continue;
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
            sd_expr_int(*expr, &of_scale[scale], &number, &err);
        scope.let_name[scope.let_count] = sd_format("%c", 'a' + scope.let_count);
        scope.let_count++;
    }
    for (int i = 0; i < scope.let_count; i++) {
        sd_expr_free(scope.let[i]);
        free(scope.let_name[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (int i = 0; i < SD_COUNT(ops); i++) {
        if (!calls[i]->op) make_calls(ops[i], calls[i]);
        char *text = fuzz_text(bytes, size);
        try_lines(text, calls[i]);
        free(text);
    }
    return 0;
}
