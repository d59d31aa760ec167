/* The estimate of release times, against simulated programs whose true releases are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../wcrt-attach/grid.c"

#define PERIOD MS
#define CALLS 6000
#define LEAST_WAKE (5 * US)

enum habit { CATCHES_UP, SKIPS, RESTARTS, SLEEPS_RELATIVE };

struct program {
	enum habit habit;
	int64_t period_ns, work_ns;
	int64_t stall_ns; /* in every 500th cycle, by turns before the call and in it */
};

static struct grid grid;
static struct {
	int64_t release_ns[CALLS], calls, skipped, worst_ns;
} truth, estimate;

static void take(struct grid *unused, int64_t release_ns, const struct call *call)
{
	(void)unused;
	assert_true(call->end_ns >= release_ns);
	estimate.worst_ns = max64(estimate.worst_ns, call->end_ns - release_ns);
	if (call->status == SPAN_SKIPPED) {
		estimate.skipped++;
		return;
	}
	assert_true(call->entry_ns >= release_ns);
	estimate.release_ns[estimate.calls++] = release_ns;
}

static int64_t next_release(const struct program *program, int64_t release_ns, int64_t end_ns)
{
	release_ns += program->period_ns;
	if (program->habit == SLEEPS_RELATIVE ||
	    (program->habit == RESTARTS && release_ns < end_ns))
		return end_ns + program->period_ns;
	for (; program->habit == SKIPS && release_ns < end_ns; truth.skipped++)
		release_ns += program->period_ns;
	return release_ns;
}

/* From the 1,000th call on, every wake-up takes this much longer. */
static int64_t slowing_ns;

/* No call from this one on stalls. */
static int calm_from = CALLS;

static int simulate(struct program program, uint64_t seed)
{
	int64_t release_ns = 1000 * SECOND + seed * 77 * US, end_ns = 0;

	grid = (struct grid){ .period_ns = PERIOD, .emit = take };
	memset(&truth, 0, sizeof(truth));
	memset(&estimate, 0, sizeof(estimate));
	for (int i = 0; i < CALLS; i++) {
		int64_t stall_ns = i < calm_from ? program.stall_ns : 0;
		struct call call = { .entry_ns = max64(release_ns, end_ns) + LEAST_WAKE +
						 random_between(&seed, 0, 40 * US) };

		call.entry_ns += i % 1000 == 50 ? stall_ns : 0;
		call.entry_ns += i >= 1000 && end_ns < release_ns ? slowing_ns : 0;
		call.end_ns = call.entry_ns + program.work_ns + (i % 1000 == 550 ? stall_ns : 0);
		if (grid_add(&grid, &call))
			return -1;
		end_ns = call.end_ns;
		truth.release_ns[i] = release_ns;
		truth.worst_ns = max64(truth.worst_ns, end_ns - release_ns);
		release_ns = next_release(&program, release_ns, end_ns);
	}
	return grid_finish(&grid);
}

/* All that cannot be known is the least wake-up latency. */
static void assert_estimated(struct program program)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		assert_int_equal(simulate(program, seed), 0);
		assert_int_equal(estimate.calls, CALLS);
		assert_int_equal(estimate.skipped, truth.skipped);
		assert_int_equal(grid.unsettled, 0);
		for (int i = 0; i < CALLS; i++)
			assert_in_range(estimate.release_ns[i] - truth.release_ns[i], LEAST_WAKE,
					LEAST_WAKE + 8 * US);
	}
}

static void a_steady_loop(void **state)
{
	(void)state;
	assert_estimated((struct program){ CATCHES_UP, PERIOD, 100 * US, 0 });
}

static void catching_up_is_not_taken_for_skipping(void **state)
{
	(void)state;
	assert_estimated((struct program){ CATCHES_UP, PERIOD, 100 * US, 35 * MS });
	assert_estimated((struct program){ CATCHES_UP, PERIOD, 900 * US, 20 * MS });
}

static void skipped_releases_are_counted(void **state)
{
	(void)state;
	assert_estimated((struct program){ SKIPS, PERIOD, 100 * US, 3400 * US });
	assert_estimated((struct program){ SKIPS, PERIOD, 100 * US, 35 * MS });
}

static void a_restarted_schedule_is_flagged_and_never_flattered(void **state)
{
	(void)state;
	assert_int_equal(simulate((struct program){ RESTARTS, PERIOD, 100 * US, 3400 * US }, 1), 0);
	assert_int_equal(estimate.calls, CALLS);
	assert_true(estimate.worst_ns >= truth.worst_ns - 2 * LEAST_WAKE);
	assert_true(grid.unsettled > 0);
}

static void calls_that_keep_to_no_such_grid_are_refused(void **state)
{
	(void)state;
	assert_int_equal(simulate((struct program){ SLEEPS_RELATIVE, PERIOD, US, 0 }, 1), -1);
	assert_int_equal(simulate((struct program){ CATCHES_UP, 2 * PERIOD, US, 0 }, 1), -1);
	assert_int_equal(simulate((struct program){ CATCHES_UP, 2 * PERIOD, US, 35 * MS }, 1), -1);
	assert_int_equal(simulate((struct program){ CATCHES_UP, PERIOD / 2, US, 0 }, 1), -1);
	assert_int_equal(estimate.calls, 0);
}

/* 1% off is within the jitter of each call, and would still put the estimates out by periods. */
static void a_period_that_is_slightly_off_is_refused(void **state)
{
	(void)state;
	for (int64_t error_ns = -10 * US; error_ns <= 10 * US; error_ns += 20 * US)
		assert_int_equal(
			simulate((struct program){ CATCHES_UP, PERIOD + error_ns, US, 0 }, 1), -1);
}

static void releases_that_are_overdue_at_the_end_are_skipped(void **state)
{
	int64_t due_ns;

	(void)state;
	assert_int_equal(simulate((struct program){ CATCHES_UP, PERIOD, 100 * US, 0 }, 1), 0);
	due_ns = truth.release_ns[CALLS - 1] + PERIOD;
	assert_int_equal(grid_skip_overdue(&grid, due_ns + PERIOD / 2, PERIOD), 0);
	assert_int_equal(grid_skip_overdue(&grid, due_ns + SECOND + PERIOD / 2, PERIOD), 1000);
	assert_int_equal(estimate.skipped, 1000);
	assert_true(estimate.worst_ns > SECOND);
}

static void wake_ups_that_slow_down_for_good_stay_late(void **state)
{
	(void)state;
	for (slowing_ns = 100 * US; slowing_ns <= 700 * US; slowing_ns += 200 * US) {
		for (int64_t stall_ns = 0; stall_ns <= 5 * MS; stall_ns += 5 * MS) {
			assert_int_equal(
				simulate((struct program){ CATCHES_UP, PERIOD, 100 * US, stall_ns },
					 1),
				0);
			assert_int_equal(estimate.skipped, 0);
			for (int i = 0; i < CALLS; i++)
				assert_true(estimate.release_ns[i] - truth.release_ns[i] < 50 * US);
		}
	}
	slowing_ns = 0;
}

static void the_grid_follows_a_restart_and_says_so(void **state)
{
	(void)state;
	calm_from = 100;
	assert_int_equal(simulate((struct program){ RESTARTS, PERIOD, 100 * US, 3400 * US }, 1), 0);
	calm_from = CALLS;
	assert_int_equal(grid.restarts, 1);
	assert_true(imaxabs(estimate.release_ns[CALLS - 1] - truth.release_ns[CALLS - 1]) <
		    50 * US);
}

static void a_slow_drift_is_refused(void **state)
{
	(void)state;
	assert_int_equal(simulate((struct program){ CATCHES_UP, PERIOD + 300, 100 * US, 0 }, 1),
			 -1);
	assert_int_equal(estimate.skipped, 0);
}

static void a_restart_that_looks_like_a_skip_is_flagged(void **state)
{
	(void)state;
	calm_from = 100;
	assert_int_equal(simulate((struct program){ RESTARTS, PERIOD, 100 * US, 2050 * US }, 1), 0);
	calm_from = CALLS;
	assert_int_equal(estimate.skipped, 2);
	assert_true(truth.release_ns[CALLS - 1] - estimate.release_ns[CALLS - 1] > 100 * US);
	assert_true(grid.unsettled > CALLS - 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_loop),
		cmocka_unit_test(catching_up_is_not_taken_for_skipping),
		cmocka_unit_test(skipped_releases_are_counted),
		cmocka_unit_test(a_restarted_schedule_is_flagged_and_never_flattered),
		cmocka_unit_test(calls_that_keep_to_no_such_grid_are_refused),
		cmocka_unit_test(a_period_that_is_slightly_off_is_refused),
		cmocka_unit_test(releases_that_are_overdue_at_the_end_are_skipped),
		cmocka_unit_test(wake_ups_that_slow_down_for_good_stay_late),
		cmocka_unit_test(the_grid_follows_a_restart_and_says_so),
		cmocka_unit_test(a_slow_drift_is_refused),
		cmocka_unit_test(a_restart_that_looks_like_a_skip_is_flagged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
