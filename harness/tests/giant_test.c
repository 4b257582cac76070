#include "cases/generate/generate.h"
#include "harness/reference/giant.h"
#include "ops/catalogue/registry.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { MOST_WORK = 1 << 16 /* larger models differ in nothing but their time */ };

static sd_stage stage;
static sd_target target;
static sd_reference reference, other;

static sd_giant evaluated(const sd_case *c) {
    sd_stage_begin(&stage, c, &target.contract.numerics);
    reference.kind = sd_reference_kind_for(&target, NULL);
    cr_assert_eq(sd_reference_evaluate(&reference, &stage, NULL, NULL), SD_OK);
    return sd_giant_of(&stage, &reference);
}

static bool serves(sd_giant *giant, const sd_case *c) {
    sd_stage_begin(&stage, c, &target.contract.numerics);
    return sd_giant_reuse(giant, &stage, &reference);
}

static bool are_equal(const sd_segments *a, const sd_segments *b) {
    bool equal = a->count == b->count && a->loose == b->loose;
    for (int i = 0; i < a->count && equal; i++) {
        const sd_pattern *p = &a->item[i], *q = &b->item[i];
        const size_t bytes = (size_t)p->period * (size_t)sd_itemsize(p->dtype);
        equal = p->dtype == q->dtype && p->at == q->at && p->count == q->count &&
                p->period == q->period && p->drift == q->drift && !memcmp(p->low, q->low, bytes) &&
                (!p->high || !memcmp(p->high, q->high, bytes));
    }
    return equal;
}

/* Returns whether what the pilot left served. */
static bool expect_the_same_after_a_pilot(const sd_case *c) {
    sd_case pilot = *c, reseeded = *c;
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    pilot.problem.extent[c->giant_slot] /= 256;
    reseeded.seed++;
    if (sd_call_work(geometry.model) > MOST_WORK || !sd_contract_admits(&target.contract, &pilot))
        return false;
    sd_giant fresh = evaluated(c), kept = evaluated(&pilot);
    cr_expect(!serves(&kept, &reseeded));
    const bool served = serves(&kept, c);
    for (int o = 0; o < SD_MAX_OPERANDS && served; o++)
        cr_expect(are_equal(&kept.initial[o], &fresh.initial[o]) &&
                      are_equal(&kept.wanted[o], &fresh.wanted[o]),
                  "%s, operand %d", c->op->name, o);
    cr_expect(!sd_giant_reuse(&kept, &stage, &other));

    sd_giant_free(&fresh);
    sd_giant_free(&kept);
    return served;
}

Test(giant, what_a_pilot_leaves_is_what_its_case_would_make) {
    int served = 0;
    for (int op = 0; op < sd_op_count(); op++) {
        sd_error err;
        cJSON *json = cJSON_CreateObject();
        cJSON_AddStringToObject(json, "op", sd_op_at(op)->name);
        cr_assert_eq(sd_contract_parse(json, "test", &target.contract, &err), SD_OK);
        const sd_generator generator = {&target.contract, target.contract.dtypes, SD_ALL_FEATURES};
        for (int number = 0; number < sd_quick_count(&generator, SD_HUGE); number++) {
            sd_case c;
            sd_call call;
            if (sd_generate(&generator, SD_HUGE, number, &c, &call))
                served += expect_the_same_after_a_pilot(&c);
        }
        sd_contract_free(&target.contract);
        cJSON_Delete(json);
    }
    sd_stage_free(&stage);
    cr_expect_gt(served, 2 * sd_op_count());
}
