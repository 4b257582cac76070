/* Offers a target for each of ggml's devices and each op that the device says it supports. */
#include "backends/targets/libraries/ggml/blocks.h"
#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/libraries/ggml/run.h"
#include "backends/targets/libraries/ggml/support.h"
#include "backends/targets/libraries/libraries.h"

#include <stdlib.h>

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
            sd_text_add(text, "\"%s.contiguous || min(%s.stride) > 0\", \"%s.span >= %s.numel\", ",
                        x, x, x, x);
        }
    }
}

/* `op` is NULL while it is not known yet. The caller frees the text. */
static char *settings_of(const sd_ggml_recipe *recipe, const sd_ggml_block *block, const sd_op *op,
                         const char *device, const char *dtypes, const char *clauses) {
    sd_text text = {0};
    sd_text_add(&text, "{\"name\": \"ggml.");
    for (const char *c = device; *c; c++)
        sd_text_add(&text, "%c", sd_is_name_character(*c) ? *c : '_');
    sd_text_add(&text, "\", \"op\": ");
    if (block)
        sd_ggml_add_own_op(recipe->op, block, &text);
    else
        sd_text_add(&text, "\"%s\"", recipe->op);
    const char *keys = recipe->keys ? recipe->keys : "";
    sd_text_add(&text, ", %s %s \"ftz\": true, \"nan\": false, \"dtypes\": [%s], \"requires\": [",
                keys, strstr(keys, "\"math\"") ? "" : "\"math\": \"fast\",", dtypes);
    sd_text_add(&text, "%s", clauses);
    if (op) add_layouts(recipe, op, &text);
    sd_text_add(&text, "\"%s\"]}", recipe->requires ? recipe->requires : "true");
    return sd_text_take(&text);
}

static sd_status read_contract(const sd_ggml_recipe *recipe, const sd_ggml_block *block,
                               sd_contract *contract, sd_error *err) {
    char *settings = settings_of(recipe, block, NULL, "", "\"f32\"", "");
    cJSON *json = NULL;
    sd_status status = sd_json_parse(settings, strlen(settings), &json, err);
    if (status == SD_OK) status = sd_contract_parse(json, "", contract, err);
    cJSON_Delete(json);
    free(settings);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", recipe->op);
}

static sd_status offer(sd_ggml_device *device, const sd_ggml_recipe *recipe,
                       const sd_ggml_block *block, strideck_plugin *plugin, sd_error *err) {
    sd_contract contract = {0};
    sd_text dtypes = {0}, clauses = {0};
    const sd_status status = read_contract(recipe, block, &contract, err);
    char *listed = sd_format(" %s ", recipe->dtypes);
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT && status == SD_OK; dtype++) {
        char *word = sd_format(" %s ", sd_dtypes[dtype].name);
        if (strstr(listed, word) &&
            sd_ggml_supports(device->device, &contract, dtype, dtypes.length ? NULL : &clauses))
            sd_text_add(&dtypes, "%s\"%s\"", dtypes.length ? ", " : "", sd_dtypes[dtype].name);
        free(word);
    }
    if (dtypes.length) {
        strideck_target *targets =
            sd_resize((void *)plugin->targets, ++plugin->target_count, sizeof *targets);
        targets[plugin->target_count - 1] = (strideck_target){
            sizeof *targets,
            STRIDECK_HOST,
            settings_of(recipe, block, contract.op, sd_ggml.backend_dev_name(device->device),
                        dtypes.chars, clauses.chars ? clauses.chars : ""),
            sd_ggml_run,
            sd_ggml_prepare,
            device};
        plugin->targets = targets;
    }
    free(listed);
    free(clauses.chars);
    free(dtypes.chars);
    sd_contract_free(&contract);
    return status;
}

sd_status sd_ggml_open(const strideck_plugin **plugin, sd_error *err) {
    static strideck_plugin all = {sizeof all, STRIDECK_ABI};
    static sd_ggml_device devices[SD_MAX_DEVICES];
    *plugin = &all;
    if (all.targets) return SD_OK;
    SD_TRY(sd_ggml_load(err));
    for (size_t d = 0; d < SD_MIN(sd_ggml.backend_dev_count(), SD_MAX_DEVICES); d++) {
        devices[d].device = sd_ggml.backend_dev_get(d);
        for (const sd_ggml_recipe *recipe = sd_ggml_recipes; recipe->op; recipe++)
            SD_TRY(offer(&devices[d], recipe, NULL, &all, err));
        for (const sd_ggml_recipe *recipe = sd_ggml_quantised_recipes; recipe->op; recipe++)
            for (const sd_ggml_block *block = sd_ggml_blocks; block->name; block++)
                SD_TRY(offer(&devices[d], recipe, block, &all, err));
    }
    return SD_OK;
}
