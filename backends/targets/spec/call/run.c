/* Calls the function, and turns what came of it into an answer. */
#include "backends/targets/spec/call/call.h"

enum { LIST_ROOM = 1 << 20 };

typedef int caller_function(void **args, void *store, char *why, int room);

/* A launcher may read a list itself or hand it to a kernel, so it lies where both can read it. */
static sd_status share_lists(sd_device *device, const sd_text *table, sd_binding *binding,
                             sd_error *err) {
    static sd_buffer shared;
    static int64_t used;
    if (table->length == 0 && !binding->buffer) return SD_OK;
    if (!shared.address) shared.address = device->backend->allocate_on_host(device, LIST_ROOM);
    if (!shared.address || table->length > LIST_ROOM / 2)
        return sd_fail(err, SD_SKIP, "there is no host memory for the list arguments");
    if (used + (int64_t)table->length >= LIST_ROOM) {
        SD_TRY(device->backend->finish(device, err));
        used = 0;
    }
    if (table->length) memcpy(shared.address + used, table->chars, table->length);
    *binding = (sd_binding){&shared, used};
    used += sd_round_up((int64_t)table->length, 16);
    return SD_OK;
}

static bool has_nothing_to_write(const sd_call *call) {
    for (int o = sd_first_output(call->op); o < sd_operand_count(call->op); o++)
        if (call->tensor[o].numel > 0) return false;
    return true;
}

static sd_status take_outcome(const sd_spec *spec, sd_device *device, const sd_call *call,
                              sd_call_outcome outcome, const char *why, sd_answer *answer,
                              sd_error *err) {
    if (outcome == SD_CALL_GAVE_NOTHING)
        return sd_fail(err, SD_BAD_INPUT, "%s: returns: %s returns nothing", spec->path,
                       spec->entry[0]);
    /* Any of these may be the wake of a kernel's fault. */
    SD_TRY(device->backend->finish(device, err));
    if (outcome == SD_CALL_HAD_NO_MEMORY) return sd_fail(err, SD_SKIP, "the launcher ran out of memory");
    /* CUDA refuses a grid of no blocks, which does no harm unless the launcher minds. */
    if (outcome == SD_CALL_LEFT_AN_ERROR && has_nothing_to_write(call)) return SD_OK;
    sd_answer_set(answer, outcome == SD_CALL_THREW ? SD_DECLINED : SD_ERRED, why);
    return SD_OK;
}

sd_status sd_call_run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                      sd_answer *answer, sd_error *err) {
    const sd_spec *spec = (const sd_spec *)target;
    const sd_call *call = invocation->call;
    sd_invocation own = *invocation;
    if (device->backend->allocate_on_host)
        SD_TRY(share_lists(device, &invocation->plan->table, &own.table, err));
    sd_launch launch;
    sd_struct_room structs;
    sd_step_bind((const sd_step *)invocation->plan->steps.chars, &own, &structs, &launch);

    /* Copies, since the function may take a reference and write through it. */
    union {
        int64_t number;
        char *address;
    } values[SD_MAX_ARGUMENTS];
    void *args[SD_MAX_ARGUMENTS];
    for (int i = 0; i < launch.count; i++) {
        const sd_argument *argument = &launch.argument[i];
        args[i] = &values[i];
        if (argument->kind == SD_ARG_POINTER)
            values[i].address = argument->buffer ? argument->buffer->address + argument->at : NULL;
        else if (argument->size <= (int64_t)sizeof values[i])
            memcpy(&values[i], argument->bytes, (size_t)argument->size);
        else
            args[i] = (void *)argument->bytes;
    }
    char *store = NULL, why[sizeof answer->why] = "";
    if (spec->returns == SD_RETURNS_OUTPUT) {
        const sd_tensor *tensor = &call->tensor[spec->returned_operand];
        const sd_binding *binding = &invocation->operand[spec->returned_operand];
        store = binding->buffer->address + binding->at + tensor->offset * sd_itemsize(tensor->dtype);
    }
    caller_function *function;
    memcpy(&function, &sd_program_kernel(invocation->plan->program, 0)->handle, sizeof function);
    const sd_call_outcome outcome = (sd_call_outcome)function(args, store, why, sizeof why);
    return outcome == SD_CALL_ACCEPTED ? SD_OK
                                       : take_outcome(spec, device, call, outcome, why, answer, err);
}
