#include "backends/devices/window_copy.h"

#include <criterion/criterion.h>
#include <string.h>

static sd_error err;

static sd_device *open_device(const char *name) {
    const sd_backend *backend;
    sd_device *device;
    cr_assert(sd_backend_find(name, &backend, &err) == SD_OK &&
                  backend->open(0, &device, &err) == SD_OK,
              "%s", err.text);
    return device;
}

Test(window_copy, windows_go_to_their_places_and_nothing_else_moves) {
    enum { AT = 100, START = 5, END = 208, BYTES = 512 };
    /* Off every alignment, below `at`, and longer than a group. The last is read where the first
     * was written. */
    const sd_window in[] = {{-7, 3, START}, {41, 197, START + 3}}, out = {-7, 3, END - 3};
    char sent[END], got[END] = {0}, wanted[BYTES] = {0}, found[BYTES];
    sd_device *device = open_device("opencl");
    sd_buffer buffer;
    for (int i = 0; i < END; i++) sent[i] = (char)(i + 1);
    cr_assert_eq(device->backend->allocate(device, BYTES, &buffer, &err), SD_OK);
    cr_assert_eq(device->backend->write(device, &buffer, 0, wanted, BYTES, &err), SD_OK);

    sd_window_copy_begin(START, END);
    const int first_out = sd_window_copy_list(&out, 1), first_in = sd_window_copy_list(in, 2);
    cr_assert(sd_window_copy_prepare(device));
    cr_assert(sd_window_copy_load(device, sent, &err) == SD_OK &&
                  sd_window_copy_carry(device, &buffer, AT, first_in, 2, false, &err) == SD_OK &&
                  sd_window_copy_carry(device, &buffer, AT, first_out, 1, true, &err) == SD_OK &&
                  sd_window_copy_unload(device, got, &err) == SD_OK &&
                  device->backend->read(device, &buffer, 0, found, BYTES, &err) == SD_OK &&
                  device->backend->finish(device, &err) == SD_OK,
              "%s", err.text);

    for (int i = 0; i < 2; i++)
        memcpy(wanted + AT + in[i].at, sent + in[i].image, (size_t)in[i].bytes);
    cr_expect_arr_eq(found, wanted, BYTES);
    memcpy(sent + out.image, sent + START, 3);
    memset(sent, 0, START);
    cr_expect_arr_eq(got, sent, END);
    sd_buffer_release(device, &buffer);
}

Test(window_copy, a_device_without_a_compiler_does_without) {
    sd_window_copy_begin(0, 8);
    cr_expect(!sd_window_copy_prepare(open_device("cpu")));
}
