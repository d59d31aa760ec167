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

/* On a grid the time between calls falls on both sides of the period. Otherwise they drift. */
static int check_period(const struct grid *grid)
{
	int intervals = grid->count - 1, longer = 0, shorter = 0;

	if (grid->count < LEAST_CALLS)
		return 0;
	for (int i = 0; i < intervals; i++) {
		longer += lateness(grid, i + 1) > lateness(grid, i);
		shorter += lateness(grid, i + 1) < lateness(grid, i);
	}
	if (max64(longer, shorter) < intervals - intervals / 50)
		return 0;
	return stop_because(
		"the calls come %s apart and do not keep to a period of %s: the period is another, the program sleeps for a relative time, or it cannot keep up (correct --period, or leave it out to time the calls alone)",
		format_duration((grid->held[intervals].entry_ns - grid->held[0].entry_ns) /
				intervals)
			.text,
		format_duration(grid->period_ns).text);
}

static int place(struct grid *grid)
{
	if (check_period(grid)) {
		grid->count = 0;
		return -1;
	}
	grid->next_ns += least_lateness(grid, 0, grid->count);
	grid->placed = true;
	return 0;
}

static void emit(struct grid *grid, const struct call *call)
{
	grid->emit(grid, grid->next_ns, call);
	grid->next_ns += grid->period_ns;
}

static void skip(struct grid *grid, int64_t resumed_ns)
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
			skip(grid, call->entry_ns);
		grid->next_ns = min64(grid->next_ns, call->entry_ns);
		emit(grid, call);
		for (; skips > 0; skips--)
			skip(grid, call->end_ns);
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

/* Emits the calls up to this one if it shows what became of them. Returns whether it did. */
static bool settle(struct grid *grid, int index)
{
	int64_t late_ns = lateness(grid, index);

	if (late_ns < 2 * tolerance(grid)) {
		grid->next_ns += min64(late_ns, 0);
		emit_held(grid, index + 1, false);
	} else if (is_whole_periods(grid, late_ns) && is_resting(grid, index)) {
		emit_held(grid, index + 1, true);
	} else {
		return false;
	}
	return true;
}

/* For calls that never came back to the grid. Their times stand as measured against it. */
static void give_up_waiting(struct grid *grid)
{
	int64_t shift_ns = least_lateness(grid, grid->count - LEAST_CALLS, grid->count);
	bool moved = is_resting(grid, grid->count - 1);

	grid->unsettled += grid->count;
	emit_held(grid, grid->count, false);
	if (moved) {
		grid->next_ns += shift_ns;
		grid->shifts++;
	}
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
	grid->held[grid->count++] = *call;
	if (grid->placed) {
		settle_from(grid, grid->count - 1);
	} else if (can_be_placed(grid)) {
		if (place(grid))
			return -1;
		settle_from(grid, 0);
	}
	if (grid->count == GRID_HOLDS)
		give_up_waiting(grid);
	return 0;
}

int grid_finish(struct grid *grid)
{
	if (!grid->placed && grid->count && place(grid))
		return -1;
	settle_from(grid, 0);
	if (grid->count >= LEAST_CALLS)
		grid->unsettled += grid->count;
	emit_held(grid, grid->count, false);
	return 0;
}
