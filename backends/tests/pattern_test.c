#include "backends/devices/pattern.h"

#include <criterion/criterion.h>
#include <math.h>

/* Drivers keep memory to the end of the process. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libnvrtc\nleak:libOpenCL\n";
}

static sd_device *device;
static sd_buffer buffer;
static sd_error err;

static bool wait_for_patterns(void) {
    bool missed;
    cr_assert_eq(sd_pattern_wait(device, &missed, &err), SD_OK, "%s", err.text);
    return missed;
}

static void put(int64_t at, const void *bytes, int64_t count) {
    cr_assert_eq(device->backend->write(device, &buffer, at, bytes, count, &err), SD_OK);
    cr_assert_eq(device->backend->finish(device, &err), SD_OK);
}

static void expect_misses(const sd_pattern *pattern, int64_t count, int64_t first) {
    sd_pattern_misses misses;
    /* More screens than the queue holds, so the first one's result has to outlast a flush. */
    const sd_pattern right = {SD_U8, 3 << 20, 1, 1, 0, "x"};
    cr_assert_eq(sd_pattern_fill(device, &buffer, &right, false, &err), SD_OK);
    for (int i = 0; i < 70; i++)
        cr_assert_eq(sd_pattern_screen(device, &buffer, i ? &right : pattern, &err), SD_OK);
    cr_assert_eq(wait_for_patterns(), count > 0 || buffer.on_host);
    cr_assert_eq(sd_pattern_check(device, &buffer, pattern, &misses, &err), SD_OK, "%s", err.text);
    cr_assert_eq(misses.count, count, "%d misses", (int)misses.count);
    cr_assert(count == 0 || misses.first == first, "the first is %d", (int)misses.first);
}

static void fills_and_checks(const char *name) {
    static const float exact[] = {-2, 0, 5}, low[] = {-2.5F, -1, 5}, high[] = {-1.5F, 1, 5};
    static const int64_t positions[] = {1, 0}, wrong = 7;
    const sd_backend *backend;
    cr_assert(sd_backend_find(name, &backend, &err) == SD_OK &&
                  backend->open(0, &device, &err) == SD_OK,
              "%s", err.text);
    cr_assert_eq(backend->allocate(device, 4 << 20, &buffer, &err), SD_OK);

    /* Off a vector's boundary at both ends. */
    const sd_pattern floats = {SD_F32, 4, 700001, 3, 0, exact},
                     loose = {SD_F32, 4, 700001, 3, 0, low, high};
    cr_assert_eq(sd_pattern_fill(device, &buffer, &floats, false, &err), SD_OK, "%s", err.text);
    expect_misses(&floats, 0, 0);
    put(4 + 4 * 300000, &(float){-1.75F}, 4);
    put(4 + 4 * 300001, &(float){-0.5F}, 4);
    expect_misses(&floats, 2, 300000);
    expect_misses(&loose, 0, 0);
    put(4 + 4 * 700000, &(float){1.5F}, 4);
    expect_misses(&loose, 1, 700000);
    put(4, &(float){NAN}, 4);
    expect_misses(&loose, 2, 0);

    const sd_pattern drifting = {SD_I64, 0, 100000, 2, 2, positions};
    int64_t last = 0;
    cr_assert_eq(sd_pattern_fill(device, &buffer, &drifting, false, &err), SD_OK);
    wait_for_patterns();
    cr_assert(backend->read(device, &buffer, 8 * 99998, &last, 8, &err) == SD_OK &&
              backend->finish(device, &err) == SD_OK);
    cr_assert_eq(last, 99999);
    put(8 * 777, &wrong, 8);
    expect_misses(&drifting, 1, 777);
    sd_buffer_release(device, &buffer);
}

Test(pattern, on_the_host) {
    fills_and_checks("cpu");
}

Test(pattern, by_kernels_as_on_a_gpu) {
    fills_and_checks("opencl");
}
