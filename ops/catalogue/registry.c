#include "ops/catalogue/registry.h"

#include <strings.h>

/* A family is a file that defines sd_<family>_ops, an array that ends at an op with no name. */
#define FAMILIES(X)                                                                                \
    X(create)                                                                                      \
    X(elementwise)                                                                                 \
    X(indexing)                                                                                    \
    X(rearrange)                                                                                   \
    X(reduce)                                                                                      \
    X(scan)                                                                                        \
    X(sort)                                                                                        \
    X(softmax)                                                                                     \
    X(norm)                                                                                        \
    X(matmul)                                                                                      \
    X(blas)                                                                                        \
    X(window)                                                                                      \
    X(rope)                                                                                        \
    X(attention)                                                                                   \
    X(moe)

#define DECLARE(family) extern const sd_op sd_##family##_ops[];
#define LIST(family) sd_##family##_ops,
FAMILIES(DECLARE)
static const sd_op *const families[] = {FAMILIES(LIST)};

const sd_op *sd_op_at(int index) {
    for (int family = 0; family < SD_COUNT(families); family++)
        for (const sd_op *op = families[family]; op->name; op++)
            if (index-- == 0) return op;
    return NULL;
}

int sd_op_count(void) {
    int count = 0;
    for (int family = 0; family < SD_COUNT(families); family++)
        for (const sd_op *op = families[family]; op->name; op++) count++;
    return count;
}

sd_status sd_op_find(const char *name, const sd_op **op, sd_error *err) {
    const char *names[SD_MAX_OPS];
    const int count = SD_MIN(sd_op_count(), SD_MAX_OPS);
    for (int i = 0; i < count; i++) {
        *op = sd_op_at(i);
        names[i] = (*op)->name;
        if (strcasecmp(name, names[i]) == 0) return SD_OK;
    }
    *op = NULL;
    return sd_fail_unknown(err, "op", name, names, count);
}

char *sd_op_signature(const sd_op *op) {
    const int inputs = sd_first_output(op);
    sd_text text = {0};
    sd_text_add(&text, "%s(", op->name);
    for (int o = 0; o < inputs; o++)
        sd_text_add(&text, "%s%s%s", o ? ", " : "", op->operand[o].name,
                    op->operand[o].optional ? " (optional)" : "");
    for (int p = 0; p < sd_param_count(op); p++)
        sd_text_add(&text, "%s%s", p ? ", " : inputs ? "; " : "", op->param[p].name);
    for (int o = inputs; o < sd_operand_count(op); o++)
        sd_text_add(&text, "%s%s%s", o == inputs ? ") -> " : ", ", op->operand[o].name,
                    op->operand[o].role == SD_UPDATED ? " (updated)" : "");
    return sd_text_take(&text);
}
