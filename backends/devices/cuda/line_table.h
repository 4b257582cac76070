/* Runs the DWARF line programs of a cubin's .debug_line, as ptxas writes them. */
#ifndef SD_LINE_TABLE_H
#define SD_LINE_TABLE_H

#include "backends/devices/cuda/cubin.h"

/* The address at `at` of the section means `offset` in this kernel. */
typedef struct sd_line_anchor {
    uint64_t at, offset;
    sd_kernel_code *kernel;
} sd_line_anchor;

/* Gives the kernels their rows. Where code was inlined from another file than the kernel's, its
 * row is that of the call. */
void sd_line_table_read(const char *section, size_t size, const sd_line_anchor *anchors,
                        size_t anchor_count, sd_cubin *cubin);

#endif
