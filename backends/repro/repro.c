#include "backends/repro/repro.h"

#include "ops/base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *c_type(sd_dtype dtype) {
    static const char *const types[SD_DTYPE_COUNT] = {
        "double",  "float",    "uint16_t", "uint16_t", "uint8_t", "uint8_t", "int64_t",
        "int32_t", "uint32_t", "int16_t",  "int8_t",   "uint8_t", "uint8_t"};
    return types[dtype];
}

sd_word sd_c_literal(sd_dtype dtype, uint64_t bits) {
    const sd_value value = sd_decode(dtype, bits);
    const sd_word text = sd_value_text(dtype, value);
    sd_word literal;
    if (dtype > SD_F32 && sd_is_float(dtype))
        snprintf(literal.text, sizeof literal.text, "0x%" PRIx64, bits);
    else if (!sd_is_float(dtype))
        return value.i == INT64_MIN ? (sd_word){"INT64_MIN"} : text;
    else if (!isfinite(value.f))
        snprintf(literal.text, sizeof literal.text, "%s",
                 isnan(value.f) ? "NAN"
                 : value.f < 0  ? "-INFINITY"
                                : "INFINITY");
    else
        snprintf(literal.text, sizeof literal.text, "%.40s%s%s", text.text,
                 strpbrk(text.text, ".e") ? "" : ".0", dtype == SD_F32 ? "f" : "");
    return literal;
}

static void add_array(sd_text *text, sd_dtype dtype, const char *name, int run, const char *what,
                      const void *items, int64_t count) {
    const int size = sd_itemsize(dtype);
    if (!items) return;
    size_t line = text->length;
    sd_text_add(text, "static const %s %s_%s%d[] = {", c_type(dtype), name, what, run);
    for (int64_t i = 0; i < count; i++) {
        const bool wraps = text->length - line > 84;
        if (wraps) line = text->length;
        sd_text_add(text, "%s%s",
                    !i      ? ""
                    : wraps ? ",\n    "
                            : ", ",
                    sd_c_literal(dtype, sd_load_bits((const char *)items + i * size, size)).text);
    }
    sd_text_add(text, "};\n");
}

static void add_reference(sd_text *text, const char *name, int run, const char *what,
                          const void *items) {
    if (items)
        sd_text_add(text, ", %s_%s%d", name, what, run);
    else
        sd_text_add(text, ", NULL");
}

static void add_buffer(sd_text *text, const sd_repro_buffer *buffer) {
    const sd_dtype dtype = buffer->dtype;
    const char *name = buffer->name;
    sd_text runs = {0};
    for (int r = 0; r < buffer->run_count; r++) {
        const sd_repro_run *run = &buffer->run[r];
        /* Guards share one table, and an exact result needs no second. */
        const int filled_by =
            run->is_guard && r > 0 && buffer->run[0].initial == run->initial ? 0 : r;
        const bool exact =
            run->low && !memcmp(run->low, run->high, (size_t)(run->period * sd_itemsize(dtype)));
        const char *initial = run->is_guard ? "guard" : "before";
        add_array(text, SD_I64, name, r, "at", run->position, run->count);
        if (filled_by == r) add_array(text, dtype, name, r, initial, run->initial, run->period);
        add_array(text, dtype, name, r, exact ? "want" : "low", run->low, run->period);
        if (!exact) add_array(text, dtype, name, r, "high", run->high, run->period);
        sd_text_add(&runs, "    {%d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64,
                    run->is_guard, run->first, run->count, run->period, run->initial_drift,
                    run->drift);
        add_reference(&runs, name, r, "at", run->position);
        add_reference(&runs, name, filled_by, initial, run->initial);
        add_reference(&runs, name, r, exact ? "want" : "low", run->low);
        add_reference(&runs, name, r, exact ? "want" : "high", run->high);
        sd_text_add(&runs, ", %d, {", run->axis_count);
        for (int i = 0; i < SD_MAX(4 * run->axis_count, 1); i++)
            sd_text_add(&runs, "%s%" PRId64, i ? ", " : "", run->axes[i]);
        sd_text_add(&runs, "}},\n");
    }
    const uint64_t largest = dtype == SD_F8E4M3   ? 0x7e
                             : sd_is_float(dtype) ? sd_encode(dtype, (sd_value){.f = INFINITY})
                                                  : 0;
    sd_text_add(text, "static const struct repro_run %s_runs[] = {\n%s};\n", name, runs.chars);
    sd_text_add(text,
                "static struct repro_buffer %s_buffer = {\"%s\", %d, 0x%" PRIx64 ", %" PRId64
                ", %" PRId64 ", %d, %s_runs, NULL, %d, %" PRId64 "};\n\n",
                name, name, sd_itemsize(dtype), largest, buffer->lowest, buffer->end,
                buffer->run_count, name, buffer->side, buffer->edge);
    free(runs.chars);
}

void sd_repro_write_buffers(const sd_repro *repro, sd_text *text) {
    for (int b = 0; b < SD_COUNT(repro->buffer); b++)
        if (repro->buffer[b].name) add_buffer(text, &repro->buffer[b]);
}

sd_status sd_repro_save(const sd_repro *repro, const char *name, const char *text, sd_error *err) {
    char *path = sd_format("%s/%s", repro->folder, name);
    const sd_status status = sd_file_write(path, text, strlen(text), err);
    free(path);
    return status;
}
