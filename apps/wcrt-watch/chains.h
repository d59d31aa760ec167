/* From one thread's release, along the wake-ups, to the end of another's job. */
#pragma once

#include "options.h"
#include "tasks.h"

#define MOST_CHAINS 8
#define MOST_STAGES ((MAX_COLUMNS - 1) / 2)

struct stage {
	const char *name;
	struct job *jobs; /* the latest, in a ring */
	uint64_t count;
	uint64_t followed,
		last_followed; /* how many led to the chain's end, and the count after that */
};

struct chain {
	char *name;
	struct stage stages[MOST_STAGES];
	int stage_count;
	int64_t deadline_ns;
	struct stream *stream;
	uint64_t settled; /* of the last stage's jobs */
	int64_t jobs, bounds, unpaired, worst_ns, worst_floor_ns, unended_ns;
};

extern struct chain chains[MOST_CHAINS];
extern int chain_count;
extern const struct option_spec chain_options[];

int chains_settle(void);
void chains_take(const struct task *task, const struct job *job);

/* It may have woken the next stage, but cannot end a chain. */
void chains_take_unended(const struct task *task, const struct job *job);

/* `may_yet_report` tells whether a thread has still to hand in the job that it had at that time. */
void chains_follow(bool (*may_yet_report)(pid_t kernel_tid, int64_t time_ns));
