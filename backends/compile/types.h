/* Looks up the types that a text defines. `code` is from sd_code_only. */
#ifndef SD_TYPES_H
#define SD_TYPES_H

#include "backends/compile/signature.h"

/* The name in a spec, such as "f32", of a number's type; else NULL. `*lanes` is 4 for float4. */
const char *sd_number_type(const char *type, int *lanes);
/* Follows typedefs, aliases and enums, as far as a number or a struct. */
void sd_type_resolve(const char *code, sd_declared *declared);

enum { SD_MAX_MEMBERS = 64 };

typedef struct sd_members {
    int count;
    sd_declared member[SD_MAX_MEMBERS];
    int length[SD_MAX_MEMBERS]; /* of an array, or -1 if that is no plain number; else 0 */
} sd_members;

/* False unless `type` is a plain struct with members. */
bool sd_type_members(const char *code, const char *type, sd_members *members);

#endif
