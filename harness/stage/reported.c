#include "harness/stage/reported.h"

#include "ops/custom/bounds.h"

#include <stdlib.h>

enum { NO_ELEMENT = -1 };

/* The model's element that a cell stands for. */
static int64_t element_of(const sd_stage *stage, int operand, const cJSON *cell) {
    const sd_tensor *model = &stage->geometry.model->tensor[operand];
    const cJSON *index = sd_json_get(cell, "index");
    if (!cJSON_IsArray(index) || cJSON_GetArraySize(index) != model->rank || model->numel == 0 ||
        !strcmp(sd_json_text(cell, "kind", ""), "stray"))
        return NO_ELEMENT;
    int64_t element = 0;
    for (int d = 0; d < model->rank; d++) {
        int64_t at = sd_json_as_int(cJSON_GetArrayItem(index, d));
        if (d == stage->geometry.giant_axis[operand]) {
            if (stage->c.form != SD_TILED || model->range) return NO_ELEMENT;
            at %= model->shape[d];
        }
        if (sd_case_is_periodic(&stage->c)) at %= model->shape[d];
        if (at < 0 || at >= model->shape[d]) return NO_ELEMENT;
        element = element * model->shape[d] + at;
    }
    return element;
}

static int64_t take_cell(const sd_stage *stage, int operand, const cJSON *cell, bool *is_known) {
    const int64_t element = element_of(stage, operand, cell);
    const char *want = sd_json_text(cell, "want", "");
    if (element == NO_ELEMENT) return element;
    stage->eval.value[operand][element] = sd_is_float(sd_region_dtype(stage, operand))
                                              ? (sd_value){.f = strtod(want, NULL)}
                                              : (sd_value){.i = strtoll(want, NULL, 10)};
    is_known[element] = true;
    return element;
}

static bool is_of(const sd_stage *stage, int operand, const cJSON *mismatch) {
    return !strcmp(sd_json_text(mismatch, "operand", ""), stage->c.op->operand[operand].name);
}

/* Only the wrong elements come with their bounds. The others get those of their slice, which are
 * known only if all of it is. */
static int64_t take_output(const sd_stage *stage, int operand, const cJSON *finding, int *wrong) {
    const int64_t count = stage->geometry.model->tensor[operand].numel;
    const char *name = stage->c.op->operand[operand].name;
    double *bound = stage->eval.bound[operand];
    bool *is_known = sd_alloc((size_t)count + 1, sizeof *is_known);
    int64_t unknown = 0;
    SD_JSON_EACH(cell, sd_json_get(sd_json_get(finding, "values"), name))
        take_cell(stage, operand, cell, is_known);
    if (memchr(is_known, false, (size_t)count)) memset(is_known, false, (size_t)count);
    sd_own_op_slice_bounds(&stage->eval, operand);
    SD_JSON_EACH(cell, sd_json_get(finding, "mismatches")) {
        const int64_t element =
            is_of(stage, operand, cell) ? take_cell(stage, operand, cell, is_known) : NO_ELEMENT;
        if (element == NO_ELEMENT) continue;
        bound[element] = fmax(strtod(sd_json_text(cell, "bound", "0"), NULL), 0);
        ++*wrong;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!is_known[i]) bound[i] = SD_UNSPECIFIED;
        unknown += !is_known[i];
    }
    free(is_known);
    return unknown;
}

sd_status sd_stage_want_as_reported(sd_stage *stage, const cJSON *finding, int64_t *unknown,
                                    sd_error *err) {
    const char *symptom = sd_json_text(finding, "symptom", "");
    int wrong = 0;
    sd_stage_make_inputs(stage);
    *unknown = 0;
    for (int o = sd_first_output(stage->c.op); o < stage->operand_count; o++)
        *unknown += take_output(stage, o, finding, &wrong);
    sd_apply_numerics(&stage->eval);
    if (*unknown == 0 || wrong > 0 ||
        (strcmp(symptom, "wrong_value") != 0 && strcmp(symptom, "unwritten") != 0))
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "the report holds none of the values that were wrong");
}
