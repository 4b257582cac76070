/* What is made of a log of accesses. */
#include "harness/trace/trace.h"

#include <criterion/criterion.h>

/* Two operands of eight f32 each; SCRATCH is neither's. */
enum { X = 0x10000, OUT = 0x20000, SCRATCH = 0x30000, SHARED = 0x400, MOST = 2048 };

static sd_access item[MOST];
static sd_kernel_code code;
static sd_traced_launch launches[] = {{&code, .threads = 64}, {&code, .threads = 64}};
static sd_traced_call call = {
    {item, 0, launches, 2},
    2,
    {{"x", X, {X, X + 32}, {X - 4096, X + 4096}, .itemsize = 4},
     {"out", OUT, {OUT, OUT + 32}, {OUT - 4096, OUT + 4096}, .itemsize = 4, true}}};

static sd_access *add(int kind, uint32_t block, uint64_t address, uint64_t value) {
    cr_assert_lt(call.log.count, MOST);
    item[call.log.count] = (sd_access){address,
                                       {value},
                                       .block = block,
                                       .kind = (uint8_t)kind,
                                       4,
                                       .has_value = kind == SD_ACCESS_WRITE};
    return &item[call.log.count++];
}

#define READ(block, address) add(SD_ACCESS_READ, block, address, 0)
#define WRITE(block, address, value) add(SD_ACCESS_WRITE, block, address, value)
#define ATOMIC(block, address) add(SD_ACCESS_ATOMIC, block, address, 0)

static sd_access *by(int thread, sd_access *access) {
    access->thread = (uint16_t)thread;
    access->is_shared = true;
    return access;
}

static void barrier(uint32_t block, int warp, uint32_t lanes) {
    sd_access *access = add(SD_ACCESS_BARRIER, block, 0, 0);
    access->thread = (uint16_t)(32 * warp);
    access->lanes = lanes;
}

static void forget(void) {
    call.log.count = 0;
}

static bool blocks_race(void) {
    const bool race = sd_find_race_of_blocks(&call).write;
    forget();
    return race;
}

static bool threads_race(void) {
    const bool race = sd_find_race_of_threads(&call).write;
    forget();
    return race;
}

Test(trace, a_read_strays_only_beyond_the_aligned_bytes_that_hold_the_ends) {
    call.operand[0].span = (sd_addresses){X + 8, X + 20};
    READ(0, X)->bytes = 16;
    READ(0, X + 28);
    READ(0, SCRATCH);
    cr_expect_null(sd_find_stray(&call).access);
    READ(0, X + 64);
    const sd_access *nearest = READ(0, X + 32);
    sd_stray stray = sd_find_stray(&call);
    cr_expect(stray.access == nearest && stray.operand == 0 && stray.position == 8);
    cr_expect_eq(stray.distance, 13);
    forget();
    READ(0, X - 4);
    stray = sd_find_stray(&call);
    cr_expect(stray.distance == -12 && stray.position == -1);
}

Test(trace, a_gap_may_be_read_or_share_an_atomic_s_word_but_not_be_written) {
    static const int64_t positions[] = {0, 1, 4, 7};
    call.operand[1].positions = positions;
    call.operand[1].position_count = SD_COUNT(positions);
    READ(0, OUT + 8);
    ATOMIC(0, OUT + 16)->bytes = 8;
    WRITE(0, OUT, 1)->bytes = 8;
    cr_expect_null(sd_find_stray(&call).access);
    READ(0, X + 64);
    WRITE(0, OUT + 16, 1)->bytes = 8;
    const sd_stray stray = sd_find_stray(&call);
    cr_expect(stray.operand == 1 && stray.position == 5 && stray.distance == 0);
}

Test(trace, a_write_has_no_allowance_at_the_ends) {
    call.operand[1].span.high = OUT + 20;
    WRITE(0, OUT + 16, 1)->bytes = 16;
    cr_expect_eq(sd_find_stray(&call).distance, 1);
}

Test(trace, blocks_race_where_one_writes_what_another_touches) {
    WRITE(0, OUT, 1), WRITE(1, OUT, 2);
    cr_expect(blocks_race());
    READ(1, OUT), READ(0, OUT), READ(0, OUT), WRITE(0, OUT, 1);
    cr_expect(blocks_race());
    WRITE(0, OUT, 0), ATOMIC(0, OUT), ATOMIC(300, OUT);
    cr_expect(blocks_race());
    WRITE(0, OUT, 0), ATOMIC(0, OUT), WRITE(1, OUT, 0);
    cr_expect(blocks_race());
    WRITE(0, OUT, 1)->bytes = 16;
    READ(1, OUT + 14)->bytes = 1;
    cr_expect(blocks_race());
}

Test(trace, blocks_do_not_race_by_atomics_equal_values_or_neighbouring_bytes) {
    READ(0, OUT), READ(1, OUT), ATOMIC(0, OUT), ATOMIC(1, OUT);
    cr_expect_not(blocks_race());
    WRITE(0, OUT, 7), READ(0, OUT), WRITE(1, OUT, 7), READ(1, OUT);
    cr_expect_not(blocks_race());
    WRITE(0, OUT, UINT64_C(9) << 32)->bytes = 8;
    WRITE(1, OUT + 4, 9);
    cr_expect_not(blocks_race());
    WRITE(0, OUT, 1)->bytes = 2;
    WRITE(1, OUT + 2, 2)->bytes = 2;
    cr_expect_not(blocks_race());
    WRITE(0, OUT, 1);
    WRITE(1, OUT, 2)->launch = 1;
    cr_expect_not(blocks_race());
    WRITE(0, SCRATCH, 1), WRITE(1, SCRATCH, 2);
    cr_expect_not(blocks_race());
}

Test(trace, any_winner_excuses_writes_and_not_a_lost_update) {
    call.operand[1].admits_any_winner = true;
    WRITE(0, OUT, 1), WRITE(1, OUT, 2);
    cr_expect_not(blocks_race());
    READ(0, OUT), WRITE(0, OUT, 1), READ(1, OUT), WRITE(1, OUT, 2);
    cr_expect(blocks_race());
}

Test(trace, a_flag_orders_what_comes_before_it_is_set_and_after_it_is_read) {
    WRITE(0, OUT, 1), WRITE(0, SCRATCH, 1), READ(1, SCRATCH), READ(1, OUT);
    cr_expect_not(blocks_race(), "a look-back");
    READ(1, SCRATCH), WRITE(0, OUT, 1), WRITE(0, SCRATCH, 1), READ(1, OUT);
    cr_expect_not(blocks_race(), "the last turn of a spin may be logged early");
    WRITE(0, OUT, 1), ATOMIC(0, SCRATCH), ATOMIC(1, SCRATCH), WRITE(1, OUT, 2);
    cr_expect_not(blocks_race(), "a lock, or the last block's ticket");
    WRITE(0, SCRATCH, 1), WRITE(0, OUT, 1), READ(1, SCRATCH), READ(1, OUT);
    cr_expect(blocks_race(), "set too early");
    WRITE(0, OUT, 1), WRITE(0, SCRATCH, 1), READ(1, OUT), READ(1, SCRATCH);
    cr_expect(blocks_race(), "read too late");
    WRITE(0, OUT, 1), WRITE(0, SCRATCH, 1), READ(1, SCRATCH + 64), READ(1, OUT);
    cr_expect(blocks_race(), "a table that nothing writes is no flag");
}

Test(trace, an_integer_operand_may_hold_the_flag_of_a_kernel_with_a_fence) {
    call.operand[0].is_integer = true;
    for (int has_fence = 0; has_fence < 2; has_fence++) {
        code.has_fence = has_fence;
        WRITE(0, OUT, 1), WRITE(0, X, 1), READ(1, X), READ(1, OUT);
        cr_expect_eq(blocks_race(), !has_fence);
    }
}

Test(trace, a_returned_result_is_the_operand_only_in_the_launch_that_makes_it) {
    call.operand[1].returned = (sd_addresses){SCRATCH, SCRATCH + 32};
    WRITE(0, SCRATCH, 1), WRITE(1, SCRATCH, 2);
    const sd_race race = sd_find_race_of_blocks(&call);
    cr_expect(race.write && race.operand == 1 && race.is_returned);
    WRITE(0, SCRATCH, 3)->launch = 1;
    cr_expect_not(blocks_race());
}

Test(trace, threads_race_unless_a_barrier_comes_between) {
    by(0, WRITE(0, SHARED, 1)), by(32, READ(0, SHARED));
    cr_expect(threads_race());
    by(32, READ(0, SHARED)), by(0, WRITE(0, SHARED, 1));
    cr_expect(threads_race());
    by(0, WRITE(0, SHARED, 1)), barrier(0, 0, ~0U), barrier(0, 1, ~0U), by(32, READ(0, SHARED));
    cr_expect_not(threads_race());
    barrier(0, 0, ~0U), barrier(0, 1, 0xffff), barrier(0, 1, 0xffff0000);
    by(0, WRITE(0, SHARED, 1)), by(63, READ(0, SHARED));
    cr_expect(threads_race(), "a warp that arrives in two parts has passed one barrier");
    by(0, WRITE(0, SHARED, 1)), barrier(0, 1, ~0U), by(32, READ(0, SHARED));
    cr_expect_not(threads_race(), "a warp that has exited counts as having arrived");
}

/* By `thread`, which comes to the instruction at `pc` together with `lanes`. */
static sd_access *with(uint32_t lanes, uint32_t pc, int thread, sd_access *access) {
    access->lanes = lanes;
    access->pc = pc;
    access->thread = (uint16_t)thread;
    access->is_shared = access->address == SHARED;
    return access;
}

Test(trace, lanes_race_unless_they_meet_or_take_one_path) {
    with(0xffff, 16, 8, WRITE(0, SHARED, 1)), with(0xff, 32, 0, READ(0, SHARED));
    cr_expect(threads_race());
    with(0xffff, 16, 8, WRITE(0, SHARED, 1)), add(SD_ACCESS_WARP_SYNC, 0, 0, 0);
    with(0xff, 32, 0, READ(0, SHARED));
    cr_expect_not(threads_race());
    with(0xffff, 16, 8, WRITE(0, SHARED, 1)), add(SD_ACCESS_WARP_SYNC, 0, 0, 0)->thread = 32;
    with(0xff, 32, 0, READ(0, SHARED));
    cr_expect(threads_race(), "another warp's meeting");
    with(~0U, 16, 8, WRITE(0, SHARED, 1)), with(~0U, 32, 0, READ(0, SHARED));
    cr_expect_not(threads_race(), "the volatile reduction");
}

Test(trace, threads_race_on_an_operand_through_which_they_pass_values) {
    with(~0U, 16, 0, WRITE(0, OUT, 1)), with(~0U, 32, 32, READ(0, OUT));
    const sd_race race = sd_find_race_of_threads(&call);
    cr_expect(race.write && race.operand == 1 && race.is_in_block);
    forget();
    with(7, 16, 0, WRITE(0, OUT, 1)), with(3, 32, 1, READ(0, OUT));
    cr_expect(threads_race());
    with(~0U, 16, 0, WRITE(0, OUT, 1)), barrier(0, 0, ~0U), barrier(0, 1, ~0U);
    with(~0U, 32, 32, READ(0, OUT));
    cr_expect_not(threads_race());
    for (int thread = 0; thread < 64; thread++) with(~0U, 16, thread, READ(0, OUT));
    with(1, 32, 0, WRITE(0, OUT, 1));
    cr_expect_not(threads_race(), "all load it, and one replaces it");
}

Test(trace, each_block_has_its_own_shared_memory_and_barriers) {
    for (uint32_t block = 0; block < 600; block++) by(0, WRITE(block, SHARED, block));
    by(32, READ(600, SHARED));
    cr_expect_not(threads_race());
    by(0, WRITE(258, SHARED, 1)), barrier(2, 1, ~0U), by(0, WRITE(2, SHARED, 1)),
        by(32, READ(258, SHARED));
    cr_expect(threads_race());
}

Test(trace, rival_writes_to_shared_memory_matter_once_they_are_read) {
    for (int is_read = 0; is_read < 2; is_read++) {
        by(0, WRITE(0, SHARED, 1)), by(32, WRITE(0, SHARED, 2));
        barrier(0, 0, ~0U), barrier(0, 1, ~0U);
        if (is_read) by(0, READ(0, SHARED));
        cr_expect_eq(threads_race(), is_read);
    }
    by(0, WRITE(0, SHARED, 1))->has_value = by(32, WRITE(0, SHARED, 2))->has_value = false;
    barrier(0, 0, ~0U), barrier(0, 1, ~0U), by(0, READ(0, SHARED));
    cr_expect_not(threads_race(), "copies whose values are not known");
}

Test(trace, a_fence_leaves_nothing_unseen_where_barriers_order_everything) {
    code.has_block_fence = true;
    by(0, WRITE(0, SHARED, 1));
    barrier(0, 0, ~0U), barrier(0, 1, ~0U);
    by(32, READ(0, SHARED));
    const sd_race race = sd_find_race_of_threads(&call);
    cr_expect(!race.write && !race.unseen);
}

Test(trace, warps_that_wait_by_other_means_are_not_judged_and_that_is_said) {
    for (int means = 0; means < 4; means++) {
        by(0, WRITE(0, SHARED, 1));
        if (means == 1) add(SD_ACCESS_SIGNAL, 0, 0, 0);
        if (means == 2) add(SD_ACCESS_BARRIER, 0, 32, 0);
        code.has_block_fence = means == 3;
        by(32, READ(0, SHARED));
        const sd_race race = sd_find_race_of_threads(&call);
        cr_expect(!race.write == (means > 0) && !race.unseen == (means == 0), "%d", means);
        forget();
    }
}

Test(trace, a_partial_barrier_is_said_even_where_it_seems_to_order_everything) {
    by(0, WRITE(0, SHARED, 1));
    add(SD_ACCESS_BARRIER, 0, 32, 0)->lanes = ~0U;
    by(0, WRITE(0, SHARED, 2)), by(32, READ(0, SHARED + 4));
    const sd_race race = sd_find_race_of_threads(&call);
    cr_expect(!race.write && race.unseen);
}

static int line_blamed(const sd_explanation *explanation) {
    sd_culprit culprit = {0};
    sd_find_culprit(&call, 0, explanation, &culprit);
    return culprit.source.line;
}

Test(trace, the_culprit_is_the_access_with_the_strongest_ground_or_none) {
    sd_line_row rows[] = {{0, 10, "k.cu"}, {32, 11, "k.cu"}, {64, 12, "k.cu"}};
    const sd_explanation none = {0}, went_to_1 = {SD_RULE_DENSE, 0, .went = 1};
    code = (sd_kernel_code){.row_count = SD_COUNT(rows), rows};
    launches[0].code_bytes = 96;
    READ(0, X)->pc = 16;
    cr_expect_eq(line_blamed(&none), 10, "the only line that reads it");
    READ(0, X + 4)->pc = 48;
    cr_expect_eq(line_blamed(&none), 0, "either may be at fault");
    cr_expect_eq(line_blamed(&went_to_1), 11);
    READ(0, X + 32)->pc = 64;
    cr_expect_eq(line_blamed(&went_to_1), 12, "it is outside");
    item[2].pc = 96;
    cr_expect_eq(line_blamed(&none), 0, "that is another function's code");
}
