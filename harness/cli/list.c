#include "harness/cli/cli.h"
#include "harness/supervisor/sweep/sweep.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

static cJSON *dtype_list(sd_dtype_set set) {
    cJSON *list = cJSON_CreateArray();
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (set & SD_BIT(dtype))
            cJSON_AddItemToArray(list, cJSON_CreateString(sd_dtypes[dtype].name));
    return list;
}

static void print_dtypes(const sd_screen *screen, const cJSON *json) {
    SD_JSON_EACH(dtype, sd_json_get(json, "dtypes"))
        sd_say(screen, SD_DIM, " %s", dtype->valuestring);
    sd_say(screen, SD_NORMAL, "\n");
}

static void list_ops(cJSON *list, const sd_screen *screen) {
    for (int i = 0; i < sd_op_count(); i++) {
        const sd_op *op = sd_op_at(i);
        char *signature = sd_op_signature(op);
        cJSON *json = sd_json_append_object(list);
        sd_json_set_text(json, "name", op->name);
        sd_json_set_text(json, "signature", signature);
        sd_json_set_text(json, "summary", op->summary);
        cJSON *inputs = cJSON_AddArrayToObject(json, "inputs"),
              *outputs = cJSON_AddArrayToObject(json, "outputs");
        cJSON *params = cJSON_AddArrayToObject(json, "params");
        for (int o = 0; o < sd_operand_count(op); o++)
            cJSON_AddItemToArray(sd_is_output(op, o) ? outputs : inputs,
                                 cJSON_CreateString(op->operand[o].name));
        for (int p = 0; p < sd_param_count(op); p++)
            cJSON_AddItemToArray(params, cJSON_CreateString(op->param[p].name));
        sd_json_set(json, "dtypes", dtype_list(op->dtypes));
        if (screen) {
            sd_say(screen, SD_BOLD, "%s\n", signature);
            sd_say(screen, SD_NORMAL, "    %s\n   ", op->summary);
            print_dtypes(screen, json);
        }
        free(signature);
    }
}

static sd_status list_devices(cJSON *list, const sd_screen *screen, sd_error *err) {
    sd_devices *devices = sd_alloc(1, sizeof *devices);
    const sd_status status = sd_devices_find(~0U, devices, err);
    for (const sd_device_info *device = devices->item; device < devices->item + devices->count;
         device++) {
        cJSON_AddItemToArray(list, sd_device_json(device));
        if (!screen) continue;
        sd_say(screen, SD_BOLD, "%s:%d", device->backend, device->index);
        sd_say(screen, SD_NORMAL, "  %s, %s%s%s\n", device->name, sd_bytes(device->memory).text,
               device->driver[0] ? ", driver " : "", device->driver);
    }
    free(devices);
    return status;
}

static sd_status list_targets(const sd_arguments *arguments, cJSON *list, const sd_screen *screen,
                              sd_error *err) {
    sd_targets targets = {0};
    sd_status status =
        arguments->word_count > 1 ? SD_OK : sd_targets_open(SD_BUILTIN, &targets, err);
    for (int i = 1; i < arguments->word_count && status == SD_OK; i++)
        status = sd_targets_open(arguments->word[i], &targets, err);
    for (int i = 0; i < targets.count && status == SD_OK; i++) {
        const sd_target *target = targets.item[i];
        cJSON *json = sd_json_append_object(list);
        sd_json_set_text(json, "name", target->contract.name);
        sd_json_set_text(json, "op", target->contract.op->name);
        sd_json_set_text(json, "backend", target->backend);
        sd_json_set_text(json, "origin", target->origin);
        sd_json_set(json, "dtypes", dtype_list(target->contract.dtypes));
        if (!screen) continue;
        sd_say(screen, SD_BOLD, "%s", target->contract.name);
        sd_say(screen, SD_NORMAL, "  %s on %s:", target->contract.op->name,
               target->backend ? target->backend : "cuda and opencl");
        print_dtypes(screen, json);
    }
    sd_targets_free(&targets);
    return status;
}

static int list(const sd_arguments *arguments, sd_error *err) {
    enum { OPS, DEVICES, TARGETS };
    static const char *const kinds[] = {"ops", "devices", "targets"};
    const int kind = sd_name_index(arguments->word[0], kinds, SD_COUNT(kinds));
    if (kind < 0)
        return sd_exit_status(
            sd_fail_unknown(err, "list", arguments->word[0], kinds, SD_COUNT(kinds)));
    if (kind != TARGETS && arguments->word_count > 1 && strcmp(arguments->word[1], "-") != 0)
        return sd_fail(err, SD_EXIT_BAD_INPUT,
                       "only `list targets` takes files; --json prints to stdout");
    const sd_screen out = sd_screen_of(stdout),
                    *screen = sd_flag_text(arguments, "--json") ? NULL : &out;
    cJSON *json = cJSON_CreateArray();
    sd_status status = SD_OK;
    if (kind == OPS)
        list_ops(json, screen);
    else
        status = kind == DEVICES ? list_devices(json, screen, err)
                                 : list_targets(arguments, json, screen, err);
    if (status == SD_OK && !screen) status = sd_json_save("-", json, err);
    if (status == SD_OK) err->text[0] = '\0';
    cJSON_Delete(json);
    return sd_exit_status(status);
}

const sd_command sd_list_command = {
    "list",
    "ops|devices|targets [TARGET...] [--json]",
    "List the ops with their signatures, the devices found, or the targets in some files.",
    "  strideck list ops\n  strideck list devices --json\n  strideck list targets kernels/\n",
    1,
    INT_MAX,
    list,
    {{"--json", NULL, "print JSON, for scripts"}}};
