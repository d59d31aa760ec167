/*
 * A late call is ambiguous: the program may be about to catch up, or may have skipped releases.
 * So late calls are held until one is on time again, or until the program rests whole periods
 * behind.
 */
#include "grid.h"

#include <inttypes.h>

#include "stop.h"
#include "units.h"

#define PLACING_CALLS 200 /* to place the grid; or, for a slow program: */
#define PLACING_NS (5 * SECOND)
#define LEAST_CALLS 16
#define RESTING_CALLS 4
#define FLOOR_NOISE_NS (50 * US) /* how far the least wake-up latency wanders by itself */

static int64_t lateness(const struct grid *grid, int index)
{
	return grid->held[index].entry_ns - grid->next_ns - index * grid->period_ns;
}

static int64_t least_lateness(const struct grid *grid, int from, int to)
{
	int64_t least = INT64_MAX;

	for (int i = from; i < to; i++)
		least = min64(least, lateness(grid, i));
	return least;
}

static int64_t tolerance(const struct grid *grid)
{
	return grid->period_ns / 8;
}

static int refuse(struct grid *grid, int64_t apart_ns)
{
	grid->refused = true;
	return stop_because(
		"the calls come %s apart and do not keep to a period of %s: the period is another, the program sleeps for a relative time or by another clock, or it cannot keep up (correct --period, or leave it out to time the calls alone)",
		format_duration(apart_ns).text, format_duration(grid->period_ns).text);
}

static int64_t mean_interval(const struct grid *grid)
{
	return (grid->held[grid->count - 1].entry_ns - grid->held[0].entry_ns) / (grid->count - 1);
}

/*
 * On a grid, the time between calls falls on both sides of the period. A program with a longer
 * period has short intervals too, while it catches up, but most are clearly long.
 */
static bool is_one_sided(const struct grid *grid)
{
	int intervals = grid->count - 1, longer = 0, shorter = 0, far_longer = 0;

	for (int i = 0; i < intervals; i++) {
		longer += lateness(grid, i + 1) > lateness(grid, i);
		shorter += lateness(grid, i + 1) < lateness(grid, i);
		far_longer += lateness(grid, i + 1) > lateness(grid, i) + tolerance(grid);
	}
	return grid->count >= LEAST_CALLS &&
	       (max64(longer, shorter) >= intervals - intervals / 50 ||
		far_longer > intervals * 3 / 4);
}

/* Whether the calls up to this one fell behind in a step that they never made up, not by creeping.
 */
static bool fell_behind_at_once(const struct grid *grid, int last)
{
	int64_t least = lateness(grid, last);

	for (int i = last - 1; i >= 0; i--) {
		if (least - lateness(grid, i) > grid->period_ns / 2)
			return true;
		least = min64(least, lateness(grid, i));
	}
	return least - grid->standing_ns > grid->period_ns / 2;
}

static int place(struct grid *grid)
{
	if (is_one_sided(grid))
		return refuse(grid, mean_interval(grid));
	grid->next_ns += least_lateness(grid, 0, grid->count);
	grid->placed = true;
	return 0;
}

static void emit(struct grid *grid, const struct call *call)
{
	grid->emit(grid, grid->next_ns, call);
	grid->next_ns += grid->period_ns;
	grid->releases++;
}

static void emit_skipped(struct grid *grid, int64_t resumed_ns)
{
	emit(grid, &(struct call){ .end_ns = resumed_ns, .status = SPAN_SKIPPED });
}

/*
 * Emits the oldest calls. As many releases were skipped as the promptest call from here on is
 * periods behind. Those that passed while the last call ran were lost before this one was due.
 */
static void emit_held(struct grid *grid, int count, bool with_skips)
{
	for (int i = 0; i < count; i++) {
		const struct call *call = &grid->held[i];
		int64_t skips = 0;

		if (with_skips)
			skips = (least_lateness(grid, i, count) + i * grid->period_ns +
				 tolerance(grid)) /
				grid->period_ns;
		for (; skips > 0 && grid->next_ns < grid->last_end_ns; skips--)
			emit_skipped(grid, call->entry_ns);
		grid->next_ns = min64(grid->next_ns, call->entry_ns);
		emit(grid, call);
		for (; skips > 0; skips--)
			emit_skipped(grid, call->end_ns);
		grid->last_end_ns = call->end_ns;
	}
	grid->count -= count;
	memmove(grid->held, grid->held + count, grid->count * sizeof(*grid->held));
}

/* Whether the calls up to this one came a period apart with time to spare: none was catching up. */
static bool is_resting(const struct grid *grid, int last)
{
	if (last < RESTING_CALLS - 1)
		return false;
	for (int i = last - RESTING_CALLS + 1; i < last; i++)
		if (imaxabs(lateness(grid, i) - lateness(grid, last)) > tolerance(grid) ||
		    grid->held[i + 1].entry_ns - grid->held[i].end_ns < tolerance(grid) / 2)
			return false;
	return true;
}

static bool is_whole_periods(const struct grid *grid, int64_t ns)
{
	return (ns + tolerance(grid)) % grid->period_ns < 3 * tolerance(grid);
}

/* A call that is early shows a better place for the grid, but only drift moves it far. */
static void move_earlier(struct grid *grid, int64_t ns)
{
	grid->next_ns -= ns;
	grid->moved_ns -= ns;
	if (-grid->moved_ns > grid->period_ns / 2)
		refuse(grid, grid->period_ns + grid->moved_ns / max64(grid->releases, 1));
}

/* After a true skip, some call is as prompt as ever. If none was, it may have been a restart. */
static void judge_last_skip(struct grid *grid)
{
	if (grid->skip.happened && grid->skip.calls >= LEAST_CALLS &&
	    grid->skip.least_late_ns > min64(tolerance(grid) / 4, FLOOR_NOISE_NS))
		grid->unsettled += grid->skip.calls;
	grid->skip.calls = 0;
	grid->skip.least_late_ns = INT64_MAX;
}

/* Emits the calls up to this one if it shows what became of them. Returns whether it did. */
static bool settle(struct grid *grid, int index)
{
	int64_t late_ns = lateness(grid, index);

	if (late_ns < 2 * tolerance(grid)) {
		grid->standing_ns = 0;
		grid->skip.calls += index + 1;
		grid->skip.least_late_ns = min64(grid->skip.least_late_ns, late_ns);
		move_earlier(grid, max64(-late_ns, 0));
		emit_held(grid, index + 1, false);
	} else if (is_whole_periods(grid, late_ns) && is_resting(grid, index) &&
		   fell_behind_at_once(grid, index)) {
		judge_last_skip(grid);
		grid->skip.happened = true;
		emit_held(grid, index + 1, true);
	} else {
		return false;
	}
	return true;
}

/* Whether the call before this one was still running when this one would have begun. */
static bool follows_overrun(const struct grid *grid, int index)
{
	int64_t end_ns = index ? grid->held[index - 1].end_ns : grid->last_end_ns;

	return end_ns > grid->next_ns + index * grid->period_ns + grid->standing_ns;
}

/* Only an overrun gives a program cause to restart its schedule. Other lateness may be real. */
static int64_t restarted_by(const struct grid *grid, int64_t behind_ns)
{
	for (int i = 0; i < grid->count; i++) {
		if (follows_overrun(grid, i)) {
			int64_t before_ns = i < RESTING_CALLS
						    ? grid->standing_ns
						    : least_lateness(grid, i - RESTING_CALLS, i);

			return max64(behind_ns - before_ns, 0);
		}
	}
	return 0;
}

/*
 * For calls that never came back to the grid. Their times stand as measured against it.
 * Returns whether it moved the grid for the calls to come.
 */
static bool give_up_waiting(struct grid *grid)
{
	int last = grid->count - 1;
	int64_t behind_ns = least_lateness(grid, grid->count - LEAST_CALLS, grid->count);
	int64_t move_ns = 0;

	if (behind_ns > grid->period_ns && !fell_behind_at_once(grid, last))
		refuse(grid, mean_interval(grid));
	if (is_resting(grid, last)) {
		move_ns = restarted_by(grid, behind_ns);
		grid->standing_ns = behind_ns - move_ns;
	}
	grid->unsettled += grid->count;
	emit_held(grid, grid->count, false);
	grid->next_ns += move_ns;
	grid->moved_ns += move_ns;
	return move_ns > 0;
}

static void settle_from(struct grid *grid, int index)
{
	while (index < grid->count)
		index = settle(grid, index) ? 0 : index + 1;
}

static bool can_be_placed(const struct grid *grid)
{
	return grid->count >= PLACING_CALLS ||
	       (grid->count >= LEAST_CALLS &&
		grid->held[grid->count - 1].entry_ns - grid->held[0].entry_ns >= PLACING_NS);
}

int grid_add(struct grid *grid, const struct call *call)
{
	if (grid->refused)
		return -1;
	grid->held[grid->count++] = *call;
	if (grid->placed)
		settle_from(grid, grid->count - 1);
	else if (can_be_placed(grid) && !place(grid))
		settle_from(grid, 0);
	if (grid->count == GRID_HOLDS)
		grid->restarts += give_up_waiting(grid);
	return grid->refused ? -1 : 0;
}

int grid_finish(struct grid *grid)
{
	if (!grid->placed && grid->count && place(grid))
		return -1;
	settle_from(grid, 0);
	if (grid->count >= LEAST_CALLS)
		give_up_waiting(grid);
	emit_held(grid, grid->count, false);
	judge_last_skip(grid);
	return grid->refused ? -1 : 0;
}

bool grid_is_loop(const struct grid *grid)
{
	return !grid->refused && grid->releases >= LEAST_CALLS;
}

int64_t grid_skip_overdue(struct grid *grid, int64_t end_ns, int64_t patience_ns)
{
	int64_t skipped = 0;

	for (; end_ns - grid->next_ns > patience_ns; skipped++)
		emit_skipped(grid, end_ns);
	return skipped;
}
