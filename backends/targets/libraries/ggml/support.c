#include "backends/targets/libraries/ggml/support.h"

#include "backends/targets/libraries/ggml/api.h"
#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/plugin/call.h"

typedef struct sample {
    sd_call call;
    bool is_transposed; /* its second operand, as a product wants it */
} sample;

typedef enum reply { NO_SUCH_CALL, REFUSED, TAKEN } reply;

static reply ask(void *device, sample *s) {
    static const sd_device no_device;
    sd_tensor *second = &s->call.tensor[1];
    if (!sd_call_shape(&s->call) || (s->is_transposed && second->rank < 2)) return NO_SUCH_CALL;
    for (int o = 0; o < sd_operand_count(s->call.op); o++) sd_tensor_make_dense(&s->call.tensor[o]);
    if (s->is_transposed) {
        second->stride[second->rank - 1] = second->shape[second->rank - 2];
        second->stride[second->rank - 2] = 1;
    }
    sd_abi_call abi;
    sd_ggml_graph graph;
    sd_ggml_built built;
    sd_error ignored;
    sd_abi_call_fill(&abi, &no_device, &s->call, NULL);
    sd_ggml_graph_of(&abi.call, &graph);
    if (sd_ggml_build(&graph, &built, &ignored) != SD_OK) return NO_SUCH_CALL;
    return sd_ggml_device_takes(device, &graph, &built) ? TAKEN : REFUSED;
}

static bool refuses(void *device, const sample *taken, int size, int extent) {
    sample s = *taken;
    s.call.problem.extent[SD_SIZE0 + size] = extent;
    return ask(device, &s) == REFUSED;
}

/* Or else nearly every case would be refused, as attention is for most sizes of head. */
static void add_clauses(void *device, const sample *taken, sd_text *clauses) {
    const sd_op *op = taken->call.op;
    for (int size = 0; size < sd_size_count(op); size++) {
        int least = 1;
        while (least < taken->call.problem.extent[SD_SIZE0 + size] &&
               refuses(device, taken, size, least))
            least *= 2;
        if (least == 1) continue;
        if (refuses(device, taken, size, least + 1))
            sd_text_add(clauses, "\"%s %% %d == 0\", ", op->size_name[size], least);
        else
            sd_text_add(clauses, "\"%s >= %d\", ", op->size_name[size], least);
    }
}

static sample sample_of(const sd_contract *contract, sd_dtype dtype, int rank, int extent) {
    const sd_op *op = contract->op;
    sample s = {{op, dtype, {rank}}};
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++) s.call.problem.extent[slot] = extent;
    for (int p = 0; p < sd_param_count(op); p++) sd_choose_param(op, &s.call.problem, p, 0);
    for (int o = 0; o < sd_operand_count(op); o++)
        s.call.tensor[o].dtype =
            (sd_dtype)__builtin_ctz(sd_contract_operand_dtypes(contract, o, dtype));
    return s;
}

bool sd_ggml_supports(void *device, const sd_contract *contract, sd_dtype dtype, sd_text *clauses) {
    /* Some devices want large matrices, and some have small buffers. */
    static const int extents[] = {64, 8};
    const sd_op *op = contract->op;
    for (int e = 0; e < SD_COUNT(extents); e++)
        for (int rank = SD_MAX(op->min_rank, op->max_rank > 0);
             rank <= SD_MIN(op->max_rank, SD_GGML_AXES); rank++)
            for (int transposed = 0; transposed < 2; transposed++) {
                sample s = sample_of(contract, dtype, rank, extents[e]);
                s.is_transposed = transposed;
                if (ask(device, &s) != TAKEN) continue;
                if (clauses) add_clauses(device, &s, clauses);
                return true;
            }
    return false;
}
