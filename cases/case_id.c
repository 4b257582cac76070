#include "cases/case_id.h"

#include <math.h>
#include <stdlib.h>

const sd_named_case sd_named_cases[] = {
    {"flashinfer_2642",
     "moe_activation",
     "524,288 rows of 5,120: the shape of FlashInfer's int32 overflow, PR 2642",
     SD_BF16,
     {.extent = {[SD_SIZE0] = 65536, 2560, 8}},
     SD_SIZE0},
    {0},
};

void sd_named_case_apply(const sd_named_case *named, sd_case *c) {
    c->problem = named->problem;
    c->form = SD_TILED;
    c->scale = SD_HUGE;
    c->giant_slot = (uint8_t)named->giant_slot;
}

/* A number is written in base 31, lowest digit first; its last digit comes from the first half of
 * the alphabet and the others from the second. */
static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
enum { FIRST_VERSION = 1, TAGGED_VERSION = 2, BASE = 31, CHECK_LIMIT = BASE * BASE * BASE };

/* One list of fields, code_record, both writes and reads. */
typedef struct codec {
    sd_text *out;
    const char *in;
    uint64_t check;
    bool bad, is_newer;
} codec;

static uint64_t read_number(codec *io) {
    uint64_t number = 0, weight = 1;
    for (int digits = 0; digits < 13 && *io->in; digits++, weight *= BASE) {
        const char *found = strchr(alphabet, *io->in++);
        if (!found) break;
        number += weight * (uint64_t)((found - alphabet) % BASE);
        if (found - alphabet < BASE) return number;
    }
    io->bad = true;
    return 0;
}

static uint64_t code(codec *io, uint64_t number, uint64_t most) {
    if (io->out) {
        uint64_t rest = number;
        for (; rest >= BASE; rest /= BASE)
            sd_text_add_bytes(io->out, &alphabet[BASE + rest % BASE], 1);
        sd_text_add_bytes(io->out, &alphabet[rest], 1);
    } else if ((number = read_number(io)) > most) {
        io->bad = true;
        number = 0;
    }
    io->check = sd_hash(io->check, number);
    return number;
}

#define CODE(field, most) ((field) = (__typeof__(field))code(io, (uint64_t)(field), most))
#define MOST_PARAM UINT32_MAX
#define MOST_EXTENT (UINT64_C(1) << 40)

/* Bytes reversed, so that a round number is short. */
static void code_param(codec *io, double *param) {
    uint64_t bits = __builtin_bswap64((uint64_t)(sd_value){.f = *param}.i);
    CODE(bits, UINT64_MAX);
    *param = (sd_value){.i = (int64_t)__builtin_bswap64(bits)}.f;
    io->bad |= !(fabs(*param) <= MOST_PARAM);
}

static void code_layout(codec *io, sd_layout *layout) {
    static const sd_layout dense;
    uint64_t depth;
    memcpy(&depth, layout->depth, sizeof depth);
    if (!code(io, memcmp(layout, &dense, sizeof dense) != 0, 1)) return;
    CODE(layout->lead, MOST_EXTENT);
    CODE(layout->gap, 1 << 20);
    CODE(layout->pad, 1 << 20);
    CODE(layout->padded, UINT8_MAX);
    CODE(layout->pitch, 1 << 20);
    CODE(layout->flipped, UINT8_MAX);
    CODE(layout->free_stride, 1 << 20);
    CODE(layout->repeated, UINT8_MAX);
    CODE(layout->repeats_spelt_out, 1);
    CODE(layout->window, SD_MAX_RANK - 1);
    CODE(layout->windows_spelt_out, 1);
    CODE(layout->far_stride, MOST_EXTENT);
    CODE(layout->far_axis, SD_MAX_RANK - 1);
    CODE(depth, UINT64_MAX);
    memcpy(layout->depth, &depth, sizeof depth);
}

/* What the record says of all operands at once. */
typedef struct summary {
    uint8_t flavour, special /* less one */, in_place /* an input's number, plus one */;
    uint32_t special_operands;
    bool unique, zeroed;
} summary;

/* As much as the record can hold. The first version had no room for more than this. */
enum { RECORD_FLAVOURS = SD_SHIFTED + 1, RECORD_SPECIALS = SD_SUBNORMAL, FIRST_VERSION_LIMIT = 8 };

static summary summary_of(const sd_case *c) {
    const sd_content all = sd_case_content(c);
    summary s = {all.flavour < RECORD_FLAVOURS ? all.flavour : SD_PLAIN,
                 .in_place = (uint8_t)(sd_case_aliased_input(c, sd_first_output(c->op)) + 1),
                 .unique = all.unique, all.zeroed};
    if (!all.special || all.special > RECORD_SPECIALS) return s;
    s.special = all.special - 1;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        s.special_operands |= c->operand[o].content.special == all.special ? SD_BIT(o) : 0;
    return s;
}

/* A number stands for the first choice that is that number, or a boolean of that value. */
static sd_param_type implied_type(const sd_param *param, double number) {
    for (int i = 0; i < param->choice_count; i++)
        if (param->types[i] <= SD_BOOLEAN && param->choices[i] == number) return param->types[i];
    return SD_NUMBER;
}

/* Makes the case what the record alone says that it is. */
static void apply_summary(const summary *s, sd_case *c) {
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        sd_operand_case *operand = &c->operand[o];
        operand->content =
            (sd_content){0, s->special_operands & SD_BIT(o) ? s->special + 1 : SD_NO_SPECIAL,
                         s->unique, s->zeroed && sd_is_output(c->op, o)};
        operand->alias = s->in_place == o + 1 ? (uint8_t)(sd_first_output(c->op) + 1) : 0;
        operand->present = true;
    }
    sd_case_set_flavour(c, s->flavour);
    for (int p = 0; p < sd_param_count(c->op); p++)
        c->problem.param_type[p] = (uint8_t)implied_type(&c->op->param[p], c->problem.param[p]);
}

/* The whole of a version 1 id, and so frozen. Afterwards `c` has only what it holds. */
static void code_record(codec *io, sd_case *c) {
    const int operands = sd_operand_count(c->op);
    summary s = summary_of(c);
    int slots[SD_SLOT_COUNT];
    CODE(c->dtype, SD_DTYPE_COUNT - 1);
    CODE(c->problem.rank, SD_MAX_RANK);
    for (int i = 0, count = sd_problem_slots(c->op, &c->problem, slots); i < count; i++)
        CODE(c->problem.extent[slots[i]], MOST_EXTENT);
    for (int p = 0; p < sd_param_count(c->op); p++) {
        if (c->problem.param_type[p] > SD_BOOLEAN) c->problem.param[p] = 0;
        code_param(io, &c->problem.param[p]);
    }
    SD_EACH_OPERAND(operand, c) {
        CODE(operand->dtype, SD_DTYPE_COUNT - 1);
        code_layout(io, &operand->layout);
    }
    CODE(c->seed, UINT32_MAX);
    CODE(s.flavour, RECORD_FLAVOURS - 1);
    CODE(s.special, RECORD_SPECIALS - 1);
    CODE(s.special_operands, SD_BIT(SD_MAX(operands, FIRST_VERSION_LIMIT)) - 1);
    CODE(s.in_place, (uint64_t)operands);
    CODE(c->form, SD_FORM_COUNT - 1);
    CODE(c->giant_slot, SD_SLOT_COUNT - 1);
    CODE(s.unique, 1);
    CODE(s.zeroed, 1);
    CODE(c->unoptimised, 1);
    apply_summary(&s, c);
}

/* Version 2 follows the record with fields of three numbers each: a tag, the operand or parameter,
 * and a value. They correct what the record says, and end at a tag of 0. Only append. */
enum { TAG_END, TAG_CHOICE, TAG_FIRST_OPERAND_FIELD, TAG_MODEL_SIZED = 29, TAG_PERIOD };
static const struct {
    size_t offset; /* of a byte of sd_operand_case */
    uint8_t most;
} operand_fields[] = {
    {offsetof(sd_operand_case, present), 1},
    {offsetof(sd_operand_case, alias), SD_MAX_OPERANDS},
    {offsetof(sd_operand_case, content.flavour), SD_FLAVOUR_COUNT - 1},
    {offsetof(sd_operand_case, content.special), SD_SPECIAL_COUNT - 1},
    {offsetof(sd_operand_case, content.unique), 1},
    {offsetof(sd_operand_case, content.zeroed), 1},
    {offsetof(sd_operand_case, content.nan_around), 1},
};

/* Not its place, so that an id keeps its meaning when the list is reordered or grows. */
static uint64_t choice_hash(const sd_param *param, int choice) {
    const char *text = sd_choice_text(param, choice);
    const sd_value number = {.f = param->types[choice] == SD_NULL ? 0 : param->choices[choice]};
    return (uint32_t)(text ? sd_hash_text(SD_STRING, text)
                           : sd_hash(param->types[choice], (uint64_t)number.i));
}

static void write_field(codec *io, int tag, int which, uint64_t value) {
    code(io, (uint64_t)tag, 0);
    code(io, (uint64_t)which, 0);
    code(io, value, 0);
}

static void write_fields(codec *io, const sd_case *c, const sd_case *recorded) {
    for (int p = 0; p < sd_param_count(c->op); p++)
        if (c->problem.param_type[p] != recorded->problem.param_type[p])
            write_field(io, TAG_CHOICE, p,
                        choice_hash(&c->op->param[p], sd_param_choice(c->op, &c->problem, p)));
    if (c->is_model_sized) write_field(io, TAG_MODEL_SIZED, 0, 1);
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (c->period[slot]) write_field(io, TAG_PERIOD, slot, c->period[slot]);
    for (int f = 0; f < SD_COUNT(operand_fields); f++) {
        for (int o = 0; o < sd_operand_count(c->op); o++) {
            const uint8_t value = ((const uint8_t *)&c->operand[o])[operand_fields[f].offset];
            if (value != ((const uint8_t *)&recorded->operand[o])[operand_fields[f].offset])
                write_field(io, TAG_FIRST_OPERAND_FIELD + f, o, value);
        }
    }
}

static bool read_choice(sd_case *c, int p, uint64_t hash) {
    for (int i = 0; p < sd_param_count(c->op) && i < c->op->param[p].choice_count; i++) {
        if (choice_hash(&c->op->param[p], i) != hash) continue;
        sd_choose_param(c->op, &c->problem, p, i);
        return true;
    }
    return false;
}

static void read_fields(codec *io, sd_case *c) {
    for (int tag; (tag = (int)code(io, 0, INT32_MAX)) != TAG_END;) {
        const int which = (int)code(io, 0, INT32_MAX), f = tag - TAG_FIRST_OPERAND_FIELD;
        const uint64_t value = code(io, 0, UINT64_MAX);
        if (tag == TAG_CHOICE)
            io->bad |= !read_choice(c, which, value);
        else if (tag == TAG_MODEL_SIZED)
            c->is_model_sized = true;
        else if (tag == TAG_PERIOD && c->is_model_sized && which < SD_SLOT_COUNT &&
                 value <= UINT8_MAX)
            c->period[which] = (uint8_t)value;
        else if (f >= SD_COUNT(operand_fields) || value > operand_fields[f].most)
            io->is_newer = true;
        else if (which < sd_operand_count(c->op))
            ((uint8_t *)&c->operand[which])[operand_fields[f].offset] = (uint8_t)value;
        else
            io->bad = true;
    }
}

static void code_check(codec *io) {
    const uint64_t check = io->check % CHECK_LIMIT;
    io->bad |= code(io, check, CHECK_LIMIT) != check;
}

/* In the first version wherever that will do, so that a case keeps the id that it had. */
char *sd_case_id(const sd_case *c) {
    const sd_op *op = c->op;
    sd_text body = {0};
    sd_case recorded = *c;
    codec io = {.out = &body};
    code_record(&io, &recorded);
    const size_t record_length = body.length;
    write_fields(&io, c, &recorded);
    const bool tagged = body.length > record_length || sd_operand_count(op) > FIRST_VERSION_LIMIT ||
                        sd_size_count(op) > FIRST_VERSION_LIMIT ||
                        sd_param_count(op) > FIRST_VERSION_LIMIT;
    if (tagged) code(&io, TAG_END, 0);
    code_check(&io);
    char *id = sd_format("%s-%s-%d-%s", op->name, sd_dtypes[c->dtype].name,
                         tagged ? TAGGED_VERSION : FIRST_VERSION, body.chars);
    free(body.chars);
    return id;
}

static const sd_named_case *named_case(const char *name) {
    for (const sd_named_case *named = sd_named_cases; named->name; named++)
        if (strcmp(named->name, name) == 0) return named;
    return NULL;
}

char *sd_case_id_op(const char *id) {
    const sd_named_case *named = named_case(id);
    return named ? sd_strdup(named->op) : sd_format("%.*s", (int)strcspn(id, "-"), id);
}

/* What the generator guarantees and sd_case_call does not check. */
static bool is_well_typed(const sd_case *c) {
    const sd_op *op = c->op;
    bool sound = op->dtypes & SD_BIT(c->dtype);
    for (int o = 0; o < sd_operand_count(op); o++) {
        const sd_operand *operand = &op->operand[o];
        const sd_dtype dtype = c->operand[o].dtype;
        if (operand->typing == SD_CASE_TYPED) sound &= sd_is_float(dtype) == sd_is_float(c->dtype);
        if (operand->typing == SD_FIXED_TYPED)
            sound &= sd_is_float(dtype) == sd_is_float(operand->dtype);
        if (operand->typing == SD_INDEX_TYPED) sound &= (SD_INTEGERS & SD_BIT(dtype)) != 0;
    }
    for (int p = 0; p < sd_param_count(op); p++) {
        const sd_param *param = &op->param[p];
        const double value = c->problem.param[p];
        const bool listed = param->kind != SD_PARAM_INT || sd_param_choice(op, &c->problem, p) >= 0;
        sound &= listed && (param->kind != SD_PARAM_AXIS || value == floor(value));
    }
    return sound;
}

/* Rounding a value to a narrow dtype may have made it infinite, which no id can hold. */
static bool params_still_fit(const sd_case *c) {
    bool fit = true;
    for (int p = 0; p < SD_MAX_PARAMS; p++)
        fit &= c->problem.param_type[p] == SD_NULL || fabs(c->problem.param[p]) <= MOST_PARAM;
    return fit;
}

sd_status sd_case_parse(const char *id, const sd_op *op, sd_case *c, sd_error *err) {
    const sd_named_case *named = named_case(id);
    sd_case_init(c, op);
    if (named) {
        c->dtype = named->dtype;
        for (int o = 0; o < sd_operand_count(op); o++)
            c->operand[o].dtype = op->operand[o].typing == SD_INDEX_TYPED ? SD_I64 : named->dtype;
        sd_named_case_apply(named, c);
    } else {
        const char *dtype = strchr(id, '-'), *version = dtype ? strchr(dtype + 1, '-') : NULL;
        char *rest = NULL;
        const long number = version ? strtol(version + 1, &rest, 10) : 0;
        if (number < 1 || *rest != '-')
            return sd_fail(err, SD_BAD_INPUT, "\"%.200s\" is not a case id, such as add-f32-1-…",
                           id);

        codec io = {.in = rest + 1};
        code_record(&io, c);
        if (number == TAGGED_VERSION) read_fields(&io, c);
        code_check(&io);
        if (number > TAGGED_VERSION || (io.is_newer && !io.bad))
            return sd_fail(err, SD_BAD_INPUT, "case %.200s is from a newer strideck: upgrade", id);
        if (io.bad || *io.in)
            return sd_fail(err, SD_BAD_INPUT,
                           "case id %.200s is cut off or mistyped, or is not for this %s", id,
                           op->name);
    }
    sd_call call;
    if (is_well_typed(c) && sd_case_call(c, &call) && params_still_fit(c)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "case %.200s is not a call that %s defines", id, op->name);
}
