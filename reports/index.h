/* Finds the objects of a list by some of their keys, in constant time. */
#ifndef SD_INDEX_H
#define SD_INDEX_H

#include "ops/base/json.h"

typedef struct sd_index {
    /* Ends at NULL. If it is NULL itself, the members of an object go by their names. */
    const char *const *keys;
    cJSON **slot;
    size_t slots;
    uint64_t seed; /* from the clock, so that no file can be written to fill one run of slots */
} sd_index;

/* It has room for as many objects as `list` has now, and starts empty. */
sd_index sd_index_for(const cJSON *list, const char *const *keys);
/* An index of the objects in `list`; the first of equals stands for them. */
sd_index sd_index_of(const cJSON *list, const char *const *keys);
/* The slot of the object that has the same values as `like`. It holds NULL if there is none, and
 * the caller may then fill it. */
cJSON **sd_index_slot(const sd_index *index, const cJSON *like);
void sd_index_free(sd_index *index);

extern const char *const sd_by_id[];

#endif
