/* Slow or hung, on modelled kernels: no clock is read. */
#include "harness/supervisor/hang_check.h"
#include "ops/base/hash.h"
#include "ops/core/tensor.h"

#include <criterion/criterion.h>
#include <math.h>

#define SIZE ((INT64_C(1) << 31) + 4104)

typedef struct model {
    double seconds, power; /* at SIZE, before any cliff; and how that grows */
    double cliff, penalty; /* past this share of SIZE, each element costs so many times more */
    int64_t wall;          /* it hangs from this size on; 0 for never */
    int64_t multiple;      /* the sizes that it takes; 0 for any */
    int laps, timeouts;
    sd_lap whole;
    int64_t size;
} model;

static double seconds_at(const model *m, int64_t size) {
    const double share = (double)size / SIZE;
    if (m->wall && size >= m->wall) return INFINITY;
    return m->seconds * pow(share, m->power) * (1 + m->penalty * fmax(1 - m->cliff / share, 0));
}

static sd_lap run_model(void *context, int64_t size, double limit) {
    model *m = context;
    if (m->multiple && size != m->size) size = sd_round_up(size, m->multiple);
    const double seconds = seconds_at(m, size);
    const sd_lap lap =
        seconds > limit ? (sd_lap){SD_LAP_TIMED_OUT, size} : (sd_lap){SD_LAP_PASSED, size, seconds};
    cr_assert_lt(++m->laps, 64);
    m->timeouts += lap.end == SD_LAP_TIMED_OUT;
    if (size == m->size) m->whole = lap;
    return lap;
}

static sd_hang_result run_at(sd_hang_check *check, model *m, int64_t size) {
    m->size = size;
    m->laps = m->timeouts = 0;
    return sd_hang_check_run(check, &(sd_course){size, 10, 1, 90, run_model, m});
}

static bool is_called_hung(sd_hang_check *check, model *m, int64_t size) {
    return run_at(check, m, size) == SD_HANG_CHECK_STANDS && m->whole.end == SD_LAP_TIMED_OUT;
}

Test(hang_check, an_ordinary_kernel_costs_one_pilot) {
    model m = {2, 1};
    cr_expect_eq(run_at(&(sd_hang_check){0}, &m, SIZE), SD_HANG_CHECK_STANDS);
    cr_expect(m.whole.end == SD_LAP_PASSED && m.laps == 2);
}

Test(hang_check, a_kernel_that_falls_out_of_the_cache_gets_the_time_to_pass) {
    model m = {0.5, 1, .cliff = 0.5, .penalty = 100};
    cr_expect_eq(run_at(&(sd_hang_check){0}, &m, SIZE), SD_HANG_CHECK_STANDS);
    cr_expect(m.whole.end == SD_LAP_PASSED && m.timeouts > 0);
}

Test(hang_check, a_kernel_that_would_take_too_long_is_skipped) {
    model linear = {200, 1}, quadratic = {2000, 2};
    cr_expect_eq(run_at(&(sd_hang_check){0}, &linear, SIZE), SD_HANG_CHECK_TOO_SLOW);
    cr_expect_eq(linear.timeouts, 0);
    cr_expect_eq(run_at(&(sd_hang_check){0}, &quadratic, SIZE), SD_HANG_CHECK_TOO_SLOW);
}

Test(hang_check, a_hang_at_an_integer_limit_costs_few_timeouts) {
    static const int timeouts[] = {1, 3, 4, 5};
    for (int halvings = 0; halvings < SD_COUNT(timeouts); halvings++) {
        model m = {2, 1, .wall = INT64_C(1) << (31 - halvings)};
        cr_expect(is_called_hung(&(sd_hang_check){0}, &m, SIZE));
        cr_expect_leq(m.timeouts, timeouts[halvings], "%d at 2^%d", m.timeouts, 31 - halvings);
    }
}

Test(hang_check, the_neighbours_of_a_hang_need_no_proof_of_their_own) {
    model m = {2, 1, .wall = INT64_C(1) << 31};
    sd_hang_check check = {0};
    cr_assert(is_called_hung(&check, &m, SIZE));
    cr_expect(is_called_hung(&check, &m, m.wall) && m.laps == 2);
    cr_expect(is_called_hung(&check, &m, 2 * SIZE) && m.laps == 2);
    cr_expect(!is_called_hung(&check, &m, m.wall - 1));
}

Test(hang_check, without_a_near_size_a_timeout_proves_nothing) {
    model m = {2, 1, .wall = SIZE, .multiple = SIZE / 2 + 1};
    cr_expect_eq(run_at(&(sd_hang_check){0}, &m, SIZE), SD_HANG_CHECK_UNSURE);
}

static double uniform(sd_rng *rng, double low, double high) {
    return low + (high - low) * sd_below(rng, 1000) / 1000;
}

Test(hang_check, no_slowdown_is_a_hang_and_no_wall_is_missed) {
    sd_rng rng = {1};
    for (int i = 0; i < 5000; i++) {
        model slow = {pow(10, uniform(&rng, -2, 3)), uniform(&rng, 1, 3)};
        slow.cliff = uniform(&rng, 0.01, 1);
        slow.penalty = uniform(&rng, 0, 50);
        cr_assert(!is_called_hung(&(sd_hang_check){0}, &slow, SIZE), "model %d", i);
        model stuck = {pow(10, uniform(&rng, -2, 1.5)), 1};
        stuck.wall = (int64_t)(SIZE * uniform(&rng, 0.01, 1));
        cr_assert(is_called_hung(&(sd_hang_check){0}, &stuck, SIZE), "model %d", i);
    }
}
