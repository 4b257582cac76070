/* Words a fault for the report. */
#ifndef SD_FINDING_H
#define SD_FINDING_H

#include "harness/diagnose/fault.h"

/* The caller owns the result. */
cJSON *sd_finding_json(const sd_faults *faults, const sd_fault *fault, const sd_target *target,
                       const sd_device_info *device);

const char *sd_fault_cause_name(const sd_fault *fault);

#endif
