/* What lies in gaps, margins and decoys. It follows from the position alone, so a case sees the
 * same in a batch as on its own. */
#include "cases/data/data.h"
#include "harness/stage/stage.h"

#include <pthread.h>

enum { PERIOD = 1021 };

static char tables[SD_DTYPE_COUNT][PERIOD * sizeof(sd_value)];

/* Larger than any data, so that one read by mistake spoils a result, yet finite in every dtype:
 * a maximum may ignore a NaN. */
static void make_tables(void) {
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        const int size = sd_itemsize(dtype);
        for (int64_t i = 0; i < PERIOD; i++) {
            const uint64_t bits = sd_hash(dtype, (uint64_t)i);
            const double large = (bits & 1 ? 1 : -1) * (130 + (double)(bits >> 40) * 0x1p-24 * 200);
            const sd_value value = sd_is_float(dtype) ? (sd_value){.f = large}
                                   : dtype == SD_BOOL ? (sd_value){.i = (int64_t)(bits & 1)}
                                   : size == 1        ? (sd_value){.i = 104 + (int64_t)(bits % 48)}
                                                      : (sd_value){.i = (int64_t)(large * 64)};
            sd_store_bits(tables[dtype] + i * size, size, sd_encode(dtype, value));
        }
    }
}

/* Valid but wrong: a kernel that reads one gives real data from the wrong place, not a crash. */
static void index_canaries(const sd_stage *stage, int operand, int64_t first, int64_t count,
                           char *to) {
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    const int size = sd_itemsize(tensor->dtype);
    /* A kernel that takes one index too many may only repeat right work, unless that one is just
     * out of range; so for some seeds those past the buffer's end are. */
    const bool spoilt = stage->c.seed % 4 == 1 && stage->c.form == SD_WHOLE &&
                        (double)tensor->range < sd_dtypes[tensor->dtype].largest;
    const int64_t end =
        spoilt && tensor->range ? sd_tensor_end(&stage->geometry.call.tensor[operand]) : INT64_MAX;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = sd_hash(stage->c.seed, (uint64_t)(first + i));
        int64_t index =
            tensor->range ? sd_scale_down(bits, tensor->range) : sd_data_within(tensor, bits).i;
        if (stage->c.form == SD_INDEXED)
            index = sd_giant_index(&stage->c, &stage->geometry, operand, index);
        sd_store_bits(to + i * size, size, (uint64_t)(first + i < end ? index : tensor->range));
    }
}

void sd_stage_canaries(const sd_stage *stage, int region, int64_t first, int64_t count, char *to) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const bool is_input = region < SD_FIRST_SCRATCH && !sd_is_output(stage->c.op, region);
    const sd_tensor *input = is_input ? &stage->geometry.model->tensor[region] : NULL;
    if (input && (input->range || (input->least < input->most && !sd_is_float(input->dtype)))) {
        index_canaries(stage, region, first, count, to);
        return;
    }
    if (input && sd_is_float(input->dtype) && stage->c.operand[region].content.nan_around) {
        const int size = sd_itemsize(input->dtype);
        const uint64_t nan = sd_encode(input->dtype, (sd_value){.f = NAN});
        for (int64_t i = 0; i < count; i++) sd_store_bits(to + i * size, size, nan);
        return;
    }
    pthread_once(&once, make_tables);
    sd_dtype dtype = sd_region_dtype(stage, region);
    if (dtype == SD_BOOL && !is_input) dtype = SD_U8; /* so that a stray 0 or 1 shows */
    const int64_t size = sd_itemsize(dtype);
    /* Each operand has its own phase, or a copy that overran would write what was there. */
    int64_t phase = ((first + INT64_C(173) * region + stage->c.seed) % PERIOD + PERIOD) % PERIOD;
    for (int64_t done = 0, run; done < count; done += run, phase = 0) {
        run = SD_MIN(PERIOD - phase, count - done);
        memcpy(to + done * size, tables[dtype] + phase * size, (size_t)(run * size));
    }
}
