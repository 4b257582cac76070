/* Tells a slow huge case from a hung one. A small pilot's time can be far out, as when a kernel's
 * strides come to defeat the cache. But slowness grows by degrees, and a hang sets in at one size:
 * so a case has hung only if one of nearly its size takes a fraction of the time that it had. */
#ifndef SD_HANG_CHECK_H
#define SD_HANG_CHECK_H

#include <stdint.h>

typedef enum sd_lap_end {
    SD_LAP_UNTRIED,
    SD_LAP_PASSED,
    SD_LAP_FAILED, /* in any other way than by timing out */
    SD_LAP_TIMED_OUT
} sd_lap_end;

/* One run of a case, with its growing extent at `size`. */
typedef struct sd_lap {
    sd_lap_end end;
    int64_t size;
    double seconds; /* 0 if it did not finish */
} sd_lap;

/* What is known of cases that differ only in size. It starts zeroed. */
typedef struct sd_hang_check {
    sd_lap largest; /* that passed */
    int64_t hung;   /* the least size that is shown to hang, or 0 */
} sd_hang_check;

typedef struct sd_course {
    int64_t size;
    double pilot_limit;
    double grace;   /* seconds that every other lap has, beyond its share for its size */
    double allowed; /* a case that would take longer is not run */
    /* May round `size` up to one that the target takes. */
    sd_lap (*run)(void *context, int64_t size, double limit);
    void *context;
} sd_course;

typedef enum sd_hang_result {
    SD_HANG_CHECK_STANDS, /* what the last lap of the whole size gave, even a hang */
    SD_HANG_CHECK_TOO_SLOW,
    SD_HANG_CHECK_UNSURE /* it timed out, and the laps that would say why cannot run */
} sd_hang_result;

sd_hang_result sd_hang_check_run(sd_hang_check *check, const sd_course *course);

#endif
