/* A thread's way from its first calls to a task: surveyed at first, and then measured. */
#pragma once

#include "survey.h"
#include "tasks.h"

#define FEWEST_WAITS 3 /* that show a thread to have jobs */

struct watched {
	struct finder finder; /* first, since its emit() finds us by it */
	struct member member;
	char name[16];
	int64_t born_ns, slept_ns;
	int64_t ended_ns; /* 0 while it is watched */
	bool is_alive;	  /* though it is watched no more */
	struct call call; /* that it is in, if it has an enter_ns */
	struct task *task;
	bool is_left_out;
	struct survey survey; /* once it has a task, of the calls in its current job */
	int placed_at;	      /* the survey's count when its placement was last read */
	struct watched *next; /* by age, the oldest first */
};

/* Threads of one name that had no jobs. */
struct idler {
	char name[16];
	int threads;
	bool is_busy;
};

#define MOST_IDLERS 16

extern struct idler idlers[MOST_IDLERS];
extern int idler_count;

void members_add(struct watched *thread);
void members_enter(struct watched *thread);
void members_leave(struct watched *thread);

/* Events are missing: nothing that is under way has an end. */
void members_interrupt(struct watched *thread, int64_t time_ns);

/* The thread has ended, or the run has. Its memory, from malloc(), is freed in due course. */
void members_end(struct watched *thread, int64_t time_ns, bool is_alive);

/* Gives a task to each thread that has shown enough by that time, or has ended. */
void members_review(int64_t time_ns);
