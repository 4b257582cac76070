#include "harness/judge/verdict.h"

#include <stdio.h>
#include <stdlib.h>

void sd_verdict_add_stray(sd_verdict *verdict, const sd_op *op, int operand, bool is_write,
                          int64_t distance) {
    const char *name = op->operand[operand].name;
    sd_verdict_fail(verdict, is_write ? SD_STRAY_WRITE : SD_STRAY_READ, operand);
    verdict->only_watch_fails = true;
    verdict->strayed = distance;
    if (distance == 0)
        snprintf(verdict->note, sizeof verdict->note,
                 "a gap between the elements of %s is written, with what it held", name);
    else
        snprintf(verdict->note, sizeof verdict->note, "%s is %s %s byte%s %s", name,
                 is_write ? "written" : "read", sd_grouped(llabs(distance)).text,
                 llabs(distance) == 1 ? "" : "s",
                 distance < 0 ? "before its first byte" : "past its last byte");
}
