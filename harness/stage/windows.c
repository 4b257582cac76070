/* Decides which bytes of each buffer are staged, and where they lie in the images. */
#include "harness/stage/stage.h"

#include <stdlib.h>

enum { MOST_FAR_MARGIN = 4096 };

int64_t sd_stage_place_near(sd_stage *stage, const sd_target *target, int64_t at, int64_t margin,
                            int64_t align) {

    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        sd_region *region = &stage->region[r];
        if (r < SD_FIRST_SCRATCH) {
            if (!stage->c.operand[r].present || stage->c.operand[r].alias) continue;
            const sd_tensor *tensor = &stage->geometry.call.tensor[r];
            region->bytes = sd_tensor_end(tensor) * sd_itemsize(tensor->dtype);
            region->is_far = sd_layout_is_far(&stage->c.operand[r].layout) ||
                             stage->geometry.giant_axis[r] != SD_NO_AXIS;
            if (region->is_far) continue;
        } else if (r < SD_TABLE) {
            if (!target->scratch_name[r - SD_FIRST_SCRATCH]) continue;
            region->bytes = stage->plan.scratch[r - SD_FIRST_SCRATCH];
        } else {
            region->bytes = (int64_t)stage->plan.table.length;
        }
        /* The table is the kernel's to read only, and its neighbours' margins guard it. */
        const int64_t guard = r == SD_TABLE ? 0 : margin, start = sd_round_up(at + guard, align);
        const int64_t end = sd_round_up(start + region->bytes + SD_MAX(guard, 1), align);
        region->only = (sd_window){at - start, end - at, at};
        region->windows = &region->only;
        region->window_count = 1;
        at = end;
    }
    return at;
}

int64_t sd_stage_place_periods(sd_stage *stage) {
    int64_t at = 0;
    for (int o = 0; o < stage->operand_count; o++) {
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        sd_region *region = &stage->region[o];
        region->bytes = tensor->numel * sd_itemsize(tensor->dtype);
        region->only = (sd_window){0, region->bytes, at};
        region->windows = &region->only;
        region->window_count = !tensor->absent;
        at += sd_round_up(region->bytes, sizeof(sd_value));
    }
    return at;
}

static bool absorb(sd_window *window, const sd_window *other) {
    if (other->at > window->at + window->bytes || window->at > other->at + other->bytes)
        return false;
    const int64_t end = SD_MAX(window->at + window->bytes, other->at + other->bytes);
    window->at = SD_MIN(window->at, other->at);
    window->bytes = end - window->at;
    return true;
}

static void add_window(sd_region *region, sd_window window) {
    const int count = region->window_count;
    for (int back = 1; back <= SD_MIN(count, 32); back++)
        if (absorb(&region->windows[count - back], &window)) return;
    region->windows = sd_resize(region->windows, (size_t)count + 1, sizeof window);
    region->windows[region->window_count++] = window;
}

static int compare_windows(const void *a, const void *b) {
    const int64_t left = ((const sd_window *)a)->at, right = ((const sd_window *)b)->at;
    return (left > right) - (left < right);
}

/* A window around each element, and a decoy wherever a 32-bit wrap would send it instead. */
static void find_windows(sd_stage *stage, int operand, int64_t margin, bool beyond) {
    sd_region *region = &stage->region[operand];
    const sd_tensor *tensor = &stage->geometry.call.tensor[operand];
    const int size = sd_itemsize(tensor->dtype);
    region->window_count = 0;
    add_window(region, (sd_window){-margin, 2 * margin});
    for (int64_t i = 0; i < stage->geometry.model->tensor[operand].numel; i++) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, operand, i, coordinates);
        for (int rule = SD_FIRST_WRAP; rule <= SD_RULE_COUNT; rule++) {
            const int64_t at =
                size * sd_rule_place(rule < SD_RULE_COUNT ? (sd_rule)rule : SD_RULE_TRUE, tensor,
                                     coordinates);
            if (beyond ? at > -SD_ROOM_BELOW + margin : at >= 0 && at < region->bytes)
                add_window(region, (sd_window){at - margin, size + 2 * margin});
        }
    }
    qsort(region->windows, (size_t)region->window_count, sizeof(sd_window), compare_windows);
    int kept = 1;
    for (int i = 1; i < region->window_count; i++)
        if (!absorb(&region->windows[kept - 1], &region->windows[i]))
            region->windows[kept++] = region->windows[i];
    region->window_count = kept;
}

int64_t sd_stage_place_far(sd_stage *stage, int64_t at, int64_t margin, bool beyond) {
    for (int o = 0; o < stage->operand_count; o++) {
        sd_region *region = &stage->region[o];
        if (!region->is_far) continue;
        find_windows(stage, o, SD_MIN(margin, MOST_FAR_MARGIN), beyond);
        for (int i = 0; i < region->window_count; i++) {
            region->windows[i].image = at;
            at += region->windows[i].bytes;
        }
    }
    return at;
}
