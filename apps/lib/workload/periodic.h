/* A periodic task with absolute release times, recorded in the table "cycles". */
#pragma once

#include "table.h"

enum overrun { OVERRUN_CATCH_UP, OVERRUN_SKIP };

struct cycle {
	int64_t number; /* from 0 */
	int64_t release_ns;

	/* Private. */
	int64_t phase_start_ns;
	int next_phase;
	int64_t row[FIRST_COLUMN + MAX_COLUMNS];
};

struct periodic {
	int64_t cycles, period_ns, deadline_ns;
	int overrun;
	struct stream *stream;
};

/* Declares the table. phases names those that follow the wake-up, and ends with { 0 }. */
int periodic_init(struct periodic *periodic, const struct column *phases);

/* Calls task at each release until done or stopping. A task that returns false has failed. */
void periodic_run(const struct periodic *periodic, bool (*task)(struct cycle *));

/* Ends the current phase and starts the next. Returns the time. */
static inline int64_t cycle_mark(struct cycle *cycle)
{
	int64_t now = now_ns();

	cycle->row[cycle->next_phase++] = now - cycle->phase_start_ns;
	cycle->phase_start_ns = now;
	return now;
}
