/* Writes the spec of an op's built-in kernel, so that it runs just as a user's does. */
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"

#include <stdlib.h>

/* Takes `text`. */
static void append(cJSON *list, char *text) {
    cJSON_AddItemToArray(list, cJSON_CreateString(text));
    free(text);
}

static cJSON *arguments(const sd_op *op) {
    static const char *const types[] = {[SD_PARAM_INT] = "i64",
                                        [SD_PARAM_FLOAT] = "real",
                                        [SD_PARAM_VALUE] = "value",
                                        [SD_PARAM_AXIS] = "i64",
                                        [SD_PARAM_SIZES] = "i64[]"};
    cJSON *args = cJSON_CreateArray(),
          *more = op->builtin.arguments ? cJSON_Parse(op->builtin.arguments) : NULL;
    for (int o = 0; o < sd_operand_count(op); o++) {
        const char *t = op->operand[o].name;
        append(args, sd_format("buffer %s", t));
        append(args,
               sd_format("i64[] %s.offset, %s.rank, %s.numel, %s.contiguous, %s.shape, %s.stride",
                         t, t, t, t, t, t));
    }
    if (op->builtin.scratch) append(args, sd_strdup("ptr work"));
    for (int p = 0; p < sd_param_count(op); p++)
        append(args, sd_format("%s %s", types[op->param[p].kind], op->param[p].name));
    SD_JSON_EACH(item, more) append(args, sd_strdup(item->valuestring));
    cJSON_Delete(more);
    return args;
}

static void add_launch(cJSON *launches, const sd_op *op, const sd_kernel_step *step, int pass) {
    cJSON *launch = sd_json_append_object(launches), *args = arguments(op);
    sd_json_set_text(launch, "entry", step->entry);
    if (step->passes) append(args, sd_format("i64 %d", pass));
    sd_json_set(launch, "args", args);
    append(cJSON_AddArrayToObject(launch, "grid"),
           sd_format("min(cdiv(%s, 64), 1 << 20)", step->items));
    sd_json_set_int(launch, "block", 64);
    if (!step->when) return;
    const char *mark = strstr(step->when, "PASS");
    char *when = mark ? sd_format("%.*s%d%s", (int)(mark - step->when), step->when, pass, mark + 4)
                      : sd_strdup(step->when);
    sd_json_set_text(launch, "when", when);
    free(when);
}

/* An output may share memory with an input only if each work-item reads all that it overwrites. */
static bool works_in_place(const sd_op *op) {
    return strcmp(op->builtin.file, "elementwise.cl") == 0;
}

sd_status sd_spec_builtin(const sd_op *op, sd_target **target, sd_error *err) {
    const sd_builtin *builtin = &op->builtin;
    cJSON *json = cJSON_Parse("{\"strideck\": 1, \"name\": \"" SD_BUILTIN
                              "\", \"dtypes\": [], \"launches\": [],"
                              " \"options\": [\"-DDTYPE={dtype}\"]}");
    sd_json_set_text(json, "op", op->name);
    cJSON_AddBoolToObject(json, "in_place", works_in_place(op));
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (op->dtypes & SD_BIT(dtype))
            append(sd_json_get(json, "dtypes"), sd_strdup(sd_dtypes[dtype].name));
    for (int o = 0; o < sd_operand_count(op); o++)
        append(sd_json_get(json, "options"),
               sd_format("-DTYPE_%s={%s.dtype}", op->operand[o].name, op->operand[o].name));
    if (builtin->let) sd_json_set(json, "let", cJSON_Parse(builtin->let));
    if (builtin->scratch)
        sd_json_set_text(cJSON_AddObjectToObject(json, "scratch"), "work", builtin->scratch);
    for (int s = 0; s < SD_COUNT(builtin->step) && builtin->step[s].entry; s++)
        for (int pass = 0; pass < SD_MAX(builtin->step[s].passes, 1); pass++)
            add_launch(sd_json_get(json, "launches"), op, &builtin->step[s], pass);

    char *path = sd_format("ops/catalogue/%s", builtin->file);
    char *text =
        sd_format("%s%s%s%s\n#line 1\n%s", sd_embedded("ops/catalogue/portable.cl"),
                  sd_embedded("ops/catalogue/dtypes.cl"), sd_embedded("ops/catalogue/prelude.cl"),
                  builtin->defines ? builtin->defines : "", sd_embedded(path));
    const sd_status status = sd_spec_parse(json, path, text, target, err);
    free(path);
    cJSON_Delete(json);
    return status;
}
