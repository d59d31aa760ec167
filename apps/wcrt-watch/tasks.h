/* Threads of one name, wait and period are one task, with one table of jobs. */
#pragma once

#include "jobs.h"
#include "recorder.h"

/* Finds a value that most votes have, if there is one, and a floor for its lead. */
struct vote {
	int64_t value, lead;
};

struct task {
	char thread[16];
	char name[24]; /* with its number, once it has a namesake */
	int number;
	struct pace found, pace; /* the second as the user would have it */
	int64_t deadline_ns;
	struct stream *stream;

	int64_t jobs, bounds, by_timer, by_source[SOURCES];
	int64_t worst_ns, worst_floor_ns;
	struct vote waker, irq;

	/* What was not measured. */
	int64_t before_ns, unmeasured, unended_ns;
	struct misfits misfits;
	bool has_hung, has_moved, has_dropout;
};

extern struct task tasks[MAX_TASKS];
extern int task_count;

/* NULL when there are too many. */
struct task *task_for(const char *thread, const struct pace *pace);

struct member {
	pid_t tid, kernel_tid;
	struct placement placement;
};

void task_enrol(struct task *task, const struct member *member);
const struct task *task_of(pid_t kernel_tid);

void task_take(struct task *task, const struct job *job);

/* A thread that is still there, and is past its deadline, has failed. */
void task_take_unended(struct task *task, const struct job *job, bool is_alive);

/* A table of a task or a chain, of which there are MAX_TASKS in all. NULL past that. */
struct stream *tasks_open_table(const struct table_spec *spec);

/* Waits for room: unlike a measured thread, we can. */
void tasks_put(struct stream *stream, const int64_t *row);
