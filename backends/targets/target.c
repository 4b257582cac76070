#include "backends/targets/target.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>
#include <unistd.h>

void sd_targets_add(sd_targets *targets, sd_target *target, const char *origin, int ordinal) {
    target->origin = sd_strdup(origin);
    target->ordinal = ordinal;
    targets->item = sd_resize(targets->item, (size_t)targets->count + 1, sizeof(sd_target *));
    targets->item[targets->count++] = target;
}

char *sd_origin_source(const char *origin) {
    const char *cut = strstr(origin, "::");
    if (!cut || access(origin, F_OK) == 0) return sd_strdup(origin);
    return sd_format("%.*s", (int)(cut - origin), origin);
}

void sd_target_free(sd_target *target) {
    if (!target) return;
    if (target->kind->destroy) target->kind->destroy(target);
    sd_contract_free(&target->contract);
    free(target->origin);
    free(target->fpu_mode);
    free(target);
}

void sd_targets_free(sd_targets *targets) {
    cJSON_Delete(targets->left_out);
    for (int i = 0; i < targets->count; i++) sd_target_free(targets->item[i]);
    free(targets->item);
    *targets = (sd_targets){0};
}

bool sd_target_is_unsupported(const sd_target *target) {
    return cJSON_IsTrue(sd_json_get(target->inferred, "is_unsupported"));
}

bool sd_target_is_meant_for(const sd_target *target, const sd_backend *backend) {

    const char *offered = target->is_kernel ? backend->language : backend->name;
    return offered && (!target->backend || strcmp(target->backend, offered) == 0);
}

bool sd_target_runs_on(const sd_target *target, const sd_device_info *device) {
    const sd_backend *backend;
    sd_error unknown;
    if (target->second_backend && strcmp(target->second_backend, device->backend) == 0) return true;
    return sd_backend_find(device->backend, &backend, &unknown) == SD_OK &&
           sd_target_is_meant_for(target, backend);
}

void sd_plan_reset(sd_plan *plan) {
    *plan = (sd_plan){.table = plan->table, .steps = plan->steps};
    plan->table.length = plan->steps.length = 0;
}

void sd_plan_free(sd_plan *plan) {
    free(plan->table.chars);
    free(plan->steps.chars);
}

const sd_target *sd_counterpart(const sd_targets *others, const sd_target *target) {
    const sd_target *found = NULL;
    char *wanted = sd_op_signature(target->contract.op);
    for (int i = 0; i < others->count && !found; i++) {
        char *offered = sd_op_signature(others->item[i]->contract.op);
        if (strcmp(wanted, offered) == 0) found = others->item[i];
        free(offered);
    }
    free(wanted);
    return found;
}

sd_status sd_check_counterpart(const sd_targets *others, const sd_target *target, sd_error *err) {
    if (sd_counterpart(others, target)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT,
                   "--against: %s has no %s to compare %s with; narrow the run with --op",
                   others->item[0]->origin, target->contract.op->name, target->contract.name);
}
