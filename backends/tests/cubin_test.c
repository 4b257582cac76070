/* What is read of the cubins that NVRTC makes. */
#include "backends/devices/cuda/compile.h"
#include "backends/devices/cuda/cubin.h"
#include "backends/tests/nvrtc.h"
#include "ops/base/hash.h"

#include <stdlib.h>

TestSuite(cubin, .init = skip_without_nvrtc);

static sd_text compile(const char *text, int architecture) {
    const sd_source source = {"k.cu", text, strlen(text), .option_count = 1,
                              .option = {"-lineinfo"}};
    sd_text image = {0};
    sd_error err;
    cr_assert_eq(sd_cuda_compile(&source, architecture, &image, &err), SD_OK, "%s", err.text);
    return image;
}

static const char TWO_KERNELS[] =
    "#line 500 \"library.h\"\n"
    "__device__ inline float load(const float *x) { return *x * 3; }\n"
    "#line 1 \"k.cu\"\n"
    "__device__ inline float helper(const float *x) {\n"
    "    return load(x);\n"
    "}\n"
    "extern \"C\" __global__ void first(float *x) {\n"
    "    x[1] = helper(x + threadIdx.x);\n"
    "}\n"
    "extern \"C\" __global__ void second(float *x) {\n"
    "#line 70000\n"
    "    x[threadIdx.x] = 1;\n"
    "}\n";

static bool has_line(const sd_kernel_code *kernel, int line) {
    for (int i = 0; i < kernel->row_count; i++)
        if (kernel->row[i].line == line) return true;
    return false;
}

Test(cubin, each_kernel_has_its_own_lines_and_a_library_s_are_those_of_the_call) {
    sd_text image = compile(TWO_KERNELS, 80);
    sd_cubin cubin = sd_cubin_read(image.chars, image.length);
    const sd_kernel_code *first = sd_cubin_kernel(&cubin, "first"),
                         *second = sd_cubin_kernel(&cubin, "second");
    cr_assert(first && second && !sd_cubin_kernel(&cubin, "third"));
    cr_expect(has_line(first, 2) && has_line(first, 5));
    cr_expect(!has_line(first, 500) && !has_line(first, 70000));
    cr_expect(has_line(second, 70000) && !has_line(second, 5));
    for (int i = 0; i < first->row_count; i++) {
        cr_expect(strstr(first->row[i].file, "k.cu"));
        cr_expect_eq(first->row[i].offset % 16, 0);
    }
    sd_cubin_free(&cubin);
    free(image.chars);
}

static sd_kernel_code traits_of(const char *statement, int architecture) {
    char *text = sd_format(
        "extern \"C\" __global__ void k(int *x, unsigned at) { x[0] = 1; %s; x[1] = x[2]; }",
        statement);
    sd_text image = compile(text, architecture);
    sd_cubin cubin = sd_cubin_read(image.chars, image.length);
    cr_assert(sd_cubin_kernel(&cubin, "k"));
    const sd_kernel_code traits = *sd_cubin_kernel(&cubin, "k");
    sd_cubin_free(&cubin);
    free(image.chars);
    free(text);
    return traits;
}

Test(cubin, fences_and_bulk_copies_are_known_by_their_opcodes_on_each_architecture) {
#define COPY(instruction) "asm volatile(\"" instruction ";\" :: \"r\"(at), \"l\"(x))"
    static const char *const copies[] = {
        COPY("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
             "[%1, {0}], [%0]"),
        COPY("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%1, {0}], [%0]"),
        COPY("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%1, {0}], [%0]"),
        COPY("cp.async.bulk.global.shared::cta.bulk_group [%1], [%0], 32"),
        COPY("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%1], [%0], 32")};
    static const int architectures[] = {75, 80, 90, 100, 120};
    for (int i = 0; i < SD_COUNT(architectures); i++) {
        const int sm = architectures[i];
        sd_error err;
        if (sd_nvrtc_check_architecture(sm, &err) != SD_OK) continue;
        const sd_kernel_code plain = traits_of("__syncthreads(); atomicAdd(x, 1)", sm),
                             wide = traits_of("__threadfence()", sm);
        cr_expect(!plain.has_fence && !plain.has_block_fence && !plain.has_bulk_copy, "sm_%d", sm);
        cr_expect(wide.has_fence && (!wide.has_block_fence || sm > 100), "sm_%d", sm);
        cr_expect(traits_of("__threadfence_block()", sm).has_block_fence, "sm_%d", sm);
        for (int c = 0; c < SD_COUNT(copies) && sm >= 90; c++)
            cr_expect(traits_of(copies[c], sm).has_bulk_copy, "sm_%d: %s", sm, copies[c]);
    }
}

/* It is for the sanitizers to see a read outside. */
Test(cubin, a_damaged_one_gives_what_is_left_of_it) {
    sd_text image = compile(TWO_KERNELS, 80);
    sd_rng rng = {1};
    int with_lines = 0;
    for (int round = 0; round < 3000; round++) {
        const size_t size =
            round % 10 ? image.length : (size_t)sd_below(&rng, (int)image.length) + 1;
        char *damaged = memcpy(sd_alloc(size, 1), image.chars, size);
        for (int i = 0; i < 30; i++) damaged[sd_below(&rng, (int)size)] = (char)sd_random(&rng);
        sd_cubin cubin = sd_cubin_read(damaged, size);
        with_lines += cubin.kernel_count > 0 && cubin.kernel[cubin.kernel_count - 1].row_count > 0;
        sd_cubin_free(&cubin);
        free(damaged);
    }
    cr_expect(with_lines > 0 && with_lines < 3000, "%d", with_lines);
    free(image.chars);
}

Test(cubin, the_tracer_s_patches_are_all_kept) {
    static const char *const names[] = {"on_global", "on_shared",  "on_async_copy",
                                        "on_matrix", "on_barrier", "on_signal"};
    sd_text image = {0};
    sd_error err;
    cr_assert_eq(sd_cuda_compile_patches(80, &image, &err), SD_OK, "%s", err.text);
    sd_cubin cubin = sd_cubin_read(image.chars, image.length);
    for (int i = 0; i < SD_COUNT(names); i++)
        cr_expect(sd_cubin_kernel(&cubin, names[i]), "%s", names[i]);
    sd_cubin_free(&cubin);
    free(image.chars);
}
