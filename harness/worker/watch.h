/* The two ways to see accesses that change no result. Each calls the target again, on a case that
 * has been judged, and may fail its verdict. */
#ifndef SD_WATCH_H
#define SD_WATCH_H

#include "harness/worker/runner.h"

sd_status sd_watch_by_guard_pages(sd_runner *runner, const sd_stage *stage, sd_verdict *verdict,
                                  sd_error *err);
/* For a case that has failed already, it adds the likely culprits to the detail instead. */
sd_status sd_watch_by_tracer(sd_runner *runner, const sd_stage *stage, sd_verdict *verdict,
                             sd_error *err);

#endif
