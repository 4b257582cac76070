/* Reads functions' parameters from C, C++, OpenCL C or CUDA text, without compiling it. The text
 * may have been through the preprocessor, whose line markers then say which file each is from. */
#ifndef SD_SIGNATURE_H
#define SD_SIGNATURE_H

#include "backends/devices/device.h"

typedef struct sd_declared {
    char name[64];     /* empty if it has none */
    char type[96];     /* its words other than qualifiers, such as "unsigned int" */
    char spelling[96]; /* all that stands before the name; an array's ends in a star */
    bool is_pointer, is_const, is_local, has_default;
} sd_declared;

typedef struct sd_signature {
    char name[128];          /* with its namespaces */
    char template_list[256]; /* what stands in template <...>, if anything */
    bool is_kernel, is_device_only, is_static;
    bool is_included; /* from another file */
    bool launches;    /* its body launches a CUDA kernel */
    int count;
    sd_declared *parameter;
} sd_signature;

enum { SD_MAX_FUNCTIONS = 4096 };

/* The functions that the text defines, in order; of included files, only the kernels and their
 * launchers. They are for sd_signatures_free, even after an error. */
sd_status sd_signatures_read(const char *text, sd_signature **functions, int *count, sd_error *err);
void sd_signatures_free(sd_signature *functions, int count);
/* The function of this name, even if the text only declares it. `*function` is a list of one for
 * sd_signatures_free, even after an error. */
sd_status sd_signature_find(const char *text, const char *name, sd_signature **function,
                            sd_error *err);
/* Reads one parameter or field, which ends at `end`. */
void sd_declared_read(const char *start, const char *end, sd_declared *declared);
/* A copy with spaces for comments, literals and preprocessor lines. The caller frees it. */
char *sd_code_only(const char *text);

#endif
