/* What an own op says of an input's values, beyond its range. */
#ifndef SD_HOLDING_H
#define SD_HOLDING_H

#include <stdbool.h>
#include <stdint.h>

enum { SD_MOST_QUANTILES = 33 };

typedef enum sd_holds {
    SD_HOLDS_NUMBERS,
    SD_HOLDS_INDICES,
    SD_HOLDS_LENGTHS,
    SD_HOLDS_OFFSETS,
    SD_HOLDS_BITS
} sd_holds;

typedef enum sd_uniqueness { SD_MAY_REPEAT, SD_UNIQUE, SD_UNIQUE_IN_ROWS } sd_uniqueness;

enum { SD_TAKES_NAN = 1, SD_TAKES_MINUS_INFINITY = 2, SD_TAKES_INFINITY = 4, SD_TAKES_ZERO = 8 };

typedef struct sd_holding {
    sd_holds holds;
    sd_uniqueness unique;
    bool is_sorted, has_padding;
    bool is_made; /* the target writes its values */
    int64_t padding;
    double least, most; /* of floats of any flavour; either may be infinite */
    unsigned specials;  /* SD_TAKES_ flags */
    int quantile_count; /* if above 0, plain data has this distribution */
    double quantiles[SD_MOST_QUANTILES];
} sd_holding;

/* Whether an element hangs on the others, so that no two can share a place. */
static inline bool sd_is_structured(const sd_holding *holding) {
    return holding && (holding->holds == SD_HOLDS_OFFSETS || holding->unique ||
                       holding->is_sorted || holding->is_made);
}

#endif
