/* Words a fault for the report. */
#ifndef SD_FINDING_H
#define SD_FINDING_H

#include "harness/diagnose/fault.h"

/* The caller owns each result. */
cJSON *sd_finding_json(const sd_fault *fault, const sd_target *target,
                       const sd_device_info *device);
cJSON *sd_case_json(const sd_case *c);
/* Moves what a worker described (values, pictures, mismatches) into a finding or a replay. */
void sd_add_detail(cJSON *finding, const cJSON *detail);

#endif
