/* Every built-in kernel, on OpenCL. Each dtype is a compile, so an op gets one: they go round. */
#include "harness/tests/support.h"
#include "ops/catalogue/registry.h"

TestSuite(builtin, .init = enter_test_folder, .fini = leave_test_folder);

enum { CASES = 1500 /* past the single layouts and the scans, into the drawn cases */ };

static void expect_clean(int first, int step) {
    for (int i = first; i < sd_op_count(); i += step) {
        const sd_op *op = sd_op_at(i);
        sd_dtype_set dtypes = op->dtypes;
        for (int n = i % __builtin_popcount(dtypes); n > 0; n--) dtypes &= dtypes - 1;
        const outcome result =
            strideck("run --op %s --dtype %s --backend opencl:0 --scale small,long --cases %d",
                     op->name, sd_dtypes[__builtin_ctz(dtypes)].name, CASES);
        expect_status(result, 0);
        cr_expect_eq(int_at(result.report, "summary.passed"), CASES, "%s", result.output);
    }
}

Test(builtin, the_even_kernels_pass) {
    expect_clean(0, 2);
}

Test(builtin, the_odd_kernels_pass) {
    expect_clean(1, 2);
}
