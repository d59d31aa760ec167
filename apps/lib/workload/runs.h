/* Work that is repeated back to back, with no period, recorded in the table "runs". */
#pragma once

#include "options.h"
#include "table.h"

#define MOST_RUNS 1000000000

struct runs_config {
	int64_t count, pause_ns; /* options */
	void (*between)(void);	 /* called before each run, outside its time */
};

extern struct runs_config runs_config;
extern const struct option_spec runs_options[];

struct turn {
	int64_t number; /* from 0 */
	int64_t start_ns;

	/* Private. */
	int64_t phase_start_ns;
	int next_column;
	int64_t row[FIRST_COLUMN + MAX_COLUMNS];
};

/* An abandoned run was cut off by a reason to stop. It has no result and gets no row. */
enum outcome { RUN_DONE = SPAN_DONE, RUN_FAILED = SPAN_FAILED, RUN_ABANDONED = -1 };

/* Declares the table. The workload fills these columns in order; they end with { 0 }. */
int runs_init(const struct column *columns);

/* Calls work until done or stopping. */
void runs_repeat(enum outcome (*work)(struct turn *));

/* Sleeps until the recorder has emptied half of the stream. Not for use inside timed work. */
void wait_for_room(const struct stream *stream);

static inline void turn_count(struct turn *turn, int64_t value)
{
	turn->row[turn->next_column++] = value;
}

/* Ends the current phase at that time, and starts the next. */
static inline void turn_mark(struct turn *turn, int64_t when_ns)
{
	turn_count(turn, when_ns - turn->phase_start_ns);
	turn->phase_start_ns = when_ns;
}
