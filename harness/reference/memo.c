#include "harness/reference/memo.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_INPUTS = 12 /* a batch is evaluated before any of it is judged */, KEPT_ANSWERS = 8 };
enum { LARGEST_KEPT = 1 << 17 /* elements */ };

typedef struct answer {
    sd_text question; /* the effort, and the target's results */
    sd_text outputs;  /* each one's values and bounds */
    sd_bounding bounding;
} answer;

typedef struct entry {
    sd_text inputs;
    int64_t number, last_use;
    answer answer[KEPT_ANSWERS];
    int answer_count;
} entry;

static entry entries[KEPT_INPUTS];
static int64_t uses;

static size_t bytes_of(const sd_eval *eval, int operand) {
    return (size_t)eval->call->tensor[operand].numel * sizeof(sd_value);
}

static bool is_same(const sd_text *a, const sd_text *b) {
    return a->length == b->length && !memcmp(a->chars, b->chars, a->length);
}

static void swap(sd_text *a, sd_text *b) {
    const sd_text held = *a;
    *a = *b;
    *b = held;
}

static bool is_worth_keeping(const sd_target *target, const sd_eval *eval,
                             const sd_bounding *bounding) {
    int64_t elements = 0;
    for (int o = sd_operand_count(eval->call->op) - 1; o >= 0; o--)
        elements += eval->call->tensor[o].numel;
    /* An exact result may hang on the layouts, and an opaque reference is probed with new data. */
    return elements <= LARGEST_KEPT && !target->reference_is_opaque &&
           !(target->contract.numerics.exact && bounding->got);
}

static void write_inputs(const sd_target *target, const sd_eval *eval, sd_text *to) {
    const sd_call *call = eval->call;
    const size_t params = (size_t)sd_param_count(call->op);
    const uintptr_t owner = (uintptr_t)target;
    to->length = 0;
    sd_text_add_bytes(to, &owner, sizeof owner);
    sd_text_add_bytes(to, call->problem.param, params * sizeof *call->problem.param);
    sd_text_add_bytes(to, call->problem.param_type, params);
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_tensor *tensor = &call->tensor[o];
        const int facts[] = {(int)tensor->dtype, tensor->rank, tensor->absent};
        sd_text_add_bytes(to, facts, sizeof facts);
        sd_text_add_bytes(to, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
        if (call->op->operand[o].role != SD_OUTPUT)
            sd_text_add_bytes(to, eval->value[o], bytes_of(eval, o));
    }
}

static void write_question(const sd_eval *eval, const sd_bounding *bounding, sd_text *to) {
    const sd_op *op = eval->call->op;
    to->length = 0;
    sd_text_add_bytes(to, &bounding->effort, sizeof bounding->effort);
    for (int o = sd_first_output(op); o < sd_operand_count(op) && bounding->got; o++)
        sd_text_add_bytes(to, bounding->got[o], bytes_of(eval, o));
}

/* If none has these inputs, the one that was used longest ago takes them. */
static entry *entry_for(sd_text *inputs) {
    entry *stalest = entries;
    for (entry *e = entries; e < entries + KEPT_INPUTS; e++) {
        if (is_same(&e->inputs, inputs)) return e;
        if (e->last_use < stalest->last_use) stalest = e;
    }
    for (answer *a = stalest->answer; a < stalest->answer + stalest->answer_count; a++) {
        free(sd_text_take(&a->question));
        free(sd_text_take(&a->outputs));
    }
    swap(&stalest->inputs, inputs);
    stalest->number = ++uses;
    stalest->answer_count = 0;
    return stalest;
}

static void keep(answer *a, const sd_eval *eval, const sd_bounding *bounding) {
    const sd_op *op = eval->call->op;
    a->bounding = *bounding;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        sd_text_add_bytes(&a->outputs, eval->value[o], bytes_of(eval, o));
        sd_text_add_bytes(&a->outputs, eval->bound[o], bytes_of(eval, o));
    }
}

static void recall(const answer *a, const sd_eval *eval, sd_bounding *bounding) {
    const sd_op *op = eval->call->op;
    const char *from = a->outputs.chars;
    bounding->widening = a->bounding.widening;
    memcpy(bounding->refusal, a->bounding.refusal, sizeof bounding->refusal);
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const size_t bytes = bytes_of(eval, o);
        if (bytes == 0) continue;
        memcpy(eval->value[o], from, bytes);
        memcpy(eval->bound[o], from + bytes, bytes);
        from += 2 * bytes;
    }
}

void sd_memo_ask(const sd_target *target, const sd_eval *eval, sd_bounding *bounding) {
    static sd_text inputs, question;
    if (!is_worth_keeping(target, eval, bounding)) {
        target->bounding_reference(target, eval, bounding);
        return;
    }
    write_inputs(target, eval, &inputs);
    write_question(eval, bounding, &question);
    entry *e = entry_for(&inputs);
    e->last_use = ++uses;
    for (const answer *a = e->answer; a < e->answer + e->answer_count; a++) {
        if (!is_same(&a->question, &question)) continue;
        recall(a, eval, bounding);
        return;
    }
    bounding->inputs = e->number;
    target->bounding_reference(target, eval, bounding);
    if (e->answer_count == KEPT_ANSWERS) return;
    answer *a = &e->answer[e->answer_count++];
    swap(&a->question, &question);
    keep(a, eval, bounding);
}
