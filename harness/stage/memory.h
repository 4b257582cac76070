/* The memory that staged cases take on one device, and its images on the host. */
#ifndef SD_MEMORY_H
#define SD_MEMORY_H

#include "harness/stage/stage.h"

/* In bytes. The arena has a guard on each side of the room for a shared batch, so that a stray read
 * need not cost a worker, and a stray write that misses every case is still seen. */
enum {
    SD_ARENA_GUARD = 1 << 20,
    SD_SHARED_ROOM = 1 << 20,
    SD_GUARDED_ROOM = 2 * SD_ARENA_GUARD + SD_SHARED_ROOM,
    SD_IMAGES = 3 /* of that room, for the batches that are under way at once */
};

/* Starts zeroed, but for the first two. */
typedef struct sd_memory {
    sd_device *device;
    int64_t limit;   /* --max-memory, or 0 */
    sd_buffer arena; /* holds the near regions of a batch, as the images do */
    char *sent, *got;
    int64_t image_bytes;
    /* Of far and huge regions. They are kept from case to case, as making them takes long. */
    sd_buffer own[SD_REGION_COUNT];
} sd_memory;

/* Grows the arena and the images. */
sd_status sd_memory_make_room(sd_memory *memory, int64_t near_bytes, int64_t image_bytes,
                              sd_error *err);
/* Gives up `own`. */
void sd_memory_release(sd_memory *memory);
/* Makes `own[r]` real memory of at least `bytes[r]`, wherever that is above 0. Gives SD_SKIP,
 * saying how much it needs, before anything could run out. */
sd_status sd_memory_claim(sd_memory *memory, const int64_t bytes[SD_REGION_COUNT], sd_error *err);
sd_status sd_memory_check_room(sd_memory *memory, int64_t bytes, sd_error *err);
/* The same for all that the host must hold of a case of the scale `model`. */
sd_status sd_memory_check_host(const sd_memory *memory, const sd_stage *stage, sd_error *err);
/* Finds memory for the windows of a wide case's far operands, and binds them. */
sd_status sd_memory_place_far(sd_memory *memory, sd_stage *stage, int64_t margin, int64_t *end,
                              sd_error *err);
/* The same for a later case of the batch. False if that would take memory from an earlier one. */
bool sd_memory_join_far(sd_memory *memory, sd_stage *stage, int64_t margin, int64_t *end);

#endif
