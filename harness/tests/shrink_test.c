/* The shrinker and the diagnosis, on faults that are functions of a call: no worker runs. */
#include "cases/generate/generate.h"
#include "harness/diagnose/fault.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static bool (*is_faulty)(const sd_case *c, const sd_call *call);
static sd_symptom symptom;
static int failures;
static bool is_diagnosing;
static sd_target target;
static sd_fault fault;

void __real_sd_execute_alone(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                             sd_detail **detail);

void __wrap_sd_execute_alone(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                             sd_detail **detail) {
    if (!is_faulty) {
        __real_sd_execute_alone(executor, c, verdict, detail);
        return;
    }
    sd_case tidied = *c;
    sd_call call;
    cr_assert_eq(sd_contract_progress(&target.contract, &tidied, &call),
                 target.contract.clause_count, "a case that breaks \"requires\" was run");
    *verdict = (sd_verdict){.operand = SD_NO_OPERAND, .relative_error = 1};
    if (detail) *detail = NULL;
    if (!is_faulty(&tidied, &call)) return;
    sd_verdict_fail(verdict, symptom, SD_NO_OPERAND);
    failures++;
}

static void release(void) {
    sd_fault_release(&fault);
    sd_contract_free(&target.contract);
}

TestSuite(shrink, .fini = release);

static void use_contract(const char *text) {
    sd_error err;
    cJSON *json = cJSON_Parse(text);
    cr_assert_eq(sd_contract_parse(json, "test", &target.contract, &err), SD_OK, "%s", err.text);
    cJSON_Delete(json);
}

/* Diagnoses the first failing case from this number on, and returns the smallest one's call. */
static sd_call diagnose(int64_t number) {
    static sd_worker_process no_worker;
    static const sd_device_info device;
    static sd_executor executor = {&no_worker, &target, &device};
    const sd_generator generator = {&target.contract, target.contract.dtypes, SD_ALL_FEATURES, 1};
    sd_case c;
    sd_call call;
    while (!sd_generate(&generator, SD_SMALL, number++, &c, &call) || !is_faulty(&c, &call))
        cr_assert_lt(number, 1000000, "no case shows the fault");
    sd_fault_release(&fault);
    failures = 0;
    is_diagnosing = true;
    sd_diagnose(&executor, &c, &(sd_verdict){SD_FAIL, symptom, SD_NO_OPERAND, .relative_error = 1},
                &(sd_faults){0}, false, &fault);
    cr_assert(sd_case_call(&fault.smallest, &call) && is_faulty(&fault.smallest, &call));
    return call;
}

enum { DRAWN = 50000, STARTS = 20 };

static bool second_is_strided(const sd_case *c, const sd_call *call) {
    (void)c;
    return !sd_tensor_contiguous(&call->tensor[1]);
}

Test(shrink, any_case_of_an_ignored_stride_ends_as_two_stepped_elements) {
    use_contract("{\"op\": \"add\"}");
    is_faulty = second_is_strided;
    for (int start = 0; start < STARTS; start++) {
        const sd_call call = diagnose(DRAWN + 100 * start);
        cr_expect(fault.cause == SD_CAUSE_STRIDES && fault.operand == 1, "start %d", start);
        cr_expect(call.tensor[1].rank == 1 && call.tensor[1].numel == 2 &&
                      call.tensor[1].stride[0] == 2,
                  "start %d", start);
        cr_expect_eq(sd_case_features(&fault.smallest, &call), SD_BIT(SD_STEPPED));
    }
}

static bool is_long(const sd_case *c, const sd_call *call) {
    (void)c;
    return call->tensor[0].shape[0] >= 100;
}

Test(shrink, a_length_is_bisected_within_requires) {
    use_contract("{\"op\": \"neg\", \"requires\": [\"x.rank == 1\", \"x.numel % 8 == 0\"]}");
    is_faulty = is_long;
    cr_expect_eq(diagnose(DRAWN).tensor[0].numel, 104);
    cr_expect(fault.cause == SD_CAUSE_SIZE && fault.threshold.passes == 96 &&
              fault.threshold.fails == 104);
}

static bool holds_nan(const sd_case *c, const sd_call *call) {
    return c->operand[1].content.special == SD_NAN && call->tensor[1].numel > 0;
}

Test(shrink, a_planted_value_is_kept_and_all_else_goes) {
    use_contract("{\"op\": \"maximum\"}");
    is_faulty = holds_nan;
    const sd_call call = diagnose(DRAWN);
    cr_expect(fault.cause == SD_CAUSE_SPECIAL_VALUE && fault.operand == 1);
    cr_expect(call.tensor[1].numel == 1 &&
              sd_case_features(&fault.smallest, &call) == SD_BIT(SD_DENSE));
    cr_expect_eq(sd_case_content(&fault.smallest).flavour, SD_PLAIN);
}

static bool needs_b_and_null(const sd_case *c, const sd_call *call) {
    return c->operand[1].present && call->problem.param_type[1] == SD_NULL;
}

Test(shrink, optional_operands_go_and_parameters_become_their_first_value_unless_needed) {
    use_contract(
        "{\"op\": {\"name\": \"f\", \"inputs\": {\"a\": {\"shape\": \"n\", \"optional\": true},"
        "\"b\": {\"shape\": \"n\", \"optional\": true}}, \"outputs\": {\"out\": \"n\"},"
        "\"params\": {\"mode\": [\"sum\", 0, \"mean\"], \"cap\": [1.5, null], \"flag\": [true, "
        "false]}}}");
    is_faulty = needs_b_and_null;
    for (int start = 0; start < STARTS; start++) {
        const sd_call call = diagnose(DRAWN + 100 * start);
        cr_expect(call.tensor[0].absent && call.tensor[1].numel == 1, "start %d", start);
        cr_expect_str_eq(sd_param_text(call.op, &call.problem, 0), "sum");
        cr_expect(call.problem.param[2] == 1 && call.problem.param_type[2] == SD_BOOLEAN);
    }
}

static bool eighteenth_is_strided_among_many(const sd_case *c, const sd_call *call) {
    int laid_out = 0;
    for (int o = 0; o < 20; o++) laid_out += !sd_tensor_contiguous(&call->tensor[o]);
    (void)c;
    /* The first failing case is to be a tangle. */
    return !sd_tensor_contiguous(&call->tensor[17]) && (is_diagnosing || laid_out > 8);
}

Test(shrink, a_crash_among_twenty_operands_is_named_within_its_budget_of_workers) {
    sd_text text = {0};
    sd_text_add(&text, "{\"op\": {\"name\": \"f\", \"outputs\": {\"out\": \"n\"}, \"inputs\": {");
    for (int o = 0; o < 19; o++) sd_text_add(&text, "%s\"x%d\": \"n\"", o ? ", " : "", o);
    sd_text_add(&text, "}}}");
    use_contract(text.chars);
    free(text.chars);
    is_faulty = eighteenth_is_strided_among_many;
    symptom = SD_CRASH;
    const sd_call call = diagnose(DRAWN);
    cr_expect(fault.cause == SD_CAUSE_STRIDES && fault.operand == 17);
    for (int o = 0; o < 20; o++)
        cr_expect_eq(sd_tensor_contiguous(&call.tensor[o]), o != 17, "operand %d", o);
    cr_expect_leq(failures, 16);
}
