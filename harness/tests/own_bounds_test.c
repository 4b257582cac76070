/* An own op's bounds follow from its reference, element by element. */
#include "harness/tests/numpy.h"

TestSuite(own_bounds, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

static outcome sweep(const char *code, const char *flags) {
    write_file(
        "t.py",
        IMPORTS
        "ROWS = ['rows', 'n']\n"
        "def own(reference, inputs='x', outputs={'out': ROWS}, requires='n > 0', **more):\n"
        "    return strideck.target(framework='numpy', independent='rows', reference=reference,\n"
        "        inputs=dict.fromkeys(inputs, ROWS), outputs=outputs, requires=[requires], "
        "**more)\n"
        "def total(x):\n"
        "    return x.cumsum(1)[:, -1:]\n"
        "%s",
        code);
    return strideck("run t.py --scale small %s", flags);
}

Test(own_bounds, gradients_that_cancel_to_nothing_are_no_finding) {
    expect_status(
        sweep("def backward(x, g, add):\n"
              "    r = 1 / np.sqrt(add(x * x) / x.shape[1] + 1e-6)\n"
              "    return r * (g - x * r * r * add(g * x) / x.shape[1])\n"
              "@own(lambda x, g: backward(x, g, lambda a: a.sum(1, keepdims=True)), 'xg',\n"
              "     dtypes=['f32', 'f64'])\n"
              "def f(x, g):\n"
              "    return backward(x, g, total)\n",
              ""),
        0);
}

Test(own_bounds, products_may_be_rounded_to_the_dtype_before_they_cancel) {
    expect_status(sweep("@own(lambda a, b, c: a * b - c * a, 'abc', dtypes=['f16'])\n"
                        "def f(a, b, c):\n"
                        "    return a * b - c * a\n",
                        ""),
                  0);
}

Test(own_bounds, a_large_neighbour_does_not_excuse_a_small_element) {
    expect_status(sweep("def spike(x, scale):\n"
                        "    out = x * scale\n"
                        "    out[:, 0] = 1\n"
                        "    return out\n"
                        "@own(lambda x: spike(x, 2.0**-14), requires='n == 2048')\n"
                        "def f(x):\n"
                        "    return spike(x, np.float32(1.25 * 2**-14))\n",
                        "--cases 20"),
                  1);
}

Test(own_bounds, a_reference_that_works_in_f32_is_no_false_alarm) {
    expect_status(sweep("@own(lambda x: x.astype('f4') - x.astype('f4').mean(1, keepdims=True))\n"
                        "def f(x):\n"
                        "    return x - total(x) / np.float32(x.shape[1])\n",
                        ""),
                  0);
}

Test(own_bounds, a_tolerance_is_for_its_own_output_and_holds_for_integers) {
#define TWO_OUTPUTS(slip)                                                                          \
    "@own(lambda x: (np.rint(9 * x), x), outputs={'q': {'shape': ROWS, 'dtype': 'i8',\n"           \
    "     'tolerance': {'atol': 1}}, 'y': ROWS})\n"                                                \
    "def f(x):\n    q, y = np.rint(9 * x.astype('f8')).astype('i1'), x.copy()\n"                   \
    "    " slip "\n    return q, y\n"
    expect_status(sweep(TWO_OUTPUTS("q -= 1"), "--cases 300"), 0);
    expect_status(sweep(TWO_OUTPUTS("q -= 2"), "--cases 300"), 1);
    expect_status(sweep(TWO_OUTPUTS("y += 0.5"), "--cases 300"), 1);
}

Test(own_bounds, only_the_inputs_that_overwrites_names_may_be_destroyed) {
#define DESTROYS(name)                                                                             \
    "@own(lambda x, g: x * g, 'xg', overwrites=['" name "'])\n"                                    \
    "def f(x, g):\n    out = x * g\n    g[...] = 7\n    return out\n"
    expect_status(sweep(DESTROYS("g"), "--cases 1500"), 0);
    expect_output(sweep(DESTROYS("x"), "--cases 50"), "input_changed");
    const outcome misnamed = sweep(DESTROYS("out"), "");
    expect_status(misnamed, 2);
    expect_output(misnamed, "overwrites: unknown input");
}

Test(own_bounds, a_row_of_zeros_is_among_the_data) {
    expect_one_finding(
        sweep("@own(lambda x: x / np.maximum(np.abs(x).sum(1, keepdims=True), 1e-9))\n"
              "def f(x):\n"
              "    return x / np.abs(x).sum(1, keepdims=True)\n",
              ""),
        "special_value", "x");
}

Test(own_bounds, nan_is_among_the_data_only_if_it_is_asked_for) {
#define DROPS_NAN(keys)                                                                            \
    "@own(lambda x: np.maximum(x, 0)" keys ")\ndef f(x):\n    return np.fmax(x, 0)\n"
    expect_status(sweep(DROPS_NAN(""), ""), 0);
    expect_one_finding(sweep(DROPS_NAN(", nan=True"), ""), "special_value", "x");
}
