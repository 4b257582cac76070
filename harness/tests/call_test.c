/* Specs with "call", on the CPU. dry_run_test.c has those on CUDA. */
#include "harness/tests/support.h"

#include <stdlib.h>

static void enter_with_own_cache(void) {
    enter_test_folder();
    setenv("STRIDECK_CACHE", "cache", true);
}

TestSuite(call, .init = enter_with_own_cache, .fini = leave_test_folder);

#define DENSE_NEG "\"op\": \"neg\", \"requires\": [\"x.contiguous\", \"out.contiguous\"], "
#define NEG_ARGS "\"args\": [\"ptr x\", \"ptr out\", \"i64 x.numel\"]"
#define NEG_BODY "{ for (long i = 0; i < n; i++) out[i] = -x[i]; }\n"
#define FEW "run k.json --scale small --cases 200"

static void write_call(const char *file, const char *keys, const char *source) {
    write_file(file, "%s\n", source);
    write_file("k.json", "{\"strideck\": 1, \"source\": \"%s\", %s}\n", file, keys);
}

static void expect_clean(outcome result) {
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 200, "%s", result.output);
}

static outcome build_and_run_repro(void) {
    return shell("sh -c \"$(\"$STRIDECK\" repro r.json %s -o 'a repro')\"",
                 text_at(shell("cp r.json strideck-report.json").report, "findings.0.id"));
}

Test(call, a_fault_in_a_c_launcher_is_named_and_its_repro_follows_the_file) {
    static const char source[] =
        "#include <stddef.h>\ntypedef float real;\n"
        "static void negate(const real x[restrict], real *out, size_t n, long step) {\n"
        "    for (size_t i = 0; i < n; i++) out[i] = -x[(long)i * %s];\n}\n"
        "int missing(void);\nint main(void) { return missing(); }\n";
    shell("mkdir 'my kernels'");
    write_call(
        "my kernels/k.c",
        "\"op\": \"neg\", \"requires\": [\"x.rank == 1\", \"out.contiguous\"], \"call\": "
        "\"negate\", \"args\": [\"ptr x\", \"ptr out\", \"u64 x.numel\", \"i64... x.stride\"]",
        "");
    write_file("my kernels/k.c", source, "1");
    expect_one_finding(keeping_report(FEW), "strides", "x");
    expect_status(build_and_run_repro(), 1);
    write_file("my kernels/k.c", source, "step");
    expect_output(build_and_run_repro(), "PASS");
    expect_clean(strideck(FEW));
}

Test(call, an_overflow_that_the_optimiser_would_hide_is_found) {
    write_call(
        "k.c",
        "\"op\": \"neg\", \"requires\": [\"x.rank == 1\", \"out.contiguous\", \"x.stride[0] < "
        "1 << 31\"], \"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\", \"i32 x.numel\", "
        "\"i32 x.stride[0]\"]",
        "void f(const float *x, float *out, int n, int step) {\n"
        "    for (int i = 0; i < n; i++) out[i] = -x[i * step];\n}");
    expect_one_finding(strideck("run k.json --scale wide"), "index_overflow", "x");
}

Test(call, templates_references_defaults_and_enums_are_passed) {
    write_call(
        "k.cpp",
        "\"op\": \"neg\", \"dtypes\": [\"f32\", \"i16\"], \"requires\": [\"x.rank == 1\"], "
        "\"options\": \"-std=c++11 -O1\", \"call\": \"ns::f<{ctype}, 2>\", \"args\": "
        "[{\"struct\": [\"ptr x\", \"u8 7\", \"i64... x.stride, out.stride\"]}, \"ptr out\", "
        "\"i64[] x.shape\", \"i32 1\"]",
        "\xef\xbb\xbfnamespace ns {\r\nenum class Mode { off, on };\r\n"
        "template <class T> struct View { const T *x; unsigned char seven; long step[2]; };\r\n"
        "template <class T, int N> static void f(const View<T> &v, T *__restrict__ out,\r\n"
        "    const long *shape, Mode mode, int unused = 3) noexcept {\r\n"
        "    for (long i = 0; i < shape[0] && mode == Mode::on && v.seven == 7 && unused == 3; "
        "i++)\r\n"
        "        out[i * v.step[1]] = -v.x[i * v.step[0]];\r\n}\r\n}");
    expect_clean(strideck(FEW));
}

Test(call, the_compiler_chooses_among_overloads_and_deduces_templates) {
    write_call("k.cpp", DENSE_NEG "\"dtypes\": [\"f32\", \"f64\"], \"call\": \"f\", " NEG_ARGS,
               "void f(const float *x, float *out, long n) " NEG_BODY
               "template <class T> void f(const T *x, T *out, long n) " NEG_BODY);
    expect_clean(strideck(FEW));
    write_call("k.cpp", DENSE_NEG "\"call\": \"f\", " NEG_ARGS,
               "template <class T> void f(const T *x, T *out, int n) " NEG_BODY);
    const outcome narrowed = strideck(FEW);
    expect_status(narrowed, 2);
    expect_output(narrowed, "no matching function");
}

Test(call, a_mistake_is_exit_2_with_its_place_and_cause) {
    static const char *const examples[][3] = {
        {"k.c", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\", \"i32 x.numel\"]",
         "k.json: args[2]: \"i32 x.numel\" does not match the function's parameter, which is a "
         "8-byte integer"},
        {"k.cpp", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\", \"f64 1\"]",
         "args[2]: \"f64 1\" does not"},
        {"k.c", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\"]",
         "passes 2 arguments, and f takes 3"},
        {"k.cpp", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\"]",
         "passes 2 arguments, and f takes 3"},
        {"k.cpp", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\", \"i64 1\", \"i64 1\"]",
         "passes 4 arguments, and f takes 3"},
        {"k.c", "\"call\": \"f\", \"args\": [\"ptr x\", \"ptr out\", \"i64... x.shape\"]",
         "A spread list must always be as long"},
        {"k.c", "\"call\": \"f\", \"dtypes\": \"f64\", " NEG_ARGS,
         "a pointer to f32; x is f64 here"},
        {"k.c", "\"call\": \"g\", " NEG_ARGS, "k.c: unknown function \"g\"; did you mean \"f\"?"},
        {"k.cpp", "\"call\": \"g\", " NEG_ARGS, "'g' was not declared"},
        {"k.c", "\"call\": \"f\", \"options\": \"-Dout=1\", " NEG_ARGS, "k.c does not compile:"},
        {"k.c", "\"call\": \"f\", \"libraries\": \"no_such\", " NEG_ARGS, "cannot find -lno_such"},
        {"k.c", "\"call\": \"f\", \"sources\": \"gone.c\", " NEG_ARGS, "k.json: sources: "},
        {"k.c", "\"call\": \"f\", \"grid\": 1, " NEG_ARGS, "remove \"grid\""},
        {"k.c", "\"call\": \"f\", \"args\": \"stream\"", "only a \"call\" on CUDA takes a stream"},
        {"k.c", "\"call\": \"f\", \"returns\": \"x\", " NEG_ARGS, "returns: expected the number"},
        {"k.c", "\"entry\": \"f\", " NEG_ARGS, "for a host function, write \"call\""},
        {"k.cl", "\"call\": \"f\", " NEG_ARGS, "for a kernel, write \"entry\""},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        char *keys = sd_format(DENSE_NEG "%s", examples[i][1]);
        write_call(examples[i][0], keys, "void f(const float *x, float *out, long n) " NEG_BODY);
        free(keys);
        const outcome result = strideck(FEW);
        expect_status(result, 2);
        expect_output(result, examples[i][2]);
    }
}

Test(call, a_project_is_built_with_its_own_flags_sources_and_libraries) {
    shell("mkdir -p 'my project/include' 'my project/build' && cd 'my project' && "
          "echo 'float zero(void) { return 0; }' > z.c && cc -c -fPIC z.c && ar rcs libz.a z.o");
    write_file("my project/include/sign.h", "#define SIGN -1\n");
    write_file("my project/include/neg.h", "void f(const float *, float *, long);\n");
    write_file("my project/neg.c", "#include <neg.h>\n#include <sign.h>\nfloat zero(void);\n"
                                   "void f(const float *x, float *out, long n) {\n"
                                   "    for (long i = 0; i < n; i++) out[i] = SIGN * (int)sizeof "
                                   "NAME / 4.0f * x[i] + zero();\n}\n");
    write_file("my project/build/compile_commands.json",
               "\xef\xbb\xbf[{\"directory\": \".\", \"file\": \"../neg.c\", \"command\":\r\n"
               "\"gcc -isystem ../include \\\"-DNAME=\\\\\\\"a b\\\\\\\"\\\" -Werror -o neg.o -c "
               "../neg.c\"}]");
#define PROJECT                                                                                    \
    "{\"strideck\": 1, " DENSE_NEG "\"source\": \"my project/include/neg.h\", \"call\": \"f\", "   \
    "\"sources\": \"my project/neg.c\", \"compile_commands\": \"my project/build\", " NEG_ARGS
    write_file("k.json", PROJECT "}");
    const outcome unlinked = strideck(FEW);
    expect_status(unlinked, 2);
    expect_output(unlinked, "undefined reference to `zero'");
    write_file("k.json", PROJECT ", \"nan\": false, \"libraries\": \"my project/libz.a\"}");
    expect_clean(strideck(FEW));

    const outcome cached = strideck(FEW);
    cr_expect(!strstr(cached.output, "Compiling"), "%s", cached.output);
    write_file("my project/include/sign.h", "#define SIGN +1\n");
    const outcome edited = strideck(FEW);
    expect_output(edited, "Compiling my project/neg.c for f32");
    expect_status(edited, 1);
    expect_output(strideck(FEW " --json 'my project/neg.c'"), "neg.c");
    expect_status(shell("grep -q SIGN 'my project/neg.c'"), 0);
}

Test(call, it_runs_without_a_cache) {
    write_call("k.c", DENSE_NEG "\"call\": \"f\", " NEG_ARGS,
               "void f(float *x, float *out, long n) " NEG_BODY);
    expect_clean(shell("STRIDECK_CACHE=/dev/null/cache \"$STRIDECK\" " FEW));
}

Test(call, a_result_may_be_an_output_or_a_status) {
    write_call(
        "k.c",
        "\"op\": \"dot\", \"call\": \"f\", \"returns\": \"out\", \"args\": [{\"struct\": [\"ptr "
        "x\", "
        "\"ptr y\", \"i64... x.stride, y.stride, x.shape\"]}]",
        "struct job { float *x, *y; long a, b, n; };\n"
        "double f(const struct job *j) {\n    double sum = 0;\n"
        "    for (long i = 0; i < j->n; i++) sum += (double)j->x[i * j->a] * j->y[i * j->b];\n"
        "    return sum;\n}");
    expect_clean(strideck(FEW));
    write_call("k.cpp", DENSE_NEG "\"call\": \"f\", \"returns\": 0, " NEG_ARGS,
               "int f(float *x, float *out, long n) { " NEG_BODY "return n > 4 ? 22 : 0; }");
    const outcome refused = strideck(FEW);
    cr_expect_str_eq(text_at(expect_one_finding(refused, "size", ""), "symptom"), "error");
    expect_output(refused, "it returned 22");
}

Test(call, an_exception_is_a_refusal_with_its_message) {
    write_call(
        "k.cpp",
        "\"op\": \"neg\", \"requires\": [\"x.rank == 1\", \"out.contiguous\"], \"call\": \"f\", "
        "\"args\": [\"ptr x\", \"ptr out\", \"i64 x.numel\", \"bool x.contiguous\"]",
        "#include <stdexcept>\nvoid f(float *x, float *out, long n, bool dense) {\n"
        "    if (!dense) throw std::runtime_error(\"x must be dense\");\n" NEG_BODY "}");
    const outcome result = strideck(FEW);
    expect_one_finding(result, "missing_dispatch", "x");
    expect_output(result, "x must be dense");
}

Test(call, fast_math_stays_out_of_the_reference) {
    write_call("k.c", DENSE_NEG "\"call\": \"f\", \"options\": \"-ffast-math\", " NEG_ARGS,
               "void f(float *x, float *out, long n) " NEG_BODY);
    const outcome result = strideck(FEW);
    expect_clean(result);
    cr_expect_str_eq(text_at(result.report, "run.targets.0.numerics.math"), "fast");
}

/* On a GPU each crash costs a second or so, of a diagnosis that has 40. */
Test(call, a_small_multiple_is_found_in_few_crashes_though_long_rows_crash_too) {
    write_call(
        "k.c",
        "\"op\": \"neg\", \"requires\": [\"x.rank == 2\", \"x.numel > 0\", \"x.contiguous\", "
        "\"out.contiguous\"], \"call\": \"f\", "
        "\"args\": [\"ptr x\", \"ptr out\", \"i64 x.numel\", \"i64 x.shape[1]\"]",
        "#include <stdio.h>\n#include <stdlib.h>\n"
        "void f(const float *x, float *out, long n, long width) {\n"
        "    if (width % 8 || width > 12000)\n"
        "        fputc('\\n', fopen(\"crashes\", \"a\")), exit(1);\n"
        "    " NEG_BODY "}");
    const outcome result = strideck("run k.json --scale small --cases 50 --trace off");
    expect_output(result, "it crashes unless x.shape[-1] is a multiple of 8");
    cr_expect_leq(strlen(shell("cat crashes").output), 15);
}
