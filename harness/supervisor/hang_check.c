#include "harness/supervisor/hang_check.h"

#include "ops/base/status.h"

#include <stdbool.h>

enum { PILOT = 256, NEAR = 32 /* sizes within one part in this are nearly the same */ };
enum { GIVEN = 8, FAIR = 4 }; /* times a lap's expected time: its limit, and the least fair one */

typedef struct race {
    sd_hang_check *check;
    const sd_course *course;
    sd_lap pilot;
} race;

static double scaled(sd_lap lap, int64_t size) {
    return lap.seconds * (double)size / (double)SD_MAX(lap.size, 1);
}

static double expected(const race *r, int64_t size) {
    return SD_MAX(scaled(r->pilot, size), scaled(r->check->largest, size));
}

static bool is_too_slow(const race *r) {
    return expected(r, r->course->size) > r->course->allowed;
}

static double limit_for(const race *r, int64_t size) {
    return r->course->grace +
           (r->pilot.seconds > 0 ? GIVEN * expected(r, size) : r->course->allowed);
}

static sd_lap run_lap(const race *r, int64_t size, double limit) {
    const sd_lap lap = r->course->run(r->course->context, size, limit);
    if (lap.end == SD_LAP_PASSED && lap.size > r->check->largest.size) r->check->largest = lap;
    return lap;
}

static sd_lap run_pilot(const sd_course *course) {
    return course->run(course->context, course->size / PILOT, course->pilot_limit);
}

typedef enum explanation { IT_HUNG, IT_NEEDS_LONGER, NO_TELLING } explanation;

/* Narrows the gap between a size that finishes and one that does not. A case lies just past a power
 * of two, as do the limits of integers, so just below it and just past a half are tried first. */
static explanation explain_timeout(const race *r, double waited) {
    sd_hang_check *check = r->check;
    int64_t stuck = r->course->size, finishes = SD_MAX(r->pilot.size, check->largest.size);
    if (check->hung && check->hung <= stuck) return IT_HUNG;
    int64_t next = stuck - stuck / NEAR;
    for (int passed = 0; stuck - finishes > SD_MAX(stuck / (NEAR - 1), 1);) {
        if (next <= finishes || next >= stuck) next = finishes + (stuck - finishes) / 2;
        const double limit = limit_for(r, next);
        const sd_lap lap = run_lap(r, next, limit);
        if (lap.end == SD_LAP_UNTRIED || lap.size >= stuck) return NO_TELLING;
        if (lap.end == SD_LAP_FAILED) return IT_HUNG; /* the target is at fault either way */
        if (lap.end == SD_LAP_TIMED_OUT) {
            stuck = lap.size;
            waited = limit;
            continue;
        }
        finishes = lap.size;
        if (is_too_slow(r) || waited < FAIR * expected(r, stuck)) return IT_NEEDS_LONGER;
        if (passed++ == 0) next = finishes + finishes / (NEAR - 1);
    }
    check->hung = stuck;
    return IT_HUNG;
}

sd_hang_result sd_hang_check_run(sd_hang_check *check, const sd_course *course) {
    race r = {check, course, run_pilot(course)};
    /* A library's first call of a kind may load code or fill its allocator. */
    if (scaled(r.pilot, course->size) > course->allowed) r.pilot = run_pilot(course);
    if (r.pilot.end == SD_LAP_TIMED_OUT || scaled(r.pilot, course->size) > course->allowed)
        return SD_HANG_CHECK_TOO_SLOW;
    do {
        const double limit = limit_for(&r, course->size);
        if (run_lap(&r, course->size, limit).end != SD_LAP_TIMED_OUT) return SD_HANG_CHECK_STANDS;
        const explanation why = r.pilot.seconds > 0 ? explain_timeout(&r, limit) : NO_TELLING;
        if (why != IT_NEEDS_LONGER)
            return why == IT_HUNG ? SD_HANG_CHECK_STANDS : SD_HANG_CHECK_UNSURE;
    } while (!is_too_slow(&r));
    return SD_HANG_CHECK_TOO_SLOW;
}
