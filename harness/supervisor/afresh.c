/* Runs a case where no earlier call has left anything behind. */
#include "harness/supervisor/executor.h"

void sd_execute_afresh(sd_executor *executor, const sd_case *before, const sd_case *c,
                       sd_verdict *verdict, sd_detail **detail) {
    const bool isolates = executor->isolates;
    executor->isolates = false;
    sd_worker_process_retire(executor->worker);
    if (before) sd_execute_alone(executor, before, verdict, NULL);
    sd_execute_alone(executor, c, verdict, detail);
    executor->isolates = isolates;
}
