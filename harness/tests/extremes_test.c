/* Faults that only data far from moderate shows, and correct own ops that it must leave alone. */
#include "harness/tests/numpy.h"

TestSuite(extremes, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

/* An own op of one input and its kernel, each an expression in x. */
static outcome sweep(const char *reference, const char *kernel, const char *keys,
                     const char *scale) {
    write_file("t.py",
               IMPORTS
               "np.seterr(all='ignore')\n"
               "def total(x): return x.sum(1, keepdims=True)\n"
               "def mean(x): return x.mean(1, keepdims=True)\n"
               "def top(x): return x.max(1, keepdims=True)\n"
               "def lse(x): return top(x) + np.log(total(np.exp(x - top(x))))\n"
               "@strideck.target(framework='numpy', independent='rows', reference=lambda x: %s,\n"
               "    inputs={'x': ['rows', 'n']}, outputs={'out': ['rows', 'n']}, %s)\n"
               "def f(x):\n"
               "    return (%s).astype(x.dtype)\n",
               reference, keys, kernel);
    return strideck("run t.py --layout dense --scale %s", scale);
}

#define FILLED "requires=['n > 0']"
#define STABLE "np.exp(x - lse(x))"
#define NAIVE "np.exp(x) / total(np.exp(x))"

Test(extremes, an_overflow_is_a_fault_unless_the_reference_has_the_same_formula) {
    expect_status(sweep(STABLE, NAIVE, FILLED, "small"), 1);
    expect_status(sweep(STABLE, NAIVE, FILLED ", dtypes=['f16']", "small"), 1);
    expect_status(sweep(NAIVE, NAIVE, FILLED, "small"), 0);
    expect_status(sweep(NAIVE, STABLE, FILLED ", dtypes=['f32', 'f64']", "small"), 0);
}

Test(extremes, a_finite_stand_in_for_infinity_is_a_fault_of_magnitude) {
    expect_one_finding(sweep("x - top(x)", "x - np.maximum(top(x), -1e4)", FILLED, "small"),
                       "magnitude", "");
}

Test(extremes, a_wrong_epsilon_shows_on_faint_data) {
    const outcome result =
        sweep("x / np.sqrt(mean(x * x) + 1e-6)", "x / np.sqrt(mean(x * x) + 2e-6)",
              "requires=['n >= 64', 'n <= 128']", "small");
    expect_status(result, 1);
    expect_output(result, "very small");
}

Test(extremes, another_formula_may_cancel_near_zero) {
    expect_status(sweep("np.tanh(x)", "2 / (1 + np.exp(-2 * x)) - 1", FILLED, "small"), 0);
}

Test(extremes, the_last_logit_of_a_long_row_counts) {
    expect_status(sweep("x - lse(x)", "x - lse(x)", "requires=['n >= 30000']", "long"), 0);
    expect_status(sweep("x - lse(x)", "x - lse(x[:, :-1])", "requires=['n >= 30000']", "long"), 1);
}

Test(extremes, integers_use_more_digits_than_a_narrower_type_has) {
    expect_status(sweep("x * x - 7", "x * x - 7", "dtypes=['i8', 'i32', 'i64']", "small"), 0);
    expect_one_finding(sweep("x - 7", "x.astype('f4') - 7", "dtypes=['i32']", "small"), "magnitude",
                       "");
}
