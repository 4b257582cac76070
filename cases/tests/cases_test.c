#include "cases/case_id.h"
#include "cases/data/data.h"
#include "cases/generate/generate.h"
#include "ops/catalogue/registry.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

static sd_contract contract;
static sd_generator generator;
static sd_error err;

static void use_contract(const char *text) {
    cJSON *json = cJSON_Parse(text);
    cr_assert_eq(sd_contract_parse(json, "test", &contract, &err), SD_OK, "%s", err.text);
    cJSON_Delete(json);
    generator = (sd_generator){&contract, contract.dtypes, SD_ALL_FEATURES, 1};
}

static void drop_contract(void) {
    sd_contract_free(&contract);
}

TestSuite(cases, .fini = drop_contract);

/* The caller frees them. */
static sd_value *data_of(const sd_case *c, int operand) {
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    sd_value *values = sd_alloc((size_t)geometry.model->tensor[operand].numel, sizeof *values);
    sd_data_fill(c, &geometry, operand, values);
    return values;
}

Test(cases, each_layout_comes_alone_on_each_operand_before_any_is_drawn) {
    use_contract("{\"op\": \"gather\"}");
    unsigned seen[3] = {0};
    for (int number = 0; number < 200; number++) {
        sd_case c;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        const unsigned all = sd_case_features(&c, &call);
        cr_assert(number > 0 || all == SD_BIT(SD_DENSE));
        for (int o = 0; o < 3 && __builtin_popcount(all) == 1; o++)
            seen[o] |= sd_layout_features(&c.operand[o].layout, &call.tensor[o]);
    }
    const unsigned for_inputs = SD_BIT(SD_IN_PLACE) - 1;
    cr_expect_eq(seen[0], for_inputs);
    cr_expect_eq(seen[1], for_inputs);
    cr_expect_eq(seen[2], for_inputs & ~SD_BIT(SD_BROADCAST) & ~SD_BIT(SD_OVERLAPPING));
}

Test(cases, elements_that_share_a_place_agree_and_outputs_share_none) {
    use_contract("{\"op\": \"add\"}");
    for (int number = 0; number < 3000; number++) {
        sd_case c;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        for (int o = 1; o < 3; o++) {
            const sd_tensor *tensor = &call.tensor[o];
            int64_t *places = sd_alloc((size_t)tensor->numel, 8),
                    *owner = sd_alloc((size_t)sd_tensor_end(tensor), 8);
            sd_value *values = data_of(&c, 1);
            sd_tensor_places(tensor, places);
            bool sound = true;
            for (int64_t i = 0; i < tensor->numel && sound; i++) {
                sound = places[i] >= 0 && places[i] < sd_tensor_end(tensor) &&
                        (!owner[places[i]] ||
                         (o == 1 && values[owner[places[i]] - 1].i == values[i].i));
                if (sound) owner[places[i]] = i + 1;
            }
            cr_assert(sound, "case %d, operand %d", number, o);
            free(values);
            free(owner);
            free(places);
        }
    }
}

Test(cases, making_an_operand_dense_keeps_its_data) {
    use_contract("{\"op\": \"neg\"}");
    for (int number = 1500; number < 2500; number++) {
        sd_case c;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        sd_value *before = data_of(&c, 0);
        sd_layout_make_strides_dense(&c.operand[0].layout);
        cr_assert(sd_case_call(&c, &call) && sd_tensor_contiguous(&call.tensor[0]));
        sd_value *after = data_of(&c, 0);
        cr_assert(memcmp(before, after, (size_t)call.tensor[0].numel * 8) == 0, "case %d", number);
        free(after);
        free(before);
    }
}

Test(cases, a_demanding_requires_is_met_with_variety) {
    use_contract("{\"op\": \"silu_and_mul\", \"let\": {\"w\": \"out.shape[1]\"}, \"requires\": "
                 "[\"w > 0 && w % 128 == 0\", \"x.stride[1] == 1\", \"x.stride[0] % 8 == 0\", "
                 "\"x.align >= 16\"]}");
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
        const int64_t count = SD_MIN(sd_quick_count(&generator, scale), 2500);
        int64_t made = 0, widths = 0, padded = 0;
        for (int number = 0; number < count; number++) {
            sd_case c;
            sd_call call;
            if (!sd_generate(&generator, scale, number, &c, &call)) continue;
            cr_assert(call.tensor[1].shape[1] % 128 == 0 && call.tensor[0].stride[0] % 8 == 0);
            made++;
            widths |= INT64_C(1) << (call.tensor[1].shape[1] / 128 % 60);
            padded += !sd_tensor_contiguous(&call.tensor[0]);
        }
        cr_expect_geq(made, count * 7 / 8, "%s: %d of %d", sd_scale_names[scale], (int)made,
                      (int)count);
        cr_expect(scale != SD_SMALL ||
                      (__builtin_popcountll((uint64_t)widths) >= 4 && padded > 100),
                  "widths %llx, %d padded", (unsigned long long)widths, (int)padded);
    }
}

Test(cases, an_impossible_requires_names_its_clause) {
    use_contract("{\"op\": \"neg\", \"requires\": [\"x.rank == 2\", \"x.rank == 3\"]}");
    cr_assert_eq(sd_check_satisfiable(&contract, &err), SD_BAD_INPUT);
    cr_expect(strstr(err.text, "requires[1]") && strstr(err.text, "x.rank == 3"), "%s", err.text);
}

Test(cases, an_id_holds_the_whole_case_and_a_damaged_one_is_refused) {
    for (int i = 0; i < sd_op_count(); i++) {
        const sd_op *op = sd_op_at(i);
        const sd_contract any = {.op = op, .dtypes = op->dtypes, SD_BIT(SD_I64), .in_place = true};
        generator = (sd_generator){&any, op->dtypes, SD_ALL_FEATURES, 7};
        for (int n = 0; n < 40; n++) {
            sd_case c, read;
            sd_call call;
            if (!sd_generate(&generator, (sd_scale)(n % SD_SCALE_COUNT), 9000 + n, &c, &call))
                continue;
            char *id = sd_case_id(&c);
            cr_assert_eq(sd_case_parse(id, op, &read, &err), SD_OK, "%s", err.text);
            cr_assert(sd_case_equal(&c, &read), "%s", id);
            id[strlen(id) - 1] = '\0';
            cr_assert_eq(sd_case_parse(id, op, &read, &err), SD_BAD_INPUT, "%s", id);
            free(id);
        }
    }
}

/* Ids from earlier releases must give the same data for ever: add lines, never change one. */
Test(cases, stored_ids_give_the_same_data) {
    FILE *stored = fopen("cases/tests/stored_ids.txt", "re");
    char id[512], want[32];
    int count = 0;
    cr_assert(stored);
    for (; fscanf(stored, "%511s %31s", id, want) == 2; count++) {
        const sd_op *op;
        sd_case c;
        sd_geometry geometry;
        char *name = sd_case_id_op(id);
        cr_assert(sd_op_find(name, &op, &err) == SD_OK && sd_case_parse(id, op, &c, &err) == SD_OK,
                  "%s", err.text);
        sd_case_geometry(&c, &geometry);
        uint64_t hash = 0;
        for (int o = 0; o < sd_operand_count(op); o++) {
            const sd_tensor *tensor = &geometry.call.tensor[o];
            hash = sd_hash_bytes(sd_hash(hash, (uint64_t)tensor->offset), tensor->stride,
                                 (size_t)tensor->rank * 8);
            if (op->operand[o].role == SD_OUTPUT) continue;
            sd_value *values = data_of(&c, o);
            hash = sd_hash_bytes(hash, values, (size_t)geometry.model->tensor[o].numel * 8);
            free(values);
        }
        char *got = sd_format("%08x", (unsigned)hash);
        cr_expect_str_eq(got, want, "%s %s", id, got);
        free(got);
        free(name);
    }
    fclose(stored);
    cr_assert_eq(count, 403);
}

Test(cases, views_read_as_slicing) {
    static const struct {
        sd_tensor tensor;
        const char *text;
    } examples[] = {
        {{.rank = 1, .numel = 2, .shape = {2}, .stride = {2}}, "base[::2]"},
        {{.rank = 1, .numel = 3, .offset = 2, .shape = {3}, .stride = {-1}}, "base[::-1]"},
        {{.rank = 2, .numel = 6, .shape = {2, 3}, .stride = {4, 1}}, "base.reshape(2, 4)[:, :3]"},
        {{.rank = 2, .numel = 6, .offset = 5, .shape = {2, 3}, .stride = {1, 2}},
         "base[5:].reshape(3, 2).T"},
        {{.rank = 1, .numel = 2, .shape = {2}}, "base.as_strided([2], [0], 0)"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        char *text = sd_view_text(&examples[i].tensor);
        cr_expect_str_eq(text, examples[i].text, "%s", text);
        free(text);
    }
}

static void use_twenty_operands(const char *more) {
    sd_text text = {0};
    sd_text_add(&text, "{\"op\": {\"name\": \"f\", \"outputs\": {\"out\": [\"m\", \"n\"]}, "
                       "\"params\": {\"p\": [\"a\", 0, null, false]}, \"inputs\": {");
    for (int o = 0; o < 19; o++)
        sd_text_add(&text, "%s\"x%d\": {\"shape\": [\"m\", \"n\"], \"optional\": %s}",
                    o ? ", " : "", o, o % 9 == 1 ? "true" : "false");
    sd_text_add(&text, "}}%s}", more);
    use_contract(text.chars);
    free(text.chars);
}

static unsigned laid_out_operands(const sd_case *c, const sd_call *call) {
    unsigned operands = 0;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        operands |= sd_layout_features(&c->operand[o].layout, &call->tensor[o]) ? SD_BIT(o) : 0;
    return operands;
}

Test(cases, of_twenty_operands_every_pair_and_every_number_is_laid_out_in_a_quick_run) {
    use_twenty_operands("");
    unsigned partners[20] = {0}, counts = 0;
    for (int64_t number = 0; number < sd_quick_count(&generator, SD_SMALL); number++) {
        sd_case c;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        const unsigned operands = laid_out_operands(&c, &call);
        counts |= SD_BIT(__builtin_popcount(operands));
        for (int o = 0; o < 20 && __builtin_popcount(operands) == 2; o++)
            if (operands & SD_BIT(o)) partners[o] |= operands;
    }
    for (int o = 0; o < 20; o++) cr_expect_eq(partners[o], SD_BIT(20) - 1, "operand %d", o);
    cr_expect_eq(counts, SD_BIT(21) - 1, "%x", counts);
}

Test(cases, one_clause_on_many_operands_leaves_the_others_their_layouts) {
    sd_text clause = {0};
    sd_text_add(&clause, ", \"requires\": \"out.stride[1] == 1");
    for (int o = 1; o < 19; o++) sd_text_add(&clause, " && x%d.stride[1] == 1", o);
    sd_text_add(&clause, "\"");
    use_twenty_operands(clause.chars);
    free(clause.chars);
    int tangled = 0, absent = 0;
    for (int number = 100000; number < 100300; number++) {
        sd_case c;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        tangled += __builtin_popcount(laid_out_operands(&c, &call)) >= 6;
        absent += !c.operand[10].present;
    }
    cr_expect(tangled > 30 && absent > 90, "%d tangled, %d absent", tangled, absent);
}

Test(cases, tagged_fields_hold_what_the_first_version_cannot) {
    use_twenty_operands(", \"in_place\": true");
    sd_rng rng = {1};
    for (int number = 100000; number < 100300; number++) {
        sd_case c, read;
        sd_call call;
        cr_assert(sd_generate(&generator, SD_SMALL, number, &c, &call));
        sd_content *content = &c.operand[sd_below(&rng, 20)].content;
        *content = (sd_content){(uint8_t)sd_below(&rng, SD_FLAVOUR_COUNT),
                                (uint8_t)sd_below(&rng, SD_SPECIAL_COUNT), sd_below(&rng, 2)};
        cr_assert(sd_case_call(&c, &call));
        char *id = sd_case_id(&c);
        cr_assert(strstr(id, "f-f32-2-") == id, "%s", id);
        cr_assert_eq(sd_case_parse(id, c.op, &read, &err), SD_OK, "%s", err.text);
        cr_assert(sd_case_equal(&c, &read), "%s", id);
        id[strlen("f-f32-")] = '3';
        cr_assert(sd_case_parse(id, c.op, &read, &err) == SD_BAD_INPUT &&
                  strstr(err.text, "newer strideck"));
        free(id);
    }
}
