/* Which data a quick run draws, and what it holds. */
#include "cases/data/data.h"
#include "cases/generate/generate.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* What the small cases of a quick run gave the first two operands. */
typedef struct census {
    unsigned first, second; /* flavours */
    int mixed, both_extreme;
    long double least, most, least_size; /* of the first one's finite, non-zero elements */
} census;

static void count_values(census *seen, const sd_case *c) {
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    const sd_tensor *tensor = &geometry.model->tensor[0];
    sd_value *values = sd_alloc((size_t)tensor->numel, sizeof *values);
    sd_data_fill(c, &geometry, 0, values);
    for (int64_t i = 0; i < tensor->numel; i++) {
        const long double x = sd_is_float(tensor->dtype) ? (long double)values[i].f : values[i].i;
        if (!isfinite(x) || x == 0) continue;
        seen->least = fminl(seen->least, x);
        seen->most = fmaxl(seen->most, x);
        seen->least_size = fminl(seen->least_size, fabsl(x));
    }
    free(values);
}

static census census_of(const char *description) {
    cJSON *json = cJSON_Parse(description);
    sd_contract contract = {0};
    sd_error err;
    cr_assert_eq(sd_contract_parse(json, "test", &contract, &err), SD_OK, "%s", err.text);
    const sd_generator generator = {&contract, contract.dtypes, SD_ALL_FEATURES, 1};
    census seen = {.least_size = INFINITY};
    for (int64_t n = 0; n < sd_quick_count(&generator, SD_SMALL); n++) {
        sd_case c;
        sd_call call;
        if (!sd_generate(&generator, SD_SMALL, n, &c, &call)) continue;
        const sd_flavour first = c.operand[0].content.flavour,
                         second = c.operand[1].content.flavour;
        seen.first |= SD_BIT(first);
        seen.second |= SD_BIT(second);
        seen.mixed += first != second && first != SD_PLAIN && second != SD_PLAIN;
        seen.both_extreme += !sd_flavours[first]->is_moderate && !sd_flavours[second]->is_moderate;
        if (!c.operand[0].content.special) count_values(&seen, &c);
    }
    sd_contract_free(&contract);
    cJSON_Delete(json);
    return seen;
}

#define OWN(dtype, keys)                                                                           \
    "{\"op\": {\"name\": \"f\", \"inputs\": {\"a\": [\"n\"], \"b\": [\"n\"]}, "                    \
    "\"outputs\": {\"out\": [\"n\"]}}, \"dtypes\": [\"" dtype "\"]" keys "}"

Test(flavours, each_operand_may_have_its_own) {
    cr_expect_geq(census_of("{\"op\": \"matmul\"}").mixed, 20);
    cr_expect_geq(census_of(OWN("f32", "")).mixed, 1);
}

Test(flavours, floats_and_integers_span_their_range) {
    const census floats = census_of("{\"op\": \"div\"}");
    cr_expect(floats.least < -1e37 && floats.most > 1e37 && floats.least_size < 1e-37);
    cr_expect_geq(floats.least_size, 0x1p-126);
    const census integers = census_of("{\"op\": \"sort\", \"dtypes\": [\"i64\"]}");
    cr_expect(integers.least == INT64_MIN && integers.most == INT64_MAX);
}

Test(flavours, an_own_op_has_one_extreme_operand_at_a_time) {
    const census floats = census_of(OWN("f32", ""));
    cr_expect(floats.least < -1e4 && floats.most > 1e4 && floats.least_size < 1e-3);
    cr_expect(floats.second & SD_BIT(SD_VAST) && floats.both_extreme == 0);
    cr_expect_leq(census_of(OWN("f16", "")).most, 120);
    const census integers = census_of(OWN("i32", ""));
    cr_expect(integers.most > 2e9 && integers.least < -2e9 && !(integers.second & SD_BIT(SD_FULL)));
}

Test(flavours, a_tolerance_keeps_all_data_moderate) {
#define TOLERANCE ", \"tolerance\": {\"rtol\": 0.01}"
    const char *descriptions[] = {"{\"op\": \"softmax\"" TOLERANCE "}",
                                  "{\"op\": \"exp\"" TOLERANCE "}", OWN("f32", TOLERANCE)};
    for (int i = 0; i < SD_COUNT(descriptions); i++) {
        const census seen = census_of(descriptions[i]);
        cr_expect(seen.least >= -4 && seen.most <= 4 && seen.least_size >= 0.25, "%s",
                  descriptions[i]);
    }
}
