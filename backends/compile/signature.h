/* Reads a function's parameters from C, OpenCL C or CUDA text, without compiling it. */
#ifndef SD_SIGNATURE_H
#define SD_SIGNATURE_H

#include "backends/devices/device.h"

typedef struct sd_declared {
    char name[64];
    char type[96]; /* its words other than qualifiers, such as "unsigned int" */
    bool is_pointer, is_const, is_local;
} sd_declared;

typedef struct sd_signature {
    char name[128];
    char template_list[256]; /* what stands in template <...>, if anything */
    bool is_kernel;
    int count;
    sd_declared parameter[SD_MAX_ARGUMENTS];
} sd_signature;

enum { SD_MAX_FUNCTIONS = 4096 };

/* The functions that the text defines, in order. The caller frees them, even after an error. */
sd_status sd_signatures_read(const char *text, sd_signature **functions, int *count, sd_error *err);

#endif
