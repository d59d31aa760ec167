/* The functions to time. Each is a task of the run. */
#pragma once

#include "function.h"
#include "options.h"

struct target {
	const char *name; /* as the user typed it */
	const char *until;
	int64_t period_ns, deadline_ns; /* 0 for none */
	struct function function, end;
	bool swaps_return; /* whether calls end at the kernel's return probe, not at `end` */
};

extern const struct option_spec target_options[];
extern struct target targets[];
extern int target_count;

/* Gives each --function its --until, --period and --deadline. */
int targets_settle(void);

/* Finds where to probe each. `seen_whole` says that the binaries are all of the program. */
int targets_find(const struct binary *binaries, bool seen_whole);

/* Prints what will be timed, and what may go unseen. */
void targets_announce(void);
