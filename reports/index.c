#include "reports/index.h"

#include "ops/base/hash.h"

#include <stdbool.h>
#include <stdlib.h>

const char *const sd_by_id[] = {"id", NULL};

sd_index sd_index_for(const cJSON *list, const char *const *keys) {
    const size_t slots = 2 * (size_t)cJSON_GetArraySize(list) + 1;
    return (sd_index){keys, sd_alloc(slots, sizeof(cJSON *)), slots, (uint64_t)(sd_now() * 1e9)};
}

sd_index sd_index_of(const cJSON *list, const char *const *keys) {
    const sd_index index = sd_index_for(list, keys);
    for (cJSON *item = list ? list->child : NULL; item; item = item->next) {
        cJSON **slot = sd_index_slot(&index, item);
        if (!*slot) *slot = item;
    }
    return index;
}

static bool agree(const char *const *keys, const cJSON *a, const cJSON *b) {
    if (!keys) return strcmp(a->string, b->string) == 0;
    for (; *keys; keys++)
        if (strcmp(sd_json_text(a, *keys, ""), sd_json_text(b, *keys, "")) != 0 ||
            sd_json_int(a, *keys) != sd_json_int(b, *keys))
            return false;
    return true;
}

cJSON **sd_index_slot(const sd_index *index, const cJSON *like) {
    uint64_t hash = index->keys ? index->seed : sd_hash_text(index->seed, like->string);
    for (const char *const *key = index->keys; key && *key; key++)
        hash = sd_hash_text(hash + (uint64_t)sd_json_int(like, *key), sd_json_text(like, *key, ""));
    size_t at = hash % index->slots;
    while (index->slot[at] && !agree(index->keys, index->slot[at], like))
        at = (at + 1) % index->slots;
    return &index->slot[at];
}

void sd_index_free(sd_index *index) {
    free(index->slot);
}
