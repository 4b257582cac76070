/* BLAS calls as source code, for repros that a library's maintainers can read. */
#include "backends/targets/libraries/blas.h"
#include "backends/targets/libraries/libraries.h"

#include <ctype.h>
#include <inttypes.h>

typedef struct dialect {
    const char *operand;  /* a format of its buffer and offset */
    const char *forms[2]; /* as it is; transposed */
    const char *calls[SD_BLAS_ROUTINE_COUNT];
} dialect;

/* After a $: a, b and c are operands, A, B and C their steps, t and u the forms of a and b, x, y
 * and z batch steps, i the count of batches, f and g alpha and beta, and P and p the precision. */
static void add_call(sd_text *text, const dialect *d, const sd_blas_call *b) {
    const sd_blas_operand *operands[] = {&b->a, &b->b, &b->c};
    const int64_t numbers[] = {b->m,
                               b->n,
                               b->k,
                               b->batch,
                               b->a.step,
                               b->b.step,
                               b->c.step,
                               b->a.batch_step,
                               b->b.batch_step,
                               b->c.batch_step};
    static const char number_keys[] = "mnkiABCxyz";
    for (const char *c = d->calls[b->routine]; *c; c++) {
        if (*c != '$') {
            sd_text_add(text, "%c", *c);
        } else if (strchr(number_keys, *++c)) {
            sd_text_add(text, "%" PRId64, numbers[strchr(number_keys, *c) - number_keys]);
        } else if (strchr("abc", *c)) {
            const sd_blas_operand *operand = operands[*c - 'a'];
            sd_text_add(text, d->operand, (const char *)operand->buffer, operand->offset);
        } else if (strchr("tu", *c)) {
            sd_text_add(text, "%s", d->forms[operands[*c - 't']->transposed]);
        } else if (strchr("fg", *c)) {
            sd_text_add(text, "%.17g", *c == 'f' ? b->alpha : b->beta);
        } else {
            const int letter = b->dtype.bits == 64 ? 'D' : 'S';
            sd_text_add(text, "%c", *c == 'P' ? letter : tolower(letter));
        }
    }
}

void sd_clblast_write_call(const strideck_call *call, sd_c_program *program) {
#define CALL(text) "    repro_must(CLBlast" text ", &repro_queue, NULL), 1, \"CLBlast\");\n"
#define GEMM "(CLBlastLayoutColMajor, $t, $u, $m, $n, $k, $f, "
    static const dialect clblast = {
        "%s, %" PRId64,
        {"CLBlastTransposeNo", "CLBlastTransposeYes"},
        {CALL("$Pcopy($n, $a, $A, $c, $C"), CALL("$Paxpy($n, $f, $a, $A, $c, $C"),
         CALL("$Pdot($n, $c, $a, $A, $b, $B"),
         "    cl_mem found = clCreateBuffer(repro_context, 0, 8, NULL, NULL);\n" CALL(
             "i$Pamax($n, found, 0, $a, $A") "    int64_t position = 0;\n"
                                             "    clEnqueueReadBuffer(repro_queue, found, CL_TRUE, "
                                             "0, 4, &position, 0, NULL, NULL);\n"
                                             "    clEnqueueWriteBuffer(repro_queue, PLACE($c), 8, "
                                             "&position, 0, NULL, NULL);\n",
         CALL("$Pgemv(CLBlastLayoutColMajor, $t, $m, $n, $f, $a, $A, $b, $B, $g, $c, $C"),
         CALL("$Pgemm" GEMM "$a, $A, $b, $B, $g, $c, $C"),
         CALL("$PgemmStridedBatched" GEMM "$a, $A, $x, $b, $B, $y, $g, $c, $C, $z, $i")}};
#undef CALL
#undef GEMM
    const sd_blas_call blas = sd_blas_call_of(call);
    sd_text_add(&program->flags, " -lclblast");
    sd_text_add(&program->head, "#include <clblast_c.h>\n"
                                "#define PLACE(memory, offset) memory, CL_TRUE, 8 * (offset)\n");
    add_call(&program->calls, &clblast, &blas);
}

void sd_cublas_write_call(const strideck_call *call, sd_c_program *program) {
#define CALL(text) "    MUST(cublas" text "));\n"
#define GEMM "(handle, $t, $u, $m, $n, $k, &alpha, "
#define SCALARS "    const SCALAR alpha = $f, beta = $g;\n"
    static const dialect cublas = {
        "(ELEMENT *)%s + %" PRId64,
        {"CUBLAS_OP_N", "CUBLAS_OP_T"},
        {CALL("$Pcopy_64(handle, $n, $a, $A, $c, $C"),
         "    const SCALAR alpha = $f;\n" CALL("$Paxpy_64(handle, $n, &alpha, $a, $A, $c, $C"),
         "    SCALAR sum;\n" CALL("$Pdot_64(handle, $n, $a, $A, $b, $B, &sum") //
         "    repro_copy($c, &sum, sizeof sum);\n",
         "    int64_t position;\n" CALL("I$pamax_64(handle, $n, $a, $A, &position") //
         "    position--; /* cuBLAS counts from 1 */\n"
         "#define ELEMENT int64_t\n    repro_copy($c, &position, sizeof position);\n",
         SCALARS CALL("$Pgemv_64(handle, $t, $m, $n, &alpha, $a, $A, $b, $B, &beta, $c, $C"),
         SCALARS CALL("GemmEx_64" GEMM "$a, TYPE, $A, $b, TYPE, $B, &beta, $c, TYPE, $C, COMPUTE, "
                      "CUBLAS_GEMM_DEFAULT"),
         SCALARS CALL("GemmStridedBatchedEx_64" GEMM "$a, TYPE, $A, $x, $b, TYPE, $B, $y, &beta, "
                      "$c, TYPE, $C, $z, $i, COMPUTE, CUBLAS_GEMM_DEFAULT")}};
    const sd_blas_call blas = sd_blas_call_of(call);
    const int bits = blas.dtype.bits;
    const char *scalar = bits == 64 ? "double" : "float";
    sd_text_add(&program->flags, " -lcublas");
    sd_text_add(&program->head,
                "#include <cublas_v2.h>\ntypedef %s SCALAR;\ntypedef %s ELEMENT;\n"
                "#define TYPE CUDA_R_%d%s\n#define COMPUTE CUBLAS_COMPUTE_%dF\n"
                "#define MUST(call) if (int code = call) return printf(\"FAIL: cuBLAS status "
                "%%d\\n\", code), 1\n",
                scalar, bits == 16 ? "uint16_t" : scalar, bits,
                blas.dtype.code == STRIDECK_BFLOAT ? "BF" : "F", SD_MAX(bits, 32));
    sd_text_add(&program->setup,
                "    cublasHandle_t handle;\n"
                "    if (cublasCreate(&handle)) return puts(\"cannot run: no cuBLAS\"), 2;\n"
                "    cublasSetMathMode(handle, "
                "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);\n");
    add_call(&program->calls, &cublas, &blas);
}
