#include "reports/shards.h"

#include <stdlib.h>

enum { MOST_NAMED = 32 };

const cJSON *sd_report_shards(const cJSON *report) {
    return sd_json_get(sd_json_get(report, "run"), "shards");
}

int sd_report_shard_count(const cJSON *report) {
    return (int)SD_MIN(SD_MAX(sd_json_int(sd_report_shards(report), "count"), 1), SD_MOST_SHARDS);
}

bool *sd_report_held_shards(const cJSON *report) {
    const int count = sd_report_shard_count(report);
    bool *held = sd_alloc((size_t)count + 1, sizeof *held);
    held[1] = !sd_report_shards(report);
    SD_JSON_EACH(item, sd_json_get(sd_report_shards(report), "held"))
        if (sd_json_as_int(item) >= 1 && sd_json_as_int(item) <= count)
            held[sd_json_as_int(item)] = true;
    return held;
}

char *sd_report_shards_text(const cJSON *report, bool held) {
    bool *has = sd_report_held_shards(report);
    sd_text list = {0};
    int found = 0;
    for (int i = 1; i <= sd_report_shard_count(report); i++)
        if (has[i] == held && found++ < MOST_NAMED)
            sd_text_add(&list, "%s%d", found > 1 ? ", " : "", i);
    if (found > MOST_NAMED) sd_text_add(&list, " and %d more", found - MOST_NAMED);
    char *text = found ? sd_format("shard%s %s of %d", found > 1 ? "s" : "", list.chars,
                                   sd_report_shard_count(report))
                       : NULL;
    free(list.chars);
    free(has);
    return text;
}

bool sd_report_is_whole(const cJSON *report) {
    char *missing = sd_report_shards_text(report, false);
    const bool whole = !missing;
    free(missing);
    return whole;
}
