/* Words a planned launch for people. */
#include "backends/targets/spec/spec.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct describer {
    const sd_spec *spec;
    const sd_call *call;
    const sd_plan *plan;
    const sd_piece *next;
    sd_text *text;
} describer;

static void add_integer(describer *d, const sd_scalar_type *type, uint64_t bits) {
    const int spare = type->least < 0 ? 64 - 8 * type->size : 0;
    sd_text_add(d->text, "%" PRId64, (int64_t)(bits << spare) >> spare);
}

static void add_scalar(describer *d, const sd_arg *arg, const sd_piece *piece) {
    if (arg->form == SD_FORM_SCALAR && !arg->type->is_float) {
        add_integer(d, arg->type, (uint64_t)piece->value);
        return;
    }
    const sd_dtype dtype = arg->form == SD_FORM_VALUE ? d->call->dtype
                           : piece->size == 8         ? SD_F64
                                                      : SD_F32;
    sd_text_add(d->text, "%s", sd_value_text(dtype, sd_decode(dtype, (uint64_t)piece->value)).text);
}

static void add_list(describer *d, const sd_arg *arg) {
    const int size = arg->type->size;
    const sd_piece *table = arg->inline_length ? NULL : d->next++;
    sd_arg spread = *arg;
    spread.is_spread = true;
    const int count = sd_arg_count(&spread, d->call);
    sd_text_add(d->text, "[");
    for (int i = 0; i < count; i++) {
        sd_text_add(d->text, "%s", i ? ", " : "");
        add_integer(d, arg->type,
                    table ? sd_load_bits(d->plan->table.chars + table->value + i * size, size)
                          : (uint64_t)(d->next++)->value);
    }
    sd_text_add(d->text, "]");
}

static void add_fields(describer *d, const sd_arg *parent, bool are_parameters);

static void add_arg(describer *d, const sd_arg *arg, bool is_parameter) {
    if (arg->form == SD_FORM_STRUCT) {
        d->next += is_parameter;
        sd_text_add(d->text, "{");
        add_fields(d, arg, false);
        sd_text_add(d->text, "}");
        return;
    }
    if (arg->form == SD_FORM_LIST) {
        add_list(d, arg);
        return;
    }
    const sd_piece *piece = d->next++;
    if (piece->kind == SD_PIECE_BYTES)
        add_scalar(d, arg, piece);
    else if (piece->kind == SD_PIECE_NULL)
        sd_text_add(d->text, arg->form == SD_FORM_STREAM ? "stream" : "null");
    else if (piece->kind == SD_PIECE_LOCAL)
        sd_text_add(d->text, "%" PRId64 " shared bytes", piece->value);
    else
        sd_text_add(d->text, "%s",
                    piece->kind == SD_PIECE_SCRATCH ? d->spec->scratch_name[piece->which]
                                                    : d->call->op->operand[piece->which].name);
}

static void add_fields(describer *d, const sd_arg *parent, bool are_parameters) {
    const char *comma = "";
    for (const sd_arg *arg = parent->field; arg && arg < parent->field + parent->field_count; arg++)
        for (int left = sd_arg_count(arg, d->call); left > 0; left--, comma = ", ") {
            sd_text_add(d->text, "%s", comma);
            add_arg(d, arg, are_parameters);
        }
}

void sd_step_describe(const sd_spec *spec, const sd_call *call, const sd_plan *plan,
                      const sd_step *step, sd_text *text) {
    const sd_spec_launch *launch = &spec->launch[step->launch];
    describer d = {spec, call, plan, (const sd_piece *)(step + 1), text};
    char *name;
    sd_error unused;
    sd_spec_expand(spec->entry[launch->entry], call, sd_spec_dialect(spec), &name, &unused);
    sd_text_add(text, "%s(", name);
    free(name);
    add_fields(&d, &launch->args, true);
    sd_text_add(text, ")");
    if (step->axes == 0) return;
    int64_t outer[3];
    for (int axis = 0; axis < step->axes; axis++)
        outer[axis] =
            launch->counts_groups ? step->global[axis] / step->local[axis] : step->global[axis];
    sd_text_add(text, launch->counts_groups ? "  grid " : "  global ");
    sd_text_add_list(text, outer, (int)step->axes);
    if (!step->local[0]) return;
    sd_text_add(text, launch->counts_groups ? ", block " : ", local ");
    sd_text_add_list(text, step->local, (int)step->axes);
}
