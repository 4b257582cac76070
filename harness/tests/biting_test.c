/* For every op, dtype and numerics setting, some case of a quick run rejects each of three wrong
 * results. They are made from the reference's own, so no device is needed. */
#include "cases/generate/generate.h"
#include "harness/stage/stage.h"
#include "ops/catalogue/registry.h"

#include <criterion/criterion.h>
#include <stdlib.h>

typedef enum fault { ZEROS, LAST_TERM_DROPPED, ONE_ELEMENT_SPOILT, FAULT_COUNT } fault;
static const char *const fault_names[] = {"zeros", "a dropped last term", "one spoilt element"};

static const char *const settings[] = {"",
                                       ", \"math\": \"fast\"",
                                       ", \"math\": \"tf32\"",
                                       ", \"accumulate\": \"f32\"",
                                       ", \"accumulate\": \"f16\"",
                                       ", \"accumulate\": \"bf16\"",
                                       ", \"ftz\": true",
                                       ", \"nan\": false",
                                       ", \"tolerance\": {\"rtol\": 1e-2, \"atol\": 1e-5}"};

static void stage_case(sd_stage *stage, const sd_case *c, const sd_numerics *numerics) {
    sd_stage_begin(stage, c, numerics);
    sd_stage_make_inputs(stage);
}

static void compute(const sd_eval *eval) {
    eval->call->op->reference(eval);
    sd_apply_numerics(eval);
}

static bool rejects_element(const sd_eval *right, int output, int64_t i, sd_value got) {
    const sd_dtype dtype = right->call->tensor[output].dtype;
    const sd_value want = right->value[output][i];
    /* A NaN that fails to spread says nothing of the bounds. */
    return right->bound[output][i] != SD_UNTOUCHED && isfinite(sd_number_of(dtype, want)) &&
           !sd_accepts(dtype, want, right->bound[output][i], false, sd_encode(dtype, got));
}

/* Ties are settled in favour of `got`, as the judge does. Elements at the end of `spared`'s lines
 * are not looked at. */
static bool rejects(const sd_eval *right, int output, const sd_value *got, const sd_lines *spared) {
    const sd_op *op = right->call->op;
    const int64_t count = right->call->tensor[output].numel;
    sd_eval settled = *right;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const size_t elements = (size_t)right->call->tensor[o].numel;
        settled.value[o] = memcpy(sd_alloc(elements + 1, sizeof(sd_value)), right->value[o],
                                  elements * sizeof(sd_value));
    }
    if (op->settle && output == sd_operand_count(op) - 1) op->settle(&settled, got);
    bool rejected = false;
    for (int64_t i = 0; i < count && !rejected; i++)
        rejected = !(spared && i / spared->inner % spared->length == spared->length - 1) &&
                   rejects_element(&settled, output, i, got[i]);
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) free(settled.value[o]);
    return rejected;
}

static bool rejects_zeros(const sd_eval *right, int output) {
    sd_value *zeros = sd_alloc((size_t)right->call->tensor[output].numel, sizeof *zeros);
    const bool rejected = rejects(right, output, zeros, NULL);
    free(zeros);
    return rejected;
}

/* The element that the seed picks is half as large again; as an 8-bit float, whose steps are nearly
 * that, negated; as an integer, off by one. */
static bool rejects_one_spoilt(const sd_eval *right, int output, uint32_t seed) {
    const sd_tensor *tensor = &right->call->tensor[output];
    sd_value *got = memcpy(sd_alloc((size_t)tensor->numel, sizeof *got), right->value[output],
                           (size_t)tensor->numel * sizeof *got);
    const double factor = sd_itemsize(tensor->dtype) > 1 ? 1.5 : -1;
    sd_value *spoilt = &got[seed % tensor->numel];
    *spoilt = sd_is_float(tensor->dtype) ? (sd_value){.f = factor * spoilt->f}
                                         : (sd_value){.i = spoilt->i ^ 1};
    const bool rejected = rejects(right, output, got, NULL);
    free(got);
    return rejected;
}

/* The logits, or else the first input; the output, if there is none. */
static int operand_of_terms(const sd_op *op) {
    for (int o = 0; o < sd_first_output(op); o++)
        if (op->operand[o].traits & SD_LOGITS) return o;
    return 0;
}

static sd_lines rows_of(const sd_call *call, int operand) {
    const sd_tensor *tensor = &call->tensor[operand];
    const int dim = sd_param_named(call->op, "dim");
    const int axis = dim >= 0 && sd_int_param(call, dim) < tensor->rank
                         ? sd_int_param(call, dim)
                         : tensor->rank - 1 - call->op->operand[operand].axes_after_sum;
    return axis < 0 ? (sd_lines){1, 1, 1} : sd_tensor_lines(tensor, axis);
}

/* Each row's last element becomes one that adds nothing: zero, or a logit below all others. */
static void drop_last_terms(const sd_eval *eval, int operand) {
    const sd_lines rows = rows_of(eval->call, operand);
    const bool is_logit = eval->call->op->operand[operand].traits & SD_LOGITS;
    for (int64_t row = 0; row < rows.outer * rows.inner; row++)
        eval->value[operand][sd_line_start(rows, row) + (rows.length - 1) * rows.inner] =
            is_logit ? (sd_value){.f = -1e6} : (sd_value){0};
}

/* Where the other results of a row hang on the term too, its own would give it away too easily. */
static bool spreads_along_rows(const sd_call *call, int operand, int output) {
    const sd_op *op = call->op;
    return sd_tensor_same_shape(&call->tensor[operand], &call->tensor[output]) &&
           (op->operand[operand].traits & SD_LOGITS || sd_param_named(op, "eps") >= 0);
}

static bool rejects_dropped_term(const sd_stage *right, sd_stage *wrong) {
    const sd_call *call = right->eval.call;
    const int operand = operand_of_terms(call->op), output = sd_first_output(call->op);
    if (call->tensor[operand].numel == 0) return false;
    stage_case(wrong, &right->c, right->eval.numerics);
    if (operand != output) drop_last_terms(&wrong->eval, operand);
    /* A kernel that leaves a class out of its sum still reads the target's own logit. */
    for (int64_t row = 0; !strcmp(call->op->name, "cross_entropy") && row < call->tensor[1].numel;
         row++)
        if (right->eval.value[1][row].i == call->tensor[0].shape[1] - 1) return false;
    compute(&wrong->eval);
    if (operand == output) drop_last_terms(&wrong->eval, operand);
    const sd_lines rows = rows_of(call, operand);
    return rejects(&right->eval, output, wrong->eval.value[output],
                   spreads_along_rows(call, operand, output) ? &rows : NULL);
}

/* A bit for each fault in each output; a dropped term counts in the first. */
static unsigned faults_rejected(const sd_stage *right, sd_stage *wrong) {
    const sd_op *op = right->c.op;
    unsigned rejected = 0;
    for (int o = sd_first_output(op), shift = 0; o < sd_operand_count(op); o++) {
        if (right->eval.call->tensor[o].numel == 0) return 0;
        rejected |= (unsigned)rejects_zeros(&right->eval, o) << (shift + ZEROS) |
                    (unsigned)(shift || rejects_dropped_term(right, wrong))
                        << (shift + LAST_TERM_DROPPED) |
                    (unsigned)rejects_one_spoilt(&right->eval, o, right->c.seed)
                        << (shift + ONE_ELEMENT_SPOILT);
        shift += FAULT_COUNT;
    }
    return rejected;
}

static void expect_biting(const sd_op *op, sd_dtype dtype, const char *setting, const char *clauses,
                          sd_scale scale) {
    char *text = sd_format("{\"op\": \"%s\", \"dtypes\": [\"%s\"], \"requires\": [%s]%s}", op->name,
                           sd_dtypes[dtype].name, clauses, setting);
    cJSON *json = cJSON_Parse(text);
    sd_contract contract = {0};
    sd_error err;
    cr_assert_eq(sd_contract_parse(json, op->name, &contract, &err), SD_OK, "%s", err.text);
    const sd_generator generator = {&contract, SD_BIT(dtype), SD_ALL_FEATURES, 1};
    sd_stage *stages = sd_alloc(2, sizeof *stages);
    unsigned missed = SD_BIT(FAULT_COUNT * (sd_operand_count(op) - sd_first_output(op))) - 1;
    for (int64_t n = 0; missed && n < sd_quick_count(&generator, scale); n++) {
        sd_case c;
        sd_call call;
        if (!sd_generate(&generator, scale, n, &c, &call)) continue;
        stage_case(&stages[0], &c, &contract.numerics);
        compute(&stages[0].eval);
        missed &= ~faults_rejected(&stages[0], &stages[1]);
    }
    if (missed)
        cr_expect_fail("%s, %s: %s passed", text, sd_scale_names[scale],
                       fault_names[__builtin_ctz(missed) % FAULT_COUNT]);
    for (int i = 0; i < 2; i++) sd_stage_free(&stages[i]);
    free(stages);
    sd_contract_free(&contract);
    cJSON_Delete(json);
    free(text);
}

Test(biting, every_op_in_every_dtype_under_every_setting) {
    cr_assert_geq(sd_op_count(), 100);
    for (int i = 0; i < sd_op_count(); i++)
        for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
            for (int s = 0; s < SD_COUNT(settings) && sd_op_at(i)->dtypes & SD_BIT(dtype); s++)
                expect_biting(sd_op_at(i), dtype, settings[s], "", SD_SMALL);
}

/* Short rows are easy, and many kernels take none. `length` is that of the op's rows. */
static const struct {
    const char *op, *length, *more;
} summing[] = {{"sum", "x.shape[dim]"},
               {"mean", "x.shape[dim]"},
               {"cumsum", "x.shape[dim]"},
               {"dot", "n"},
               {"gemv", "n"},
               {"gemm", "k"},
               {"matmul", "k"},
               {"conv2d", "c", "groups == 1"},
               {"moe_finalize", "h"},
               {"softmax", "x.shape[dim]"},
               {"log_softmax", "x.shape[dim]"},
               {"logsumexp", "x.shape[dim]"},
               {"cross_entropy", "classes"},
               {"softmax_backward", "y.shape[dim]"},
               {"attention", "keys", "d == 64"},
               {"grouped_attention", "keys", "d == 64 && !mask.present"},
               {"prod", "x.shape[dim]"},
               {"rms_norm", "x.shape[-1]"},
               {"rms_norm_backward", "x.shape[-1]"},
               {"layer_norm", "x.shape[-1]"},
               {"var", "x.shape[dim]"}};

static void expect_rows_biting(int64_t least, sd_scale scale, sd_dtype dtype, const char *setting) {
    for (int i = 0; i < SD_COUNT(summing); i++) {
        const sd_op *op;
        sd_error err;
        cr_assert_eq(sd_op_find(summing[i].op, &op, &err), SD_OK);
        char *clauses = sd_format("\"%s >= %d\", \"%s\"", summing[i].length, (int)least,
                                  summing[i].more ? summing[i].more : "1");
        expect_biting(op, dtype, setting, clauses, scale);
        free(clauses);
    }
}

Test(biting, rows_of_512_and_more_in_a_narrow_accumulator) {
    expect_rows_biting(512, SD_SMALL, SD_BF16, ", \"accumulate\": \"bf16\"");
    expect_rows_biting(512, SD_SMALL, SD_F16, ", \"accumulate\": \"f16\"");
}

Test(biting, rows_of_16384_and_more) {
    expect_rows_biting(16384, SD_LONG, SD_F32, "");
    expect_rows_biting(16384, SD_LONG, SD_BF16, "");
}
