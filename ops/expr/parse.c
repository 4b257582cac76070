#include "ops/expr/tree.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_DEPTH = 100, MAX_HEIGHT = 1000, MAX_STEPS = 20000, NONE = -1 };

static const char *const attributes[] = {"present", "rank", "numel",      "itemsize", "shape",
                                         "offset",  "span", "contiguous", "align",    "stride"};
static const char *const functions[] = {"cdiv", "min", "max", "abs", "len", "pow2ceil", "prod", "log2", "reverse", "pad"};

/* Longer spellings come before their prefixes. */
static const struct {
    const char *spelling;
    int precedence;
    sd_node_kind kind;
} operators[] = {
    {"||", 1, NODE_OR},     {"&&", 2, NODE_AND}, {"==", 6, NODE_EQ},    {"!=", 6, NODE_NE},
    {"<<", 8, NODE_SHL},    {">>", 8, NODE_SHR}, {"<=", 7, NODE_LE},    {">=", 7, NODE_GE},
    {"<", 7, NODE_LT},      {">", 7, NODE_GT},   {"|", 3, NODE_BIT_OR}, {"^", 4, NODE_BIT_XOR},
    {"&", 5, NODE_BIT_AND}, {"+", 9, NODE_ADD},  {"-", 9, NODE_SUB},    {"*", 10, NODE_MUL},
    {"/", 10, NODE_DIV},    {"%", 10, NODE_MOD},
};

/* After the first error `failed` is set, and every function returns NONE. */
typedef struct parser {
    const char *text;
    int at, depth;
    const sd_scope *scope;
    sd_expr *expr;
    sd_error *err;
    bool failed;
} parser;

void sd_expr_point(const char *text, int at, sd_error *err) {
    const int from = SD_MAX(at - 60, 0);
    sd_error_set(err, "column %d: %s\n    %.100s\n    %*s^", at + 1, err->text, text + from,
                 at - from, "");
}

/* Fails with the cause that is already in the error. */
static int stop_at(parser *p, int at) {
    sd_expr_point(p->text, at, p->err);
    p->failed = true;
    return NONE;
}

static int stop(parser *p, const char *cause) {
    if (p->failed) return NONE;
    sd_error_set(p->err, "%s", cause);
    return stop_at(p, p->at);
}

static char peek(parser *p) {
    while (isspace((unsigned char)p->text[p->at])) p->at++;
    return p->text[p->at];
}

static bool take(parser *p, char wanted) {
    if (p->failed || peek(p) != wanted) return false;
    p->at++;
    return true;
}

static int add(parser *p, sd_node node) {
    if (p->failed) return NONE;
    sd_expr *expr = p->expr;
    expr->steps += 1 + (node.let ? node.let->steps : 0);
    if (expr->steps > MAX_STEPS) return stop(p, "too much to evaluate, with its lets written out");
    node.height = node.let ? node.let->nodes[node.let->root].height : 0;
    for (int i = 0; i < node.child_count; i++)
        node.height = SD_MAX(node.height, expr->nodes[node.child[i]].height);
    if (node.height++ > MAX_HEIGHT)
        return stop(p, "a chain of more than the limit of 1,000 operations, with its lets");
    expr->nodes = sd_resize(expr->nodes, (size_t)expr->count + 1, sizeof node);
    expr->nodes[expr->count] = node;
    return expr->count++;
}

static void note_constant(sd_expr_uses *uses, int64_t constant) {
    if (constant >= 0 && uses->constant_count < SD_COUNT(uses->constants))
        uses->constants[uses->constant_count++] = constant;
}

static int parse_choice(parser *p);

static int parse_number(parser *p) {
    const char *start = p->text + p->at;
    char *int_end, *float_end;
    const double real = strtod(start, &float_end);
    errno = 0;
    const int64_t whole = strtoll(start, &int_end, 0);
    sd_node node = {NODE_LITERAL, p->at, .literal = {SD_EXPR_INT, .i = whole, .f = (double)whole}};
    if (float_end > int_end)
        node.literal = (sd_expr_value){SD_EXPR_FLOAT, .f = real};
    else if (errno == ERANGE)
        return stop(p, "this number overflows 64 bits");
    else
        note_constant(&p->expr->uses, whole);
    const char *end = SD_MAX(int_end, float_end);
    if (end == start) return stop(p, "expected a number");
    p->at += (int)(end - start) + (int)strspn(end, float_end > int_end ? "fF" : "uUlL");
    return add(p, node);
}

static sd_word take_name(parser *p) {
    sd_word name = {{0}};
    peek(p);
    for (size_t i = 0; sd_is_name_character(p->text[p->at]); p->at++)
        if (i + 1 < sizeof name.text) name.text[i++] = p->text[p->at];
    return name;
}

static int unknown(parser *p, int at, const char *kind, const char *name, const char *const *valid,
                   int count) {
    sd_fail_unknown(p->err, kind, name, valid, count);
    return stop_at(p, at);
}

static int parse_call(parser *p, const char *name, int at) {
    const int function = sd_name_index(name, functions, SD_COUNT(functions));
    if (function < 0) return unknown(p, at, "function", name, functions, SD_COUNT(functions));
    sd_node node = {NODE_CDIV + function, at};
    const bool folds = node.kind == NODE_MIN || node.kind == NODE_MAX;
    const int most = node.kind == NODE_PROD || node.kind == NODE_PAD ? 3 : node.kind <= NODE_MAX ? 2 : 1;
    do {
        if (folds && node.child_count == 2) node = (sd_node){node.kind, at, 0, 1, {add(p, node)}};
        const int argument = parse_choice(p);
        if (node.child_count < 3) node.child[node.child_count] = argument;
        node.child_count++;
    } while (take(p, ','));
    if (!take(p, ')')) return stop(p, "expected \")\"");
    if (node.child_count == most || ((folds || node.kind == NODE_PROD) && node.child_count < most))
        return add(p, node);
    sd_error_set(p->err, "%s takes %d argument%s", name, most, most > 1 ? "s" : "");
    return stop_at(p, at);
}

static int parse_attribute(parser *p, int operand, int at) {
    if (!take(p, '.')) return stop(p, "a tensor needs an attribute, such as .numel or .shape");
    const int name_at = p->at;
    const sd_word name = take_name(p);
    const int attribute = sd_name_index(name.text, attributes, SD_COUNT(attributes));
    if (attribute < 0)
        return unknown(p, name_at, "attribute", name.text, attributes, SD_COUNT(attributes));
    const sd_node_kind kind = NODE_PRESENT + attribute;
    sd_expr_uses *uses = &p->expr->uses;
    uses->operands |= SD_BIT(operand);
    uses->laid_out |= kind >= NODE_OFFSET ? SD_BIT(operand) : 0;
    uses->presence |= kind == NODE_PRESENT ? SD_BIT(operand) : 0;
    uses->rank |= kind == NODE_RANK;
    uses->extents |= kind == NODE_NUMEL || kind == NODE_SHAPE;
    return add(p, (sd_node){kind, at, operand});
}

static int use_let(parser *p, const sd_expr *let, int at) {
    sd_expr_uses *uses = &p->expr->uses;
    uses->operands |= let->uses.operands;
    uses->laid_out |= let->uses.laid_out;
    uses->presence |= let->uses.presence;
    uses->params |= let->uses.params;
    uses->rank |= let->uses.rank;
    uses->extents |= let->uses.extents;
    for (int i = 0; i < let->uses.constant_count; i++) note_constant(uses, let->uses.constants[i]);
    return add(p, (sd_node){NODE_LET, at, .let = let});
}

static int parse_name(parser *p) {
    const sd_scope *scope = p->scope;
    const sd_op *op = scope->op;
    const int at = p->at;
    const sd_word name = take_name(p);
    if (take(p, '(')) return parse_call(p, name.text, at);

    const char *known[SD_MAX_LETS + SD_MAX_PARAMS + SD_MAX_SIZES + SD_MAX_OPERANDS];
    int count = 0;
    for (int i = 0; i < scope->let_count; i++)
        if (!strcmp(name.text, known[count++] = scope->let_name[i]))
            return use_let(p, scope->let[i], at);
    for (int i = 0; i < sd_param_count(op); i++) {
        if (strcmp(name.text, known[count++] = op->param[i].name) != 0) continue;
        p->expr->uses.params |= SD_BIT(i);
        p->expr->uses.extents |= op->param[i].kind == SD_PARAM_SIZES;
        return add(p, (sd_node){NODE_PARAM, at, i});
    }
    for (int i = 0; i < sd_operand_count(op) && !scope->sizes_only; i++)
        if (!strcmp(name.text, known[count++] = op->operand[i].name))
            return parse_attribute(p, i, at);
    for (int i = 0; i < SD_MAX_SIZES && op->size_name[i]; i++) {
        if (strcmp(name.text, known[count++] = op->size_name[i]) != 0) continue;
        p->expr->uses.extents = true;
        p->expr->uses.sizes |= SD_BIT(i);
        return add(p, (sd_node){NODE_SIZE, at, SD_SIZE0 + i});
    }
    if (!strcmp(name.text, "true") || !strcmp(name.text, "false")) {
        const bool truth = name.text[0] == 't';
        return add(p,
                   (sd_node){NODE_LITERAL, at, .literal = {SD_EXPR_INT, .i = truth, .f = truth}});
    }
    if (!strcmp(name.text, "null"))
        return add(p, (sd_node){NODE_LITERAL, at, .literal = {SD_EXPR_NULL, .f = NAN}});
    return unknown(p, at, "name", name.text, known, count);
}

/* Either quote will do, since JSON makes double ones tiresome. There are no escapes. */
static int parse_string(parser *p) {
    const char *opening = p->text + p->at, *closing = strchr(opening + 1, *opening);
    if (!closing) return stop(p, "this string has no closing quote");
    const int node =
        add(p, (sd_node){NODE_LITERAL, p->at, .literal = {SD_EXPR_STRING, .i = -1, .f = NAN}});
    if (node != NONE)
        p->expr->nodes[node].literal.string =
            sd_format("%.*s", (int)(closing - opening - 1), opening + 1);
    p->at += (int)(closing + 1 - opening);
    return node;
}

static int parse_primary(parser *p) {
    const unsigned char next = (unsigned char)peek(p);
    if (isdigit(next) || next == '.') return parse_number(p);
    if (isalpha(next) || next == '_') return parse_name(p);
    if (next == '"' || next == '\'') return parse_string(p);
    if (!take(p, '(')) return stop(p, "expected a number, a name or \"(\"");
    const int inside = parse_choice(p);
    return take(p, ')') ? inside : stop(p, "expected \")\"");
}

static int parse_subscripts(parser *p) {
    int node = parse_primary(p);
    while (take(p, '[')) {
        const int at = p->at, constants = p->expr->uses.constant_count;
        const int subscript = parse_choice(p);
        p->expr->uses.constant_count = constants; /* an axis number is no hint of an extent */
        if (!take(p, ']')) return stop(p, "expected \"]\"");
        node = add(p, (sd_node){NODE_SUBSCRIPT, at, 0, 2, {node, subscript}});
    }
    return node;
}

static int parse_unary(parser *p) {
    if (p->failed) return NONE;
    if (p->depth >= MAX_DEPTH) return stop(p, "nested deeper than the limit of 100 levels");
    const char sign = peek(p);
    const int at = p->at;
    p->depth++;
    int node;
    if (sign && strchr("+-!~", sign)) {
        p->at++;
        node = parse_unary(p);
        const sd_node_kind kind = sign == '-' ? NODE_NEGATE : sign == '!' ? NODE_NOT : NODE_INVERT;
        if (sign != '+') node = add(p, (sd_node){kind, at, 0, 1, {node}});
    } else {
        node = parse_subscripts(p);
    }
    p->depth--;
    return node;
}

static int next_operator(parser *p) {
    peek(p);
    for (int i = 0; i < SD_COUNT(operators) && !p->failed; i++)
        if (!strncmp(p->text + p->at, operators[i].spelling, strlen(operators[i].spelling)))
            return i;
    return NONE;
}

/* A string that the parameter never is would quietly rule out every case, or none. */
static void check_spelling(parser *p, int name, int string) {
    const sd_node *left = &p->expr->nodes[name], *right = &p->expr->nodes[string];
    if (p->failed || left->kind != NODE_PARAM || right->literal.kind != SD_EXPR_STRING) return;
    const sd_param *param = &p->scope->op->param[left->which];
    const char *known[SD_MAX_CHOICES];
    int count = 0;
    for (int i = 0; i < param->choice_count; i++)
        if ((known[count] = sd_choice_text(param, i))) count++;
    if (count == 0) {
        sd_error_set(p->err, "%s is never a string", param->name);
        stop_at(p, right->at);
    } else if (sd_name_index(right->literal.string, known, count) < 0) {
        unknown(p, right->at, param->name, right->literal.string, known, count);
    }
}

static int parse_binary(parser *p, int lowest) {
    int left = parse_unary(p);
    for (int i; (i = next_operator(p)) != NONE && operators[i].precedence >= lowest;) {
        const int at = p->at;
        p->at += (int)strlen(operators[i].spelling);
        const int right = parse_binary(p, operators[i].precedence + 1);
        if (!p->failed) {
            check_spelling(p, left, right);
            check_spelling(p, right, left);
        }
        left = add(p, (sd_node){operators[i].kind, at, 0, 2, {left, right}});
        if (left == NONE || operators[i].kind != NODE_SHL) continue;
        const sd_node *shift = &p->expr->nodes[right];
        if (shift->kind == NODE_LITERAL && shift->literal.i < 40)
            note_constant(&p->expr->uses, INT64_C(1) << shift->literal.i);
    }
    return left;
}

static int parse_choice(parser *p) {
    const int condition = parse_binary(p, 1), at = p->at;
    if (!take(p, '?')) return condition;
    p->depth++;
    const int yes = parse_choice(p);
    const int no = take(p, ':') ? parse_choice(p) : stop(p, "expected \":\"");
    p->depth--;
    return add(p, (sd_node){NODE_CHOOSE, at, 0, 3, {condition, yes, no}});
}

static sd_status parse(const char *text, size_t *at, bool to_the_end, const sd_scope *scope,
                       sd_expr **expr, sd_error *err) {
    *expr = NULL;
    if (strlen(text) > SD_MAX_EXPR_LENGTH)
        return sd_fail(err, SD_BAD_INPUT, "longer than the limit of %d characters",
                       SD_MAX_EXPR_LENGTH);
    parser p = {text, (int)*at, 0, scope, sd_alloc(1, sizeof(sd_expr)), err};
    p.expr->text = sd_strdup(text);
    p.expr->root = parse_choice(&p);
    if (peek(&p) && (to_the_end || peek(&p) != ',')) stop(&p, "expected an operator");
    if (p.failed) {
        sd_expr_free(p.expr);
        return SD_BAD_INPUT;
    }
    *at = (size_t)p.at;
    *expr = p.expr;
    return SD_OK;
}

sd_status sd_expr_parse_part(const char *text, size_t *at, const sd_scope *scope, sd_expr **expr,
                             sd_error *err) {
    return parse(text, at, false, scope, expr, err);
}

sd_status sd_expr_parse(const char *text, const sd_scope *scope, sd_expr **expr, sd_error *err) {
    size_t at = 0;
    return parse(text, &at, true, scope, expr, err);
}

void sd_expr_free(sd_expr *expr) {
    if (!expr) return;
    for (int i = 0; i < expr->count; i++) free((char *)expr->nodes[i].literal.string);
    free(expr->text);
    free(expr->nodes);
    free(expr);
}

const char *sd_expr_text(const sd_expr *expr) {
    return expr->text;
}

const sd_expr_uses *sd_expr_uses_of(const sd_expr *expr) {
    return &expr->uses;
}

sd_status sd_expr_from_json(const cJSON *item, const sd_scope *scope, sd_expr **expr,
                            sd_error *err) {
    if (cJSON_IsString(item)) return sd_expr_parse(item->valuestring, scope, expr, err);
    if (!cJSON_IsNumber(item))
        return sd_fail(err, SD_BAD_INPUT, "expected an expression in quotes");
    char *text = sd_format("%.17g", item->valuedouble);
    const sd_status status = sd_expr_parse(text, scope, expr, err);
    free(text);
    return status;
}
