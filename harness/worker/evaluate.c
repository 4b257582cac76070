/* Asks the reference about one case, outside any batch. */
#include "harness/worker/runner.h"

#include <errno.h>
#include <unistd.h>

sd_status sd_evaluate_stand_in(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                               sd_error *err) {
    sd_phase_enter(&runner->mailbox->clock, SD_IN_REFERENCE);
    SD_TRY(sd_reference_evaluate(runner->reference, stage, verdict, err));
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    if (stage->reference_declined) sd_verdict_skip(verdict, "the --against target declined it");
    return SD_OK;
}

/* For a supervisor, which must not run the user's code itself. */
sd_status sd_runner_evaluate(sd_runner *runner, sd_error *err) {
    const sd_contract *contract = &runner->target->contract;
    sd_mailbox *mailbox = runner->mailbox;
    sd_stage *stage = runner->stage;
    sd_verdict *verdict = mailbox->verdicts;
    sd_case c;
    sd_case_list_get(&mailbox->cases, 0, &c);
    c.op = contract->op;
    sd_stage_begin(stage, &c, &contract->numerics);
    *verdict = (sd_verdict){.operand = SD_NO_OPERAND};
    SD_TRY(sd_reference_prepare(runner->reference, &stage->geometry.call, err));
    SD_TRY(sd_evaluate_stand_in(runner, stage, verdict, err));
    const size_t bytes = sd_stage_memory_bytes(stage);
    if (pwrite(SD_MAILBOX_FD, stage->memory, bytes, sizeof *mailbox) == (ssize_t)bytes)
        return SD_OK;
    return sd_fail(err, SD_UNAVAILABLE, "cannot hand over %s of values: %s",
                   sd_bytes((int64_t)bytes).text, strerror(errno));
}
