/* Reads a cubin: each kernel's source lines, and the instructions that no patch reports. */
#ifndef SD_CUBIN_H
#define SD_CUBIN_H

#include "backends/devices/tracer.h"

typedef struct sd_cubin {
    int kernel_count, file_count;
    sd_kernel_code *kernel;
    char **file; /* which the rows borrow */
} sd_cubin;

/* What is damaged, or in a form that it does not know, is left out. It keeps nothing of `bytes`. */
sd_cubin sd_cubin_read(const char *bytes, size_t size);
/* NULL if there is none. */
const sd_kernel_code *sd_cubin_kernel(const sd_cubin *cubin, const char *name);
void sd_cubin_free(sd_cubin *cubin);

#endif
