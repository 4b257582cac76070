/* Reads a spec, and refuses what can be seen to be wrong without a compiler. */
#include "backends/compile/c_reference.h"
#include "backends/compile/includes.h"
#include "backends/targets/spec/call/call.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdlib.h>

#define CALL_KEYS "sources", "libraries", "returns"
#define LAUNCH_KEYS "entry", "args", "grid", "block", "global", "local", "when"

static sd_status parse_sizes(const cJSON *json, const char *key, const sd_spec *spec,
                             sd_expr **sizes, int *axes, sd_error *err) {
    int axis = 0;
    SD_JSON_EACH(item, sd_json_get(json, key)) {
        if (axis == 3) return sd_fail(err, SD_BAD_INPUT, "%s: more than 3 axes", key);
        if (sd_expr_from_json(item, &spec->target.contract.scope, &sizes[axis], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s[%d]", key, axis);
        axis++;
    }
    *axes = SD_MAX(*axes, axis);
    return SD_OK;
}

static sd_status parse_entry(const cJSON *json, sd_spec *spec, sd_spec_launch *launch,
                             sd_error *err) {
    const char *entry = sd_json_text(json, spec->is_call ? "call" : "entry", "");
    if (!*entry || (spec->is_call && strpbrk(entry, "\r\n\\;#")))
        return sd_fail(err, SD_BAD_INPUT, "expected the %s's name", spec->is_call ? "function" : "kernel");
    if (strstr(entry, "<TODO") || strstr(entry, " TODO"))
        return sd_fail(err, SD_BAD_INPUT, "a part of it is still TODO: fill it in");
    SD_TRY(sd_spec_check_template(spec, entry, err));
    launch->entry = sd_name_index(entry, (const char *const *)spec->entry, spec->entry_count);
    if (launch->entry >= 0) return SD_OK;
    if (spec->entry_count == SD_MAX_ENTRIES)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d kernels", SD_MAX_ENTRIES);
    spec->entry[launch->entry = spec->entry_count++] = sd_strdup(entry);
    return SD_OK;
}

static sd_status parse_launch(const cJSON *json, const cJSON *shared_args, sd_spec *spec,
                              sd_spec_launch *launch, sd_error *err) {
    const cJSON *args = sd_json_get(json, "args") ? sd_json_get(json, "args") : shared_args;
    if (parse_entry(json, spec, launch, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, spec->is_call ? "call" : "entry");
    if (!args)
        return sd_fail(err, SD_BAD_INPUT, "\"args\" is missing: it lists the kernel's arguments");
    SD_TRY(sd_args_parse(args, spec, &launch->args, err));
    spec->has_spreads |= sd_arg_has_spreads(&launch->args);
    if (spec->is_call) return SD_OK;
    const cJSON *when = sd_json_get(json, "when");
    if (when && sd_expr_from_json(when, &spec->target.contract.scope, &launch->when, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "when");

    launch->counts_groups = sd_json_get(json, "grid") != NULL;
    if (launch->counts_groups && sd_json_get(json, "global"))
        return sd_fail(err, SD_BAD_INPUT, "give \"grid\" or \"global\", not both");
    if (sd_json_get(json, "block") && sd_json_get(json, "local"))
        return sd_fail(err, SD_BAD_INPUT, "give \"block\" or \"local\", not both");
    SD_TRY(parse_sizes(json, launch->counts_groups ? "grid" : "global", spec, launch->outer,
                       &launch->axes, err));
    SD_TRY(parse_sizes(json, sd_json_get(json, "local") ? "local" : "block", spec, launch->inner,
                       &launch->axes, err));
    if (!launch->outer[0])
        return sd_fail(err, SD_BAD_INPUT, "\"grid\" is missing: it counts the blocks on each axis");
    const bool is_opencl = spec->target.backend && strcmp(spec->target.backend, "opencl") == 0;
    if (!launch->inner[0] && (launch->counts_groups || !is_opencl))
        return sd_fail(err, SD_BAD_INPUT,
                       "\"block\" is missing: it counts a block's threads on each axis");
    return SD_OK;
}

static sd_status parse_launches(const cJSON *json, sd_spec *spec, sd_error *err) {
    static const char *const keys[] = {LAUNCH_KEYS};
    const cJSON *launches = sd_json_get(json, "launches");
    for (int i = 0; i < SD_COUNT(keys) && launches; i++)
        if (sd_json_get(json, keys[i]) && strcmp(keys[i], "args") != 0)
            return sd_fail(err, SD_BAD_INPUT,
                           "with \"launches\", \"%s\" belongs inside each of them", keys[i]);
    SD_JSON_EACH(item, launches ? launches : json) {
        if (spec->launch_count == SD_MAX_LAUNCHES)
            return sd_fail(err, SD_BAD_INPUT, "launches: more than the limit of %d",
                           SD_MAX_LAUNCHES);
        sd_spec_launch *launch = &spec->launch[spec->launch_count];
        launch->place = launches ? sd_format("launches[%d]: ", spec->launch_count) : sd_strdup("");
        spec->launch_count++;
        if ((launches && sd_json_check_keys(item, keys, SD_COUNT(keys), err) != SD_OK) ||
            parse_launch(item, sd_json_get(json, "args"), spec, launch, err) != SD_OK)
            return sd_fail(err, SD_BAD_INPUT, "%s%s", launch->place, err->text);
    }
    return spec->launch_count ? SD_OK : sd_fail(err, SD_BAD_INPUT, "launches: the list is empty");
}

static sd_status parse_scratch(const cJSON *json, sd_spec *spec, sd_error *err) {
    if (!cJSON_IsObject(json)) return sd_fail(err, SD_BAD_INPUT, "expected {\"name\": \"bytes\"}");
    for (const cJSON *item = json->child; item; item = item->next) {
        const int at = spec->scratch_count;
        if (at == SD_MAX_SCRATCH)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d buffers", at);
        if (sd_operand_named(spec->target.contract.op, item->string) >= 0)
            return sd_fail(err, SD_BAD_INPUT, "%s: the op already has this name", item->string);
        if (sd_expr_from_json(item, &spec->target.contract.scope, &spec->scratch[at], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", item->string);
        spec->target.scratch_name[at] = spec->scratch_name[at] = sd_strdup(item->string);
        spec->scratch_count++;
    }
    return SD_OK;
}

static sd_status check_kind(const cJSON *json, const sd_spec *spec, sd_error *err) {
    static const char *const of_kernels[] = {"launches", LAUNCH_KEYS}, *const of_calls[] = {CALL_KEYS};
    for (int i = 0; i < SD_COUNT(of_kernels) && spec->is_call; i++)
        if (sd_json_get(json, of_kernels[i]) && strcmp(of_kernels[i], "args") != 0)
            return sd_fail(err, SD_BAD_INPUT, "with \"call\" the function launches by itself: remove \"%s\"", of_kernels[i]);
    for (int i = 0; i < SD_COUNT(of_calls) && !spec->is_call; i++)
        if (sd_json_get(json, of_calls[i]))
            return sd_fail(err, SD_BAD_INPUT, "\"%s\" goes with \"call\"", of_calls[i]);
    return SD_OK;
}

static sd_status parse_returns(const cJSON *item, sd_spec *spec, sd_error *err) {
    const sd_op *op = spec->target.contract.op;
    spec->returns = cJSON_IsString(item) ? SD_RETURNS_OUTPUT : SD_RETURNS_STATUS;
    spec->success = cJSON_IsTrue(item) ? 1 : sd_json_as_int(item);
    spec->returned_operand = cJSON_IsString(item) ? sd_operand_named(op, item->valuestring) : -1;
    if (cJSON_IsNumber(item) || cJSON_IsBool(item) || spec->returned_operand >= sd_first_output(op))
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT,
                   "returns: expected the number that means success, or an output's name, such as \"%s\"",
                   op->operand[sd_first_output(op)].name);
}

/* Hashes the sources with what they include. `*found` says whether `sought` is among those. */
static uint64_t scan_sources(const sd_spec *spec, const char *sought, bool *found) {
    sd_source source;
    sd_spec_source(spec, &(sd_call){spec->target.contract.op}, SD_CUDA_DIALECT, &source);
    uint64_t hash = sought ? 0 : sd_source_hash(&source);
    *found = sought && (sd_is_same_file(sought, source.path) || sd_source_includes(&source, sought));
    for (int i = 0; i < spec->other_count; i++) {
        char *text;
        sd_error ignored;
        source.path = spec->other[i].path;
        if (sd_file_read(source.path, SD_LARGEST_SOURCE, &text, &source.length, &ignored)) continue;
        source.text = text;
        hash = sd_hash(hash, sd_source_hash(&source));
        *found |= sought && (sd_is_same_file(sought, source.path) || sd_source_includes(&source, sought));
        free(text);
    }
    sd_spec_source_free(&source);
    return hash;
}

/* "fill_flat_offsets/bug", wherever the spec is run from. */
static char *default_name(const char *path) {
    char *folder = sd_path_folder(path), *real = realpath(folder, NULL);
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
               *dot = strrchr(file, '.');
    char *name = sd_format("%s/%.*s", real ? strrchr(real, '/') + 1 : folder,
                           dot ? (int)(dot - file) : (int)strlen(file), file);
    free(real);
    free(folder);
    return name;
}

static sd_status parse_spec(const cJSON *json, sd_spec *spec, sd_error *err) {
    static const char *const keys[] = {"strideck", "$schema",  SD_CONTRACT_KEYS,
                                       "source",   "compiler", "options",
                                       "scratch",  "launches", LAUNCH_KEYS, "call", "compile_commands", CALL_KEYS};
    const cJSON *version = sd_json_get(json, "strideck"), *scratch = sd_json_get(json, "scratch");
    if (sd_json_get(json, "findings"))
        return sd_fail(err, SD_BAD_INPUT, "this is a report, not a spec");
    if (sd_json_as_int(version) > 1)
        return sd_fail(err, SD_BAD_INPUT,
                       "this spec has format %d, and this strideck reads 1: upgrade it",
                       version->valueint);
    SD_TRY(sd_json_check_keys(json, keys, SD_COUNT(keys), err));
    if (sd_json_as_int(version) != 1)
        return sd_fail(err, SD_BAD_INPUT, "a spec starts with \"strideck\": 1");

    char *name = default_name(spec->path);
    const sd_status status = sd_contract_parse(json, name, &spec->target.contract, err);
    free(name);
    SD_TRY(status);
    SD_TRY(sd_c_reference_check(spec->target.contract.op, spec->path, err));
    SD_TRY(check_kind(json, spec, err));
    SD_TRY(sd_spec_parse_sources(json, spec, err));
    if (scratch && parse_scratch(scratch, spec, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "scratch");
    SD_TRY(parse_launches(json, spec, err));
    if (sd_json_get(json, "returns")) SD_TRY(parse_returns(sd_json_get(json, "returns"), spec, err));
    spec->target.source_hash = scan_sources(spec, NULL, &(bool){false});
    return SD_OK;
}

static bool compiles(const sd_target *target, const char *path) {
    const sd_spec *spec = (const sd_spec *)target;
    bool found;
    scan_sources(spec, path, &found);
    for (int i = 0; i < spec->libraries.count; i++)
        found |= spec->libraries.item[i][0] == '/' && sd_is_same_file(path, spec->libraries.item[i]);
    return found || sd_is_same_file(path, spec->compile_commands);
}

static void destroy(sd_target *target) {
    sd_spec *spec = (sd_spec *)target;
    for (int i = 0; i < spec->launch_count; i++) {
        sd_spec_launch *launch = &spec->launch[i];
        for (int axis = 0; axis < 3; axis++) {
            sd_expr_free(launch->outer[axis]);
            sd_expr_free(launch->inner[axis]);
        }
        sd_expr_free(launch->when);
        sd_arg_free(&launch->args);
        free(launch->place);
    }
    for (int i = 0; i < spec->scratch_count; i++) {
        sd_expr_free(spec->scratch[i]);
        free(spec->scratch_name[i]);
    }
    for (int i = 0; i < spec->option_count; i++) free(spec->option[i]);
    for (int i = 0; i < spec->entry_count; i++) free(spec->entry[i]);
    for (int i = 0; i < spec->other_count; i++) {
        sd_words_free(&spec->other[i].flags);
        free(spec->other[i].path);
    }
    sd_words_free(&spec->libraries);
    free(spec->compile_commands);
    sd_programs_free(spec->programs);
    free(spec->source_text);
    free(spec->source_path);
    free(spec->path);
}

static const sd_target_kind spec_kind = {sd_spec_prepare, sd_spec_plan, sd_spec_run,
                                         sd_spec_repro,   destroy,      .compiles = compiles};
static const sd_target_kind call_kind = {sd_spec_prepare, sd_spec_plan, sd_call_run,
                                         sd_spec_repro,   destroy,      .compiles = compiles};

const sd_spec *sd_spec_of(const sd_target *target) {
    return target->kind == &spec_kind || target->kind == &call_kind ? (const sd_spec *)target : NULL;
}

sd_status sd_spec_parse(const cJSON *json, const char *path, char *source_text, sd_target **target,
                        sd_error *err) {
    sd_spec *spec = sd_alloc(1, sizeof *spec);
    spec->is_call = spec->target.is_host_code = sd_json_get(json, "call") != NULL;
    spec->target.kind = spec->is_call ? &call_kind : &spec_kind;
    spec->target.is_kernel = !spec->is_call;
    if (spec->is_call) fegetmode(spec->target.fpu_mode = sd_alloc(1, sizeof(femode_t)));
    spec->path = sd_strdup(path);
    if (source_text) {
        spec->target.is_builtin = true;
        spec->source_path = sd_strdup(path);
        spec->source_text = source_text;
        spec->source_length = strlen(source_text);
    }
    const sd_status status = parse_spec(json, spec, err);
    *target = status == SD_OK ? &spec->target : NULL;
    if (status == SD_OK) return SD_OK;
    sd_target_free(&spec->target);
    return sd_fail_at(err, status, "%s", path);
}

sd_status sd_spec_load(const char *path, sd_target **target, sd_error *err) {
    cJSON *json;
    SD_TRY(sd_json_load(path, SD_LARGEST_SPEC, &json, err));
    const sd_status status = sd_spec_parse(json, path, NULL, target, err);
    cJSON_Delete(json);
    return status;
}

sd_status sd_spec_open(const char *path, sd_targets *targets, sd_error *err) {
    sd_target *target;
    SD_TRY(sd_spec_load(path, &target, err));
    sd_targets_add(targets, target, path, 0);
    return SD_OK;
}

bool sd_is_spec_path(const char *path) {
    return sd_path_ends_with(path, ".json") || sd_path_ends_with(path, ".jsonc");
}
