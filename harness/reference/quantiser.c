/* A quantiser rounds to a step, and a right one may take the other side of a step that is within
 * its own rounding. A tolerance cannot say so of packed bytes. */
#include "harness/reference/quantiser.h"

#include <stdlib.h>

/* Any two elements less than 2^10 apart differ in one of so many bits of their place. */
enum { PLACE_BITS = 10, ROUNDINGS = 8 };

bool sd_has_record_output(const sd_op *op) {
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++)
        if (op->operand[o].record) return true;
    return false;
}

/* Elements with a bit of `mask` in their place move one way, and the rest the other. */
static void move_inputs(const sd_eval *moved, sd_value *const *start, int64_t mask, double by) {
    for (int o = 0; o < sd_operand_count(moved->call->op); o++) {
        const sd_tensor *tensor = &moved->call->tensor[o];
        memcpy(moved->value[o], start[o], (size_t)tensor->numel * sizeof(sd_value));
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++)
            moved->value[o][i].f *= i & mask ? 1 + by : 1 - by;
    }
}

static void excuse_what_moved(const sd_eval *eval, const sd_eval *moved) {
    const sd_op *op = eval->call->op;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++)
        for (int64_t i = 0; i < eval->call->tensor[o].numel && op->operand[o].record; i++)
            if (moved->value[o][i].i != eval->value[o][i].i) eval->bound[o][i] = SD_UNSPECIFIED;
}

void sd_excuse_close_calls(const sd_reference *reference, const sd_eval *eval,
                           sd_run_reference *run, sd_value *const *start) {
    const int operands = sd_operand_count(eval->call->op);
    const double by = ROUNDINGS * sd_precision_of(eval).unit;
    sd_eval moved = *eval;
    for (int o = 0; o < operands; o++)
        moved.value[o] = sd_alloc((size_t)eval->call->tensor[o].numel + 1, sizeof(sd_value));
    for (int bit = -1; bit < PLACE_BITS; bit++)
        for (int sign = -1; sign <= 1; sign += 2) {
            move_inputs(&moved, start, bit < 0 ? 0 : INT64_C(1) << bit, sign * by);
            run(reference, &moved);
            excuse_what_moved(eval, &moved);
        }
    for (int o = 0; o < operands; o++) free(moved.value[o]);
}
