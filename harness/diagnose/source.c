#include "harness/diagnose/source.h"

#include <stdlib.h>

static const sd_culprit *if_found(const sd_culprit *culprit) {
    return culprit->deed[0] ? culprit : NULL;
}

static const sd_culprit *first_amiss(const sd_detail *detail) {
    for (int o = 0; o < SD_MAX_OPERANDS; o++)
        if (detail->culprit[o].is_amiss) return &detail->culprit[o];
    return NULL;
}

/* The symptom itself is an access. */
static const sd_culprit *of_symptom(const sd_verdict *verdict, const sd_detail *detail) {
    if (verdict->only_watch_fails) return if_found(&detail->watched);
    const bool is_damage =
        verdict->symptom == SD_STRAY_WRITE || verdict->symptom == SD_INPUT_CHANGED;
    return is_damage && verdict->operand != SD_NO_OPERAND &&
                   detail->culprit[verdict->operand].is_amiss
               ? &detail->culprit[verdict->operand]
               : NULL;
}

const sd_culprit *sd_culprit_of_failure(const sd_verdict *verdict, const sd_detail *detail) {
    if (!detail || verdict->outcome != SD_FAIL) return NULL;
    if (detail->explanation.rule) return if_found(&detail->culprit[detail->explanation.operand]);
    const sd_culprit *culprit = of_symptom(verdict, detail);
    return culprit ? culprit : if_found(&detail->race);
}

const sd_culprit *sd_culprit_of_fault(const sd_fault *fault) {
    const sd_detail *detail = fault->detail;
    const sd_cause cause = fault->cause;
    if (!detail) return NULL;
    const sd_culprit *culprit = of_symptom(&fault->verdict, detail);
    if (fault->verdict.only_watch_fails) return culprit;
    if ((cause == SD_CAUSE_RACE || cause == SD_CAUSE_ALIASING) && if_found(&detail->race))
        return &detail->race;
    const bool is_in_operand =
        sd_causes[cause]->is_about_addressing || cause == SD_CAUSE_STALE_MEMORY;
    if (is_in_operand && fault->operand != SD_NO_OPERAND &&
        if_found(&detail->culprit[fault->operand]))
        return &detail->culprit[fault->operand];
    return culprit || !(is_in_operand || cause == SD_CAUSE_SIZE) ? culprit : first_amiss(detail);
}

static cJSON *add_line(cJSON *parent, const char *key, const sd_source_line *source) {
    cJSON *json = cJSON_AddObjectToObject(parent, key);
    sd_json_set_text(json, "file", source->file);
    sd_json_set_int(json, "line", source->line);
    if (source->text[0]) sd_json_set_text(json, "text", source->text);
    return json;
}

/* "reads x[0, 1] from position 1; it is at position 2" */
static char *rule_deed(const cJSON *rule, bool is_read) {
    int64_t index[SD_MAX_RANK];
    int rank = 0;
    sd_text text = {0};
    SD_JSON_EACH(coordinate, sd_json_get(rule, "index")) index[rank++] = sd_json_as_int(coordinate);
    sd_text_add(&text, "%s %s", is_read ? "reads" : "writes", sd_json_text(rule, "operand", ""));
    sd_text_add_list(&text, index, rank);
    sd_text_add(&text, " %s position %s; it %s at position %s", is_read ? "from" : "to",
                sd_grouped(sd_json_int(rule, "went")).text, is_read ? "is" : "belongs",
                sd_grouped(sd_json_int(rule, "should")).text);
    return sd_text_take(&text);
}

void sd_add_source(cJSON *finding, const sd_culprit *culprit) {
    if (!culprit || !culprit->source.line) return;
    const cJSON *rule = sd_json_get(finding, "rule");
    cJSON *json = add_line(finding, "source", &culprit->source);
    sd_json_take_text(json, "does",
                      rule && culprit->follows_rule ? rule_deed(rule, culprit->is_read)
                                                    : sd_strdup(culprit->deed));
    if (rule && culprit->follows_rule) cJSON_AddTrueToObject(json, "follows_rule");
    const sd_source_line *other = &culprit->other;
    if (other->line &&
        (other->line != culprit->source.line || strcmp(other->file, culprit->source.file) != 0))
        add_line(json, "other", other);
}
