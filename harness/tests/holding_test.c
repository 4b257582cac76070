/* Inputs that say what they hold, and sizes that are listed. */
#include "harness/tests/numpy.h"

#include <stdlib.h>

TestSuite(holding, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

/* Sweeps a function of `x` that asserts `always`, and leaves a file if `sometimes` holds. */
static outcome sweep(const char *operand, const char *keys, const char *always,
                     const char *sometimes) {
    char *source =
        sd_format(IMPORTS "@strideck.target(framework='numpy', outputs={'out': ['n']},\n"
                          "    inputs={'x': %s, 'y': ['n']}, reference=lambda y: y, %s)\n"
                          "def f(x, y):\n    n = len(y)\n    assert %s, x\n"
                          "    if %s:\n        open('seen', 'w').close()\n"
                          "    return y.copy()\n",
                  operand, keys, always, sometimes);
    write_file("t.py", "%s", source);
    free(source);
    return shell("rm -f seen; \"$STRIDECK\" run t.py --scale small --cases 500 && test -f seen");
}

static void expect_to_hold(const char *operand, const char *always, const char *sometimes) {
    expect_status(sweep(operand, "", always, sometimes), 0);
}

Test(holding, offsets_rise_from_zero_to_their_end_and_may_stand_still) {
    expect_to_hold("dict(shape=['b + 1'], holds='offsets', range='n')",
                   "x[0] == 0 and x[-1] == n and (np.diff(x) >= 0).all()",
                   "n > 1 and (np.diff(x) == 0).any()");
}

Test(holding, lengths_reach_both_ends) {
    expect_to_hold("dict(shape=['b'], holds='lengths', range=[1, 'n + 1'])",
                   "((1 <= x) & (x <= n)).all()", "n > 100 and 1 in x and n in x");
}

Test(holding, indices_may_be_unique_sorted_and_padded) {
    expect_to_hold(
        "dict(shape=['b'], range='n', unique=True, sorted=True, padding=-100)",
        "(np.diff(x[x != -100]) > 0).all() and (x[x < 0] == -100).all() and (x < n).all()",
        "-100 in x and (x >= 0).sum() > 2");
}

Test(holding, bits_fill_their_dtype) {
    expect_to_hold("dict(shape=['b'], dtype='i32', holds='bits')", "x.dtype == 'i4'",
                   "(x < -2**30).any() and (x > 2**30).any()");
}

Test(holding, made_values_are_those_of_the_function) {
    expect_to_hold("dict(shape=['n'], dtype='i32', make=lambda rng, s: rng.permutation(s['n']))",
                   "sorted(x) == list(range(n))", "(np.diff(x) < 0).any()");
    const outcome wrong = sweep("dict(shape=['n'], make=lambda rng, s: [[1]])", "", "True", "True");
    expect_status(wrong, 2);
    expect_output(wrong, "x: make returned shape [1, 1]");
}

Test(holding, a_size_takes_only_its_listed_values) {
    expect_status(sweep("['n']", "sizes={'n': [5, 96]}", "n in (5, 96)", "n == 96"), 0);
    const outcome unknown = sweep("['n']", "sizes={'d': [5]}", "True", "True");
    expect_status(unknown, 2);
    expect_output(unknown, "size \"d\"");
}
