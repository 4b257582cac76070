#ifndef SD_PLUGIN_REPRO_H
#define SD_PLUGIN_REPRO_H

#include "backends/targets/target.h"

/* A program that loads the plugin and makes one call; for a BLAS, one that calls the library. */
sd_status sd_plugin_repro(const sd_target *target, const sd_repro *repro, sd_error *err);

#endif
