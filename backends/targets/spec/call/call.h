/* Specs with "call": a host function of the user's, compiled in place beside a generated caller. */
#ifndef SD_SPEC_CALL_H
#define SD_SPEC_CALL_H

#include "backends/compile/linkable.h"
#include "backends/targets/spec/spec.h"

/* What the generated strideck_call answers: see embedded/caller.hpp. */
typedef enum sd_call_outcome {
    SD_CALL_GAVE_NOTHING = -1, /* though the spec says what it returns */
    SD_CALL_ACCEPTED,
    SD_CALL_THREW,
    SD_CALL_FAILED,
    SD_CALL_LEFT_AN_ERROR,
    SD_CALL_HAD_NO_MEMORY
} sd_call_outcome;

/* The code that includes the source and calls the function. `flags` are the source's. */
sd_status sd_caller_write(const sd_spec *spec, const sd_call *call, const sd_words *flags,
                          sd_text *text, sd_error *err);
/* Reads the function's signature from the built library, without running any of it. */
void sd_caller_read_signature(const sd_text *library, sd_kernel *kernel);

/* What is compiled for this call. An `architecture` of 0 is that of the GPU at hand. `linkable`
 * starts zeroed, and is to be freed even after an error. */
sd_status sd_call_linkable(const sd_spec *spec, const sd_call *call, int architecture, bool wraps,
                           sd_linkable *linkable, sd_error *err);
/* With `loads`, the kernel's handle is what sd_call_run takes. */
sd_status sd_call_build(const sd_spec *spec, const sd_call *call, int architecture, bool wraps,
                        bool loads, sd_kernel *kernel, sd_error *err);
sd_status sd_call_run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                      sd_answer *answer, sd_error *err);

#endif
