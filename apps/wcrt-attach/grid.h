/*
 * Estimates when one thread's calls were due. The program does not say, so the releases are taken
 * to lie on the grid of the given period that touches the promptest call from below.
 */
#pragma once

#include "table.h"

#define GRID_HOLDS 2048

struct call {
	int64_t entry_ns, end_ns;
	enum span_status status;
};

struct grid {
	int64_t period_ns;
	/* Gets each release in turn. A skipped one's call has only an end: when work resumed. */
	void (*emit)(struct grid *grid, int64_t release_ns, const struct call *call);

	int64_t unsettled; /* calls that were still late when they had to be judged */
	int64_t restarts;  /* times that the grid was moved later, after an overrun */

	/* Private. */
	bool placed, refused;
	int64_t releases, moved_ns; /* since it was placed */
	int64_t next_ns;	    /* the release of the oldest held call */
	int64_t last_end_ns;
	int64_t standing_ns; /* lateness that has lasted, and that no overrun explains */
	struct {
		bool happened;
		int64_t calls, least_late_ns; /* since the last one */
	} skip;
	int count;
	struct call held[GRID_HOLDS];
};

/* Calls come out once their release is known. Fails if they do not keep to the period. */
int grid_add(struct grid *grid, const struct call *call);
int grid_finish(struct grid *grid);

/* Whether there were calls enough to take the thread for a periodic loop. */
bool grid_is_loop(const struct grid *grid);

/* After grid_finish(): skips the releases that had waited too long by end_ns. Returns how many. */
int64_t grid_skip_overdue(struct grid *grid, int64_t end_ns, int64_t patience_ns);
