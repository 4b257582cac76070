/* A fault that needs an earlier call: its case passes in a new worker, and fails there after
 * another. Each trial costs a worker, so the earlier call is guessed from the case itself. */
#include "harness/diagnose/call_before.h"

#include "cases/generate/fit.h"
#include "harness/diagnose/trial.h"

enum { CONFIRMATIONS = 4, MOST_WORK = 1 << 22 };

typedef enum guess {
    OTHER_DATA,
    ITSELF,
    LONGER,
    SHORTER,
    OTHER_ARGUMENTS,
    OTHER_DTYPE,
    WITH_NAN,
    LONGER_WITH_NAN,
    GIVEN,
    GUESS_COUNT
} guess;

static void change_dtype(const sd_contract *contract, sd_case *c) {
    const sd_dtype_set others = contract->dtypes & ~SD_BIT(c->dtype);
    if (others) c->dtype = (uint8_t)__builtin_ctz(others);
    for (int o = 0; o < sd_operand_count(c->op) && others; o++)
        c->operand[o].dtype =
            (uint8_t)__builtin_ctz(sd_contract_operand_dtypes(contract, o, c->dtype));
}

static void change_arguments(sd_case *c) {
    for (int p = 0; p < sd_param_count(c->op); p++) {
        const sd_param *param = &c->op->param[p];
        if (param->kind == SD_PARAM_AXIS && c->problem.rank > 1)
            c->problem.param[p] = ((int)c->problem.param[p] + 1) % c->problem.rank;
        else if (param->choice_count > 1)
            sd_choose_param(c->op, &c->problem, p, sd_param_choice(c->op, &c->problem, p) == 0);
    }
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        sd_operand_case *operand = &c->operand[o];
        operand->present ^= c->op->operand[o].optional;
        operand->layout = (sd_layout){.gap = operand->layout.gap == 0};
    }
}

/* What is left of other data may be multiplied by zero, and so do no harm. */
static bool plant_nan(const sd_contract *contract, sd_case *c) {
    const bool takes_nan =
        !contract->numerics.finite_only &&
        (!sd_op_is_own(c->op) || c->op->traits & SD_BY_EXAMPLE || contract->asks_for_nan);
    bool planted = false;
    for (int o = 0; o < sd_first_output(c->op) && takes_nan; o++) {
        const sd_holding *holding = c->op->operand[o].holding;
        if (!sd_is_float(c->operand[o].dtype) || (holding && !(holding->specials & SD_TAKES_NAN)))
            continue;
        c->operand[o].content.special = SD_NAN;
        planted = true;
    }
    return planted;
}

static bool make_guess(const sd_contract *contract, const sd_case *c, guess which,
                       const sd_case *given, sd_case *before) {
    sd_rng rng = {c->seed, 0};
    sd_call call;
    int slots[SD_SLOT_COUNT];
    if (which == GIVEN && given) *before = *given;
    if (which == GIVEN) return given;
    *before = *c;
    before->seed += which != ITSELF;
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1; s >= 0; s--) {
        int64_t *extent = &before->problem.extent[slots[s]];
        if (sd_slot_limit(c->op, slots[s])) continue;
        if (which == LONGER) *extent += 1 + *extent / 2;
        if (which == LONGER_WITH_NAN) *extent += 3 + *extent;
        if (which == SHORTER) *extent = SD_MIN(*extent, 1);
    }
    if ((which == WITH_NAN || which == LONGER_WITH_NAN) && !plant_nan(contract, before))
        return false;
    if (which == OTHER_ARGUMENTS) change_arguments(before);
    if (which == OTHER_DTYPE) change_dtype(contract, before);
    return (which != OTHER_DTYPE || before->dtype != c->dtype) &&
           sd_fit(contract, before, &call, &rng, NULL, NULL) == contract->clause_count &&
           (which <= ITSELF || sd_call_work(&call) <= MOST_WORK);
}

static bool passes_first(sd_executor *executor, const sd_case *c) {
    sd_verdict verdict;
    sd_execute_afresh(executor, NULL, c, &verdict, NULL);
    return verdict.outcome == SD_PASS;
}

/* Tries the guesses from `first` on, and gives the one after which `c` fails. */
static guess find_guess(sd_executor *executor, const sd_case *c, guess first, guess end,
                        const sd_case *given, sd_fault *fault) {
    for (guess which = first; which < end; which++) {
        sd_case before;
        sd_verdict verdict;
        if (!make_guess(&executor->target->contract, c, which, given, &before)) continue;
        sd_execute_afresh(executor, &before, c, &verdict, NULL);
        if (verdict.outcome != SD_FAIL) continue;
        fault->smallest = *c;
        fault->before = before;
        fault->verdict = verdict;
        return which;
    }
    return GUESS_COUNT;
}

static void shrink_pair(sd_executor *executor, guess which, const sd_case *given, sd_fault *fault) {
    static const int64_t lengths[] = {2, 5, 33};
    const sd_contract *contract = &executor->target->contract;
    for (int i = 0; i < 2 * SD_COUNT(lengths); i++) {
        sd_case c = fault->smallest;
        sd_fault found;
        if (i < SD_COUNT(lengths)) sd_make_plain(&c);
        for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
            c.problem.extent[slot] = SD_MIN(c.problem.extent[slot], lengths[i % SD_COUNT(lengths)]);
        if (!sd_contract_admits(contract, &c) || sd_case_equal(&c, &fault->smallest) ||
            find_guess(executor, &c, which, which + 1, given, &found) == GUESS_COUNT ||
            !passes_first(executor, &c))
            continue;
        fault->smallest = found.smallest;
        fault->before = found.before;
        fault->verdict = found.verdict;
        return;
    }
}

/* A race also passes now and fails then, but not on cue, nor always by as much. */
static bool is_repeatable(sd_executor *executor, const sd_fault *fault) {
    for (int i = 0; i < CONFIRMATIONS; i++) {
        sd_verdict again;
        sd_execute_afresh(executor, &fault->before, &fault->smallest, &again, NULL);
        if (again.outcome != SD_FAIL || again.relative_error != fault->verdict.relative_error ||
            !passes_first(executor, &fault->smallest))
            return false;
    }
    return true;
}

static void add_evidence(sd_fault *fault) {
    fault->evidence = sd_alloc(2, sizeof *fault->evidence);
    fault->evidence[0] = (sd_evidence){sd_strdup("it is the first call of a new process"), true};
    fault->evidence[1] = (sd_evidence){sd_strdup("it is the second call of a new process"), false};
    fault->evidence_count = 2;
}

bool sd_blame_call_before(sd_executor *executor, const sd_case *failing, const sd_case *before,
                          sd_fault *fault) {
    sd_fault found = {SD_CAUSE_STALE_MEMORY, SD_NO_OPERAND, .against = executor->against,
                      .is_diagnosed = true, .keeps_state = true};
    if (sd_is_giant(failing) || !passes_first(executor, failing)) return false;
    const guess which = find_guess(executor, failing, 0, GUESS_COUNT, before, &found);
    if (which == GUESS_COUNT) return false;
    shrink_pair(executor, which, before, &found);
    if (!is_repeatable(executor, &found)) return false;
    sd_verdict again;
    sd_execute_afresh(executor, &found.before, &found.smallest, &again, &found.detail);
    sd_copy_text(found.said, sizeof found.said, executor->worker->said);
    add_evidence(&found);
    *fault = found;
    return true;
}
