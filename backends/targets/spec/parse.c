/* Reads a spec, and refuses what can be seen to be wrong without a compiler. */
#include "backends/compile/c_reference.h"
#include "backends/compile/includes.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"

#include <stdlib.h>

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

/* Fails if a template names something that the op lacks. */
static sd_status check_template(const sd_spec *spec, const char *text, sd_error *err) {
    char *expanded = NULL;
    const sd_status status =
        sd_spec_expand(text, &(sd_call){spec->target.contract.op}, true, &expanded, err);
    free(expanded);
    return status;
}

static sd_status parse_entry(const cJSON *json, sd_spec *spec, sd_spec_launch *launch,
                             sd_error *err) {
    const char *entry = sd_json_text(json, "entry", "");
    if (!*entry) return sd_fail(err, SD_BAD_INPUT, "expected the kernel's name");
    SD_TRY(check_template(spec, entry, err));
    launch->entry = sd_name_index(entry, (const char *const *)spec->entry, spec->entry_count);
    if (launch->entry >= 0) return SD_OK;
    if (spec->entry_count == SD_MAX_ENTRIES)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d kernels", SD_MAX_ENTRIES);
    spec->entry[launch->entry = spec->entry_count++] = sd_strdup(entry);
    return SD_OK;
}

static sd_status parse_launch(const cJSON *json, sd_spec *spec, sd_spec_launch *launch,
                              sd_error *err) {
    if (parse_entry(json, spec, launch, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "entry");
    if (!sd_json_get(json, "args"))
        return sd_fail(err, SD_BAD_INPUT, "\"args\" is missing: it lists the kernel's arguments");
    SD_TRY(sd_args_parse(sd_json_get(json, "args"), spec, &launch->args, err));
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
        if (sd_json_get(json, keys[i]))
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
            parse_launch(item, spec, launch, err) != SD_OK)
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

/* A flag that loosens the maths says as much as the numerics key would, unless that is given. */
static void infer_numerics(const cJSON *json, const char *option, sd_numerics *numerics) {
    const bool relaxed = strstr(option, "-cl-fast-relaxed-math");
    const bool fast =
        relaxed || strstr(option, "use_fast_math") || strstr(option, "-cl-unsafe-math");
    if (fast && !sd_json_get(json, "math")) numerics->math = SD_MATH_FAST;
    if (!sd_json_get(json, "ftz"))
        numerics->ftz |=
            fast || strstr(option, "-ftz=true") || strstr(option, "-cl-denorms-are-zero");
    if (!sd_json_get(json, "nan"))
        numerics->finite_only |= relaxed || strstr(option, "-cl-finite-math-only");
}

static sd_status parse_options(const cJSON *json, sd_spec *spec, sd_error *err) {
    bool after_include = false;
    SD_JSON_EACH(item, sd_json_get(json, "options")) {
        if (!cJSON_IsString(item))
            return sd_fail(err, SD_BAD_INPUT, "expected flags, such as [\"-DTILE=16\"]");
        if (spec->option_count == SD_MAX_OPTIONS)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d", SD_MAX_OPTIONS);
        const char *option = item->valuestring;
        SD_TRY(check_template(spec, option, err));
        infer_numerics(json, option, &spec->target.contract.numerics);
        const bool is_include = after_include || strncmp(option, "-I", 2) == 0;
        const char *folder =
            after_include || !is_include ? option : option + 2 + strspn(option + 2, " ");
        if ((after_include = is_include && !*folder)) continue;
        /* Like the source, an include folder is relative to the spec. */
        char *path = is_include ? sd_path_beside(spec->path, folder) : NULL;
        spec->option[spec->option_count++] = path ? sd_format("-I%s", path) : sd_strdup(option);
        free(path);
    }
    return SD_OK;
}

static sd_status read_source(const cJSON *json, sd_spec *spec, sd_error *err) {
    const char *name = sd_json_text(json, "source", "");
    const bool is_cuda = sd_path_ends_with(name, ".cu") || sd_path_ends_with(name, ".cuh") ||
                         sd_source_is_compiled(name);
    if (!is_cuda && !sd_path_ends_with(name, ".cl"))
        return sd_fail(err, SD_BAD_INPUT, "expected the kernel's file: .cl, .cu, .ptx or .cubin");
    spec->target.backend = is_cuda ? "cuda" : "opencl";
    spec->source_path = sd_path_beside(spec->path, name);
    if (sd_path_ends_with(name, ".cubin") && !sd_file_is_special(spec->source_path))
        return sd_file_read(spec->source_path, SD_LARGEST_SOURCE, &spec->source_text,
                            &spec->source_length, err);
    SD_TRY(sd_file_read_source(spec->source_path, SD_LARGEST_SOURCE, &spec->source_text, err));
    spec->source_length = strlen(spec->source_text);
    return SD_OK;
}

static sd_status parse_compiler(const cJSON *json, sd_spec *spec, sd_error *err) {
    static const char *const compilers[] = {"nvrtc", "nvcc"};
    if (!sd_json_get(json, "compiler")) return SD_OK;
    const char *name = sd_json_text(json, "compiler", "");
    const int which = sd_name_index(name, compilers, SD_COUNT(compilers));
    if (which < 0) return sd_fail_unknown(err, "compiler", name, compilers, SD_COUNT(compilers));
    spec->use_nvcc = which == 1;
    return strcmp(spec->target.backend, "cuda") == 0
               ? SD_OK
               : sd_fail(err, SD_BAD_INPUT, "only a .cu file has a choice of compiler");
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
                                       "scratch",  "launches", LAUNCH_KEYS};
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
    if (!spec->source_text && read_source(json, spec, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "source");
    if (parse_compiler(json, spec, err) != SD_OK) return sd_fail_at(err, SD_BAD_INPUT, "compiler");
    if (parse_options(json, spec, err) != SD_OK) return sd_fail_at(err, SD_BAD_INPUT, "options");
    if (scratch && parse_scratch(scratch, spec, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "scratch");
    SD_TRY(parse_launches(json, spec, err));

    sd_source source;
    sd_spec_source(spec, &(sd_call){spec->target.contract.op}, true, &source);
    spec->target.source_hash = sd_source_hash(&source);
    sd_spec_source_free(&source);
    return SD_OK;
}

static bool compiles(const sd_target *target, const char *path) {
    const sd_spec *spec = (const sd_spec *)target;
    sd_source source;
    sd_spec_source(spec, &(sd_call){target->contract.op}, true, &source);
    const bool found =
        sd_is_same_file(path, spec->source_path) || sd_source_includes(&source, path);
    sd_spec_source_free(&source);
    return found;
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
    sd_programs_free(spec->programs);
    free(spec->source_text);
    free(spec->source_path);
    free(spec->path);
}

static const sd_target_kind spec_kind = {sd_spec_prepare, sd_spec_plan, sd_spec_run,
                                         sd_spec_repro,   destroy,      .compiles = compiles};

sd_status sd_spec_parse(const cJSON *json, const char *path, char *source_text, sd_target **target,
                        sd_error *err) {
    sd_spec *spec = sd_alloc(1, sizeof *spec);
    spec->target.kind = &spec_kind;
    spec->target.is_kernel = true;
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
