/* For a CUDA repro whose kernels come from a module, and are not included in the program. */
#ifndef SD_SPEC_REPRO_MODULE_H
#define SD_SPEC_REPRO_MODULE_H

#include "backends/repro/c_program.h"

/* Whether the source is compiled already, or may compile or link only as device code, which is all
 * that a sweep makes of it. */
bool sd_repro_needs_module(const sd_source *source);
/* `path` is the source's, and the include paths in its options are absolute. */
sd_status sd_repro_module_begin(const sd_source *source, const char *path, const sd_repro *repro,
                                sd_c_program *program, sd_error *err);
/* A launch, up to its grid. */
void sd_repro_module_add_launch(const sd_source *source, int entry, sd_text *calls);

#endif
