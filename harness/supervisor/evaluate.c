/* Has a worker say what a case holds and should give. */
#include "harness/supervisor/execution.h"

#include <unistd.h>

sd_status sd_executor_evaluate(sd_executor *executor, sd_stage *stage, sd_error *err) {
    sd_verdict verdict;
    sd_post_one(executor, SD_EVALUATE_CASE, &stage->c, false);
    const sd_reply reply = sd_await_reply(executor, executor->limits.timeout, &verdict);
    if (executor->status == SD_OK && verdict.outcome == SD_FAIL) sd_blame_death(executor, &verdict);
    if (executor->status != SD_OK)
        return sd_fail(err, executor->status, "%s", executor->error.text);
    if (reply == SD_ANSWERED) verdict = executor->worker->mailbox->verdicts[0];
    if (verdict.outcome != SD_PASS) return sd_fail(err, SD_SKIP, "%s", verdict.note);
    sd_stage_make_inputs(stage);
    const size_t bytes = sd_stage_memory_bytes(stage);
    if (pread(executor->worker->memory, stage->memory, bytes, sizeof(sd_mailbox)) == (ssize_t)bytes)
        return SD_OK;
    return sd_fail(err, SD_UNAVAILABLE, "the worker's values cannot be read");
}
