/* Most changes to the bytes of JSON only break its syntax. This changes one value instead. */
#include "harness/bench/fuzz/fuzz.h"
#include "ops/base/hash.h"

#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

typedef struct place {
    cJSON *parent, *item;
} place;

/* Every value is equally likely. */
static void pick(cJSON *parent, sd_rng *rng, int *seen, place *chosen) {
    for (cJSON *item = parent->child; item; item = item->next) {
        if (sd_below(rng, ++*seen) == 0) *chosen = (place){parent, item};
        pick(item, rng, seen, chosen);
    }
}

static cJSON *changed_text(const char *text) {
    char changed[1024];
    sd_copy_text(changed, sizeof changed, text);
    changed[LLVMFuzzerMutate((uint8_t *)changed, strlen(changed), sizeof changed - 1)] = '\0';
    return cJSON_CreateString(changed);
}

static cJSON *new_value(const cJSON *old, const cJSON *other, sd_rng *rng) {
    static const char *const odd[] = {"0",     "-1",    "0.5",   "2147483648", "1099511627776",
                                      "4e18",  "-4e18", "1e999", "null",       "true",
                                      "false", "\"\"",  "[]",    "{}",         "[[]]",
                                      "[0]",   "2",     "65536"};
    const int way = sd_below(rng, 4);
    if (way == 0) return cJSON_Duplicate(other, true);
    if (way > 1 && cJSON_IsString(old)) return changed_text(old->valuestring);
    return cJSON_CreateRaw(SD_PICK(rng, odd));
}

static void change(place at, const cJSON *other, sd_rng *rng) {
    const int way = sd_below(rng, 8);
    if (way == 0)
        cJSON_Delete(cJSON_DetachItemViaPointer(at.parent, at.item));
    else if (way == 1 && cJSON_IsArray(at.parent))
        cJSON_AddItemToArray(at.parent, cJSON_Duplicate(at.item, true));
    else if (way == 1 && other->string && !sd_json_get(at.parent, other->string))
        sd_json_set(at.parent, other->string, cJSON_Duplicate(other, true));
    else if (at.item->string)
        sd_json_set(at.parent, at.item->string, new_value(at.item, other, rng));
    else
        cJSON_ReplaceItemViaPointer(at.parent, at.item, new_value(at.item, other, rng));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    sd_rng rng = {seed};
    cJSON *json = sd_below(&rng, 5) ? cJSON_ParseWithLength((const char *)bytes, size) : NULL;
    place places[2] = {{0}};
    for (int i = 0; i < 2 && json; i++) pick(json, &rng, &(int){0}, &places[i]);
    char *text = NULL;
    if (places[0].item && places[1].item) {
        change(places[0], places[1].item, &rng);
        text = cJSON_PrintUnformatted(json);
    }
    if (text && strlen(text) < room)
        size = (size_t)(stpcpy((char *)bytes, text) - (char *)bytes);
    else
        size = LLVMFuzzerMutate(bytes, size, room);
    free(text);
    cJSON_Delete(json);
    return size;
}
