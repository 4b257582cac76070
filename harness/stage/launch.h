/* Puts a staged case to a target. Whatever concerns that case alone goes into its verdict, which
 * otherwise stays as it is. */
#ifndef SD_LAUNCH_H
#define SD_LAUNCH_H

#include "harness/judge/verdict.h"
#include "harness/stage/memory.h"

/* Several threads may plan at once. An error is left for sd_stage_prepare to meet again. */
void sd_stage_plan(sd_stage *stage, const sd_target *target, const sd_device *device,
                   sd_verdict *verdict);
/* Compiles what the case needs. */
sd_status sd_stage_prepare(sd_stage *stage, sd_target *target, sd_device *device,
                           sd_verdict *verdict, sd_error *err);
/* Queues the call, on the arena and any far buffers. */
sd_status sd_stage_launch(const sd_stage *stage, const sd_target *target, sd_memory *memory,
                          sd_verdict *verdict, sd_error *err);
/* The same, on buffers of the caller's. */
sd_status sd_invoke(const sd_invocation *invocation, const sd_target *target, sd_device *device,
                    sd_verdict *verdict, sd_error *err);

/* Host code may work on streams of its own, which do not wait for the device's queue. This goes
 * between a transfer and its calls, in both directions. */
sd_status sd_fence(const sd_target *target, sd_device *device, sd_error *err);

#endif
