/* Gives an OpenCL plugin a cl_mem for each operand, which starts where its buffer does. */
#ifndef SD_PLUGIN_CL_BUFFERS_H
#define SD_PLUGIN_CL_BUFFERS_H

#include "backends/targets/plugin/call.h"

/* Calls `run` with cl_mems in place of the addresses in `abi`. */
sd_status sd_run_with_cl_buffers(int32_t (*run)(const strideck_call *), sd_abi_call *abi,
                                 sd_device *device, const sd_invocation *invocation,
                                 sd_answer *answer, sd_error *err);

#endif
