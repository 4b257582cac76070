/* The kinds of reference, in the order in which they are asked whether they serve. */
#include "harness/reference/reference.h"

#define KINDS(X) X(against) X(catalogue) X(dense_copies) X(framework) X(callback) X(c_file)

#define DECLARE(name) extern const sd_reference_kind sd_##name##_reference;
#define LIST(name) &sd_##name##_reference,
KINDS(DECLARE)
static const sd_reference_kind *const kinds[] = {KINDS(LIST)};

const sd_reference_kind *sd_reference_kind_for(const sd_target *target, const sd_target *against) {
    for (int i = 0; i < SD_COUNT(kinds); i++)
        if (kinds[i]->serves(target, against)) return kinds[i];
    return NULL;
}
