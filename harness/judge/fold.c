#include "harness/judge/fold.h"

#include "harness/judge/classify.h"
#include "harness/judge/judge.h"
#include "ops/base/parallel.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 1 << 16 /* that a thread takes at once */, SCRATCH_POISON = 0xff };

/* A thread's part of a chunk. */
typedef struct block {
    sd_folder *folder;
    sd_chunk chunk;
    char *surroundings; /* what the block would hold if nothing but its elements had changed */
} block;

typedef struct sweep {
    sd_folder *folder;
    sd_chunk chunk;
    void (*task)(block *b);
} sweep;

static bool is_operand(const sd_folder *f) {
    return f->region < SD_FIRST_SCRATCH;
}

static bool is_output(const sd_folder *f) {
    return is_operand(f) && sd_is_output(f->stage->c.op, f->region);
}

static char *cell_in(const sd_folder *f, char *image, int64_t cell) {
    return image + f->stage->region[f->region].only.image + cell * f->itemsize;
}

static char *place_in(const block *b, char *bytes, int64_t place) {
    return bytes + (place - b->chunk.low) * b->folder->itemsize;
}

void sd_fold_begin(sd_folder *f, const sd_stage *stage, int region) {
    *f = (sd_folder){stage, region, sd_itemsize(sd_region_dtype(stage, region)),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!is_operand(f)) {
        f->tiling.end = stage->plan.scratch[region - SD_FIRST_SCRATCH];
        return;
    }
    const sd_tensor *period = &stage->geometry.model->tensor[region];
    f->tiling = sd_tiling_of(&stage->geometry.call.tensor[region], period);
    if (!is_output(f)) return;
    f->first_copies = sd_alloc((size_t)period->numel, (size_t)f->itemsize);
    f->element = sd_alloc((size_t)period->numel, sizeof *f->element);
    for (int64_t i = 0; i < period->numel; i++)
        f->element[(stage->places[region][i] - stage->region[region].only.image) / f->itemsize] = i;
}

void sd_fold_end(sd_folder *folder) {
    free(folder->first_copies);
    free(folder->element);
}

static void run_block(void *context, int64_t number) {
    const sweep *s = context;
    const int64_t length = BLOCK_BYTES / s->folder->itemsize, low = s->chunk.low + number * length;
    block b = {s->folder};
    b.chunk =
        (sd_chunk){s->chunk.bytes + number * BLOCK_BYTES, low, SD_MIN(low + length, s->chunk.high)};
    s->task(&b);
}

static int64_t block_count(const sd_folder *folder, sd_chunk chunk) {
    return sd_cdiv((chunk.high - chunk.low) * folder->itemsize, BLOCK_BYTES);
}

static void share_out(sd_folder *folder, sd_chunk chunk, void (*task)(block *b)) {
    sd_parallel_for(block_count(folder, chunk), run_block, &(sweep){folder, chunk, task});
}

static void each_run(block *b, void (*visit)(void *context, sd_tile_run run)) {
    if (is_operand(b->folder))
        sd_tiling_each_run(&b->folder->tiling, b->chunk.low, b->chunk.high, visit, b);
}

static void copy_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                          int64_t count, int size) {
    if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        sd_store_bits(to + i * to_step * size, size,
                      sd_load_bits(from + i * from_step * size, size));
}

/* Returns false, and writes nothing, if the block holds only elements. */
static bool write_canaries(const block *b, char *to) {
    const sd_folder *f = b->folder;
    if (!f->tiling.has_gaps && b->chunk.low >= f->tiling.offset && b->chunk.high <= f->tiling.end)
        return false;
    sd_stage_canaries(f->stage, f->region, b->chunk.low, b->chunk.high - b->chunk.low, to);
    return true;
}

/* How many bytes of a scratch buffer's content the block holds, from `first` on. */
static size_t scratch_in(const block *b, int64_t *first) {
    const int64_t end = SD_MIN(b->chunk.high, b->folder->tiling.end);
    *first = SD_MIN(SD_MAX(b->chunk.low, 0), b->chunk.high);
    return is_operand(b->folder) ? 0 : (size_t)SD_MAX(end - *first, 0);
}

static void unfold_run(void *context, sd_tile_run run) {
    const block *b = context;
    const sd_folder *f = b->folder;
    copy_elements(place_in(b, b->chunk.bytes, run.place), run.step,
                  cell_in(f, f->stage->sent, run.cell), 1, run.count, f->itemsize);
}

static void unfold_block(block *b) {
    int64_t first;
    const size_t scratch = scratch_in(b, &first);
    write_canaries(b, b->chunk.bytes);
    memset(place_in(b, b->chunk.bytes, first), SCRATCH_POISON, scratch);
    each_run(b, unfold_run);
}

void sd_fold_unfold(sd_folder *folder, sd_chunk chunk) {
    share_out(folder, chunk, unfold_block);
}

static void hide_run(void *context, sd_tile_run run) {
    const block *b = context;
    copy_elements(place_in(b, b->surroundings, run.place), run.step,
                  place_in(b, b->chunk.bytes, run.place), run.step, run.count, b->folder->itemsize);
}

/* `room` is left with what the block should hold, unless this is true. */
static bool surroundings_match(block *b, char *room) {
    int64_t first;
    const size_t scratch = scratch_in(b, &first);
    if (!write_canaries(b, room)) return true;
    memcpy(place_in(b, room, first), place_in(b, b->chunk.bytes, first), scratch);
    b->surroundings = room;
    each_run(b, hide_run);
    b->surroundings = NULL;
    return !memcmp(room, b->chunk.bytes,
                   (size_t)((b->chunk.high - b->chunk.low) * b->folder->itemsize));
}

static void keep_first_copies(void *context, sd_tile_run run) {
    const block *b = context;
    const sd_folder *f = b->folder;
    char *kept = f->first_copies + run.cell * f->itemsize;
    if (!run.is_first_copy) return;
    copy_elements(kept, 1, place_in(b, b->chunk.bytes, run.place), run.step, run.count,
                  f->itemsize);
    memcpy(cell_in(f, f->stage->got, run.cell), kept, (size_t)(run.count * f->itemsize));
}

static void keep_block(block *b) {
    each_run(b, keep_first_copies);
}

static double distance(const sd_folder *f, int64_t element, uint64_t bits) {
    const sd_dtype dtype = sd_region_dtype(f->stage, f->region);
    const double error = fabs(sd_number_of(dtype, sd_decode(dtype, bits)) -
                              sd_number_of(dtype, f->stage->eval.value[f->region][element]));
    return isnan(error) ? INFINITY : error;
}

/* A total order, so that the worst does not depend on which thread came first. */
static bool is_worse(const sd_folder *f, int64_t cell, uint64_t bits, uint64_t than) {
    if (bits == than) return false;
    if (!is_output(f)) return than == sd_load_bits(cell_in(f, f->stage->sent, cell), f->itemsize);
    const int64_t element = f->element[cell];
    const bool is_right = sd_element_is_right(f->stage, f->region, element, bits);
    if (is_right != sd_element_is_right(f->stage, f->region, element, than)) return !is_right;
    const double far = distance(f, element, bits), other = distance(f, element, than);
    return far != other ? far > other : bits > than;
}

static void fold_run(void *context, sd_tile_run run) {
    const block *b = context;
    sd_folder *f = b->folder;
    const int size = f->itemsize;
    const char *got = place_in(b, b->chunk.bytes, run.place),
               *usual = is_output(f) ? f->first_copies + run.cell * size
                                     : cell_in(f, f->stage->sent, run.cell);
    if (run.step == 1 && !memcmp(got, usual, (size_t)(run.count * size))) return;
    pthread_mutex_lock(&f->lock);
    for (int64_t i = 0; i < run.count; i++) {
        const uint64_t bits = sd_load_bits(got + i * run.step * size, size);
        char *worst = cell_in(f, f->stage->got, run.cell + i);
        if (bits != sd_load_bits(usual + i * size, size) &&
            is_worse(f, run.cell + i, bits, sd_load_bits(worst, size)))
            sd_store_bits(worst, size, bits);
    }
    pthread_mutex_unlock(&f->lock);
}

static void fold_block(block *b) {
    _Alignas(sd_value) char room[BLOCK_BYTES];
    each_run(b, fold_run);
    if (!surroundings_match(b, room)) b->folder->has_stray_write = true;
}

void sd_fold_in(sd_folder *folder, sd_chunk chunk) {
    if (is_output(folder)) share_out(folder, chunk, keep_block);
    share_out(folder, chunk, fold_block);
}

/* Its row-major number in the real tensor. */
static int64_t element_at(const sd_folder *f, int64_t place) {
    const sd_tensor *real = &f->stage->geometry.call.tensor[f->region];
    int64_t element = 0;
    for (int d = 0; d < real->rank; d++) {
        int64_t rest = place - real->offset;
        for (const struct sd_tiled_axis *axis = f->tiling.axis;
             axis < f->tiling.axis + f->tiling.rank && axis->stride > real->stride[d]; axis++)
            rest %= axis->stride;
        element = element * real->shape[d] + (real->shape[d] > 1 ? rest / real->stride[d] : 0);
    }
    return element;
}

static void describe_run(void *context, sd_tile_run run) {
    const block *b = context;
    const sd_folder *f = b->folder;
    const sd_stage *stage = f->stage;
    for (int64_t i = 0, place = run.place; i < run.count; i++, place += run.step) {
        const int64_t element = is_output(f) ? f->element[run.cell + i] : 0;
        const uint64_t got = sd_load_bits(place_in(b, b->chunk.bytes, place), f->itemsize),
                       sent = sd_load_bits(cell_in(f, stage->sent, run.cell + i), f->itemsize);
        if (is_output(f) ? sd_element_is_right(stage, f->region, element, got) : got == sent)
            continue;
        const double bound = is_output(f) ? stage->eval.bound[f->region][element] : 0;
        const bool is_written = is_output(f) && bound != SD_UNTOUCHED;
        const sd_symptom symptom =
            sd_classify(&stage->c, (sd_miss){f->region, bound != SD_UNTOUCHED, got == sent});
        const bool is_listed = f->detail->counts[symptom] < SD_MISMATCHES_OF_A_KIND;
        const sd_cell cell = {place,
                              is_listed ? element_at(f, place) : 0,
                              is_written ? sd_encode(sd_region_dtype(stage, f->region),
                                                     stage->eval.value[f->region][element])
                                         : sent,
                              got,
                              true,
                              symptom};
        sd_detail_add_mismatch(f->detail, (sd_mismatch){f->region, cell, fmax(bound, 0)}, 1);
    }
}

static void describe_block(block *b) {
    _Alignas(sd_value) char room[BLOCK_BYTES];
    const sd_folder *f = b->folder;
    if (!sd_may_overwrite(f->stage->eval.numerics, f->region)) each_run(b, describe_run);
    if (surroundings_match(b, room)) return;
    for (int64_t place = b->chunk.low; place < b->chunk.high; place++) {
        const sd_cell cell = {place,
                              SD_NOT_IN_VIEW,
                              sd_load_bits(place_in(b, room, place), f->itemsize),
                              sd_load_bits(place_in(b, b->chunk.bytes, place), f->itemsize),
                              true,
                              SD_STRAY_WRITE};
        if (cell.got != cell.want)
            sd_detail_add_mismatch(f->detail, (sd_mismatch){f->region, cell}, 1);
    }
}

void sd_fold_describe(sd_folder *folder, sd_chunk chunk) {
    for (int64_t number = 0; number < block_count(folder, chunk); number++)
        run_block(&(sweep){folder, chunk, describe_block}, number);
}
