#include "cases/data/content.h"

#define DECLARE(number, name) extern const sd_flavour_kind sd_##name##_flavour;
#define LIST(number, name) [number] = &sd_##name##_flavour,
SD_FLAVOURS(DECLARE)
const sd_flavour_kind *const sd_flavours[SD_FLAVOUR_COUNT] = {SD_FLAVOURS(LIST)};
