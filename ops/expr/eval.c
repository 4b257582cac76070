#include "ops/expr/tree.h"

#include <math.h>

/* After the first error `cause` is set, and values mean nothing. */
typedef struct walk {
    const sd_call *call;
    const char *cause;
    const sd_expr *expr;
    int at;
    int items_used; /* of `made_items` */
} walk;

/* Holds the lists that one evaluation makes. */
static _Thread_local int64_t made_items[32 * SD_LONGEST_LIST];

typedef sd_expr_value value;

static const char overflow[] = "the result overflows 64 bits";

static value integer(int64_t i) {
    return (value){SD_EXPR_INT, .i = i, .f = (double)i};
}

static value real(double f) {
    return (value){SD_EXPR_FLOAT, .f = f};
}

static value list(const int64_t *items, int count) {
    return (value){SD_EXPR_LIST, count, {items}, 1};
}

static value stop(walk *w, const char *cause) {
    w->cause = cause;
    return integer(0);
}

/* A list of `count` items to be filled in; NULL after an error. */
static int64_t *make_list(walk *w, int count, value *result) {
    if (w->items_used + count > SD_COUNT(made_items)) {
        *result = stop(w, "it makes more lists than there is room for");
        return NULL;
    }
    int64_t *items = made_items + w->items_used;
    w->items_used += count;
    *result = list(items, count);
    return items;
}

static value multiply(walk *w, int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? stop(w, overflow) : integer(product);
}

/* It compares with a number as its place does, unless the parameter may also be that number. */
static value string(const sd_param *param, int place) {
    const size_t count = (size_t)param->choice_count;
    const bool mixed =
        memchr(param->types, SD_NUMBER, count) || memchr(param->types, SD_BOOLEAN, count);
    return (value){SD_EXPR_STRING, .string = sd_choice_text(param, place), place,
                   mixed ? NAN : (double)place};
}

static value param(const sd_call *call, int which) {
    const double number = call->problem.param[which];
    switch (call->problem.param_type[which]) {
    case SD_STRING: return string(&call->op->param[which], (int)number);
    case SD_NULL: return (value){SD_EXPR_NULL, .f = NAN};
    case SD_BOOLEAN: return integer(number != 0);
    default: break;
    }
    switch (call->op->param[which].kind) {
    case SD_PARAM_SIZES: return list(call->problem.extent, call->problem.rank);
    case SD_PARAM_FLOAT: return real(number);
    case SD_PARAM_VALUE: return sd_is_float(call->dtype) ? real(number) : integer((int64_t)number);
    default: return integer((int64_t)number);
    }
}

static value attribute(sd_node_kind kind, const sd_tensor *tensor) {
    switch (kind) {
    case NODE_PRESENT: return integer(!tensor->absent);
    case NODE_RANK: return integer(tensor->rank);
    case NODE_NUMEL: return integer(tensor->numel);
    case NODE_ITEMSIZE: return integer(sd_itemsize(tensor->dtype));
    case NODE_SHAPE: return list(tensor->shape, tensor->rank);
    case NODE_OFFSET: return integer(tensor->offset);
    case NODE_SPAN: return integer(sd_tensor_span(tensor));
    case NODE_CONTIGUOUS: return integer(sd_tensor_contiguous(tensor));
    case NODE_ALIGN: return integer(sd_tensor_align(tensor));
    default: return list(tensor->stride, tensor->rank);
    }
}

/* Each record counts as one element. */
static value attribute_of_records(walk *w, sd_node_kind kind, const sd_tensor *tensor) {
    if (kind == NODE_ITEMSIZE) return integer(tensor->record_bytes);
    if (kind == NODE_ALIGN) return attribute(kind, tensor);
    const sd_tensor records = sd_tensor_in_records(tensor);
    value result = attribute(kind, &records);
    if (result.kind != SD_EXPR_LIST) return result;
    const int64_t *items = result.list;
    int64_t *kept = make_list(w, records.rank, &result);
    if (kept) memcpy(kept, items, (size_t)records.rank * sizeof *kept);
    return result;
}

static value product(walk *w, const value *args, int count) {
    const value *items = &args[0];
    int64_t from = count > 1 ? args[1].i : 0, to = count > 2 ? args[2].i : items->count;
    from += from < 0 ? items->count : 0;
    to += to < 0 ? items->count : 0;
    if (from < 0 || to < 0 || from > items->count || to > items->count)
        return stop(w, "the range is outside the list");
    value result = integer(1);
    for (int64_t i = from; i < to; i++) result = multiply(w, result.i, items->list[i] * items->i);
    return result;
}

static value scaled(walk *w, value items, int64_t factor) {
    items.i = multiply(w, items.i, factor).i;
    for (int i = 0; i < items.count; i++) multiply(w, items.list[i], items.i);
    return items;
}

static value reversed(walk *w, const value *items) {
    value result;
    int64_t *made = make_list(w, items->count, &result);
    for (int i = 0; made && i < items->count; i++)
        made[i] = items->list[items->count - 1 - i] * items->i;
    return result;
}

static value padded(walk *w, const value *items, int64_t length, int64_t filler) {
    if (length < items->count) return stop(w, "the list is longer than this already");
    if (length > SD_LONGEST_LIST) return stop(w, "longer than the limit of 32 items");
    value result;
    int64_t *made = make_list(w, (int)length, &result);
    for (int i = 0; made && i < length; i++)
        made[i] = i < items->count ? items->list[i] * items->i : filler;
    return result;
}

static value extreme(walk *w, sd_node_kind kind, const value *items) {
    if (items->count == 0) return stop(w, "the list is empty");
    int64_t best = items->list[0] * items->i;
    for (int i = 1; i < items->count; i++) {
        const int64_t item = items->list[i] * items->i;
        best = kind == NODE_MIN ? SD_MIN(best, item) : SD_MAX(best, item);
    }
    return integer(best);
}

static bool takes_a_list(sd_node_kind kind, int count) {
    if (kind == NODE_MIN || kind == NODE_MAX) return count == 1;
    return kind == NODE_SUBSCRIPT || kind == NODE_LEN || kind == NODE_PROD ||
           kind == NODE_REVERSE || kind == NODE_PAD;
}

static bool lists_equal(const value *a, const value *b) {
    bool equal = a->count == b->count;
    for (int i = 0; i < a->count && equal; i++) equal = a->list[i] * a->i == b->list[i] * b->i;
    return equal;
}

static value on_lists(walk *w, sd_node_kind kind, const value *args, int count) {
    if (kind == NODE_MUL && args[0].kind == SD_EXPR_INT) return scaled(w, args[1], args[0].i);
    if (args[0].kind != SD_EXPR_LIST)
        return stop(w, takes_a_list(kind, count) ? "expected a list, such as x.shape"
                           : "expected a number, not a list");
    if ((kind == NODE_EQ || kind == NODE_NE) && args[1].kind == SD_EXPR_LIST)
        return integer(lists_equal(&args[0], &args[1]) == (kind == NODE_EQ));
    for (int i = 1; i < count; i++)
        if (args[i].kind != SD_EXPR_INT) return stop(w, "a list goes with an integer here");
    if ((kind == NODE_MIN || kind == NODE_MAX) && count == 1) return extreme(w, kind, &args[0]);
    switch (kind) {
    case NODE_REVERSE: return reversed(w, &args[0]);
    case NODE_PAD: return padded(w, &args[0], args[1].i, args[2].i);
    case NODE_LEN: return integer(args[0].count);
    case NODE_PROD: return product(w, args, count);
    case NODE_MUL: return scaled(w, args[0], args[1].i);
    case NODE_SUBSCRIPT: {
        const int64_t at = args[1].i + (args[1].i < 0 ? args[0].count : 0);
        if (at < 0 || at >= args[0].count) return stop(w, "the subscript is out of range");
        return integer(args[0].list[at] * args[0].i);
    }
    default: return stop(w, "expected a number, not a list");
    }
}

static value compare(sd_node_kind kind, bool less, bool equal, bool greater) {
    switch (kind) {
    case NODE_EQ: return integer(equal);
    case NODE_NE: return integer(!equal);
    case NODE_LT: return integer(less);
    case NODE_LE: return integer(less || equal);
    case NODE_GT: return integer(greater);
    default: return integer(greater || equal);
    }
}

/* A parameter that was written as 1e-5 holds the nearest f32, and still equals 1e-5. */
static bool is_same_number(double a, double b) {
    return a == b || (a != floor(a) && (float)a == b) || (b != floor(b) && (float)b == a);
}

static value on_floats(walk *w, sd_node_kind kind, double a, double b) {
    if (kind >= NODE_EQ && kind <= NODE_GE && is_same_number(a, b))
        return compare(kind, false, true, false);
    if (kind >= NODE_EQ && kind <= NODE_GE) return compare(kind, a<b, a == b, a> b);
    switch (kind) {
    case NODE_MIN: return real(fmin(a, b));
    case NODE_MAX: return real(fmax(a, b));
    case NODE_ABS: return real(fabs(a));
    case NODE_LOG2: return real(log2(a));
    case NODE_NEGATE: return real(-a);
    case NODE_NOT: return integer(a == 0);
    case NODE_ADD: return real(a + b);
    case NODE_SUB: return real(a - b);
    case NODE_MUL: return real(a * b);
    case NODE_DIV: return real(a / b); /* as in C: 1.0 / n is infinite for an empty row */
    default: return stop(w, "this needs integers");
    }
}

static value divide(walk *w, sd_node_kind kind, int64_t a, int64_t b) {
    if (b == 0) return stop(w, "division by zero");
    if (a == INT64_MIN && b == -1) return stop(w, overflow);
    if (kind == NODE_MOD) return integer(a % b);
    return integer(a / b + (kind == NODE_CDIV && a % b != 0 && (a < 0) == (b < 0)));
}

static value on_integers(walk *w, sd_node_kind kind, int64_t a, int64_t b) {
    if (kind >= NODE_EQ && kind <= NODE_GE) return compare(kind, a<b, a == b, a> b);
    int64_t result = 1;
    switch (kind) {
    case NODE_MIN: return integer(SD_MIN(a, b));
    case NODE_MAX: return integer(SD_MAX(a, b));
    case NODE_ABS: return multiply(w, a, a < 0 ? -1 : 1);
    case NODE_NEGATE: return multiply(w, a, -1);
    case NODE_NOT: return integer(!a);
    case NODE_INVERT: return integer(~a);
    case NODE_BIT_OR: return integer(a | b);
    case NODE_BIT_XOR: return integer(a ^ b);
    case NODE_BIT_AND: return integer(a & b);
    case NODE_MUL: return multiply(w, a, b);
    case NODE_ADD:
        return __builtin_add_overflow(a, b, &result) ? stop(w, overflow) : integer(result);
    case NODE_SUB:
        return __builtin_sub_overflow(a, b, &result) ? stop(w, overflow) : integer(result);
    case NODE_SHL:
    case NODE_SHR:
        if (b < 0 || b > 62) return stop(w, "the shift overflows 64 bits");
        return kind == NODE_SHR ? integer(a >> b) : multiply(w, a, INT64_C(1) << b);
    case NODE_LOG2:
        return a > 0 ? integer(63 - __builtin_clzll((uint64_t)a))
                     : stop(w, "log2 needs a number above 0");
    case NODE_POW2CEIL:
        if (a > INT64_C(1) << 62) return stop(w, overflow);
        while (result < a) result *= 2;
        return integer(result);
    default: return divide(w, kind, a, b);
    }
}

static value as_number(walk *w, value v) {
    if (v.kind == SD_EXPR_NULL) return real(NAN);
    if (v.kind != SD_EXPR_STRING) return v;
    return v.i < 0 ? stop(w, "a string can only be compared, with == or !=") : integer(v.i);
}

static bool is_true(value v) {
    return v.kind != SD_EXPR_NULL && v.f != 0;
}

static bool are_equal(const value *a, const value *b) {
    if (a->kind == SD_EXPR_STRING && b->kind == SD_EXPR_STRING)
        return !strcmp(a->string, b->string);
    return a->kind == SD_EXPR_NULL ? b->kind == SD_EXPR_NULL : a->f == b->f;
}

static value on_numbers(walk *w, const sd_node *node, const value *args) {
    bool lists = takes_a_list(node->kind, node->child_count);
    bool floats = false;
    for (int i = 0; i < node->child_count; i++) {
        lists |= args[i].kind == SD_EXPR_LIST;
        floats |= args[i].kind == SD_EXPR_FLOAT;
    }
    if (lists) return on_lists(w, node->kind, args, node->child_count);
    const value *second = &args[node->child_count > 1];
    if (floats) return on_floats(w, node->kind, args[0].f, second->f);
    return on_integers(w, node->kind, args[0].i, second->i);
}

static value apply(walk *w, const sd_node *node, value args[3]) {
    if (args[0].kind <= SD_EXPR_LIST && args[1].kind <= SD_EXPR_LIST &&
        args[2].kind <= SD_EXPR_LIST)
        return on_numbers(w, node, args);
    if (node->kind == NODE_NOT) return integer(!is_true(args[0]));
    if (node->kind == NODE_EQ || node->kind == NODE_NE)
        return integer(are_equal(&args[0], &args[1]) == (node->kind == NODE_EQ));
    for (int i = 0; i < 3; i++) args[i] = as_number(w, args[i]);
    return on_numbers(w, node, args);
}

static value visit(walk *w, const sd_expr *expr, int index);

static bool holds(walk *w, const sd_expr *expr, int index) {
    const value truth = visit(w, expr, index);
    if (truth.kind == SD_EXPR_LIST && !w->cause)
        *w = (walk){w->call, "expected a number, not a list", expr, expr->nodes[index].at};
    return is_true(truth);
}

static value visit(walk *w, const sd_expr *expr, int index) {
    const sd_node *node = &expr->nodes[index];
    const int *child = node->child;
    switch (node->kind) {
    case NODE_LITERAL: return node->literal;
    case NODE_PARAM: return param(w->call, node->which);
    case NODE_SIZE: return integer(w->call->problem.extent[node->which]);
    case NODE_LET: return visit(w, node->let, node->let->root);
    case NODE_CHOOSE: return visit(w, expr, child[holds(w, expr, child[0]) ? 1 : 2]);
    case NODE_OR: return integer(holds(w, expr, child[0]) || holds(w, expr, child[1]));
    case NODE_AND: return integer(holds(w, expr, child[0]) && holds(w, expr, child[1]));
    default: break;
    }
    if (node->kind <= NODE_STRIDE) {
        const sd_tensor *tensor = &w->call->tensor[node->which];
        return tensor->record_bytes ? attribute_of_records(w, node->kind, tensor)
                                    : attribute(node->kind, tensor);
    }

    value args[3];
    args[0] = visit(w, expr, child[0]);
    args[1] = node->child_count > 1 ? visit(w, expr, child[1]) : args[0];
    args[2] = node->child_count > 2 ? visit(w, expr, child[2]) : args[0];
    if (w->cause) return integer(0);
    w->expr = expr;
    w->at = node->at;
    return apply(w, node, args);
}

static sd_status conclude(const walk *w, sd_error *err) {
    if (!w->cause) return SD_OK;
    if (err) {
        sd_error_set(err, "%s", w->cause);
        sd_expr_point(w->expr->text, w->at, err);
    }
    return SD_BAD_INPUT;
}

/* From here on, an error is about the whole expression. */
static value visit_all(walk *w, const sd_expr *expr) {
    const value result = visit(w, expr, expr->root);
    if (!w->cause) *w = (walk){w->call, NULL, expr, expr->nodes[expr->root].at};
    return w->cause ? integer(0) : result;
}

sd_status sd_expr_eval(const sd_expr *expr, const sd_call *call, sd_expr_value *result,
                       sd_error *err) {
    walk w = {call, NULL, expr, 0};
    *result = as_number(&w, visit_all(&w, expr));
    return conclude(&w, err);
}

sd_status sd_expr_holds(const sd_expr *expr, const sd_call *call, bool *truth, sd_error *err) {
    walk w = {call, NULL, expr, 0};
    const value result = visit_all(&w, expr);
    if (result.kind == SD_EXPR_LIST) stop(&w, "expected a condition, not a list");
    *truth = !w.cause && is_true(result);
    return conclude(&w, err);
}

sd_status sd_expr_int(const sd_expr *expr, const sd_call *call, int64_t *number, sd_error *err) {
    walk w = {call, NULL, expr, 0};
    const value result = visit_all(&w, expr);
    if (result.kind == SD_EXPR_LIST) stop(&w, "expected an integer, not a list");
    if (result.kind == SD_EXPR_FLOAT) stop(&w, "expected an integer, not a float");
    if (result.kind == SD_EXPR_NULL)
        stop(&w, "expected an integer, not null: give one for it, as in n == null ? -1 : n");
    *number = as_number(&w, result).i;
    return conclude(&w, err);
}
