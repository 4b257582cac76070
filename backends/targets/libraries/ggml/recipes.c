#include "backends/targets/libraries/ggml/recipes.h"

#include "backends/targets/libraries/ggml/blocks.h"
#include "ops/base/text.h"

#include <math.h>
#include <string.h>

/* Values of ggml's enums. */
enum { POOL_MAX = 0, POOL_AVERAGE = 1, UPPER = 0, LOWER = 2, PRECISION_F32 = 10, TYPE_F32 = 0 };

static int in(sd_ggml_graph *g, int operand) {
    return sd_ggml_operand(g, operand, NULL);
}

static double param(const sd_ggml_graph *g, const char *name) {
    return g->call->param[sd_name_index(name, g->call->param_name, g->call->param_count)];
}

static int whole(const sd_ggml_graph *g, const char *name) {
    return (int)param(g, name);
}

static int axis_of_dim(const sd_ggml_graph *g) {
    return g->call->tensor[0]->rank - 1 - whole(g, "dim");
}

static int with_operand(sd_ggml_graph *g, const char *function, int node, int operand, const char *axes) {
    return sd_ggml_apply(g, function, "tt", node, sd_ggml_operand(g, operand, axes));
}

static int unary(sd_ggml_graph *g, const char *function) {
    return sd_ggml_apply(g, function, "t", in(g, 0));
}

static int binary(sd_ggml_graph *g, const char *function) {
    const int a = in(g, 0);
    return sd_ggml_apply(g, function, "tt", a, sd_ggml_broadcast(g, 1));
}

static int pair(sd_ggml_graph *g, const char *function) {
    return with_operand(g, function, in(g, 0), 1, NULL);
}

static int copy(sd_ggml_graph *g, const char *function) {
    return pair(g, function);
}

/* It works in place. */
static int clamp(sd_ggml_graph *g, const char *function) {
    const int clamped = sd_ggml_apply(g, function, "tff", in(g, 0), param(g, "min"), param(g, "max"));
    return sd_ggml_apply(g, "cont", "t", clamped);
}

static int shaped_like(sd_ggml_graph *g, const strideck_tensor *tensor) {
    int64_t ne[SD_GGML_AXES] = {1, 1, 1, 1};
    for (int axis = 0; axis < tensor->rank; axis++) ne[axis] = tensor->shape[tensor->rank - 1 - axis];
    return sd_ggml_apply(g, "new_tensor_4d", "illll", TYPE_F32, ne[0], ne[1], ne[2], ne[3]);
}

static int fill(sd_ggml_graph *g, const char *function) {
    return sd_ggml_apply(g, function, "tf", shaped_like(g, sd_ggml_output(g)), param(g, "value"));
}

static int arange(sd_ggml_graph *g, const char *function) {
    return sd_ggml_apply(g, function, "fff", 0.0, (double)sd_ggml_output(g)->numel, 1.0);
}

static int concat(sd_ggml_graph *g, const char *function) {
    const int a = in(g, 0);
    return sd_ggml_apply(g, function, "tti", a, in(g, 1), axis_of_dim(g));
}

static int pad(sd_ggml_graph *g, const char *function) {
    int left[SD_GGML_AXES] = {0}, right[SD_GGML_AXES] = {0};
    left[axis_of_dim(g)] = whole(g, "before");
    right[axis_of_dim(g)] = whole(g, "after");
    return sd_ggml_apply(g, function, "tiiiiiiii", in(g, 0), left[0], right[0], left[1], right[1],
                         left[2], right[2], left[3], right[3]);
}

static int roll(sd_ggml_graph *g, const char *function) {
    int by[SD_GGML_AXES] = {0};
    by[axis_of_dim(g)] = whole(g, "shifts");
    return sd_ggml_apply(g, function, "tiiii", in(g, 0), by[0], by[1], by[2], by[3]);
}

static int triangle(sd_ggml_graph *g, const char *function) {
    return sd_ggml_apply(g, function, "ti", in(g, 0), strcmp(g->call->op, "triu") == 0 ? UPPER : LOWER);
}

static int argsort(sd_ggml_graph *g, const char *function) {
    return sd_ggml_apply(g, function, "ti", in(g, 0), whole(g, "descending"));
}

static int rows_backward(sd_ggml_graph *g, const char *function) {
    const int grad = in(g, 0), index = in(g, 1);
    return sd_ggml_apply(g, function, "ttt", grad, index, shaped_like(g, sd_ggml_output(g)));
}

static int softmax_backward(sd_ggml_graph *g, const char *function) {
    const int grad = in(g, 0);
    return sd_ggml_apply(g, function, "ttff", grad, in(g, 1), 1.0, 0.0);
}

/* As models write it, so that a backend may fuse the steps. */
static int norm(sd_ggml_graph *g, const char *function) {
    const int normal = sd_ggml_apply(g, function, "tf", in(g, 0), param(g, "eps"));
    const int scaled = with_operand(g, "mul", normal, 1, NULL);
    return g->call->tensor[2]->is_output ? scaled : with_operand(g, "add", scaled, 2, NULL);
}

static int group_norm(sd_ggml_graph *g, const char *function) {
    const int normal = sd_ggml_apply(g, function, "tif", in(g, 0), whole(g, "num_groups"), param(g, "eps"));
    return with_operand(g, "add", with_operand(g, "mul", normal, 1, "..0"), 2, "..0");
}

static int norm_backward(sd_ggml_graph *g, const char *function) {
    const int grad = with_operand(g, "mul", in(g, 0), 2, NULL);
    return sd_ggml_apply(g, function, "ttf", grad, in(g, 1), param(g, "eps"));
}

/* By default a backend may sum in f16. */
static int product(sd_ggml_graph *g, int weights, int x) {
    const int result = sd_ggml_apply(g, "mul_mat", "tt", weights, x);
    sd_ggml_apply(g, "mul_mat_set_prec", "-ti", result, PRECISION_F32);
    return result;
}

static int matmul(sd_ggml_graph *g, const char *function) {
    (void)function;
    const int weights = sd_ggml_operand(g, 1, "120");
    return product(g, weights, in(g, 0));
}

/* Backends round the other factor to 8 bits, which signs survive. */
static int quantised_product(sd_ggml_graph *g, const char *function) {
    const int weights = in(g, 0);
    return product(g, weights, sd_ggml_apply(g, function, "t", in(g, 1)));
}

static int pool(sd_ggml_graph *g, const char *function) {
    const int k = whole(g, "kernel_size"), s = whole(g, "stride");
    const int kind = strcmp(g->call->op, "max_pool2d") == 0 ? POOL_MAX : POOL_AVERAGE;
    return sd_ggml_apply(g, function, "tiiiiiff", in(g, 0), kind, k, k, s, s, param(g, "padding"), param(g, "padding"));
}

static int pool_backward(sd_ggml_graph *g, const char *function) {
    const int k = whole(g, "kernel_size"), s = whole(g, "stride"), grad = in(g, 0);
    return sd_ggml_apply(g, function, "ttiiiiiff", grad, in(g, 1), POOL_AVERAGE, k, k, s, s,
                         param(g, "padding"), param(g, "padding"));
}

static int reordered(sd_ggml_graph *g, int node, int first, int second, int third) {
    return sd_ggml_apply(g, "cont", "t", sd_ggml_apply(g, "permute", "tiiii", node, first, second, third, 3));
}

static int im2col(sd_ggml_graph *g, const char *function) {
    const int s = whole(g, "stride"), p = whole(g, "padding"), d = whole(g, "dilation");
    const int64_t k = whole(g, "kernel_size");
    const int kernel = sd_ggml_apply(g, "new_tensor_4d", "illll", TYPE_F32, k, k, g->call->tensor[0]->shape[1], INT64_C(1));
    const int columns = sd_ggml_apply(g, function, "ttiiiiiibi", kernel, in(g, 0), s, s, p, p, d, d, true, TYPE_F32);
    return reordered(g, columns, 2, 0, 1);
}

static int convolution(sd_ggml_graph *g, const char *function) {
    const int s = whole(g, "stride"), p = whole(g, "padding"), d = whole(g, "dilation"), x = in(g, 0);
    return with_operand(g, "add", sd_ggml_apply(g, function, "ttiiiiii", in(g, 1), x, s, s, p, p, d, d), 2, "..0");
}

static int attention(sd_ggml_graph *g, const char *function) {
    const int query = in(g, 0), key = in(g, 1), value = in(g, 2);
    const bool has_mask = g->call->tensor[3] && !g->call->tensor[3]->is_output;
    const int mask = has_mask ? sd_ggml_operand(g, 3, "21.0") : -1;
    const int result = sd_ggml_apply(g, function, "ttttfff", query, key, value, mask,
                                     1 / sqrt((double)g->call->tensor[0]->shape[3]), 0.0, 0.0);
    sd_ggml_apply(g, "flash_attn_ext_set_prec", "-ti", result, PRECISION_F32);
    return reordered(g, result, 0, 2, 1);
}

#define FLOATS "f32 f16"
#define LAST_AXIS "dim == x.rank - 1"
#define ROWS "(x.rank == 0 || x.shape[-1] == 1 || x.stride[-1] == 1)"
#define I32_INDEX "\"index_dtypes\": \"i32\","
#define I32_RESULT "\"operand_dtypes\": {\"out\": \"i32\"},"
#define F32_RESULT "\"operand_dtypes\": {\"out\": \"f32\"},"
#define HALF_FACTORS "\"math\": \"tf32\","
#define HALF_STEPS "\"accumulate\": \"f16\","

const sd_ggml_recipe sd_ggml_recipes[] = {
    {"fill", fill, "fill", "f32"},
    {"arange", arange, "arange", "f32", "out.numel <= 1 << 24"},
    {"copy", copy, "cpy", "f32 f16 bf16 i32"},
    {"cast", copy, "cpy", "f32 f16 bf16", NULL, "\"operand_dtypes\": {\"out\": [\"f32\", \"f16\", \"bf16\"]},"},
    {"neg", unary, "neg", FLOATS, ROWS},
    {"abs", unary, "abs", FLOATS, ROWS},
    {"sign", unary, "sgn", FLOATS, ROWS},
    {"relu", unary, "relu", FLOATS, ROWS},
    {"square", unary, "sqr", FLOATS},
    {"sqrt", unary, "sqrt", FLOATS},
    {"exp", unary, "exp", FLOATS, ROWS},
    {"expm1", unary, "expm1", FLOATS, ROWS},
    {"log", unary, "log", FLOATS},
    {"sin", unary, "sin", FLOATS},
    {"cos", unary, "cos", FLOATS},
    {"tanh", unary, "tanh", FLOATS, ROWS},
    {"floor", unary, "floor", FLOATS, ROWS},
    {"ceil", unary, "ceil", FLOATS, ROWS},
    {"sigmoid", unary, "sigmoid", FLOATS, ROWS},
    {"silu", unary, "silu", FLOATS, ROWS},
    {"gelu", unary, "gelu_erf", FLOATS, ROWS},
    {"gelu_tanh", unary, "gelu", FLOATS, ROWS, HALF_STEPS},
    {"add", binary, "add", FLOATS},
    {"sub", binary, "sub", FLOATS},
    {"mul", binary, "mul", FLOATS},
    {"div", binary, "div", FLOATS},
    {"clamp", clamp, "clamp", FLOATS, NULL, "\"overwrites\": \"x\","},
    {"embedding", pair, "get_rows", "f32 f16 bf16", "index.rank == 1", I32_INDEX F32_RESULT},
    {"take_backward", rows_backward, "get_rows_back", "f32", "grad.rank == 2 && dim == 0 && flat == 0", I32_INDEX},
    {"cat", concat, "concat", "f32 f16 i32"},
    {"pad", pad, "pad_ext", "f32", "value == 0"},
    {"roll", roll, "roll", "f32", ROWS " && abs(shifts) < x.shape[dim]"},
    {"tril", triangle, "tri", "f32", "diagonal == 0 && rows == columns && x.contiguous"},
    {"triu", triangle, "tri", "f32", "diagonal == 0 && rows == columns && x.contiguous"},
    {"sum", unary, "sum_rows", "f32", LAST_AXIS},
    {"mean", unary, "mean", "f32", LAST_AXIS},
    {"argmax", unary, "argmax", "f32", LAST_AXIS " && x.rank <= 2", I32_RESULT},
    {"cumsum", unary, "cumsum", "f32", LAST_AXIS},
    {"softmax", unary, "soft_max", "f32", LAST_AXIS " && x.contiguous"},
    {"softmax_backward", softmax_backward, "soft_max_ext_back", "f32", "dim == y.rank - 1"},
    {"argsort", argsort, "argsort", "f32", LAST_AXIS, I32_RESULT},
    {"rms_norm", norm, "rms_norm", "f32"},
    {"layer_norm", norm, "norm", "f32"},
    {"group_norm", group_norm, "group_norm", "f32", "x.rank == 4"},
    {"rms_norm_backward", norm_backward, "rms_norm_back", "f32"},
    {"matmul", matmul, NULL, "f32", "k == 1 || n == 1 || b.stride[1] <= b.stride[2]",
     HALF_FACTORS "\"operand_dtypes\": {\"b\": [\"f32\", \"f16\"]},"},
    {"max_pool2d", pool, "pool_2d", "f32", "dilation == 1 && ceil_mode == 0"},
    {"avg_pool2d", pool, "pool_2d", "f32", "ceil_mode == 0 && count_include_pad == 1"},
    {"avg_pool2d_backward", pool_backward, "pool_2d_back", "f32", "ceil_mode == 0 && count_include_pad == 1"},
    {"im2col", im2col, "im2col", "f32"},
    {"conv2d", convolution, "conv_2d_direct", "f32", "groups == 1", HALF_FACTORS},
    {"attention", attention, "flash_attn_ext", "f32", "is_causal == 0",
     HALF_STEPS "\"operand_dtypes\": {\"key\": \"f16\", \"value\": \"f16\"},"},
    {"grouped_attention", attention, "flash_attn_ext", "f32", "is_causal == 0 && mask.contiguous",
     HALF_STEPS "\"operand_dtypes\": {\"key\": \"f16\", \"value\": \"f16\", \"mask\": \"f16\"},"},
    {"silu_and_mul", unary, "swiglu", FLOATS, ROWS},
    {0}};

const sd_ggml_recipe sd_ggml_quantised_recipes[] = {
    {"get_rows_", pair, "get_rows", "f32", "w.stride[1] == 1"},
    {"mul_mat_", quantised_product, "sgn", "f32", "w.stride[1] == 1 && x.contiguous", HALF_FACTORS},
    {0}};

bool sd_ggml_takes_output_views(const sd_ggml_recipe *recipe) {
    return recipe->build == copy;
}

bool sd_ggml_broadcasts(const sd_ggml_recipe *recipe, int operand) {
    return recipe->build == binary && operand == 1;
}

void sd_ggml_graph_of(const strideck_call *call, sd_ggml_graph *graph) {
    const sd_ggml_block *block = sd_ggml_block_of(call->op);
    const sd_ggml_recipe *recipe = block ? sd_ggml_quantised_recipes : sd_ggml_recipes;
    while (strncmp(call->op, recipe->op, strlen(recipe->op) + !block) != 0) recipe++;
    graph->call = call;
    graph->quantised = block ? &block->type : NULL;
    graph->count = 0;
    graph->written = -1;
    graph->result = recipe->build(graph, recipe->function);
}
