/* Holds a spec's arguments to the signature that a compiler gave. */
#include "backends/targets/spec/spec.h"

/* Kernels may rightly view data as bytes, vectors or integers of another width. Floats of another
 * width, and shapes or indices of another width, are a slip in the spec. */
static bool pointee_fits(const sd_arg *arg, const sd_call *call, const sd_slot *slot) {
    if (arg->form == SD_FORM_STREAM) return slot->size == 0;
    if (slot->size <= 1 || arg->form == SD_FORM_SCRATCH || arg->form == SD_FORM_NULL) return true;
    if (arg->form == SD_FORM_LIST)
        return slot->pointee == SD_SLOT_INTEGER && slot->size == arg->type->size;
    const sd_operand *operand = &call->op->operand[arg->which];
    const sd_dtype dtype = call->tensor[arg->which].dtype;
    if (call->tensor[arg->which].record_bytes) return true;
    if (slot->float_dtype && sd_is_float(dtype)) return slot->float_dtype == sd_dtypes[dtype].name;
    const bool same_size = slot->size == sd_itemsize(dtype);
    if (operand->typing == SD_INDEX_TYPED || operand->typing == SD_FIXED_TYPED)
        return same_size &&
               (slot->pointee == SD_SLOT_FLOAT) == sd_is_float(dtype);
    return same_size || slot->pointee != SD_SLOT_FLOAT;
}

static bool fits(const sd_arg *arg, const sd_call *call, const sd_slot *slot) {
    const bool same_size = slot->size == 0 || slot->size == sd_arg_size(arg, call);
    if (slot->kind == SD_SLOT_UNKNOWN) return same_size;
    if (slot->kind == SD_SLOT_OBJECT) return false;
    if (slot->kind == SD_SLOT_STREAM) return arg->form == SD_FORM_STREAM || arg->form == SD_FORM_NULL;
    if (arg->form == SD_FORM_SHARED || slot->kind == SD_SLOT_LOCAL)
        return arg->form == SD_FORM_SHARED && slot->kind == SD_SLOT_LOCAL;
    if (arg->form <= SD_FORM_NULL || arg->form == SD_FORM_LIST)
        return slot->kind == SD_SLOT_POINTER && pointee_fits(arg, call, slot);
    if (slot->kind == SD_SLOT_POINTER || !same_size) return false;
    if (slot->kind == SD_SLOT_STRUCT) return true;
    if (arg->form == SD_FORM_VALUE && call->dtype > SD_F32 && sd_is_float(call->dtype)) return true;
    const bool is_float = arg->form == SD_FORM_VALUE
                              ? sd_is_float(call->dtype)
                              : arg->form == SD_FORM_REAL || (arg->type && arg->type->is_float);
    return arg->form != SD_FORM_STRUCT && is_float == (slot->kind == SD_SLOT_FLOAT);
}

static sd_status refuse(const sd_spec *spec, const sd_arg *arg, const sd_call *call, const sd_slot *slot,
                        sd_error *err) {
    sd_error_set(err, "\"%s\" does not match the %s's parameter, which is %s", arg->text, spec->is_call ? "function" : "kernel",
                 slot->text);
    if (arg->form == SD_FORM_STRUCT)
        sd_error_set(err, "%s; these fields make %d bytes", err->text,
                     sd_arg_size(arg, call));
    if (arg->form > SD_FORM_BUFFER || slot->kind != SD_SLOT_POINTER) return SD_BAD_INPUT;
    const sd_operand *operand = &call->op->operand[arg->which];
    const char *key = operand->typing == SD_INDEX_TYPED  ? "index_dtypes"
                      : operand->typing == SD_CASE_TYPED ? "dtypes"
                                                         : "operand_dtypes";
    return sd_fail(err, SD_BAD_INPUT, "%s; %s is %s here (see \"%s\")", err->text, operand->name,
                   sd_dtypes[call->tensor[arg->which].dtype].name, key);
}

sd_status sd_spec_check_signature(const sd_spec *spec, const sd_spec_launch *launch,
                                  const sd_call *call, const sd_kernel *kernel, bool for_cuda,
                                  sd_error *err) {
    const bool has_spreads = sd_arg_has_spreads(&launch->args);
    if (kernel->slot_count < 0 || (has_spreads && !sd_launch_is_wanted(launch, call))) return SD_OK;
    sd_parameters parameters;
    sd_parameters_of(&launch->args, call, &parameters);
    const int listed = SD_MIN(parameters.count, SD_MAX_ARGUMENTS);
    int given = parameters.count;
    for (int i = 0; i < listed; i++) given -= for_cuda && parameters.arg[i]->form == SD_FORM_SHARED;
    if (given != kernel->slot_count)
        return sd_fail(err, SD_BAD_INPUT, "%sargs: the spec passes %d arguments, and %s takes %d%s",
                       launch->place, given, spec->entry[launch->entry], kernel->slot_count,
                       has_spreads ? ". A spread list must always be as long: require a rank, or "
                                     "write pad(list, length, value)"
                                   : "");
    for (int i = 0, at = 0; i < listed; i++) {
        const sd_arg *arg = parameters.arg[i];
        if (for_cuda && arg->form == SD_FORM_SHARED) continue;
        const sd_slot *slot = &kernel->slot[at++];
        if (fits(arg, call, slot)) continue;
        refuse(spec, arg, call, slot, err);
        return sd_fail_at(err, SD_BAD_INPUT, "%sargs[%d]", launch->place,
                          (int)(arg - launch->args.field));
    }
    return SD_OK;
}
