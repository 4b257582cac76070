#include "harness/diagnose/cause.h"

#define DECLARE(number, name) extern const sd_cause_kind sd_##name##_cause;
#define LIST(number, name) [number] = &sd_##name##_cause,
SD_CAUSES(DECLARE)
const sd_cause_kind *const sd_causes[SD_CAUSE_COUNT] = {SD_CAUSES(LIST)};
