/* The libraries that can be named as targets. None is needed to build strideck. */
#ifndef SD_LIBRARIES_H
#define SD_LIBRARIES_H

#include "backends/repro/c_program.h"
#include "backends/targets/plugin/strideck_plugin.h"
#include "backends/targets/target.h"

typedef struct sd_library {
    const char *name;
    /* SD_UNAVAILABLE, saying how to get it. NULL if its adapter is in the Python package. */
    sd_status (*open)(const strideck_plugin **plugin, sd_error *err);
    /* Goes with `open`: writes a call into a repro. Each tensor's buffer is the text that names it,
     * and `user` is the target's name. */
    void (*write_call)(const strideck_call *call, sd_c_program *program);
    /* Optional: the reference of the ops that it defines. */
    void (*reference)(const sd_target *target, const sd_eval *eval);
} sd_library;

/* NULL if there is none. */
const sd_library *sd_library_named(const char *name);
/* Fails with the nearest name, or with all of them. */
sd_status sd_library_fail_unknown(const char *name, sd_error *err);

sd_status sd_clblast_open(const strideck_plugin **plugin, sd_error *err);
sd_status sd_cublas_open(const strideck_plugin **plugin, sd_error *err);
void sd_clblast_write_call(const strideck_call *call, sd_c_program *program);
void sd_cublas_write_call(const strideck_call *call, sd_c_program *program);

sd_status sd_ggml_open(const strideck_plugin **plugin, sd_error *err);
void sd_ggml_write_call(const strideck_call *call, sd_c_program *program);
void sd_ggml_reference(const sd_target *target, const sd_eval *eval);

#endif
