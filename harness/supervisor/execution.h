/* The steps that make up an executor, each a file. A later one calls those before it. */
#ifndef SD_EXECUTION_H
#define SD_EXECUTION_H

#include "harness/supervisor/executor.h"

#define SD_IMPATIENT_SECONDS 0.5

/* post.c */
void sd_post_one(sd_executor *executor, sd_request request, const sd_case *c, bool wants_detail);

/* blame.c. Waits for the worker; unless it answers, `broke` says what became of its case. */
sd_reply sd_await_reply(sd_executor *executor, double timeout, sd_verdict *broke);
/* For a fresh worker that died or timed out. Fails the executor if it was not the target's doing.
 */
void sd_blame_death(sd_executor *executor, sd_verdict *verdict);
void sd_excuse_whole_reads(const sd_executor *executor, const sd_case *c, sd_verdict *verdict);

/* retry.c. Runs a case again until what happened to its worker can be put down to that case. */
void sd_run_to_verdict(sd_executor *executor, const sd_case *c, double timeout, sd_verdict *verdict,
                       sd_detail **detail);

/* timing.c. Gives a case the time that its size deserves, and tells slow from hung. */
void sd_run_timed(sd_executor *executor, const sd_case *c, sd_verdict *verdict, sd_detail **detail);

#endif
