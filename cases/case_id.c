#include "cases/case_id.h"

#include "cases/data/data.h"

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
    c->giant_slot = (uint8_t)named->giant_slot;
}

/* A number is written in base 31, lowest digit first; its last digit comes from the first half of
 * the alphabet and the others from the second. */
static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
enum { BASE = 31, CHECK_LIMIT = BASE * BASE * BASE };

/* One list of fields, code_case, both writes and reads. */
typedef struct codec {
    sd_text *out;
    const char *in;
    uint64_t check;
    bool bad;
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

static void code_case(codec *io, sd_case *c) {
    int slots[SD_SLOT_COUNT];
    CODE(c->dtype, SD_DTYPE_COUNT - 1);
    CODE(c->problem.rank, SD_MAX_RANK);
    for (int s = 0, count = sd_problem_slots(c->op, &c->problem, slots); s < count; s++)
        CODE(c->problem.extent[slots[s]], MOST_EXTENT);
    for (int p = 0; p < sd_param_count(c->op); p++) code_param(io, &c->problem.param[p]);
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        CODE(c->operand_dtype[o], SD_DTYPE_COUNT - 1);
        code_layout(io, &c->layout[o]);
    }
    CODE(c->seed, UINT32_MAX);
    CODE(c->flavour, SD_FLAVOUR_COUNT - 1);
    CODE(c->special, SD_SPECIAL_COUNT - 1);
    CODE(c->special_operands, UINT8_MAX);
    CODE(c->in_place, SD_MAX_OPERANDS);
    CODE(c->form, SD_FORM_COUNT - 1);
    CODE(c->giant_slot, SD_SLOT_COUNT - 1);
    CODE(c->unique, 1);
    CODE(c->zeroed, 1);
    CODE(c->unoptimised, 1);
    const uint64_t check = io->check % CHECK_LIMIT;
    io->bad |= code(io, check, CHECK_LIMIT) != check;
}

char *sd_case_id(const sd_case *c) {
    sd_text text = {0};
    sd_case copy = *c;
    sd_text_add(&text, "%s-%s-%d-", c->op->name, sd_dtypes[c->dtype].name, SD_DATA_VERSION);
    code_case(&(codec){.out = &text}, &copy);
    return sd_text_take(&text);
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
        const sd_dtype dtype = c->operand_dtype[o];
        if (operand->typing == SD_CASE_TYPED) sound &= sd_is_float(dtype) == sd_is_float(c->dtype);
        if (operand->typing == SD_FIXED_TYPED)
            sound &= sd_is_float(dtype) == sd_is_float(operand->dtype);
        if (operand->typing == SD_INDEX_TYPED) sound &= (SD_INTEGERS & SD_BIT(dtype)) != 0;
    }
    for (int p = 0; p < sd_param_count(op); p++) {
        const sd_param *param = &op->param[p];
        const double value = c->problem.param[p];
        bool listed = param->kind != SD_PARAM_INT;
        for (int i = 0; i < param->choice_count; i++) listed |= param->choices[i] == value;
        sound &= listed && (param->kind != SD_PARAM_AXIS || value == floor(value));
    }
    return sound;
}

/* Rounding a value to a narrow dtype may have made it infinite, which no id can hold. */
static bool params_still_fit(const sd_case *c) {
    bool fit = true;
    for (int p = 0; p < SD_MAX_PARAMS; p++) fit &= fabs(c->problem.param[p]) <= MOST_PARAM;
    return fit;
}

sd_status sd_case_parse(const char *id, const sd_op *op, sd_case *c, sd_error *err) {
    const sd_named_case *named = named_case(id);
    *c = (sd_case){.op = op};
    if (named) {
        c->dtype = named->dtype;
        for (int o = 0; o < sd_operand_count(op); o++)
            c->operand_dtype[o] = op->operand[o].typing == SD_INDEX_TYPED ? SD_I64 : named->dtype;
        sd_named_case_apply(named, c);
    } else {
        const char *dtype = strchr(id, '-'), *version = dtype ? strchr(dtype + 1, '-') : NULL;
        char *rest = NULL;
        const long number = version ? strtol(version + 1, &rest, 10) : 0;
        if (number < 1 || *rest != '-')
            return sd_fail(err, SD_BAD_INPUT, "\"%.200s\" is not a case id, such as add-f32-1-…",
                           id);
        if (number > SD_DATA_VERSION)
            return sd_fail(err, SD_BAD_INPUT, "case %.200s is from a newer strideck: upgrade", id);
        codec io = {.in = rest + 1};
        code_case(&io, c);
        if (io.bad || *io.in)
            return sd_fail(err, SD_BAD_INPUT,
                           "case id %.200s is cut off or mistyped, or is not for this %s", id,
                           op->name);
    }
    sd_call call;
    if (is_well_typed(c) && sd_case_call(c, &call) && params_still_fit(c)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "case %.200s is not a call that %s defines", id, op->name);
}
