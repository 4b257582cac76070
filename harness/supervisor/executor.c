#include "harness/supervisor/execution.h"
#include "ops/base/skip_reasons.h"

#include <stdlib.h>

#define BATCH_SECONDS 2.0 /* not a verdict: the cases of a slower batch are run one by one */

double sd_executor_batch_seconds(const sd_executor *executor, const sd_case_list *cases) {
    sd_case first = {0};
    if (cases->count == 1) sd_case_list_get(cases, 0, &first);
    return SD_MIN(executor->limits.timeout, first.is_model_sized  ? INFINITY
                                            : executor->impatient ? SD_IMPATIENT_SECONDS
                                                                  : BATCH_SECONDS);
}

int sd_executor_collect(sd_executor *executor, sd_verdict *broke) {
    const sd_mailbox *mailbox = executor->worker->mailbox;
    const double seconds = mailbox ? sd_executor_batch_seconds(executor, &mailbox->cases) : 0;
    if (sd_await_reply(executor, seconds, broke) == SD_STOPPED || !mailbox) return 0;
    if (mailbox->done == mailbox->cases.count) return mailbox->done;
    sd_case last;
    sd_case_list_get(&mailbox->cases, mailbox->done, &last);
    sd_excuse_whole_reads(executor, &last, broke);
    return mailbox->done;
}

/* A target may decline a shape, a dtype or a giant size. It is at fault only if it takes the same
 * data laid out densely. */
static bool dense_twin_runs(sd_executor *executor, const sd_case *c) {
    sd_case twin = *c;
    sd_verdict verdict;
    if (sd_case_is_huge(c) || sd_case_is_wide(c)) return false;
    SD_EACH_OPERAND(operand, &twin) {
        sd_layout_make_strides_dense(&operand->layout);
        operand->layout.lead = 0;
    }
    if (!sd_contract_admits(&executor->target->contract, &twin) || sd_case_equal(&twin, c))
        return false;
    sd_run_timed(executor, &twin, &verdict, NULL);
    return verdict.outcome != SD_SKIPPED && !sd_verdict_is_decline(&verdict);
}

void sd_execute_alone(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                      sd_detail **detail) {
    if (detail) *detail = NULL;
    sd_run_timed(executor, c, verdict, detail);
    sd_excuse_whole_reads(executor, c, verdict);
    if (!sd_verdict_is_decline(verdict)) return;
    const bool giant =
        sd_case_is_huge(c) || sd_case_is_wide(c); /* the other side got a small twin */
    if (executor->against ? !giant : dense_twin_runs(executor, c)) return;
    char *reason = sd_format(SD_SKIP_DECLINED "%s%s", verdict->note[0] ? ": " : "", verdict->note);
    sd_verdict_skip(verdict, reason);
    free(reason);
}

bool sd_retry_wider(sd_executor *executor, const sd_case *c, int64_t margin, sd_verdict *verdict,
                    sd_detail **detail) {
    const int64_t before = executor->margin;
    if (verdict->outcome != SD_PASS || sd_case_is_huge(c)) return false;
    sd_verdict wider, again;
    sd_detail *wider_detail = NULL;
    executor->margin = SD_MAX(margin, before);
    sd_execute_alone(executor, c, &wider, detail ? &wider_detail : NULL);
    if (wider.outcome != SD_FAIL) {
        free(wider_detail);
        executor->margin = before;
        return false;
    }
    *verdict = wider;
    if (detail) {
        free(*detail);
        *detail = wider_detail;
    }
    /* Wide margins are slow, and a race that happened to strike now has no need of them. */
    if (wider.symptom == SD_STRAY_WRITE) return true;
    sd_execute_alone(executor, c, &again, NULL);
    if (again.outcome != SD_FAIL) executor->margin = before;
    return true;
}
