/* What a Python function is passed, in a worker and in a repro alike. */
#include "backends/targets/python/target.h"

bool sd_python_takes(const sd_target *target, const char *name) {
    SD_JSON_EACH(item, sd_json_get(((const sd_python_target *)target)->entry, "takes")) {
        if (strcmp(item->valuestring, name) == 0) return true;
    }
    return false;
}

sd_word sd_python_param_kinds(const sd_call *call) {
    sd_word kinds = {""};
    for (int p = 0; p < sd_param_count(call->op); p++) {
        const sd_param_kind kind = call->op->param[p].kind;
        const bool is_float =
            kind == SD_PARAM_FLOAT || (kind == SD_PARAM_VALUE && sd_is_float(call->dtype));
        static const char typed[] = {[SD_BOOLEAN] = 'b', [SD_STRING] = 's', [SD_NULL] = 'n'};
        const char *letter = &typed[call->problem.param_type[p]];
        kinds.text[p] = *(*letter ? letter : kind == SD_PARAM_SIZES ? "l" : is_float ? "f" : "i");
    }
    return kinds;
}
