/* For the tests of shards, journals, baselines and formats. */
#ifndef SD_TEST_NIGHT_H
#define SD_TEST_NIGHT_H

#include "harness/tests/support.h"

/* Makes kernels/FAULT the "bug" or the "fix" of a fault in the corpus, under one name. */
void put_kernel(const char *fault, const char *version);
/* These load a report, and hold it to the schema. The caller frees what they return. */
cJSON *load_report(const char *path);
/* "600 cases: ID new 56, ...", in order of id. */
char *outline_of(const char *path);
void expect_outline(const char *path, const char *outline);

#endif
