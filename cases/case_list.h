/* Cases of one op, end to end. Each takes room only for the operands that the op has, so a batch of
 * an ordinary op stays in the processor's caches. It is plain data, and crosses between processes.
 */
#ifndef SD_CASE_LIST_H
#define SD_CASE_LIST_H

#include "cases/case.h"

enum { SD_MOST_CASES = 1024 };

typedef struct sd_case_list {
    int count;
    size_t case_bytes;
    char bytes[SD_MOST_CASES * sizeof(sd_case)];
} sd_case_list;

/* Sets or replaces number `at`, and leaves `count` to the caller. */
static inline void sd_case_list_put(sd_case_list *list, int at, const sd_case *c) {
    list->case_bytes = sd_case_bytes(c->op);
    memcpy(list->bytes + (size_t)at * list->case_bytes, c, list->case_bytes);
}

/* Its `op` is the pointer of the process that put it there. */
static inline void sd_case_list_get(const sd_case_list *list, int at, sd_case *c) {
    memcpy(c, list->bytes + (size_t)at * list->case_bytes, list->case_bytes);
}

static inline void sd_case_list_copy(sd_case_list *to, const sd_case_list *from) {
    memcpy(to, from, offsetof(sd_case_list, bytes) + (size_t)from->count * from->case_bytes);
}

#endif
