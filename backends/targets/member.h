/* The origin of one member of a collection: "opinfo::add", or "SOLUTION,against=PROBLEM". */
#ifndef SD_MEMBER_H
#define SD_MEMBER_H

#include <stdbool.h>

#define SD_TABLE_OF_OPS "opinfo"

bool sd_is_member(const char *origin);
bool sd_is_pair(const char *origin);
/* A KernelBench problem, a FlashInfer-Bench definition, or a folder with one. It accepts NULL. */
bool sd_is_problem(const char *path);
/* NULL unless `against` is a problem. The caller frees it. */
char *sd_pair_origin(const char *solution, const char *against);
/* Whether `origin` is a pair, and `path` one of its two files. */
bool sd_pair_has(const char *origin, const char *path);

#endif
