#include "cases/layout.h"

#include <stdlib.h>

const char *const sd_feature_names[SD_FEATURE_COUNT] = {
    "stepped",   "padded",      "permuted",    "offset",   "misaligned", "flipped",
    "broadcast", "overlapping", "free_stride", "in_place", "dense"};

static unsigned long_axes(const sd_tensor *tensor) {
    unsigned axes = 0;
    for (int d = 0; d < tensor->rank; d++) axes |= tensor->shape[d] > 1 ? SD_BIT(d) : 0;
    return axes;
}

static unsigned shared_repeats(const sd_layout *layout) {
    return layout->repeats_spelt_out ? 0 : layout->repeated;
}

static int shared_window(const sd_layout *layout) {
    return layout->windows_spelt_out ? 0 : layout->window;
}

/* The axes that take memory of their own. */
static unsigned stored_axes(const sd_layout *layout, const sd_tensor *tensor) {
    const unsigned sliding = SD_BIT(shared_window(layout)) >> 1;
    return long_axes(tensor) & ~shared_repeats(layout) & ~sliding;
}

/* Lists `axes` from the outermost in, and returns how many. */
static int nest(const sd_layout *layout, unsigned axes, int *order) {
    int count = 0;
    for (int d = 0; axes >> d; d++) {
        if (!(axes & SD_BIT(d))) continue;
        int at = count++;
        for (; at > 0 && layout->depth[order[at - 1]] > layout->depth[d]; at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    return count;
}

static unsigned near_axes(const sd_layout *layout, const sd_tensor *tensor) {
    return stored_axes(layout, tensor) & ~(layout->far_stride ? SD_BIT(layout->far_axis) : 0);
}

void sd_layout_trim(sd_layout *layout, const sd_tensor *tensor) {
    sd_tensor records;
    if (tensor->record_bytes) {
        records = sd_tensor_in_records(tensor);
        tensor = &records;
    }
    const unsigned axes = long_axes(tensor), pair = 3U << layout->window >> 1;
    layout->repeated &= axes;
    if (layout->window && (axes & ~layout->repeated & pair) != pair) layout->window = 0;
    layout->repeats_spelt_out &= layout->repeated != 0;
    layout->windows_spelt_out &= layout->window != 0;

    const unsigned stored = stored_axes(layout, tensor);
    layout->flipped &= stored;
    if (!(stored & SD_BIT(layout->far_axis))) layout->far_stride = 0;
    if (!layout->far_stride) layout->far_axis = 0;

    int order[SD_MAX_RANK];
    const int count = nest(layout, near_axes(layout, tensor), order);
    bool in_order = true;
    for (int i = 1; i < count; i++) in_order &= order[i - 1] < order[i];
    memset(layout->depth, 0, sizeof layout->depth);
    for (int i = 0; i < count && !in_order; i++) layout->depth[order[i]] = (uint8_t)i;

    layout->padded &= count > 1 ? near_axes(layout, tensor) & ~SD_BIT(order[count - 1]) : 0;
    if (!layout->padded || !layout->pad) layout->padded = layout->pad = 0;
    if (count == 0) layout->gap = 0;
    if (count < 2) layout->pitch = 0;
    bool has_unit_axis = false;
    for (int d = 0; d < tensor->rank; d++) has_unit_axis |= tensor->shape[d] == 1;
    if (!has_unit_axis) layout->free_stride = 0;
}

/* A layout counts in records, and never parts the bytes of one. */
static bool apply_to_records(const sd_layout *layout, sd_tensor *tensor) {
    sd_tensor records = sd_tensor_in_records(tensor);
    if (!sd_layout_apply(layout, &records)) return false;
    tensor->offset = records.offset * tensor->record_bytes;
    for (int d = 0; d < records.rank; d++)
        tensor->stride[d] = records.stride[d] * tensor->record_bytes;
    tensor->stride[records.rank] = 1;
    return true;
}

bool sd_layout_apply(const sd_layout *layout, sd_tensor *tensor) {
    if (tensor->absent) {
        sd_tensor_make_dense(tensor);
        return true;
    }
    if (tensor->record_bytes) return apply_to_records(layout, tensor);
    const int window = shared_window(layout);
    int64_t length[SD_MAX_RANK], *stride = tensor->stride, step = 1 + (int64_t)layout->gap;
    memcpy(length, tensor->shape, sizeof length);
    if (window) length[window] += length[window - 1] - 1;

    int order[SD_MAX_RANK];
    const int count = nest(layout, near_axes(layout, tensor), order);
    for (int i = count - 1; i >= 0; i--) {
        if (i < count - 1 && layout->pitch) step = sd_round_up(step, layout->pitch);
        stride[order[i]] = step += layout->padded & SD_BIT(order[i]) ? layout->pad : 0;
        if ((double)step * (double)length[order[i]] > 0x1p42) return false;
        step *= length[order[i]];
    }
    if (layout->far_stride) {
        stride[layout->far_axis] = SD_MAX(layout->far_stride, step);
        if ((double)stride[layout->far_axis] * (double)length[layout->far_axis] > 0x1p42)
            return false;
    }

    tensor->offset = layout->lead;
    step = 1;
    for (int d = SD_MIN(tensor->rank, SD_MAX_RANK); d-- > 0;) {
        if (tensor->shape[d] <= 1) {
            stride[d] =
                tensor->shape[d] == 1 && layout->free_stride ? layout->free_stride - 1 : step;
            continue;
        }
        if (shared_repeats(layout) & SD_BIT(d)) stride[d] = 0;
        if (d == window - 1) stride[d] = stride[window];
        if (layout->flipped & SD_BIT(d)) {
            tensor->offset += (length[d] - 1) * stride[d];
            stride[d] = -stride[d];
        }
        if (stride[d]) step = llabs(stride[d]) * tensor->shape[d];
    }
    return true;
}

void sd_layout_apply_keys(const sd_layout *layout, sd_tensor *tensor) {
    sd_layout ties = {.repeated = layout->repeated, .window = layout->window};
    sd_layout_trim(&ties, tensor);
    sd_layout_apply(&ties, tensor);
}

static int64_t aligned_elements(const sd_tensor *tensor) {
    return SD_BUFFER_ALIGN / sd_itemsize(tensor->dtype);
}

unsigned sd_layout_features(const sd_layout *layout, const sd_tensor *tensor) {
    static const uint8_t in_order[SD_MAX_RANK];
    const bool far_is_last = layout->far_axis == tensor->rank - 1;
    const bool has[] = {
        [SD_STEPPED] = layout->gap || (layout->far_stride && far_is_last),
        [SD_PADDED] = layout->padded || layout->pitch || (layout->far_stride && !far_is_last),
        [SD_PERMUTED] = memcmp(layout->depth, in_order, sizeof in_order) != 0,
        [SD_OFFSET] = layout->lead >= aligned_elements(tensor),
        [SD_MISALIGNED] = layout->lead % aligned_elements(tensor) != 0,
        [SD_FLIPPED] = layout->flipped,
        [SD_BROADCAST] = shared_repeats(layout),
        [SD_OVERLAPPING] = shared_window(layout),
        [SD_FREE_STRIDE] = layout->free_stride,
    };
    unsigned features = 0;
    for (int feature = 0; feature < SD_COUNT(has); feature++)
        features |= (unsigned)has[feature] << feature;
    return features;
}

/* Not empty unless `axes` is. */
static uint8_t some_of(unsigned axes, sd_rng *rng) {
    unsigned chosen = 0;
    while (axes && !chosen) chosen = axes & (unsigned)sd_random(rng);
    return (uint8_t)chosen;
}

static void shuffle_axes(sd_layout *layout, const sd_tensor *tensor, sd_rng *rng) {
    for (int attempt = 0; attempt < 8; attempt++) {
        /* Of the many orders of an image's axes, libraries have a path of its own for this one. */
        const bool channels_last = tensor->rank >= 4 && sd_below(rng, 3) == 0;
        for (int d = 0; d < tensor->rank; d++)
            layout->depth[d] = (uint8_t)(channels_last ? d == 1 : sd_below(rng, 64));
        sd_layout_trim(layout, tensor);
        if (sd_layout_features(layout, tensor) & SD_BIT(SD_PERMUTED)) return;
    }
}

void sd_layout_add(sd_layout *layout, sd_feature feature, const sd_tensor *tensor, sd_rng *rng) {
    static const int32_t gaps[] = {1, 1, 1, 2, 3}, pads[] = {1, 1, 2, 3, 4, 8, 16};
    static const int32_t free_strides[] = {0, 1, 3, 17, 1021};
    const unsigned axes = long_axes(tensor);
    const int per_vector = 16 / sd_itemsize(tensor->dtype);
    switch (feature) {
    case SD_STEPPED: layout->gap = SD_PICK(rng, gaps); break;
    case SD_PADDED:
        layout->padded = some_of(axes ? axes & ~SD_BIT(31 - __builtin_clz(axes)) : 0, rng);
        layout->pad = SD_PICK(rng, pads);
        break;
    case SD_PERMUTED: shuffle_axes(layout, tensor, rng); break;
    case SD_OFFSET: layout->lead += (1 + sd_below(rng, 3)) * aligned_elements(tensor); break;
    case SD_MISALIGNED:
        sd_layout_remove(layout, SD_MISALIGNED, tensor);
        layout->lead += 1 + sd_below(rng, per_vector - 1);
        break;
    case SD_FLIPPED: layout->flipped = some_of(axes, rng); break;
    case SD_BROADCAST: layout->repeated = some_of(axes, rng); break;
    case SD_OVERLAPPING:
        layout->window = (uint8_t)__builtin_ffs(some_of(axes & axes >> 1, rng));
        break;
    case SD_FREE_STRIDE: layout->free_stride = 1 + SD_PICK(rng, free_strides); break;
    default: break;
    }
}

void sd_layout_remove(sd_layout *layout, sd_feature feature, const sd_tensor *tensor) {
    switch (feature) {
    case SD_STEPPED: layout->gap = 0; break;
    case SD_PADDED: layout->padded = layout->pitch = 0; break;
    case SD_PERMUTED: memset(layout->depth, 0, sizeof layout->depth); break;
    case SD_OFFSET: layout->lead %= aligned_elements(tensor); break;
    case SD_MISALIGNED: layout->lead -= layout->lead % aligned_elements(tensor); break;
    case SD_FLIPPED: layout->flipped = 0; break;
    case SD_BROADCAST: layout->repeats_spelt_out = true; break;
    case SD_OVERLAPPING: layout->windows_spelt_out = true; break;
    case SD_FREE_STRIDE: layout->free_stride = 0; break;
    default: break;
    }
}

void sd_layout_make_strides_dense(sd_layout *layout) {
    *layout = (sd_layout){.lead = layout->lead,
                          .repeated = layout->repeated,
                          .window = layout->window,
                          .repeats_spelt_out = true,
                          .windows_spelt_out = true};
}

void sd_layout_align(sd_layout *layout, const sd_tensor *tensor) {
    const int per_vector = 16 / sd_itemsize(tensor->dtype);
    sd_tensor laid = sd_tensor_in_records(tensor);
    sd_layout_trim(layout, &laid);
    sd_layout_apply(layout, &laid);
    int odd_strides = 0;
    for (int d = 0; d < laid.rank; d++)
        odd_strides += laid.shape[d] > 1 && laid.stride[d] % per_vector;
    if (odd_strides > ((1 + layout->gap) % per_vector != 0) || layout->far_stride % per_vector) {
        layout->pitch = per_vector;
        layout->pad = (int32_t)sd_round_up(layout->pad, per_vector);
        layout->far_stride = sd_round_up(layout->far_stride, per_vector);
        sd_layout_apply(layout, &laid);
    }
    layout->lead += sd_round_up(laid.offset, aligned_elements(tensor)) - laid.offset;
}

static uint8_t without_axis(uint8_t axes, int axis) {
    const unsigned below = SD_BIT(axis) - 1;
    return (uint8_t)((axes & below) | (axes >> 1 & ~below));
}

void sd_layout_drop_axis(sd_layout *layout, int axis) {
    for (int d = axis; d < SD_MAX_RANK - 1; d++) layout->depth[d] = layout->depth[d + 1];
    layout->padded = without_axis(layout->padded, axis);
    layout->flipped = without_axis(layout->flipped, axis);
    layout->repeated = without_axis(layout->repeated, axis);
    if (layout->window == axis || layout->window == axis + 1) layout->window = 0;
    layout->window -= layout->window > axis;
    if (layout->far_axis == axis) layout->far_stride = 0;
    layout->far_axis -= layout->far_axis > axis;
}
