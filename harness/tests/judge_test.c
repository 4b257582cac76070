/* The judge, on images that a test spoils by hand: no device runs. */
#include "harness/judge/judge.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { X, OUT, MARGIN = 256 };

static sd_target target;
static sd_reference reference = {.target = &target};
static sd_stage stage;
static sd_detail detail;

static void release(void) {
    free(stage.sent);
    free(stage.got);
    sd_stage_free(&stage);
    sd_contract_free(&target.contract);
}

TestSuite(judge, .fini = release);

static float *element(int operand, int64_t i) {
    return (float *)(stage.got + stage.places[operand][i]);
}

/* Stages an op of one input on `count` f32s, each operand with a gap after every element, and puts
 * the right results into `got`. */
static void stage_right_answer(const char *op, int64_t count, bool zeroed) {
    sd_error err;
    sd_case c;
    sd_call call;
    cJSON *json = cJSON_CreateObject();
    sd_json_set_text(json, "op", op);
    cr_assert_eq(sd_contract_parse(json, "test", &target.contract, &err), SD_OK, "%s", err.text);
    cJSON_Delete(json);
    sd_case_init(&c, target.contract.op);
    c.problem = (sd_problem){1, {count}};
    c.dtype = SD_F32;
    SD_EACH_OPERAND(operand, &c) {
        operand->dtype = SD_F32;
        operand->layout.gap = 1;
    }
    c.operand[OUT].content.zeroed = zeroed;
    cr_assert(sd_case_call(&c, &call));

    sd_stage_begin(&stage, &c, &target.contract.numerics);
    reference.kind = sd_reference_kind_for(&target, NULL);
    cr_assert_eq(sd_reference_evaluate(&reference, &stage, NULL, NULL), SD_OK);
    const size_t bytes = (size_t)sd_stage_place_near(&stage, &target, 0, MARGIN, SD_BUFFER_ALIGN);
    stage.sent = sd_alloc(bytes, 1);
    sd_stage_write(&stage);
    stage.got = memcpy(sd_alloc(bytes, 1), stage.sent, bytes);
    for (int64_t i = 0; i < count; i++) *element(OUT, i) = (float)stage.eval.value[OUT][i].f;
}

static sd_verdict judged(void) {
    sd_verdict verdict = {.operand = SD_NO_OPERAND};
    sd_judge(&stage, &verdict);
    sd_describe(&stage, &reference, &detail);
    return verdict;
}

static void expect_one_miss(sd_symptom symptom, int operand, int64_t position) {
    const sd_verdict verdict = judged();
    cr_expect(verdict.outcome == SD_FAIL && verdict.symptom == symptom &&
                  verdict.operand == operand,
              "%s in %d", sd_symptom_names[verdict.symptom], verdict.operand);
    cr_assert_eq(detail.mismatch_count, 1);
    cr_expect(detail.mismatch[0].region == operand && detail.mismatch[0].cell.symptom == symptom);
    cr_expect_eq(detail.mismatch[0].cell.position, position);
    cr_expect_eq(detail.counts[symptom], 1);
}

static void restore(int operand, int64_t i) {
    memcpy(element(operand, i), stage.sent + stage.places[operand][i], sizeof(float));
}

Test(judge, the_right_answer_passes_with_every_element_counted) {
    stage_right_answer("exp", 5, false);
    const sd_verdict verdict = judged();
    cr_expect(verdict.outcome == SD_PASS && verdict.checked == 5 && detail.mismatch_count == 0);
}

Test(judge, one_ulp_passes_where_there_is_a_bound_and_a_thousand_do_not) {
    stage_right_answer("exp", 5, false);
    *element(OUT, 3) = nextafterf(*element(OUT, 3), INFINITY);
    const sd_verdict near = judged();
    cr_expect(near.outcome == SD_PASS && near.worst_ratio > 0);
    *element(OUT, 3) *= 1 + 1000 * 0x1p-23F;
    expect_one_miss(SD_WRONG_VALUE, OUT, 6);
}

Test(judge, an_op_that_moves_data_gets_no_ulp) {
    stage_right_answer("copy", 5, false);
    *element(OUT, 0) = nextafterf(*element(OUT, 0), INFINITY);
    expect_one_miss(SD_WRONG_VALUE, OUT, 0);
}

Test(judge, poison_that_is_left_is_unwritten_and_another_nan_is_wrong) {
    stage_right_answer("exp", 5, false);
    restore(OUT, 4);
    expect_one_miss(SD_UNWRITTEN, OUT, 8);
    *element(OUT, 4) = NAN;
    expect_one_miss(SD_WRONG_VALUE, OUT, 8);
}

Test(judge, a_zero_that_is_left_may_have_been_written) {
    stage_right_answer("exp", 5, true);
    restore(OUT, 1);
    expect_one_miss(SD_WRONG_VALUE, OUT, 2);
}

Test(judge, every_gap_and_margin_of_every_operand_is_guarded) {
    stage_right_answer("exp", 3, false);
    for (int operand = X; operand <= OUT; operand++) {
        for (int position = -MARGIN / 4; position < 5 + MARGIN / 4; position++) {
            if (position >= 0 && position < 5 && position % 2 == 0) continue;
            float *cell = element(operand, 0) + position;
            const float before = *cell;
            *cell = 0;
            expect_one_miss(SD_STRAY_WRITE, operand, position);
            *cell = before;
        }
    }
}

Test(judge, a_changed_input_outranks_a_wrong_value_and_a_stray_write_outranks_both) {
    stage_right_answer("exp", 5, false);
    *element(X, 2) = 0;
    expect_one_miss(SD_INPUT_CHANGED, X, 4);
    *element(OUT, 2) = -1;
    cr_expect_eq(judged().symptom, SD_INPUT_CHANGED);
    element(OUT, 2)[1] = 0;
    cr_expect_eq(judged().symptom, SD_STRAY_WRITE);
}

Test(judge, a_dense_read_is_explained_and_a_long_detail_is_counted_whole) {
    stage_right_answer("neg", 500, false);
    for (int i = 0; i < 500; i++) *element(OUT, i) = -element(X, 0)[i];
    cr_expect_eq(judged().symptom, SD_WRONG_VALUE);
    const sd_explanation why = detail.explanation;
    cr_expect(why.rule == SD_RULE_DENSE && why.operand == X && why.element == 1 &&
              why.should == 2 && why.went == 1);
    cr_expect(detail.counts[SD_WRONG_VALUE] == 499 &&
              detail.mismatch_count == SD_MISMATCHES_OF_A_KIND);
    cr_expect(detail.picture[OUT].is_cut && detail.values[X].count == SD_MOST_CELLS);
}
