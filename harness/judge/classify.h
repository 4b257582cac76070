/* Names what is amiss in a buffer, at every scale. */
#ifndef SD_CLASSIFY_H
#define SD_CLASSIFY_H

#include "harness/judge/verdict.h"
#include "harness/stage/stage.h"

/* A cell that does not hold what it should. */
typedef struct sd_miss {
    int region;
    bool is_element; /* of the tensor; but not one of an output that the op must leave alone */
    bool is_as_sent;
} sd_miss;

static inline sd_symptom sd_classify(const sd_case *c, sd_miss miss) {
    if (!miss.is_element) return SD_STRAY_WRITE;
    const sd_role role = c->op->operand[miss.region].role;
    if (role == SD_INPUT) return SD_INPUT_CHANGED;
    const bool was_poison = role == SD_OUTPUT && !c->operand[miss.region].content.zeroed;
    return was_poison && miss.is_as_sent ? SD_UNWRITTEN : SD_WRONG_VALUE;
}

static inline void sd_verdict_add_miss(sd_verdict *verdict, const sd_case *c, sd_miss miss) {
    sd_verdict_fail(verdict, sd_classify(c, miss),
                    miss.region < SD_FIRST_SCRATCH ? miss.region : SD_NO_OPERAND);
}

#endif
