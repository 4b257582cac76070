/* Finds the targets that an origin names. */
#include "backends/targets/target.h"

#include "backends/targets/folder.h"
#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"
#include "backends/targets/member.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"
#include "ops/custom/own.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

extern const sd_target_kind sd_reference_kind;

static sd_status open_builtins(sd_targets *targets, sd_error *err) {
    for (int i = 0, count = sd_op_count(); i < count; i++) {
        sd_target *target;
        SD_TRY(sd_spec_builtin(sd_op_at(i), &target, err));
        sd_targets_add(targets, target, SD_BUILTIN, i);
    }
    return SD_OK;
}

static sd_status open_references(sd_targets *targets) {
    for (int i = 0, count = sd_op_count(); i < count; i++) {
        const sd_op *op = sd_op_at(i);
        sd_target *target = sd_alloc(1, sizeof *target);
        *target = (sd_target){&sd_reference_kind,
                              {sd_strdup(SD_REFERENCE), op, {op}, op->dtypes, SD_BIT(SD_I64)},
                              .backend = "cpu",
                              .is_builtin = true};
        sd_targets_add(targets, target, SD_REFERENCE, i);
    }
    return SD_OK;
}

const sd_loader *sd_loader_of(const char *source) {
    const sd_library *library = sd_library_named(source);
    if (library) return library->open ? &sd_plugin_loader : &sd_python_loader;
    if (sd_path_ends_with(source, ".py") || sd_is_member(source)) return &sd_python_loader;
    return sd_path_ends_with(source, ".so") ? &sd_plugin_loader : NULL;
}

/* `name` chooses one target of a plugin, a Python file or a library. */
static sd_status open_source(const char *source, const char *name, sd_targets *targets,
                             sd_error *err) {
    const sd_loader *loader = sd_loader_of(source);
    struct stat info = {0};
    if (!sd_library_named(source) && stat(source, &info) != 0) {
        const char *cause = strerror(errno);
        if (strpbrk(source, "./")) return sd_fail(err, SD_BAD_INPUT, "%s: %s", source, cause);
        sd_library_fail_unknown(source, err);
        return sd_fail(err, SD_BAD_INPUT, "%s: %s, and %s", source, cause, err->text);
    }
    if (loader && !S_ISDIR(info.st_mode)) return sd_loader_open(loader, source, name, targets, err);
    if (name)
        return sd_fail(err, SD_BAD_INPUT,
                       "%s: only a plugin, a Python file or a library takes ::%s", source, name);
    if (S_ISDIR(info.st_mode)) return sd_folder_open(source, targets, err);
    if (sd_is_spec_path(source)) return sd_spec_open(source, targets, err);
    return sd_fail(
        err, SD_BAD_INPUT,
        "%s: a target is a kernel's spec (.json), a plugin (.so), a Python file (.py), a "
        "folder of those, or a bundled library's name",
        source);
}

sd_status sd_targets_open(const char *origin, sd_targets *targets, sd_error *err) {
    if (strcmp(origin, SD_BUILTIN) == 0) return open_builtins(targets, err);
    if (strcmp(origin, SD_REFERENCE) == 0) return open_references(targets);
    if (sd_is_member(origin)) return sd_loader_open(&sd_python_loader, origin, NULL, targets, err);
    char *source = sd_origin_source(origin);
    const char *rest = origin + strlen(source);
    const sd_status status = open_source(source, *rest ? rest + strlen("::") : NULL, targets, err);
    free(source);
    return status;
}

bool sd_target_is_made_from(const sd_target *target, const char *path) {
    if (target->is_builtin) return false;
    const char *reference = sd_own_op_reference_name(target->contract.op);
    char *source = sd_origin_source(target->origin),
         *beside = sd_path_beside(source, reference ? reference : "");
    /* Which modules a Python file will import cannot be known. */
    const bool is_module = sd_loader_of(source) == &sd_python_loader &&
                           sd_path_ends_with(path, ".py") && access(path, F_OK) == 0;
    const bool reads = is_module || sd_pair_has(target->origin, path) ||
                       sd_is_same_file(path, source) || sd_is_same_file(path, beside) ||
                       (target->kind->compiles && target->kind->compiles(target, path));
    free(beside);
    free(source);
    return reads;
}
