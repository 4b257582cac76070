#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(init, .init = enter_test_folder, .fini = leave_test_folder);

#define FEW "run k.json --scale small --cases 300"

static void expect_clean(outcome result) {
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 300, "%s", result.output);
}

Test(init, it_drafts_a_spec_that_runs_and_marks_what_it_could_not_guess) {
    write_file(
        "k.cl",
        "/* kernel void decoy(int a) {} */\n"
        "__kernel void vector_neg(__global const float *restrict input, __global float *output, "
        "const ulong n)\n"
        "{ if (get_global_id(0) < n) output[get_global_id(0)] = -input[get_global_id(0)]; }\n"
        "kernel void other(global float *out, int mystery) {}\n");
    expect_status(strideck("init k.cl"), 0);
    expect_status(strideck(FEW), 0);
    expect_output(strideck("init k.cl"), "k.json exists already");
    expect_output(strideck("init k.cl --entry other --op fill -o other.json"),
                  "\"i32 TODO\", // int mystery - TODO");
    const outcome unsettled = strideck("run other.json");
    expect_status(unsettled, 2);
    expect_output(unsettled, "is still TODO");
}

Test(init, an_op_is_guessed_from_whole_words_and_always_marked) {
    static const char *const examples[][2] = {
        {"kernel_soft_max_f32", "\"softmax\", // TODO: a guess"},
        {"kernel_mul_mat", "\"matmul\", // TODO: a guess"},
        {"RMSNormKernel", "\"rms_norm\", // TODO: a guess"},
        {"soft_max_back", "\"softmax_backward\", // TODO: a guess"},
        {"my_conv2d", "\"conv2d\", // TODO: a guess"},
        {"fused_add_rms_norm", "\"TODO\", // TODO: it seems to do more than rms_norm"},
        {"gelu_backward", "\"TODO\", // TODO: it seems to do more than gelu"},
        {"cosine", "\"TODO\", // TODO: one of"}};
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_file("k.cl", "kernel void %s(global char *a, global char *b) {}", examples[i][0]);
        const outcome result = strideck("init k.cl -o -");
        expect_output(result, examples[i][1]);
        expect_output(result, "\"dtypes\": [\"f32\"], // TODO: a guess");
    }
}

Test(init, a_kernel_that_a_macro_makes_is_drafted_with_candles_habits) {
    shell("mkdir 'my headers'");
    write_file(
        "my headers/make.h",
        "\xef\xbb\xbf#define BINARY(name, op) kernel void name##_f32(const ulong numel, \\\r\n"
        "  const ulong num_dims, global const long *info, global const real *lhs, \\\r\n"
        "  global const real *rhs, global real *out) { long l = 0, r = 0, i = get_global_id(0); "
        "\\\r\n"
        "  for (long d = num_dims - 1, rest = i; d >= 0 && i < numel; rest /= info[d--]) \\\r\n"
        "    l += rest %% info[d] * info[num_dims + d], r += rest %% info[d] * info[2 * num_dims + "
        "d]; \\\r\n"
        "  if (i < numel) out[i] = lhs[l] op rhs[r]; }\r\n");
    write_file("k.cl", "#include <make.h>\ntypedef REAL real;\nBINARY(add, +)\nBINARY(sub, -)\n");
    const outcome draft = strideck("init k.cl --op sub --options \"-I 'my headers' -DREAL=float\"");
    expect_output(draft, "This is for sub_f32. --entry picks another: add_f32.");
    expect_output(draft, "\"requires\": [\"out.contiguous\"]");
    expect_clean(strideck(FEW));
}

Test(init, ggmls_names_give_a_spec_that_lacks_only_its_launch) {
    write_file(
        "k.c",
        "void mul_mat(const char *src0, long offset0, const char *src1, long offset1, float *dst,\n"
        "    int ne00, long nb01, long nb02, long nb10, long nb11, long nb12, long nb13, int ne0, "
        "int ne1, int ne2) {\n"
        "    for (long i = 0; i < (long)ne0 * ne1 * ne2; i++) {\n"
        "        const char *w = src0 + offset0 + i %% ne0 * nb01 + i / ne0 / ne1 * nb02;\n"
        "        const char *x = src1 + offset1 + i / ne0 %% ne1 * nb11 + i / ne0 / ne1 * nb12;\n"
        "        double sum = 0;\n"
        "        for (int k = 0; k < ne00; k++) sum += (double)((float *)w)[k] * *(float *)(x + k "
        "* nb10);\n"
        "        dst[i] = sum;\n    }\n}\n");
    expect_output(strideck("init k.c"), "// long nb10 to nb13 - TODO: a guess");
    expect_clean(strideck(FEW));
}

Test(init, a_launcher_is_drafted_with_its_template_struct_and_strides) {
    write_file("k.cpp",
               "#include <cstdint>\nnamespace blas {\nusing index_t = std::int64_t;\n"
               "template <class T> struct Problem {\n    const T *a, *b;\n    T *c;\n"
               "    int M, N, K;\n    bool empty() const { return !M; }\n    static constexpr int "
               "tile = 4;\n};\n"
               "template <typename T, int Unroll = 1>\nvoid matmul(const Problem<T> &p, index_t "
               "stride_am, "
               "index_t stride_ak, index_t ldb, index_t c_row_stride) {\n"
               "    for (long i = 0; i < (long)p.M * p.N; i++) {\n        double sum = 0;\n"
               "        for (long k = 0; k < p.K; k++)\n"
               "            sum += (double)p.a[i / p.N * stride_am + k * stride_ak] * p.b[k * ldb "
               "+ i %% p.N];\n"
               "        p.c[i / p.N * c_row_stride + i %% p.N] = sum;\n    }\n}\n}\n");
    const outcome draft = strideck("init k.cpp");
    expect_output(draft, "\"call\": \"blas::matmul<{ctype}>\"");
    expect_output(draft, "[\"batch == 1\", \"b.stride[-1] == 1\", \"out.stride[-1] == 1\"]");
    expect_clean(strideck(FEW));
}

Test(init, a_cuda_kernel_is_the_default_and_its_launcher_is_offered) {
#define KERNEL                                                                                     \
    "template <class T, class I, int N> __global__ void gather(const T *x, const I *ids, T *y) "   \
    "{}\n"
    write_file("k.cu", KERNEL "void run(const float *x, const int *ids, float *y, cudaStream_t s) "
                              "{ gather<<<1, 1>>>(x, ids, y); }");
    expect_output(strideck("init k.cu --op take -o -"), "--entry picks another: run.");
    const outcome launcher = strideck("init k.cu --entry run --op take -o -");
    expect_output(launcher, "\"call\": \"run\"");
    expect_output(launcher, "\"index_dtypes\": [\"i32\"]");
    expect_output(launcher, "\"stream\", // cudaStream_t s\n");
    write_file("k.cu", "#include <torch/all.h>\n" KERNEL
                       "void run(torch::Tensor x) { gather<<<1, 1>>>(x); }");
    const outcome kernel = strideck("init k.cu");
    expect_output(kernel, "\"entry\": \"gather<{ctype}, {index.ctype}, TODO>\"");
    expect_output(kernel, "\"compiler\": \"nvcc\"");
    expect_output(strideck("run k.json --dry-run"), "entry: a part of it is still TODO");
}

Test(init, it_takes_a_projects_flags_and_says_what_it_cannot_find) {
    shell("mkdir build specs");
    write_file("k.c", "#ifdef FAST\nvoid relu(const float *x, float *out, long n) {}\n#endif\nvoid "
                      "other(int *a) {}\n");
    write_file("build/compile_commands.json",
               "[{\"directory\": \"..\", \"file\": \"k.c\", \"command\": \"cc -DFAST -c k.c\"}]");
    const outcome unseen = strideck("init k.c --entry relu");
    expect_status(unseen, 2);
    expect_output(unseen, "k.c: unknown function \"relu\"");
    expect_status(strideck("init k.c --entry relu --compile-commands build -o specs/k.json"), 0);
    expect_output(strideck("run specs/k.json --dry-run --scale small --cases 9"), "relu(x, out, ");
    const outcome plain = shell("CC=no-such-cc \"$STRIDECK\" init k.c -o -");
    expect_output(plain, "Macros are not expanded");
    expect_output(plain, "\"call\": \"relu\"");
}

Test(init, ops_of_each_kind_get_drafts_whose_guesses_parse) {
    write_file("k.c",
               "void f(const void *a, const void *b, void *c, long stride_0, long M, long N, "
               "long left_size, long b_stride, const long *info, long B, long T, long C) {}\n"
               "void g(const void *src0, void *dst, int ne00, long nb01, long nb3, int dim) {}\n");
    const outcome ops = shell(
        "\"$STRIDECK\" list ops | sed -n 's/^\\([a-z0-9_]*\\)(.*/\\1/p' | awk 'NR %% 7 == 0'");
    int count = 0;
    for (char *rest = NULL, *op = strtok_r(ops.output, "\n", &rest); op;
         op = strtok_r(NULL, "\n", &rest), count++) {
        const outcome result = shell("\"$STRIDECK\" init k.c --entry %c --op %s -o - | sed 's/ptr "
                                     "TODO/null/; s/ TODO\"/ 0\"/; /\"returns\"/d' > k.json && "
                                     "\"$STRIDECK\" list targets k.json",
                                     "fg"[count % 2], op);
        cr_expect_eq(result.status, 0, "%s: %s", op, result.output);
    }
    cr_expect_gt(count, 12);
}

Test(init, bytes_that_are_not_text_leave_a_draft_that_parses) {
    write_file("k.cl", "kernel void relu(global float \xe9 *x, global float *out) {}");
    expect_status(shell("CC=no-such-cc \"$STRIDECK\" init k.cl"), 0);
    cr_expect_null(strstr(strideck("run k.json --dry-run").output, "UTF-8"));
}
