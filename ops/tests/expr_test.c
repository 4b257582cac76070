#include "ops/catalogue/registry.h"
#include "ops/expr/expr.h"

#include <criterion/criterion.h>

static sd_error err;

/* On gather with index [2, 3], dim 1, and x [2, 5] stepped by 2 from offset 1. */
static sd_status evaluate(const char *text, sd_expr_value *value) {
    static sd_call call = {.dtype = SD_F32, .problem = {2, {2, 3, [SD_SIZE0] = 5}, {1}}};
    cr_assert_eq(sd_op_find("gather", &call.op, &err), SD_OK);
    call.tensor[0].dtype = call.tensor[2].dtype = SD_F32;
    call.tensor[1].dtype = SD_I64;
    cr_assert(sd_call_shape(&call));
    for (int o = 0; o < 3; o++) sd_tensor_make_dense(&call.tensor[o]);
    call.tensor[0].stride[0] = 10;
    call.tensor[0].stride[1] = 2;
    call.tensor[0].offset = 1;
    sd_expr *expr;
    SD_TRY(sd_expr_parse(text, &(sd_scope){call.op}, &expr, &err));
    const sd_status status = sd_expr_eval(expr, &call, value, &err);
    sd_expr_free(expr);
    return status;
}

Test(expr, evaluates_as_c_does) {
    static const struct {
        const char *text;
        double want;
    } examples[] = {
        {"1 + 2 * 3 << 1", 14},
        {"-7 / 2", -3},
        {"-7 % 2", -1},
        {"1 ? 2 : 1 / 0", 2},
        {"0 && 1 / 0", 0},
        {"1 | 2 & 3 == 3", 1},
        {"cdiv(7, 2)", 4},
        {"cdiv(-7, 2)", -3},
        {"min(4, 2, 3) + max(1, 5)", 7},
        {"pow2ceil(17)", 32},
        {"pow2ceil(0)", 1},
        {"1.0f / 4 + 0x10", 16.25},
        {"x.shape[-1]", 5},
        {"x.shape[dim]", 5},
        {"(x.stride * x.itemsize)[0]", 40},
        {"len(x.shape)", 2},
        {"prod(out.shape, 0, 2)", 6},
        {"prod(x.shape, 1, 1)", 1},
        {"x.span", 19},
        {"x.align", 4},
        {"out.align", 256},
        {"x.contiguous", 0},
        {"out.contiguous", 1},
        {"index.shape == out.shape", 1},
        {"reverse(x.stride * 4)[0]", 8},
        {"prod(pad(reverse(x.shape), 4, 3), 1, 4)", 18},
        {"reverse(reverse(x.shape)) == pad(x.shape, 2, 0)", 1},
        {"10 * min(x.shape) + max(x.shape)", 25},
        {"min(x.stride * -1)", -10},
        {"log2(1) + log2(1023) + log2(1 << 40)", 49},
        {"log2(0.25)", -2},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        sd_expr_value value;
        cr_assert_eq(evaluate(examples[i].text, &value), SD_OK, "%s", err.text);
        cr_expect_eq(value.f, examples[i].want, "%s gave %g", examples[i].text, value.f);
    }
}

Test(expr, an_error_gives_its_column_and_cause) {
    static const char *const examples[][2] = {
        {"4 / (dim - 1)", "column 3: division by zero"},
        {"1 + (1 << 62) * 4", "column 15: the result overflows"},
        {"99999999999999999999", "column 1: this number overflows"},
        {"x.shape[2]", "column 9: the subscript is out of range"},
        {"x.shpe[0]", "column 3: unknown attribute \"shpe\"; did you mean \"shape\"?"},
        {"1 + indx.rank", "column 5: unknown name \"indx\"; did you mean \"index\"?"},
        {"cdiv(1)", "column 1: cdiv takes 2 arguments"},
        {"(1 + 2", "column 7: expected \")\""},
        {"x.shape + 1", "column 9: expected a number, not a list"},
        {"pad(x.shape, 1, 1)", "column 1: the list is longer than this already"},
        {"pad(x.shape, 33, 1)", "column 1: longer than the limit of 32 items"},
        {"pad(x.shape, 4)", "column 1: pad takes 3 arguments"},
        {"reverse(3)", "column 1: expected a list"},
        {"min(3)", "column 1: expected a list"},
        {"max(x.shape, 2)", "column 1: expected a number, not a list"},
        {"log2(dim - 1)", "column 1: log2 needs a number above 0"},
        {"1 2", "column 3: expected an operator"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        sd_expr_value value;
        cr_assert_eq(evaluate(examples[i][0], &value), SD_BAD_INPUT, "%s", examples[i][0]);
        cr_expect(strstr(err.text, examples[i][1]), "%s", err.text);
    }
}

Test(expr, deep_nesting_is_refused) {
    char text[1024];
    sd_expr_value value;
    memset(text, '(', sizeof text - 1);
    text[sizeof text - 1] = '\0';
    cr_assert_eq(evaluate(text, &value), SD_BAD_INPUT);
    cr_expect(strstr(err.text, "limit of 100 levels"), "%s", err.text);
}
