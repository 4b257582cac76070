#include "cases/generate/draft.h"

enum { ATTEMPTS = 16 };

static bool attempt_all(sd_draft *draft, sd_scale scale) {
    static bool (*const recipes[])(sd_draft *) = {sd_draft_small, sd_draft_long, sd_draft_wide,
                                                  sd_draft_huge, sd_draft_model};
    static bool (*const by_example[])(sd_draft *) = {sd_draft_small_by_example,
                                                     sd_draft_long_by_example, sd_draft_wide,
                                                     sd_draft_huge, sd_draft_model};
    const sd_generator *generator = draft->generator;
    const sd_op *op = generator->contract->op;
    const uint64_t stream = sd_hash(sd_hash_text(generator->seed, op->name), scale);
    draft->rng = (sd_rng){sd_hash(stream, (uint64_t)draft->number), 0};
    /* A narrow choice of layouts is met by chance, and needs more chances. */
    const int attempts =
        (generator->features | generator->contract->inexpressible) == SD_ALL_FEATURES ||
                scale != SD_SMALL
            ? ATTEMPTS
            : 4 * ATTEMPTS;
    for (draft->attempt = 0; draft->attempt < attempts; draft->attempt++) {
        sd_case_init(draft->c, op);
        draft->c->seed = (uint32_t)sd_below(&draft->rng, 1 << 14);
        /* Each scale starts with a surveyed case of each dtype. */
        if (sd_op_is_own(op) && draft->number < __builtin_popcount(generator->dtypes))
            draft->c->seed *= sd_survey_period(op);
        draft->c->scale = (uint8_t)scale;
        if ((op->traits & SD_BY_EXAMPLE ? by_example : recipes)[scale](draft) &&
            !(sd_case_features(draft->c, draft->call) & ~generator->features))
            return true;
    }
    return false;
}

/* The reference of an op from an example costs far more than its kernel. So past `quick`, by when
 * most variants of the kernel are compiled, each case is followed by its values in other layouts.
 */
static bool lay_out_anew(const sd_generator *generator, int64_t number, sd_case *c, sd_call *call) {
    const int64_t first = number - number % SD_LAYOUTS_OF_VALUES;
    sd_draft draft = {generator, first, .c = c, .call = call};
    if (first < SD_QUICK_BY_EXAMPLE || first == number || !attempt_all(&draft, SD_SMALL))
        return false;
    draft.rng = (sd_rng){sd_hash(draft.rng.seed, (uint64_t)number), 0};
    return sd_draft_other_layouts(&draft) && !(sd_case_features(c, call) & ~generator->features);
}

bool sd_generate(const sd_generator *generator, sd_scale scale, int64_t number, sd_case *c,
                 sd_call *call) {
    const bool shares_values = scale == SD_SMALL && generator->contract->op->traits & SD_BY_EXAMPLE;
    return (shares_values && lay_out_anew(generator, number, c, call)) ||
           attempt_all(&(sd_draft){generator, number, .c = c, .call = call}, scale);
}

int64_t sd_quick_count(const sd_generator *generator, sd_scale scale) {
    const sd_op *op = generator->contract->op;
    switch (scale) {
    case SD_SMALL:
        return op->traits & SD_BY_EXAMPLE ? SD_QUICK_BY_EXAMPLE : sd_quick_small_count(generator);
    case SD_LONG: return SD_QUICK_LONG * sd_cdiv(SD_MAX(sd_size_count(op), 1), SD_FEW);
    case SD_WIDE: return sd_quick_wide_count(op);
    case SD_MODEL: return SD_QUICK_MODEL * (generator->contract->admits_only_large ? 4 : 1);
    default: return SD_QUICK_HUGE;
    }
}

sd_status sd_check_satisfiable(sd_contract *contract, sd_error *err) {
    const sd_generator generator = {contract, contract->dtypes, SD_ALL_FEATURES, 0};
    sd_case c;
    sd_call call;
    sd_draft draft = {&generator, .c = &c, .call = &call, .best_progress = SD_NOT_A_CALL};
    for (; draft.number < 64; draft.number++)
        if (attempt_all(&draft, draft.number % 4 == 3 ? SD_LONG : SD_SMALL)) return SD_OK;
    contract->admits_only_large = true;
    for (draft.number = 0; draft.number < SD_QUICK_MODEL; draft.number++)
        if (attempt_all(&draft, SD_MODEL)) return SD_OK;
    contract->admits_only_large = false;
    attempt_all(&draft, SD_SMALL); /* for a case to ask why */
    const int stuck = draft.best_progress;
    if (stuck == SD_NOT_A_CALL && sd_case_shapes(&c, &call) &&
        sd_call_largest(&call) > SD_MOST_ELEMENTS)
        return sd_fail(err, SD_BAD_INPUT,
                       "op: its shapes give an operand more than the limit of %s elements",
                       sd_grouped(SD_MOST_ELEMENTS).text);
    if (stuck == SD_NOT_A_CALL || stuck >= contract->clause_count)
        return sd_fail(err, SD_BAD_INPUT, "op: no choice of sizes gives %s a valid shape",
                       contract->op->name);

    sd_expr_value truth;
    const bool reached = sd_contract_progress(contract, &c, &call) == stuck;
    if (reached && sd_expr_eval(contract->clause[stuck], &call, &truth, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "requires[%d]: no case satisfies it", stuck);
    const sd_expr_uses *uses = sd_expr_uses_of(contract->clause[stuck]);
    sd_error_set(err, "requires[%d]: no case satisfies \"%s\"%s", stuck,
                 sd_expr_text(contract->clause[stuck]), stuck ? " and the clauses before it" : "");
    for (int i = 0; i < uses->constant_count; i++)
        if (uses->constants[i] > SD_MOST_ELEMENTS)
            return sd_fail(err, SD_BAD_INPUT, "%s, within the limit of %s elements for an operand",
                           err->text, sd_grouped(SD_MOST_ELEMENTS).text);
    return SD_BAD_INPUT;
}
