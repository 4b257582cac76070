/* What the files of this folder share. */
#ifndef SD_PYTHON_TARGET_H
#define SD_PYTHON_TARGET_H

#include "backends/targets/target.h"

typedef struct sd_python_target {
    sd_target base;
    cJSON *entry; /* of the description: see strideck/_load.py */
} sd_python_target;

/* Whether the function has an argument of this name. */
bool sd_python_takes(const sd_target *target, const char *name);
/* A letter for each parameter: i(nt), f(loat), l(ist), b(ool), s(tr) or n(one). */
sd_word sd_python_param_kinds(const sd_call *call);
sd_status sd_python_repro(const sd_target *target, const sd_repro *repro, sd_error *err);

#endif
