/* Finds an op's name among the words of another name, however they are joined. */
#include "backends/targets/spec/draft/draft.h"
#include "backends/targets/spec/draft/names.h"
#include "ops/catalogue/registry.h"

#include <stdio.h>

/* What other projects call them, without underscores. */
static const char *const other_names[][2] = {
    {"matmul", "mulmat mulmm mulmv matmult matrixmul matrixmultiply bmm mm"},
    {"gemm", "sgemm dgemm hgemm"},
    {"gemv", "sgemv dgemv matvec"},
    {"axpy", "saxpy daxpy"},
    {"embedding", "getrows embed"},
    {"cat", "concat"},
    {"copy", "cpy"},
    {"square", "sqr"},
    {"sign", "sgn"},
    {"neg", "negate"},
    {"recip", "reciprocal"},
    {"gelu", "geluerf"},
    {"silu_and_mul", "swiglu silumul"},
    {"softmax_backward", "softmaxback softmaxbwd"},
    {"rms_norm_backward", "rmsnormback rmsnormbwd"},
    {"rope", "rotary rotaryembedding"},
    {"attention", "attn sdpa"}};

static bool is_name_of(const sd_op *op, const char *joined) {
    const char *c = joined, *name = op->name;
    for (; *name && (*name == '_' || *name == *c); name++) c += *name != '_';
    if (!*name && !*c) return true;
    for (int i = 0; i < SD_COUNT(other_names); i++)
        if (strcmp(other_names[i][0], op->name) == 0) return sd_is_listed(joined, other_names[i][1]);
    return false;
}

typedef struct match {
    const sd_op *op;
    int from, to;
} match;

/* The op whose name takes the most letters of words `from` to `to`. */
static match longest_match(const sd_name *name, int from, int to) {
    match best = {0};
    size_t most = 0;
    for (int first = from; first < to; first++) {
        char joined[sizeof name->word];
        size_t length = 0;
        for (int last = first; last < to; last++) {
            length += (size_t)snprintf(joined + length, sizeof joined - length, "%s", name->word[last]);
            for (int i = 0, count = sd_op_count(); i < count && length > most; i++)
                if (is_name_of(sd_op_at(i), joined)) {
                    best = (match){sd_op_at(i), first, last + 1};
                    most = length;
                }
        }
    }
    return best;
}

sd_op_guess sd_guess_op(const char *text) {
    const sd_name name = sd_name_split(text);
    const match best = longest_match(&name, 0, name.count);
    if (!best.op) return (sd_op_guess){0};
    const sd_op *before = longest_match(&name, 0, best.from).op,
                *after = longest_match(&name, best.to, name.count).op;
    bool does_more = (before && before != best.op) || (after && after != best.op);
    for (int i = 0; i < name.count; i++)
        does_more |= (i < best.from || i >= best.to) &&
                     sd_is_listed(name.word[i], "back backward bwd grad fused and bias residual "
                                                "quant quick leaky hard pool norm");
    return (sd_op_guess){best.op, does_more};
}
