/* Evaluates a spec for one call, and later queues the launches that came out. */
#include "backends/targets/spec/spec.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct planner {
    const sd_call *call;
    sd_plan *plan;
    int64_t table_align;
    sd_answer *answer;
    sd_error *err;
} planner;

static void add_piece(planner *p, sd_piece piece) {
    sd_text_add_bytes(&p->plan->steps, &piece, sizeof piece);
}

static int64_t pieces_since(const planner *p, size_t length) {
    return (int64_t)((p->plan->steps.length - length) / sizeof(sd_piece));
}

static void check_fits(planner *p, const sd_arg *arg, const sd_expr *expr, int64_t number) {
    if ((number >= arg->type->least && number <= arg->type->most) || p->answer->number_overflowed)
        return;
    char *why =
        sd_format("%s does not fit the argument \"%s\"", sd_grouped(number).text, arg->text);
    sd_answer_set(p->answer, SD_ERRED, why);
    p->answer->number_overflowed = true;
    p->answer->operands = sd_expr_uses_of(expr)->operands;
    free(why);
}

static sd_status scalar_bits(planner *p, const sd_arg *arg, int64_t *bits) {
    const sd_dtype dtype = p->call->dtype;
    if (arg->form == SD_FORM_SCALAR && !arg->type->is_float) {
        SD_TRY(sd_expr_int(arg->expr[0], p->call, bits, p->err));
        check_fits(p, arg, arg->expr[0], *bits);
        return SD_OK;
    }
    sd_expr_value value;
    SD_TRY(sd_expr_eval(arg->expr[0], p->call, &value, p->err));
    if (value.kind == SD_EXPR_LIST)
        return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" is a list, where one number is needed",
                       arg->text);
    const sd_dtype as = arg->form == SD_FORM_VALUE     ? dtype
                        : sd_arg_size(arg, p->call) == 8 ? SD_F64
                                                       : SD_F32;
    const bool whole = !sd_is_float(as) && value.kind == SD_EXPR_INT;
    if (!sd_is_float(as) && !whole && !(fabs(value.f) < 0x1p63))
        return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" is out of range for %s", arg->text,
                       sd_dtypes[as].name);
    *bits = (int64_t)sd_encode(as, whole ? (sd_value){.i = value.i} : sd_value_of(as, value.f));
    return SD_OK;
}

static sd_status plan_list(planner *p, const sd_arg *arg, int offset) {
    sd_text *table = &p->plan->table;
    const int size = arg->type->size;
    const size_t pointer = p->plan->steps.length;
    if (!arg->inline_length) {
        sd_text_align(table, (size_t)p->table_align);
        add_piece(p, (sd_piece){SD_PIECE_TABLE, 0, offset, 8, (int64_t)table->length});
    }
    int count = 0;
    for (int e = 0; e < arg->expr_count; e++) {
        sd_expr_value value;
        SD_TRY(sd_expr_eval(arg->expr[e], p->call, &value, p->err));
        if (value.kind == SD_EXPR_FLOAT)
            return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" has a float among its integers",
                           arg->text);
        for (int i = 0; i < (value.kind == SD_EXPR_LIST ? value.count : 1); i++, count++) {
            const int64_t item = value.kind == SD_EXPR_LIST ? value.list[i] * value.i : value.i;
            check_fits(p, arg, arg->expr[e], item);
            if (!arg->inline_length)
                sd_text_add_bytes(table, &item, (size_t)size);
            else if (count < arg->inline_length)
                add_piece(p, (sd_piece){SD_PIECE_BYTES, 0, offset + count * size, size, item});
            else
                return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" has more items than room", arg->text);
        }
    }
    if (!arg->inline_length) ((sd_piece *)(p->plan->steps.chars + pointer))->which = count * size;
    return SD_OK;
}

/* In a struct the items follow each other from `offset` on; elsewhere an offset means nothing. */
static sd_status plan_spread(planner *p, const sd_arg *arg, int offset) {
    const int size = arg->type->size;
    for (int e = 0; e < arg->expr_count; e++) {
        sd_expr_value value;
        SD_TRY(sd_expr_eval(arg->expr[e], p->call, &value, p->err));
        const bool is_list = value.kind == SD_EXPR_LIST;
        if (value.kind == SD_EXPR_FLOAT && !arg->type->is_float)
            return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" has a float among its integers", arg->text);
        for (int i = 0; i < (is_list ? value.count : 1); i++, offset += size) {
            int64_t bits = is_list ? value.list[i] * value.i : value.i;
            if (arg->type->is_float)
                bits = (int64_t)sd_encode(size == 8 ? SD_F64 : SD_F32,
                                          (sd_value){.f = is_list ? (double)bits : value.f});
            else
                check_fits(p, arg, arg->expr[e], bits);
            add_piece(p, (sd_piece){SD_PIECE_BYTES, 0, offset, size, bits});
        }
    }
    return SD_OK;
}

static sd_status plan_arg(planner *p, const sd_arg *arg, int offset) {
    if (arg->is_spread) return plan_spread(p, arg, offset);
    const bool is_absent = arg->form <= SD_FORM_BUFFER && p->call->tensor[arg->which].absent;
    sd_piece piece = {is_absent ? SD_PIECE_NULL : SD_PIECE_OPERAND, arg->which, offset, 8};
    switch (arg->form) {
    case SD_FORM_PTR:
        piece.value =
            p->call->tensor[arg->which].offset * sd_itemsize(p->call->tensor[arg->which].dtype);
        break;
    case SD_FORM_BUFFER: break;
    case SD_FORM_SCRATCH: piece.kind = SD_PIECE_SCRATCH; break;
    case SD_FORM_STREAM: /* a CUDA device works on the default one */
    case SD_FORM_NULL: piece.kind = SD_PIECE_NULL; break;
    case SD_FORM_LIST: return plan_list(p, arg, offset);
    case SD_FORM_SHARED:
        piece.kind = SD_PIECE_LOCAL;
        SD_TRY(sd_expr_int(arg->expr[0], p->call, &piece.value, p->err));
        if (piece.value < 0) return sd_fail(p->err, SD_BAD_INPUT, "\"%s\" is negative", arg->text);
        break;
    case SD_FORM_STRUCT:
        for (int i = 0, at = 0; i < arg->field_count; i++) {
            at = (int)sd_round_up(at, sd_arg_align(&arg->field[i], p->call));
            SD_TRY(plan_arg(p, &arg->field[i], offset + at));
            at += sd_arg_count(&arg->field[i], p->call) * sd_arg_size(&arg->field[i], p->call);
        }
        return SD_OK;
    default:
        piece.kind = SD_PIECE_BYTES;
        piece.size = sd_arg_size(arg, p->call);
        SD_TRY(scalar_bits(p, arg, &piece.value));
    }
    add_piece(p, piece);
    return SD_OK;
}

static sd_status plan_parameter(planner *p, const sd_arg *arg) {
    if (arg->form != SD_FORM_STRUCT) return plan_arg(p, arg, 0);
    const size_t opener = p->plan->steps.length;
    add_piece(p, (sd_piece){SD_PIECE_STRUCT, .value = sd_arg_size(arg, p->call)});
    SD_TRY(plan_arg(p, arg, 0));
    ((sd_piece *)(p->plan->steps.chars + opener))->which = (int)pieces_since(p, opener) - 1;
    return SD_OK;
}

static sd_status launch_size(planner *p, const sd_expr *expr, const char *key, int axis,
                             int64_t *size) {
    *size = 1;
    if (!expr) return SD_OK;
    sd_status status = sd_expr_int(expr, p->call, size, p->err);
    if (status == SD_OK && *size < 0)
        status = sd_fail(p->err, SD_BAD_INPUT, "it is negative: %" PRId64, *size);
    return status == SD_OK ? SD_OK : sd_fail_at(p->err, status, "%s[%d]", key, axis);
}

/* How long a spread is shows only now. */
static sd_status check_spread_limits(planner *p, const sd_arg *args) {
    sd_parameters parameters;
    sd_parameters_of(args, p->call, &parameters);
    if (parameters.count <= SD_MAX_ARGUMENTS && sd_arg_size(args, p->call) <= 2 * SD_LARGEST_STRUCT)
        return SD_OK;
    return sd_fail(p->err, SD_BAD_INPUT, "args: more than the limit of %d, or of %d bytes",
                   SD_MAX_ARGUMENTS, 2 * SD_LARGEST_STRUCT);
}

bool sd_launch_is_wanted(const sd_spec_launch *launch, const sd_call *call) {
    bool wanted = true;
    return !launch->when || (sd_expr_holds(launch->when, call, &wanted, NULL) == SD_OK && wanted);
}

static sd_status plan_launch(planner *p, const sd_spec *spec, int number) {
    const sd_spec_launch *launch = &spec->launch[number];
    bool wanted = true;
    if (launch->when && sd_expr_holds(launch->when, p->call, &wanted, p->err) != SD_OK)
        return sd_fail_at(p->err, SD_BAD_INPUT, "when");
    if (!wanted) return SD_OK;
    sd_step step = {number, launch->axes};
    for (int axis = 0; axis < launch->axes; axis++) {
        SD_TRY(launch_size(p, launch->outer[axis], launch->counts_groups ? "grid" : "global", axis,
                           &step.global[axis]));
        if (step.global[axis] == 0) return SD_OK;
    }
    for (int axis = 0; axis < launch->axes && launch->inner[0]; axis++) {
        SD_TRY(launch_size(p, launch->inner[axis], launch->counts_groups ? "block" : "local", axis,
                           &step.local[axis]));
        if (step.local[axis] == 0) return SD_OK;
        if (launch->counts_groups &&
            __builtin_mul_overflow(step.global[axis], step.local[axis], &step.global[axis]))
            return sd_fail(p->err, SD_BAD_INPUT, "grid[%d]: times the block, it overflows 64 bits",
                           axis);
    }
    if (spec->has_spreads) SD_TRY(check_spread_limits(p, &launch->args));
    const size_t header = p->plan->steps.length;
    sd_text_add_bytes(&p->plan->steps, &step, sizeof step);
    for (int i = 0; i < launch->args.field_count; i++) {
        if (plan_parameter(p, &launch->args.field[i]) != SD_OK)
            return sd_fail_at(p->err, SD_BAD_INPUT, "args[%d]", i);
    }
    ((sd_step *)(p->plan->steps.chars + header))->piece_count =
        pieces_since(p, header + sizeof step);
    return SD_OK;
}

static sd_status blame_spec(const sd_spec *spec, const char *place, const sd_call *call,
                            sd_error *err) {
    sd_text shapes = {0};
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        sd_text_add(&shapes, "%s%s ", o ? ", " : "", call->op->operand[o].name);
        if (call->tensor[o].absent)
            sd_text_add(&shapes, "left out");
        else
            sd_text_add_list(&shapes, call->tensor[o].shape, call->tensor[o].rank);
    }
    sd_error_set(err,
                 "%s: %s%s\nfor %s. If the host code never passes this, say so in \"requires\".",
                 spec->path, place, err->text, shapes.chars);
    free(shapes.chars);
    return SD_BAD_INPUT;
}

sd_status sd_spec_plan(const sd_target *target, const sd_device *device, const sd_call *call,
                       sd_plan *plan, sd_answer *answer, sd_error *err) {
    const sd_spec *spec = (const sd_spec *)target;
    planner p = {call, plan, SD_MAX(device->info.pointer_align, 16), answer, err};
    for (int s = 0; s < spec->scratch_count; s++)
        if (launch_size(&p, spec->scratch[s], "scratch", s, &plan->scratch[s]) != SD_OK)
            return blame_spec(spec, "", call, err);
    for (int i = 0; i < spec->launch_count; i++) {
        const sd_status status = plan_launch(&p, spec, i);
        if (status != SD_OK || answer->kind != SD_ACCEPTED) plan->steps.length = 0;
        if (answer->kind != SD_ACCEPTED) return SD_OK;
        if (status != SD_OK) return blame_spec(spec, spec->launch[i].place, call, err);
    }
    if (spec->returns == SD_RETURNS_OUTPUT && call->tensor[spec->returned_operand].numel != 1) {
        sd_error_set(err, "a result is one element, and %s is not", call->op->operand[spec->returned_operand].name);
        return blame_spec(spec, "returns: ", call, err);
    }
    return SD_OK;
}

bool sd_plan_has_uneven_groups(const sd_plan *plan) {
    SD_EACH_STEP(step, plan)
        for (int axis = 0; axis < step->axes; axis++)
            if (step->local[axis] && step->global[axis] % step->local[axis]) return true;
    return false;
}

static sd_argument bind(const sd_piece *piece, const sd_invocation *invocation) {
    const sd_binding *to = &invocation->table;
    switch (piece->kind) {
    case SD_PIECE_BYTES: return (sd_argument){SD_ARG_BYTES, &piece->value, .size = piece->size};
    case SD_PIECE_LOCAL: return (sd_argument){SD_ARG_LOCAL, .size = piece->value};
    case SD_PIECE_NULL: return (sd_argument){SD_ARG_POINTER};
    case SD_PIECE_OPERAND: to = &invocation->operand[piece->which]; break;
    case SD_PIECE_SCRATCH: to = &invocation->scratch[piece->which]; break;
    default: break;
    }
    return (sd_argument){SD_ARG_POINTER, NULL, to->buffer, to->at + piece->value};
}

static sd_argument pack_struct(const sd_piece *opener, const sd_invocation *invocation,
                               char *bytes) {
    memset(bytes, 0, (size_t)opener->value);
    for (const sd_piece *field = opener + 1; field <= opener + opener->which; field++) {
        const sd_argument value = bind(field, invocation);
        const char *address = value.buffer ? value.buffer->address + value.at : NULL;
        memcpy(bytes + field->offset, value.bytes ? value.bytes : (const void *)&address,
               (size_t)field->size);
    }
    return (sd_argument){SD_ARG_BYTES, bytes, .size = opener->value};
}

void sd_step_bind(const sd_step *step, const sd_invocation *invocation, sd_struct_room *structs,
                  sd_launch *launch) {
    const sd_piece *piece = (const sd_piece *)(step + 1), *end = piece + step->piece_count;
    char *room = structs->bytes;
    launch->axes = (int)step->axes;
    memcpy(launch->global, step->global, sizeof launch->global);
    memcpy(launch->local, step->local, sizeof launch->local);
    for (launch->count = 0; piece < end; piece++) {
        const bool opens = piece->kind == SD_PIECE_STRUCT;
        launch->argument[launch->count++] =
            opens ? pack_struct(piece, invocation, room) : bind(piece, invocation);
        room += opens ? sd_round_up(piece->value, SD_STRUCT_ALIGN) : 0;
        piece += opens ? piece->which : 0;
    }
}

sd_status sd_spec_run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                      sd_answer *answer, sd_error *err) {
    const sd_spec *spec = (const sd_spec *)target;
    const sd_plan *plan = invocation->plan;
    SD_EACH_STEP(step, plan) {
        sd_struct_room structs;
        sd_launch launch;
        launch.kernel = sd_program_kernel(plan->program, spec->launch[step->launch].entry);
        sd_step_bind(step, invocation, &structs, &launch);
        const sd_status status = device->backend->launch(device, &launch, answer, err);
        if (status == SD_BAD_INPUT) return sd_fail_at(err, status, "%s", spec->path);
        if (status != SD_OK || answer->kind != SD_ACCEPTED) return status;
    }
    return SD_OK;
}
