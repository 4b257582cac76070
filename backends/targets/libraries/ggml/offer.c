/* Offers a target for each of ggml's devices and each op that the device says it supports. */
#include "backends/targets/libraries/ggml/blocks.h"
#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/libraries/ggml/run.h"
#include "backends/targets/libraries/libraries.h"
#include "backends/targets/plugin/call.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

/* A backend that is for large matrices alone takes these. */
enum { SAMPLE_EXTENT = 64 };

static void add_layouts(const sd_ggml_recipe *recipe, const sd_op *op, sd_text *text) {
    for (int o = 0; o < sd_operand_count(op); o++) {
        const char *x = op->operand[o].name;
        sd_text_add(text, "\"%s.rank <= 4\", \"%s.numel > 0\", ", x, x);
        if (sd_is_output(op, o) && !sd_ggml_takes_output_views(recipe)) {
            sd_text_add(text, "\"%s.contiguous\", \"%s.offset == 0\", ", x, x);
        } else if (sd_ggml_broadcasts(recipe, o)) {
            sd_text_add(text, "\"%s.rank == 0 || min(%s.stride) >= 0\", ", x, x);
            sd_text_add(text, "\"%s.span >= %s.numel || min(%s.stride) == 0\", ", x, x, x);
        } else {
            /* ggml_view_4d asserts the last. */
            sd_text_add(text, "\"%s.contiguous || min(%s.stride) > 0\", \"%s.span >= %s.numel\", ", x, x, x, x);
        }
    }
}

/* `op` is NULL while it is not known yet. The caller frees the text. */
static char *settings_of(const sd_ggml_recipe *recipe, const sd_ggml_block *block, const sd_op *op,
                         const char *device, const char *dtypes) {
    sd_text text = {0};
    sd_text_add(&text, "{\"name\": \"ggml.");
    for (const char *c = device; *c; c++) sd_text_add(&text, "%c", sd_is_name_character(*c) ? *c : '_');
    sd_text_add(&text, "\", \"op\": ");
    if (block)
        sd_ggml_add_own_op(recipe->op, block, &text);
    else
        sd_text_add(&text, "\"%s\"", recipe->op);
    const char *keys = recipe->keys ? recipe->keys : "";
    sd_text_add(&text, ", %s %s \"ftz\": true, \"nan\": false, \"dtypes\": [%s], \"requires\": [", keys,
                strstr(keys, "\"math\"") ? "" : "\"math\": \"fast\",", dtypes);
    if (op) add_layouts(recipe, op, &text);
    sd_text_add(&text, "\"%s\"]}", recipe->requires ? recipe->requires : "true");
    return sd_text_take(&text);
}

static bool make_sample(const sd_contract *contract, sd_dtype dtype, int rank, sd_call *call) {
    const sd_op *op = contract->op;
    *call = (sd_call){op, dtype, {SD_MAX(op->min_rank, SD_MIN(op->max_rank, rank))}};
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++) call->problem.extent[slot] = SAMPLE_EXTENT;
    for (int p = 0; p < sd_param_count(op); p++) sd_choose_param(op, &call->problem, p, 0);
    for (int o = 0; o < sd_operand_count(op); o++)
        call->tensor[o].dtype = (sd_dtype)__builtin_ctz(sd_contract_operand_dtypes(contract, o, dtype));
    if (!sd_call_shape(call)) return false;
    for (int o = 0; o < sd_operand_count(op); o++) sd_tensor_make_dense(&call->tensor[o]);
    return true;
}

static bool takes(void *device, const sd_call *call) {
    static const sd_device no_device;
    sd_abi_call abi;
    sd_ggml_graph graph;
    sd_ggml_built built;
    sd_error ignored;
    sd_abi_call_fill(&abi, &no_device, call, NULL);
    sd_ggml_graph_of(&abi.call, &graph);
    return sd_ggml_build(&graph, device, &built, &ignored) == SD_OK;
}

/* Whether it takes some plain call: dense, or as a product wants it, with the second factor transposed. */
static bool supports(void *device, const sd_contract *contract, sd_dtype dtype) {
    sd_call call;
    for (int rank = 1; rank <= 2; rank++) {
        if (!make_sample(contract, dtype, rank, &call)) continue;
        if (takes(device, &call)) return true;
        sd_tensor *second = &call.tensor[1];
        if (second->rank < 2) continue;
        second->stride[second->rank - 1] = second->shape[second->rank - 2];
        second->stride[second->rank - 2] = 1;
        if (takes(device, &call)) return true;
    }
    return false;
}

static sd_status read_contract(const sd_ggml_recipe *recipe, const sd_ggml_block *block,
                               sd_contract *contract, sd_error *err) {
    char *settings = settings_of(recipe, block, NULL, "", "\"f32\"");
    cJSON *json = NULL;
    sd_status status = sd_json_parse(settings, strlen(settings), &json, err);
    if (status == SD_OK) status = sd_contract_parse(json, "", contract, err);
    cJSON_Delete(json);
    free(settings);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", recipe->op);
}

static sd_status offer(sd_ggml_device *device, const sd_ggml_recipe *recipe, const sd_ggml_block *block,
                       strideck_plugin *plugin, sd_error *err) {
    sd_contract contract = {0};
    sd_text dtypes = {0};
    const sd_status status = read_contract(recipe, block, &contract, err);
    char *listed = sd_format(" %s ", recipe->dtypes);
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT && status == SD_OK; dtype++) {
        char *word = sd_format(" %s ", sd_dtypes[dtype].name);
        if (strstr(listed, word) && supports(device->device, &contract, dtype))
            sd_text_add(&dtypes, "%s\"%s\"", dtypes.length ? ", " : "", sd_dtypes[dtype].name);
        free(word);
    }
    if (dtypes.length) {
        sd_ggml_target *user = sd_alloc(1, sizeof *user);
        user->device = device;
        strideck_target *targets = sd_resize((void *)plugin->targets, ++plugin->target_count, sizeof *targets);
        targets[plugin->target_count - 1] = (strideck_target){
            sizeof *targets, STRIDECK_HOST,
            settings_of(recipe, block, contract.op, sd_ggml.backend_dev_name(device->device), dtypes.chars),
            sd_ggml_run, sd_ggml_prepare, user};
        plugin->targets = targets;
    }
    free(listed);
    free(dtypes.chars);
    sd_contract_free(&contract);
    return status;
}

sd_status sd_ggml_open(const strideck_plugin **result, sd_error *err) {
    static strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI};
    static sd_ggml_device devices[SD_MAX_DEVICES];
    *result = &plugin;
    if (plugin.targets) return SD_OK;
    SD_TRY(sd_ggml_load(err));
    for (size_t d = 0; d < SD_MIN(sd_ggml.backend_dev_count(), SD_MAX_DEVICES); d++) {
        devices[d].device = sd_ggml.backend_dev_get(d);
        for (const sd_ggml_recipe *recipe = sd_ggml_recipes; recipe->op; recipe++)
            SD_TRY(offer(&devices[d], recipe, NULL, &plugin, err));
        for (const sd_ggml_recipe *recipe = sd_ggml_quantised_recipes; recipe->op; recipe++)
            for (const sd_ggml_block *block = sd_ggml_blocks; block->name; block++)
                SD_TRY(offer(&devices[d], recipe, block, &plugin, err));
    }
    return SD_OK;
}
