/* cuBLAS's 64-bit API, loaded at run time, as a plugin. */
#include "backends/devices/cuda/driver.h"
#include "backends/devices/device.h"
#include "backends/targets/libraries/blas.h"
#include "backends/targets/libraries/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALLOC_FAILED = 3, NOT_SUPPORTED = 15, NO_REDUCED_PRECISION_REDUCTION = 16 };
enum { R_32F = 0, R_64F = 1, R_16F = 2, R_16BF = 14, COMPUTE_32F = 68, COMPUTE_64F = 70 };
enum { DEFAULT_ALGORITHM = -1 };

/* clang-format off */
#define VIEW void *, int64_t /* an address, and an increment or leading dimension */
#define TYPED void *, int, int64_t
#define SIZES int64_t, int64_t, int64_t
#define COMMON(X)                                                                                  \
    X(create, "cublasCreate_v2", void **)                                                          \
    X(set_math_mode, "cublasSetMathMode", void *, int)                                             \
    X(gemm, "cublasGemmEx_64", void *, int, int, SIZES, void *, TYPED, TYPED, void *, TYPED, int,  \
      int)                                                                                         \
    X(batched, "cublasGemmStridedBatchedEx_64", void *, int, int, SIZES, void *, TYPED, int64_t,   \
      TYPED, int64_t, void *, TYPED, int64_t, int64_t, int, int)
#define BY_PRECISION(X, upper, lower)                                                              \
    X(copy, "cublas" upper "copy_v2_64", void *, int64_t, VIEW, VIEW)                              \
    X(axpy, "cublas" upper "axpy_v2_64", void *, int64_t, void *, VIEW, VIEW)                      \
    X(dot, "cublas" upper "dot_v2_64", void *, int64_t, VIEW, VIEW, void *)                        \
    X(amax, "cublasI" lower "amax_v2_64", void *, int64_t, VIEW, int64_t *)                        \
    X(gemv, "cublas" upper "gemv_v2_64", void *, int, int64_t, int64_t, void *, VIEW, VIEW,        \
      void *, VIEW)
/* clang-format on */

static struct { COMMON(SD_API_FIELD) } api;
static struct precision { BY_PRECISION(SD_API_FIELD, "", "") } singles, doubles;
static void *handle; /* on the default stream, with scalars on the host */

typedef union scalar {
    float single;
    double wide;
    int64_t position;
} scalar;

static scalar scalar_of(const sd_blas_call *b, double value) {
    return b->dtype.bits == 64 ? (scalar){.wide = value} : (scalar){.single = (float)value};
}

#define AT(operand) ((char *)b->operand.buffer + b->operand.offset * (b->dtype.bits / 8))
#define OF(operand) AT(operand), b->operand.step

static int put_result(const sd_blas_call *b, const scalar *result, int bytes) {
    /* An upload from pageable memory has read it by the time it returns. */
    return sd_cu.upload((char *)b->c.buffer + b->c.offset * bytes, result, (size_t)bytes, NULL);
}

static int gemm(const sd_blas_call *b, scalar *alpha, scalar *beta) {
    const int half = b->dtype.code == STRIDECK_BFLOAT ? R_16BF : R_16F;
    const int type = b->dtype.bits == 64 ? R_64F : b->dtype.bits == 32 ? R_32F : half;
    const int compute = type == R_64F ? COMPUTE_64F : COMPUTE_32F;
    if (b->routine == SD_BLAS_GEMM)
        return api.gemm(handle, b->a.transposed, b->b.transposed, b->m, b->n, b->k, alpha, AT(a),
                        type, b->a.step, AT(b), type, b->b.step, beta, AT(c), type, b->c.step,
                        compute, DEFAULT_ALGORITHM);
    return api.batched(handle, b->a.transposed, b->b.transposed, b->m, b->n, b->k, alpha, AT(a),
                       type, b->a.step, b->a.batch_step, AT(b), type, b->b.step, b->b.batch_step,
                       beta, AT(c), type, b->c.step, b->c.batch_step, b->batch, compute,
                       DEFAULT_ALGORITHM);
}

static int dispatch(const sd_blas_call *b) {
    const struct precision *p = b->dtype.bits == 64 ? &doubles : &singles;
    scalar alpha = scalar_of(b, b->alpha), beta = scalar_of(b, b->beta), result = {.position = -1};
    int code;
    switch (b->routine) {
    case SD_BLAS_COPY: return p->copy(handle, b->n, OF(a), OF(c));
    case SD_BLAS_AXPY: return p->axpy(handle, b->n, &alpha, OF(a), OF(c));
    case SD_BLAS_DOT:
        code = p->dot(handle, b->n, OF(a), OF(b), &result);
        return code ? code : put_result(b, &result, b->dtype.bits / 8);
    case SD_BLAS_AMAX:
        code = p->amax(handle, b->n, OF(a), &result.position);
        result.position--; /* cuBLAS counts from 1 */
        return code ? code : put_result(b, &result, sizeof result.position);
    case SD_BLAS_GEMV:
        return p->gemv(handle, b->a.transposed, b->m, b->n, &alpha, OF(a), OF(b), &beta, OF(c));
    default: return gemm(b, &alpha, &beta);
    }
}

static int32_t answer(const strideck_call *call, int code) {
    if (code == 0) return STRIDECK_OK;
    if (code == ALLOC_FAILED)
        return strideck_answer(call, STRIDECK_SKIP, "cuBLAS ran out of memory");
    if (code == NOT_SUPPORTED)
        return strideck_answer(call, STRIDECK_SKIP, "cuBLAS answers CUBLAS_STATUS_NOT_SUPPORTED");
    snprintf(call->message, call->message_bytes, "cuBLAS returned status %d", code);
    return STRIDECK_ERROR;
}

static int32_t prepare(const strideck_call *call) {
    if (handle) return STRIDECK_OK;
    if (api.create(&handle) != 0)
        return strideck_answer(call, STRIDECK_SKIP, "cuBLAS cannot start on this device");
    /* By default a split sum of f16 products may be finished in f16. */
    return answer(call, api.set_math_mode(handle, NO_REDUCED_PRECISION_REDUCTION));
}

static int32_t run(const strideck_call *call) {
    const sd_blas_call blas = sd_blas_call_of(call);
    return answer(call, dispatch(&blas));
}

static void *find_library(void) {
    const char *const homes[] = {"", getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    static const char *const endings[] = {".13", ".12", ""};
    void *library = NULL;
    for (int h = 0; h < SD_COUNT(homes); h++) {
        for (int e = 0; e < SD_COUNT(endings) && homes[h] && !library; e++) {
            char *path =
                sd_format("%s%slibcublas.so%s", homes[h], *homes[h] ? "/lib64/" : "", endings[e]);
            library = dlopen(path, RTLD_NOW);
            free(path);
        }
    }
    return library;
}

sd_status sd_cublas_open(const strideck_plugin **plugin, sd_error *err) {
    static const char *const common[] = {COMMON(SD_API_SYMBOL)},
                             *const of_singles[] = {BY_PRECISION(SD_API_SYMBOL, "S", "s")},
                             *const of_doubles[] = {BY_PRECISION(SD_API_SYMBOL, "D", "d")};
    static const sd_blas_library cublas = {"cublas",
                                           STRIDECK_CUDA,
                                           run,
                                           prepare,
                                           .negative_increments = true,
                                           .empty_operands = true,
                                           .half_gemm = true};
    static sd_blas_plugin offer;
    void *library = find_library();
    if (!library)
        return sd_fail(
            err, SD_UNAVAILABLE,
            "there is no libcublas.so. Install the CUDA Toolkit, 12 or later, or put the "
            "library's folder in LD_LIBRARY_PATH");
    const char *missing = sd_load_symbols(library, common, SD_COUNT(common), &api);
    if (!missing) missing = sd_load_symbols(library, of_singles, SD_COUNT(of_singles), &singles);
    if (!missing) missing = sd_load_symbols(library, of_doubles, SD_COUNT(of_doubles), &doubles);
    if (missing)
        return sd_fail(err, SD_UNAVAILABLE, "this cuBLAS lacks %s: install 12 or later", missing);
    *plugin = sd_blas_offer(&cublas, &offer);
    return SD_OK;
}
