/* Holds each global access to the bytes of its operand. */
#include "harness/trace/trace.h"

#include <stdlib.h>

int sd_operand_accessed(const sd_traced_call *call, const sd_access *access) {
    if (access->is_shared || access->kind > SD_ACCESS_ATOMIC) return SD_NO_OPERAND;
    for (int o = 0; o < call->operand_count; o++)
        if (sd_addresses_hold(call->operand[o].territory, access->address)) return o;
    return SD_NO_OPERAND;
}

static int64_t position_at(const sd_traced_operand *operand, uint64_t address) {
    return (int64_t)(address - operand->buffer) >> __builtin_ctz((unsigned)operand->itemsize);
}

static int compare_positions(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool is_element(const sd_traced_operand *operand, uint64_t address) {
    const int64_t position = position_at(operand, address);
    return sd_addresses_hold(operand->span, address) &&
           (!operand->positions ||
            bsearch(&position, operand->positions, (size_t)operand->position_count, sizeof position,
                    compare_positions));
}

static sd_stray stray_at(const sd_traced_call *call, int o, const sd_access *access,
                         uint64_t address) {
    const sd_addresses span = call->operand[o].span;
    return (sd_stray){access, o, position_at(&call->operand[o], address),
                      address < span.low     ? (int64_t)(address - span.low)
                      : address >= span.high ? (int64_t)(address - span.high) + 1
                                             : 0};
}

sd_stray sd_stray_of(const sd_traced_call *call, const sd_access *access) {
    const int o = sd_operand_accessed(call, access);
    sd_stray stray = {0};
    if (o == SD_NO_OPERAND) return stray;
    const sd_traced_operand *operand = &call->operand[o];
    for (int at = 0; at < access->bytes; at += operand->itemsize) {
        const uint64_t address = access->address + (uint64_t)at;
        const bool is_inside = is_element(operand, address);
        if (is_inside && access->kind != SD_ACCESS_WRITE) return (sd_stray){0};
        if (!is_inside && !stray.access) stray = stray_at(call, o, access, address);
    }
    return stray;
}

static sd_stray read_beyond(const sd_traced_call *call, const sd_access *access) {
    const int o = sd_operand_accessed(call, access);
    if (o == SD_NO_OPERAND) return (sd_stray){0};
    const sd_addresses span = call->operand[o].span;
    const uint64_t low = span.low & -(uint64_t)SD_VECTOR_BYTES,
                   high = (span.high + SD_VECTOR_BYTES - 1) & -(uint64_t)SD_VECTOR_BYTES;
    if (access->address < low) return stray_at(call, o, access, access->address);
    if (access->address + access->bytes <= high) return (sd_stray){0};
    return stray_at(call, o, access, SD_MAX(access->address, high));
}

/* The log's own order differs from run to run. */
static bool comes_before(const sd_stray *a, const sd_stray *b) {
    const int64_t keys[][2] = {
        {a->access->kind != SD_ACCESS_WRITE, b->access->kind != SD_ACCESS_WRITE},
        {a->operand, b->operand},
        {llabs(a->distance), llabs(b->distance)},
        {a->position, b->position},
        {a->access->launch, b->access->launch},
        {a->access->pc, b->access->pc}};
    for (int i = 0; i < SD_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1]) return keys[i][0] < keys[i][1];
    return false;
}

sd_stray sd_find_stray(const sd_traced_call *call) {
    sd_stray first = {0};
    for (int64_t i = 0; i < call->log.count; i++) {
        const sd_access *access = &call->log.item[i];
        const sd_stray stray =
            (access->kind == SD_ACCESS_WRITE ? sd_stray_of : read_beyond)(call, access);
        if (stray.access && (!first.access || comes_before(&stray, &first))) first = stray;
    }
    return first;
}
