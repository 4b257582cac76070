/* What a worker is doing, and since when. The supervisor times each phase on its own, and blames a
 * death on whoever's phase it was. */
#ifndef SD_PHASE_H
#define SD_PHASE_H

#include "ops/base/status.h"

#include <stdbool.h>

typedef enum sd_phase { SD_PREPARING, SD_IN_REFERENCE, SD_IN_TARGET } sd_phase;

typedef struct sd_phase_clock {
    _Atomic sd_phase phase;
    _Atomic double start;
    _Atomic bool target_ran; /* during this request */
    _Atomic bool is_untimed; /* the target has stopped its clock, to compile or import */
} sd_phase_clock;

static inline void sd_phase_enter(sd_phase_clock *clock, sd_phase phase) {
    clock->start = sd_now();
    clock->phase = phase;
    clock->is_untimed = false;
    if (phase == SD_IN_TARGET) clock->target_ran = true;
}

#endif
