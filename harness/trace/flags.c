#include "harness/trace/flags.h"

#include <stdlib.h>

enum { WORD = 16 /* bytes: no flag that is written in one piece straddles two */ };

int sd_data_accessed(const sd_block_order *order, const sd_access *access) {
    const sd_traced_call *call = order->call;
    const sd_kernel_code *code = call->log.launch[access->launch].code;
    if (access->is_shared || access->kind > SD_ACCESS_ATOMIC) return SD_NO_OPERAND;
    for (int o = 0; o < call->operand_count; o++) {
        const sd_traced_operand *operand = &call->operand[o];
        if (sd_addresses_hold(operand->span, access->address) ||
            (order->returned & SD_BIT(o) && sd_addresses_hold(operand->returned, access->address)))
            return operand->is_integer && code && code->has_fence ? SD_NO_OPERAND : o;
    }
    return SD_NO_OPERAND;
}

/* Atomics on integers, such as tickets, need no fence to be signals. */
static bool may_signal(const sd_block_order *order, const sd_access *access) {
    const int o = sd_data_accessed(order, access);
    if (o != SD_NO_OPERAND)
        return access->kind == SD_ACCESS_ATOMIC && order->call->operand[o].is_integer;
    return !access->is_shared && access->kind <= SD_ACCESS_ATOMIC;
}

static int compare_words(const void *a, const void *b, void *log) {
    const uint64_t left = ((const sd_access *)log)[*(const int32_t *)a].address / WORD,
                   right = ((const sd_access *)log)[*(const int32_t *)b].address / WORD;
    return (left > right) - (left < right);
}

/* For each access in the log, whether it is to a flag. The caller frees it. */
static bool *find_flags(const sd_block_order *order) {
    const sd_access *log = order->call->log.item;
    bool *is_flag = sd_alloc((size_t)order->call->log.count, sizeof *is_flag);
    int32_t *at = sd_alloc((size_t)order->part.count, sizeof *at);
    int count = 0;
    for (int i = 0; i < order->part.count; i++)
        if (may_signal(order, &log[order->part.at[i]])) at[count++] = order->part.at[i];
    qsort_r(at, (size_t)count, sizeof *at, compare_words, (void *)log);
    for (int first = 0, end; first < count; first = end) {
        bool is_read = false, is_written = false, has_several_blocks = false;
        for (end = first; end < count && !compare_words(&at[first], &at[end], (void *)log); end++) {
            is_read |= log[at[end]].kind != SD_ACCESS_WRITE;
            is_written |= log[at[end]].kind != SD_ACCESS_READ;
            has_several_blocks |= log[at[end]].block != log[at[first]].block;
        }
        for (int i = first; i < end; i++)
            is_flag[at[i]] = is_read && is_written && has_several_blocks;
    }
    free(at);
    return is_flag;
}

static void find_signals(sd_block_order *order) {
    const sd_access_log *log = &order->call->log;
    bool *is_flag = find_flags(order);
    const sd_launch_part part = {order->part.count,
                                 sd_alloc((size_t)order->part.count, sizeof(int32_t))};
    memcpy(part.at, order->part.at, (size_t)part.count * sizeof *part.at);
    sd_sort_by_block(log, part);
    order->next_release = sd_alloc((size_t)log->count, sizeof *order->next_release);
    order->has_acquired = sd_alloc((size_t)log->count, sizeof *order->has_acquired);
    bool has_acquired = false;
    for (int i = 0; i < part.count; i++) {
        const sd_access *access = &log->item[part.at[i]];
        if (i > 0 && access->block != log->item[part.at[i - 1]].block) has_acquired = false;
        order->has_acquired[part.at[i]] = has_acquired;
        has_acquired |= access->kind == SD_ACCESS_SIGNAL ||
                        (is_flag[part.at[i]] && access->kind != SD_ACCESS_WRITE);
    }
    int32_t release = INT32_MAX;
    for (int i = part.count - 1; i >= 0; i--) {
        const sd_access *access = &log->item[part.at[i]];
        if (i + 1 < part.count && access->block != log->item[part.at[i + 1]].block)
            release = INT32_MAX;
        order->next_release[part.at[i]] = release;
        if (access->kind == SD_ACCESS_SIGNAL ||
            (is_flag[part.at[i]] && access->kind != SD_ACCESS_READ))
            release = part.at[i];
    }
    free(part.at);
    free(is_flag);
}

/* A read is logged before it is made, and so may see a flag whose setting is logged after it. Only
 * the release need come between the two. */
bool sd_blocks_are_concurrent(void *context, int32_t earlier, int32_t later) {
    sd_block_order *order = context;
    if (!order->next_release) find_signals(order);
    return order->next_release[earlier] > later || !order->has_acquired[later];
}

void sd_block_order_free(sd_block_order *order) {
    free(order->next_release);
    free(order->has_acquired);
}
