#include "harness/trace/shadow.h"

#include <stdlib.h>

sd_launch_part *sd_split_by_launch(const sd_access_log *log) {
    sd_launch_part *parts = sd_alloc((size_t)log->launch_count + 1, sizeof *parts);
    parts[0].at = sd_resize(NULL, (size_t)log->count + 1, sizeof(int32_t));
    for (int64_t i = 0; i < log->count; i++) parts[log->item[i].launch].count++;
    for (int l = 0; l < log->launch_count; l++) {
        parts[l + 1].at = parts[l].at + parts[l].count;
        parts[l].count = 0;
    }
    for (int32_t i = 0; i < log->count; i++) {
        sd_launch_part *part = &parts[log->item[i].launch];
        part->at[part->count++] = i;
    }
    return parts;
}

void sd_launch_parts_free(sd_launch_part *parts) {
    free(parts[0].at);
    free(parts);
}

/* A radix sort, since every access of a kernel with shared memory comes this way. */
void sd_sort_by_block(const sd_access_log *log, sd_launch_part part) {
    int32_t *sorted = sd_resize(NULL, (size_t)part.count + 1, sizeof *sorted);
    uint32_t used = 0;
    for (int i = 0; i < part.count; i++) used |= log->item[part.at[i]].block;
    for (int shift = 0; shift < 32 && used >> shift; shift += 8) {
        int start[257] = {0};
        for (int i = 0; i < part.count; i++)
            start[(log->item[part.at[i]].block >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++) start[digit + 1] += start[digit];
        for (int i = 0; i < part.count; i++)
            sorted[start[log->item[part.at[i]].block >> shift & 255]++] = part.at[i];
        memcpy(part.at, sorted, (size_t)part.count * sizeof *sorted);
    }
    free(sorted);
}

int sd_end_of_block(const sd_access *log, sd_launch_part part, int first) {
    int end = first;
    while (end < part.count && log[part.at[end]].block == log[part.at[first]].block) end++;
    return end;
}

uint32_t sd_agent_of(const sd_shadow *shadow, const sd_access *access) {
    return shadow->threads_of_agent ? (uint32_t)(access->thread / shadow->threads_of_agent)
                                    : access->block;
}

/* `earlier` is as in a cell. */
static bool is_of_another(const sd_shadow *shadow, int32_t earlier, int32_t at) {
    return earlier &&
           sd_agent_of(shadow, &shadow->log[earlier - 1]) != sd_agent_of(shadow, &shadow->log[at]);
}

static bool clashes(const sd_shadow *shadow, int32_t earlier, int32_t at) {
    return is_of_another(shadow, earlier, at) &&
           shadow->are_concurrent(shadow->context, earlier - 1, at);
}

static bool found(const sd_shadow *shadow, int32_t write, int32_t other, sd_race *race) {
    race->write = &shadow->log[write];
    race->other = &shadow->log[other];
    return true;
}

/* An atomic races with no read: a compare-and-swap loop starts with a plain one. */
static bool visit_read(const sd_shadow *shadow, sd_shadow_cell *cell, int32_t at, sd_race *race) {
    const bool is_atomic = shadow->log[at].kind == SD_ACCESS_ATOMIC;
    if (cell->rival) return found(shadow, cell->write - 1, cell->rival - 1, race);
    if ((is_atomic || !cell->is_agreed) && clashes(shadow, cell->write, at))
        return found(shadow, cell->write - 1, at, race);
    if (is_of_another(shadow, cell->read[0], at)) cell->read[1] = cell->read[0];
    cell->read[0] = at + 1;
    cell->has_changed |= is_atomic;
    return false;
}

static const char *value_at(const sd_access *access, uint64_t address) {
    return (const char *)access->value + (address - access->address);
}

static bool visit_write(const sd_shadow *shadow, sd_shadow_cell *cell, uint64_t address, int32_t at,
                        sd_race *race) {
    const sd_access *access = &shadow->log[at];
    const bool has_rival = clashes(shadow, cell->write, at);
    if (cell->write && !cell->has_changed && !cell->rival) {
        const sd_access *last = &shadow->log[cell->write - 1];
        /* Copies whose values are not logged get the benefit of the doubt. */
        const bool is_same = access->has_value && last->has_value
                                 ? !memcmp(value_at(access, address), value_at(last, address),
                                           (size_t)shadow->granule)
                                 : has_rival;
        cell->is_agreed |= is_same && has_rival;
        if (is_same) return false;
    }
    for (int i = 0; i < SD_COUNT(cell->read); i++)
        if (clashes(shadow, cell->read[i], at)) return found(shadow, at, cell->read[i] - 1, race);
    const int32_t rival = has_rival && !shadow->admits_any_winner ? cell->write : 0;
    if (rival && shadow->is_result) return found(shadow, at, rival - 1, race);
    *cell = (sd_shadow_cell){at + 1, rival, {cell->read[0], cell->read[1]}};
    return false;
}

bool sd_shadow_visit(const sd_shadow *shadow, int32_t at, sd_race *race) {
    const sd_access *access = &shadow->log[at];
    const uint64_t granule = (uint64_t)shadow->granule;
    sd_shadow_cell *cell = shadow->cell + (access->address - shadow->low) / granule;
    for (uint64_t done = 0; done < access->bytes; done += granule, cell++)
        if (access->kind == SD_ACCESS_WRITE
                ? visit_write(shadow, cell, access->address + done, at, race)
                : visit_read(shadow, cell, at, race))
            return true;
    return false;
}
