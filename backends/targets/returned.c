#include "backends/targets/returned.h"

#include "ops/core/op.h"

bool sd_returned_is_wanted;
static sd_returned noted[SD_MAX_OPERANDS];
static int count;

void sd_returned_note(uint64_t operand, uint64_t address, uint64_t bytes) {
    if (count < SD_COUNT(noted)) noted[count++] = (sd_returned){operand, address, bytes};
}

void sd_returned_listen(bool listens) {
    sd_returned_is_wanted = listens;
    if (listens) count = 0;
}

sd_returned sd_returned_for(uint64_t operand) {
    for (int i = 0; i < count; i++)
        if (noted[i].operand == operand) return noted[i];
    return (sd_returned){0};
}
