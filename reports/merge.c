#include "reports/merge.h"

#include <stdlib.h>

static sd_status check_equal(const cJSON *a, const cJSON *b, const char *key, const char *what,
                             sd_error *err) {
    const cJSON *one = sd_json_get(a, key), *other = sd_json_get(b, key);
    if (sd_json_equal(one, other)) return SD_OK;
    char *first = cJSON_PrintUnformatted(one), *second = cJSON_PrintUnformatted(other);
    sd_error_set(err, "they differ in %s (%.200s and %.200s)", what, first ? first : "none",
                 second ? second : "none");
    free(second);
    free(first);
    return SD_BAD_INPUT;
}

sd_status sd_report_check_same_run(const cJSON *report, const cJSON *other, sd_error *err) {
    static const char *const keys[] = {"version", "seed", "preset"};
    const cJSON *a = sd_json_get(report, "run"), *b = sd_json_get(other, "run");
    for (int i = 0; i < SD_COUNT(keys); i++) SD_TRY(check_equal(a, b, keys[i], keys[i], err));
    SD_TRY(check_equal(sd_report_shards(report), sd_report_shards(other), "count",
                       "the number of shards", err));
    const cJSON *plans[] = {sd_json_get(a, "plan"), sd_json_get(b, "plan")};
    for (int side = 0; side < 2; side++)
        for (const cJSON *item = sd_json_members(plans[side]); item; item = item->next)
            SD_TRY(check_equal(plans[0], plans[1], item->string, item->string, err));
    return SD_OK;
}

typedef struct merger {
    cJSON *report;
    const char *first_path;
    const char **source; /* for each shard, the file that held it */
    double seconds;      /* of the slowest */
    bool finished, is_union;
} merger;

static sd_status claim_shards(merger *m, const cJSON *part, const char *path, sd_error *err) {
    bool *held = sd_report_held_shards(part);
    sd_status status = SD_OK;
    for (int i = 1; i <= sd_report_shard_count(part) && status == SD_OK; i++) {
        if (held[i] && m->source[i])
            status = sd_fail(err, SD_BAD_INPUT, "shard %d of %d is repeated: it is in %s and in %s",
                             i, sd_report_shard_count(part), m->source[i], path);
        if (held[i]) m->source[i] = path;
    }
    free(held);
    return status;
}

static void append_run_list(cJSON *run, const cJSON *other, const char *key) {
    if (!cJSON_IsArray(sd_json_get(run, key))) sd_json_set(run, key, cJSON_CreateArray());
    SD_JSON_EACH(item, sd_json_get(other, key))
        cJSON_AddItemToArray(sd_json_get(run, key), cJSON_Duplicate(item, true));
}

static void add_descriptions(cJSON *run, const cJSON *more) {
    for (const cJSON *item = sd_json_members(more); item; item = item->next) {
        if (!cJSON_IsObject(sd_json_get(run, "descriptions")))
            sd_json_set(run, "descriptions", cJSON_CreateObject());
        cJSON_AddItemToObject(sd_json_get(run, "descriptions"), item->string,
                              cJSON_Duplicate(item, true));
    }
}

static sd_status add_part(merger *m, const cJSON *part, const char *path, sd_error *err) {
    const cJSON *run = sd_json_get(part, "run"),
                *seconds = sd_json_get(sd_json_get(part, "summary"), "seconds");
    if (!m->report) {
        m->report = cJSON_Duplicate(part, true);
        m->source = sd_alloc((size_t)sd_report_shard_count(part) + 1, sizeof *m->source);
    } else if (m->is_union || sd_report_check_same_run(m->report, part, err) == SD_OK) {
        sd_report_append(m->report, part);
    } else {
        return sd_fail_at(err, SD_BAD_INPUT, "%s and %s are from different runs", m->first_path,
                          path);
    }
    append_run_list(sd_json_get(m->report, "run"), run, "devices");
    append_run_list(sd_json_get(m->report, "run"), run, "targets");
    add_descriptions(sd_json_get(m->report, "run"), sd_json_get(run, "descriptions"));
    if (seconds)
        m->seconds = m->is_union ? m->seconds + seconds->valuedouble
                                 : SD_MAX(m->seconds, seconds->valuedouble);
    m->finished &= cJSON_IsTrue(sd_json_get(run, "complete")) ||
                   cJSON_IsTrue(sd_json_get(sd_report_shards(part), "finished"));
    if (!m->is_union) return claim_shards(m, part, path, err);
    m->source[1] = path;
    if (!sd_report_shards(part) || (sd_report_shard_count(part) == 1 && sd_report_is_whole(part)))
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s: --union joins runs that had no shards", path);
}

static void finish(const merger *m) {
    const int count = sd_report_shard_count(m->report);
    cJSON *run = sd_json_get(m->report, "run"), *shards = cJSON_CreateObject();
    sd_json_set_int(shards, "count", count);
    cJSON *held = cJSON_AddArrayToObject(shards, "held");
    for (int i = 1; i <= count; i++)
        if (m->source[i]) cJSON_AddItemToArray(held, cJSON_CreateNumber(i));
    cJSON_AddBoolToObject(shards, "finished", m->finished);
    sd_json_set(run, "shards", shards);
    sd_json_set(run, "complete", cJSON_CreateBool(m->finished && sd_report_is_whole(m->report)));
    cJSON_DeleteItemFromObjectCaseSensitive(m->report, "jobs"); /* a journal's */
    if (m->is_union) cJSON_DeleteItemFromObjectCaseSensitive(run, "shards");
    sd_report_fold(m->report);
    sd_report_total(m->report, m->seconds);
}

sd_status sd_reports_merge(char *const *paths, int count, bool is_union, cJSON **merged,
                           sd_error *err) {
    merger m = {.first_path = paths[0], .finished = true, .is_union = is_union};
    sd_status status = SD_OK;
    for (int i = 0; i < count && status == SD_OK; i++) {
        cJSON *part = NULL;
        status = sd_report_load(paths[i], &part, err);
        if (status == SD_OK) status = add_part(&m, part, paths[i], err);
        cJSON_Delete(part);
    }
    if (status == SD_OK && m.report)
        finish(&m);
    else
        cJSON_Delete(m.report);
    *merged = status == SD_OK ? m.report : NULL;
    free(m.source);
    return status;
}
