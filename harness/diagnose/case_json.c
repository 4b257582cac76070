#include "harness/diagnose/case_json.h"

#include "cases/case_id.h"

#include <stdlib.h>

static const char *const cell_kinds[SD_CELL_SYMPTOMS] = {"wrong", "unwritten", "changed", "stray"};

static cJSON *param_json(const sd_case *c, int p) {
    const sd_value value = {.f = c->problem.param[p]};
    switch (c->problem.param_type[p]) {
    case SD_BOOLEAN: return cJSON_CreateBool(value.f != 0);
    case SD_STRING: return cJSON_CreateString(sd_param_text(c->op, &c->problem, p));
    case SD_NULL: return cJSON_CreateNull();
    default:
        return cJSON_CreateNumber(
            (float)value.f == value.f ? strtod(sd_value_text(SD_F32, value).text, NULL) : value.f);
    }
}

cJSON *sd_case_json(const sd_case *c) {
    const sd_op *op = c->op;
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    cJSON *json = cJSON_CreateObject();
    sd_json_take_text(json, "id", sd_case_id(c));
    sd_json_set_text(json, "dtype", sd_dtypes[c->dtype].name);
    cJSON *params = cJSON_AddObjectToObject(json, "params"),
          *tensors = cJSON_AddObjectToObject(json, "tensors");
    for (int p = 0; p < sd_param_count(op); p++) {
        if (op->param[p].kind == SD_PARAM_SIZES)
            sd_json_set_list(params, op->param[p].name, c->problem.extent, c->problem.rank);
        else
            sd_json_set(params, op->param[p].name, param_json(c, p));
    }
    for (int o = 0; o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &geometry.call.tensor[o];
        cJSON *about = cJSON_AddObjectToObject(tensors, op->operand[o].name);
        sd_json_set_text(about, "dtype", sd_dtypes[tensor->dtype].name);
        sd_json_set_list(about, "shape", tensor->shape, tensor->rank);
        sd_json_set_list(about, "stride", tensor->stride, tensor->rank);
        sd_json_set_int(about, "offset", tensor->offset);
        sd_json_take_text(about, "view", tensor->absent ? sd_strdup("None") : sd_view_text(tensor));
        if (tensor->absent) cJSON_AddFalseToObject(about, "present");
        if (sd_is_output(op, o)) cJSON_AddTrueToObject(about, "output");
        if (c->operand[o].alias)
            sd_json_set_text(about, "shared_with", op->operand[sd_case_home(c, o)].name);
    }
    return json;
}

static void set_index(cJSON *json, const sd_tensor *tensor, int64_t element) {
    int64_t coordinates[SD_MAX_RANK];
    sd_tensor_coordinates(tensor, element, coordinates);
    sd_json_set_list(json, "index", coordinates, tensor->rank);
}

static void set_cell(cJSON *json, const sd_call *call, int region, const sd_cell *cell,
                     bool with_got) {
    const sd_dtype dtype = region < SD_FIRST_SCRATCH ? call->tensor[region].dtype : SD_U8;
    sd_json_set_int(json, "position", cell->position);
    if (cell->element != SD_NOT_IN_VIEW) set_index(json, &call->tensor[region], cell->element);
    sd_json_set_text(json, "want", sd_value_text(dtype, sd_decode(dtype, cell->want)).text);
    if (with_got)
        sd_json_set_text(json, "got", sd_value_text(dtype, sd_decode(dtype, cell->got)).text);
    if (cell->is_bad) sd_json_set_text(json, "kind", cell_kinds[cell->symptom]);
}

static void add_mismatches(cJSON *list, const sd_target *target, const sd_call *call,
                           const sd_detail *detail) {
    for (const sd_mismatch *m = detail->mismatch; m < detail->mismatch + detail->mismatch_count;
         m++) {
        cJSON *json = sd_json_append_object(list);
        sd_json_set_text(json, "operand", sd_region_name(target, m->region));
        set_cell(json, call, m->region, &m->cell, true);
        if (m->cell.element == SD_NOT_IN_VIEW) sd_json_set_list(json, "index", NULL, 0);
        if (m->bound > 0)
            sd_json_set_text(json, "bound", sd_value_text(SD_BF16, (sd_value){.f = m->bound}).text);
    }
}

static void add_cells(cJSON *finding, const sd_target *target, const sd_call *call,
                      const sd_detail *detail) {
    cJSON *values = cJSON_AddObjectToObject(finding, "values"),
          *buffers = cJSON_AddObjectToObject(finding, "buffers");
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        if (call->tensor[o].absent) continue;
        cJSON *list = cJSON_AddArrayToObject(values, sd_region_name(target, o));
        for (int i = 0; i < detail->values[o].count; i++)
            set_cell(sd_json_append_object(list), call, o,
                     &detail->cell[detail->values[o].first + i], sd_is_output(call->op, o));
    }
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        const sd_picture *picture = &detail->picture[r];
        if (!picture->is_drawn) continue;
        cJSON *json = cJSON_AddObjectToObject(buffers, sd_region_name(target, r)),
              *list = cJSON_AddArrayToObject(json, "cells");
        sd_json_set_int(json, "length", picture->length);
        if (picture->is_cut) cJSON_AddTrueToObject(json, "cut");
        for (int i = 0; i < picture->cells.count; i++)
            set_cell(sd_json_append_object(list), call, r, &detail->cell[picture->cells.first + i],
                     true);
    }
}

void sd_add_explanation_text(sd_text *text, const sd_op *op, const sd_explanation *explanation) {
    sd_text_add(text, "%s is %s %s", op->operand[explanation->operand].name,
                sd_is_output(op, explanation->operand) ? "written" : "read",
                sd_rule_text(explanation->rule));
}

static void add_rule(cJSON *finding, const sd_call *call, const sd_explanation *explanation) {
    cJSON *json = cJSON_AddObjectToObject(finding, "rule");
    sd_text text = {0};
    sd_add_explanation_text(&text, call->op, explanation);
    sd_json_set_text(json, "operand", call->op->operand[explanation->operand].name);
    sd_json_take_text(json, "text", sd_text_take(&text));
    set_index(json, &call->tensor[explanation->operand], explanation->element);
    sd_json_set_int(json, "should", explanation->should);
    sd_json_set_int(json, "went", explanation->went);
}

void sd_add_detail(cJSON *finding, const sd_target *target, const sd_case *c,
                   const sd_detail *detail) {
    cJSON *mismatches = cJSON_AddArrayToObject(finding, "mismatches");
    if (!detail) return;
    sd_call call;
    sd_case_shapes(c, &call);
    add_mismatches(mismatches, target, &call, detail);
    cJSON *counts = cJSON_AddObjectToObject(finding, "counts");
    for (int kind = 0; kind < SD_CELL_SYMPTOMS; kind++)
        if (detail->counts[kind]) sd_json_set_int(counts, cell_kinds[kind], detail->counts[kind]);
    if (detail->has_cells) add_cells(finding, target, &call, detail);
    if (detail->explanation.rule) add_rule(finding, &call, &detail->explanation);
}
