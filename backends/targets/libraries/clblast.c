/* CLBlast's C API, loaded at run time, as a plugin. */
#include "backends/devices/opencl/api.h"
#include "backends/targets/libraries/blas.h"
#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"

#include <dlfcn.h>
#include <stdio.h>

enum { COLUMN_MAJOR = 102, AS_IT_IS = 111, TRANSPOSED = 112, NO_DOUBLE_PRECISION = -2044 };

/* clang-format off */
#define VIEW cl_mem, size_t, size_t /* a buffer, an offset, and an increment or leading dimension */
#define QUEUE cl_command_queue *, cl_event *
#define ROUTINES(real)                                                                             \
    struct {                                                                                       \
        int (*copy)(size_t, VIEW, VIEW, QUEUE);                                                    \
        int (*axpy)(size_t, real, VIEW, VIEW, QUEUE);                                              \
        int (*dot)(size_t, cl_mem, size_t, VIEW, VIEW, QUEUE);                                     \
        int (*amax)(size_t, cl_mem, size_t, VIEW, QUEUE);                                          \
        int (*gemv)(int, int, size_t, size_t, real, VIEW, VIEW, real, VIEW, QUEUE);                \
        int (*gemm)(int, int, int, size_t, size_t, size_t, real, VIEW, VIEW, real, VIEW, QUEUE);   \
        int (*batched)(int, int, int, size_t, size_t, size_t, real, VIEW, size_t, VIEW, size_t,    \
                       real, VIEW, size_t, size_t, QUEUE);                                         \
    }
#define NAMES(letter)                                                                              \
    {"CLBlast" letter "copy", "CLBlast" letter "axpy", "CLBlast" letter "dot",                     \
     "CLBlasti" letter "amax", "CLBlast" letter "gemv", "CLBlast" letter "gemm",                   \
     "CLBlast" letter "gemmStridedBatched"}
/* clang-format on */

static ROUTINES(float) singles;
static ROUTINES(double) doubles;

#define CALL(routine, ...)                                                                         \
    (b->dtype.bits == 32 ? singles.routine(__VA_ARGS__, &queue, NULL)                              \
                         : doubles.routine(__VA_ARGS__, &queue, NULL))
#define OF(operand) b->operand.buffer, b->operand.offset, b->operand.step
#define FORM(operand) (b->operand.transposed ? TRANSPOSED : AS_IT_IS)

/* CLBlast gives a 32-bit position, which is widened on its way to `out`. */
static int amax(const sd_blas_call *b, cl_context context, cl_command_queue queue) {
    cl_int code;
    uint32_t position = 0;
    cl_mem found = sd_cl.CreateBuffer(context, CL_MEM_READ_WRITE, sizeof(double), NULL, &code);
    if (!found) return code;
    code = CALL(amax, b->n, found, 0, OF(a));
    if (code == CL_SUCCESS)
        code = sd_cl.EnqueueReadBuffer(queue, found, CL_TRUE, 0, sizeof position, &position, 0,
                                       NULL, NULL);
    const int64_t wide = position;
    if (code == CL_SUCCESS)
        code = sd_cl.EnqueueWriteBuffer(queue, b->c.buffer, CL_TRUE, b->c.offset * sizeof wide,
                                        sizeof wide, &wide, 0, NULL, NULL);
    sd_cl.ReleaseMemObject(found);
    return code;
}

/* NOLINTBEGIN(bugprone-narrowing-conversions): every alpha and beta is a float exactly */
static int dispatch(const sd_blas_call *b, cl_context context, cl_command_queue queue) {
    switch (b->routine) {
    case SD_BLAS_COPY: return CALL(copy, b->n, OF(a), OF(c));
    case SD_BLAS_AXPY: return CALL(axpy, b->n, b->alpha, OF(a), OF(c));
    case SD_BLAS_DOT: return CALL(dot, b->n, b->c.buffer, b->c.offset, OF(a), OF(b));
    case SD_BLAS_AMAX: return amax(b, context, queue);
    case SD_BLAS_GEMV:
        return CALL(gemv, COLUMN_MAJOR, FORM(a), b->m, b->n, b->alpha, OF(a), OF(b), b->beta,
                    OF(c));
    case SD_BLAS_GEMM:
        return CALL(gemm, COLUMN_MAJOR, FORM(a), FORM(b), b->m, b->n, b->k, b->alpha, OF(a), OF(b),
                    b->beta, OF(c));
    default:
        return CALL(batched, COLUMN_MAJOR, FORM(a), FORM(b), b->m, b->n, b->k, b->alpha, OF(a),
                    b->a.batch_step, OF(b), b->b.batch_step, b->beta, OF(c), b->c.batch_step,
                    b->batch);
    }
}
/* NOLINTEND(bugprone-narrowing-conversions) */

static int32_t run(const strideck_call *call) {
    /* CLBlast compiles inside a routine's first call, and a driver may do so at a kernel's first
     * launch. Each transposition has a kernel of its own. */
    static bool has_run[SD_BLAS_ROUTINE_COUNT][2][2][2];
    const sd_blas_call blas = sd_blas_call_of(call);
    bool *warm =
        &has_run[blas.routine][blas.dtype.bits == 64][blas.a.transposed][blas.b.transposed];
    sd_loader_clock(*warm);
    const int code = dispatch(&blas, call->context, call->queue);
    if (!*warm) sd_cl.Finish(call->queue);
    *warm = true;
    sd_loader_clock(true);
    if (code == CL_SUCCESS) return STRIDECK_OK;
    if (code == NO_DOUBLE_PRECISION)
        return strideck_answer(call, STRIDECK_SKIP, "the device has no f64");
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE)
        return strideck_answer(call, STRIDECK_SKIP, "CLBlast ran out of memory");
    snprintf(call->message, call->message_bytes, "CLBlast returned status %d", code);
    return STRIDECK_ERROR;
}

sd_status sd_clblast_open(const strideck_plugin **plugin, sd_error *err) {
    static const char *const names[][SD_BLAS_ROUTINE_COUNT] = {NAMES("S"), NAMES("D")};
    static const sd_blas_library clblast = {"clblast", STRIDECK_OPENCL, run};
    static sd_blas_plugin offer;
    void *library = dlopen("libclblast.so.1", RTLD_NOW);
    if (!library)
        return sd_fail(err, SD_UNAVAILABLE,
                       "%s. Install CLBlast (libclblast1 on Debian and Ubuntu), or put its folder "
                       "in LD_LIBRARY_PATH",
                       dlerror());
    const char *missing = sd_load_symbols(library, names[0], SD_BLAS_ROUTINE_COUNT, &singles);
    if (!missing) missing = sd_load_symbols(library, names[1], SD_BLAS_ROUTINE_COUNT, &doubles);
    if (missing) return sd_fail(err, SD_UNAVAILABLE, "this CLBlast lacks %s: update it", missing);
    *plugin = sd_blas_offer(&clblast, &offer);
    return SD_OK;
}
