/* How a tensor lies in its buffer, as a recipe that still applies when the shape changes. */
#ifndef SD_LAYOUT_H
#define SD_LAYOUT_H

#include "ops/base/hash.h"
#include "ops/core/tensor.h"

typedef enum sd_feature {
    SD_STEPPED,
    SD_PADDED,
    SD_PERMUTED,
    SD_OFFSET,
    SD_MISALIGNED,
    SD_FLIPPED,
    SD_BROADCAST,
    SD_OVERLAPPING,
    SD_FREE_STRIDE,
    SD_IN_PLACE,
    SD_DENSE,
    SD_FEATURE_COUNT
} sd_feature;

extern const char *const sd_feature_names[SD_FEATURE_COUNT];

#define SD_ALL_FEATURES (SD_BIT(SD_FEATURE_COUNT) - 1)
#define SD_SLICED                                                                                  \
    (SD_BIT(SD_STEPPED) | SD_BIT(SD_PADDED) | SD_BIT(SD_OFFSET) | SD_BIT(SD_MISALIGNED))

/* Zeroed, it is dense. Case ids store it, so what a field means never changes. */
typedef struct sd_layout {
    int64_t lead;               /* elements before the lowest one of the view */
    int64_t far_stride;         /* if above 0, the stride of far_axis */
    int32_t gap;                /* elements between neighbours on the innermost axis */
    int32_t pad;                /* added to the stride of each axis in `padded` */
    int32_t pitch;              /* if above 0, outer strides are rounded up to a multiple of it */
    int32_t free_stride;        /* if above 0, one more than the stride of axes of length 1 */
    uint8_t depth[SD_MAX_RANK]; /* axes nest in this order, ties in row-major order */
    uint8_t padded, flipped;    /* sets of axes */
    /* These two tie elements together in the data. The ties take no memory (stride 0; sliding
     * windows) unless they are spelt out, which changes the layout and keeps the data. */
    uint8_t repeated; /* set of axes along which the data does not change */
    uint8_t window;   /* if above 0, axis window - 1 slides along axis window */
    bool repeats_spelt_out, windows_spelt_out;
    uint8_t far_axis;
    uint8_t unused; /* leaves no padding, so that layouts compare as bytes */
} sd_layout;
_Static_assert(sizeof(sd_layout) == 48, "sd_layout must have no padding");

/* Clears what has no effect on this shape, so that equal layouts compare equal. */
void sd_layout_trim(sd_layout *layout, const sd_tensor *tensor);
/* Sets strides and offset from a trimmed layout. False if they would be out of all range. */
bool sd_layout_apply(const sd_layout *layout, sd_tensor *tensor);
/* Sets strides that number the distinct values in the tensor: its elements' data keys. */
void sd_layout_apply_keys(const sd_layout *layout, sd_tensor *tensor);

/* The set of features of a trimmed layout; empty for a dense one. */
unsigned sd_layout_features(const sd_layout *layout, const sd_tensor *tensor);
/* Adding may have no effect on a shape with no room for the feature. */
void sd_layout_add(sd_layout *layout, sd_feature feature, const sd_tensor *tensor, sd_rng *rng);
/* Both keep the data. */
void sd_layout_remove(sd_layout *layout, sd_feature feature, const sd_tensor *tensor);
void sd_layout_make_strides_dense(sd_layout *layout);
/* Aligns the start and every row to 16 bytes or more, keeping the other features. */
void sd_layout_align(sd_layout *layout, const sd_tensor *tensor);
void sd_layout_drop_axis(sd_layout *layout, int axis);

/* The view as NumPy or PyTorch would write it: "base[::2]". The caller frees it. */
char *sd_view_text(const sd_tensor *tensor);

#endif
