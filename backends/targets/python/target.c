/* Python functions as targets. */
#include "backends/targets/python/target.h"

#include "backends/targets/loader.h"
#include "backends/targets/plugin/call.h"
#include "backends/targets/python/python.h"
#include "ops/catalogue/registry.h"
#include "ops/custom/own.h"

#include <stdlib.h>

const sd_python_hooks *sd_python;

static const cJSON *entry_of(const sd_target *target) {
    return ((const sd_python_target *)target)->entry;
}

/* The package's number for the function. */
static int handle_of(const sd_target *target) {
    return (int)sd_json_int(entry_of(target), "handle");
}

static void fill_call(sd_abi_call *abi, const sd_device *device, const sd_call *call,
                      const sd_invocation *invocation) {
    sd_abi_call_fill(abi, device, call, invocation);
    for (int o = 0; o < abi->call.tensor_count; o++) abi->tensor_list[o] = &abi->tensor[o];
    if (!sd_op_is_own(call->op)) return;
    abi->call.sizes = call->problem.extent + SD_SIZE0;
    abi->call.size_count = sd_size_count(call->op);
}

static sd_status run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                     sd_answer *answer, sd_error *err) {
    sd_abi_call abi;
    bool is_zeroed = false;
    fill_call(&abi, device, invocation->call, invocation);
    for (int o = 0; o < abi.call.tensor_count; o++)
        is_zeroed |= invocation->call->tensor[o].starts_zeroed;
    const int32_t code = sd_python->run(
        handle_of(target), &abi.call, sd_python_param_kinds(invocation->call).text,
        device->info.is_cpu ? -1 : device->info.index, is_zeroed, invocation->ticket);
    if (code != SD_PYTHON_OVERRAN) return sd_abi_call_answer(&abi, device, code, answer, err);
    sd_answer_set(answer, SD_OVERRAN, abi.message);
    return SD_OK;
}

static void *late_answer(sd_answer *answer) {
    char why[sizeof answer->why];
    void *ticket = sd_python->overran(why, sizeof why);
    if (ticket) sd_answer_set(answer, SD_OVERRAN, why);
    return ticket;
}

static const sd_device no_device;

static void fill_values(sd_abi_call *abi, sd_call *dense, const sd_eval *eval) {
    sd_call_copy(dense, eval->call);
    for (sd_tensor *t = dense->tensor; t < dense->tensor + sd_operand_count(dense->op); t++) {
        t->offset = 0;
        sd_tensor_make_dense(t);
    }
    fill_call(abi, &no_device, dense, NULL);
    for (int o = 0; o < abi->call.tensor_count; o++)
        abi->tensor[o].buffer = dense->tensor[o].absent ? NULL : eval->value[o];
}

static void ask_reference(const sd_target *target, const sd_eval *eval, sd_bounding *bounding) {
    sd_abi_call abi, laid_out;
    sd_call dense;
    fill_values(&abi, &dense, eval);
    if (bounding) {
        fill_call(&laid_out, &no_device, eval->call, NULL);
        bounding->bound = eval->bound;
        bounding->layouts = &laid_out.call;
    }
    sd_python->reference(handle_of(target), &abi.call, sd_python_param_kinds(&dense).text,
                         bounding);
}

static void call_reference(const sd_target *target, const sd_eval *eval) {
    ask_reference(target, eval, NULL);
}

static void make_inputs(const sd_target *target, const sd_eval *eval, uint32_t seed) {
    sd_abi_call abi;
    sd_call dense;
    fill_values(&abi, &dense, eval);
    sd_python->make(handle_of(target), &abi.call, dense.op->size_name, seed);
}

static void destroy(sd_target *target) {
    cJSON_Delete(((sd_python_target *)target)->entry);
}

static const sd_target_kind python_kind = {
    .run = run, .late_answer = late_answer, .repro = sd_python_repro, .destroy = destroy};

static void describe(const char *source, int answer) {
    static sd_error err;
    char *number = sd_format("%d", answer);
    const sd_status status = sd_python_exec("describe", source, number, &err);
    sd_loader_answer(answer, status, NULL, &err);
    free(number);
}

static sd_status load(const char *source, cJSON **description, sd_error *err) {
    const char *text = sd_python ? sd_python->load(source) : NULL;
    *description = text ? cJSON_Parse(text) : NULL;
    return *description ? SD_OK : sd_fail(err, SD_UNAVAILABLE, "the worker could not load it");
}

static sd_target *make(const char *source, int ordinal, const cJSON *entry) {
    (void)source, (void)ordinal;
    sd_python_target *target = sd_alloc(1, sizeof *target);
    *target = (sd_python_target){{&python_kind}, cJSON_Duplicate(entry, true)};
    return &target->base;
}

static sd_status check_arguments(const sd_op *op, const cJSON *needed, sd_error *err) {
    const char *names[SD_MAX_OPERANDS + SD_MAX_PARAMS + 3];
    int count = 0;
    for (int o = 0; o < sd_operand_count(op); o++) names[count++] = op->operand[o].name;
    for (int p = 0; p < sd_param_count(op); p++) names[count++] = op->param[p].name;
    names[count++] = "shape";
    names[count++] = "dtype";
    names[count++] = "device";
    SD_JSON_EACH(item, needed) {
        if (sd_name_index(item->valuestring, names, count) >= 0) continue;
        char *signature = sd_op_signature(op);
        sd_error_set(err, "nothing is called `%s` in %s", item->valuestring, signature);
        free(signature);
        return SD_BAD_INPUT;
    }
    return SD_OK;
}

/* A returned result is copied into the output, whose layout then tests nothing. */
static sd_status keep_dense(sd_contract *contract, const char *output, sd_error *err) {
    if (contract->clause_count == SD_MAX_REQUIRES) return SD_OK;
    char *text = sd_format("%s.contiguous && %s.offset == 0", output, output);
    const sd_status status =
        sd_expr_parse(text, &contract->scope, &contract->clause[contract->clause_count], err);
    contract->clause_count += status == SD_OK;
    free(text);
    return status;
}

static void set_hooks(sd_target *target, const cJSON *entry) {
    const sd_op *op = target->contract.op;
    if (sd_own_op_reference_name(op) && target->inferred)
        target->bounding_reference = ask_reference;
    else if (sd_own_op_reference_name(op))
        target->reference = call_reference;
    target->reference_is_opaque = cJSON_IsTrue(sd_json_get(entry, "reference_is_opaque"));
    for (int o = 0; o < sd_operand_count(op); o++)
        if (op->operand[o].holding && op->operand[o].holding->is_made)
            target->make_inputs = make_inputs;
}

static sd_status finish(sd_target *target, const cJSON *entry, sd_error *err) {
    const sd_op *op = target->contract.op;
    SD_TRY(check_arguments(op, sd_json_get(entry, "needs"), err));
    if (check_arguments(op, sd_json_get(entry, "reference_needs"), err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "reference");
    target->inferred = sd_json_get(entry_of(target), "inferred");
    if (target->inferred && !sd_python) SD_TRY(sd_python_pass_on(entry, err));
    if (sd_python) set_hooks(target, entry);
    if (cJSON_IsFalse(sd_json_get(entry, "has_negative_strides")))
        target->contract.inexpressible = SD_BIT(SD_FLIPPED);
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const char *name = op->operand[o].name;
        if (sd_python_takes(target, name)) continue;
        if (op->operand[o].role == SD_UPDATED || target->contract.in_place)
            return sd_fail(err, SD_BAD_INPUT, "the function must take `%s`, to update it in place",
                           name);
        SD_TRY(keep_dense(&target->contract, name, err));
    }
    return SD_OK;
}

const sd_loader sd_python_loader = {describe, load, make, finish};
