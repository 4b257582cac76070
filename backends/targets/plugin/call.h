/* An invocation as the plugin ABI has it. Python targets are called in the same form. */
#ifndef SD_PLUGIN_CALL_H
#define SD_PLUGIN_CALL_H

#include "backends/targets/plugin/strideck_plugin.h"
#include "backends/targets/target.h"

/* It points into itself, so it must not be moved. */
typedef struct sd_abi_call {
    strideck_call call;
    strideck_tensor tensor[SD_MAX_OPERANDS];
    const strideck_tensor *tensor_list[SD_MAX_OPERANDS];
    double param[SD_MAX_PARAMS];
    const char *param_name[SD_MAX_PARAMS], *param_text[SD_MAX_PARAMS];
    char message[1024];
    sd_answer_kind error_kind; /* what STRIDECK_ERROR stands for */
} sd_abi_call;

/* `invocation` is NULL while there is no memory yet; else each buffer becomes its address.
 * `tensor` also describes those that are left out, whose buffer is NULL. */
void sd_abi_call_fill(sd_abi_call *abi, const sd_device *device, const sd_call *call,
                      const sd_invocation *invocation);
/* For a bundled library, whose calls are all of this type: an error of a kind that the ABI lacks.
 */
int32_t sd_abi_call_fail(const strideck_call *call, sd_answer_kind kind, const char *why);
/* Reads the code that the target returned. */
sd_status sd_abi_call_answer(sd_abi_call *abi, sd_device *device, int32_t code, sd_answer *answer,
                             sd_error *err);

#endif
