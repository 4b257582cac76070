/* The values of an input whose op says what it holds. */
#ifndef SD_DATA_HOLDING_H
#define SD_DATA_HOLDING_H

#include "cases/data/content.h"

/* Turns keys into elements, unless the flavour is to. Returns whether it did. */
bool sd_draw_holding(const sd_data_source *from, sd_flavour flavour, sd_value *values);
/* Follows either: keeps the elements within their domain, sorts them, and plants padding. */
void sd_finish_holding(const sd_data_source *from, sd_value *values);

#endif
