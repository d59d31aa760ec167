/*
 * wcrt's recorder, for your own program. Link with -lwcrt -pthread.
 *
 *	wcrt_start(&config);                 once in a process
 *	task = wcrt_add_task();              in each measured thread, once it has its priority
 *	for (;;) {
 *		sleep until release_ns
 *		wcrt_begin(task, release_ns);
 *		work
 *		wcrt_end(task);
 *	}
 *	wcrt_finish();                       when no thread records any more
 *
 * wcrt_begin, wcrt_mark, wcrt_end and wcrt_fail read the clock and write to memory that is already
 * there: no allocation, lock or system call. Given a NULL task they do nothing, so a program can
 * carry on after a failed start. The library never prints, exits or handles a signal.
 */
#ifndef WCRT_H
#define WCRT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WCRT_MAX_PHASES 12
#define WCRT_MAX_TASKS 64

/* Zero it, then set what you need. The strings are copied. */
struct wcrt_config {
	const char *name;	 /* of the workload in reports; NULL: the program's */
	const char *out;	 /* the run folder; NULL: the next in runs/ */
	const char *spool;	 /* "memory", "summary" or a directory; NULL: the run folder */
	int64_t period_ns;	 /* 0 if the work is not periodic */
	int64_t deadline_ns;	 /* 0: the period, if there is one */
	int64_t expected_cycles; /* to refuse a run that cannot fit; 0 if unknown */
	const char *phases[WCRT_MAX_PHASES]; /* of a cycle, in order: letters, digits and _ */
};

struct wcrt_task;

/* Makes the run folder and starts a thread of normal priority to fill it. Returns 0 or -1. */
int wcrt_start(const struct wcrt_config *config);

/* Enters the calling thread in the run. The result is that thread's alone, or NULL on failure. */
struct wcrt_task *wcrt_add_task(void);

/*
 * The same, for a task with its own period and deadline, each 0 as in wcrt_config. Threads that
 * give the same name share a task. NULL also past WCRT_MAX_TASKS.
 */
struct wcrt_task *wcrt_add_named_task(const char *name, int64_t period_ns, int64_t deadline_ns);

/* CLOCK_MONOTONIC in nanoseconds: the clock of every time here. */
int64_t wcrt_now(void);

/* Starts a cycle that was due at release_ns. For work that is not periodic, that is its arrival. */
void wcrt_begin(struct wcrt_task *task, int64_t release_ns);

/* Ends a phase and starts the next. The last phase ends with its cycle. */
void wcrt_mark(struct wcrt_task *task);

/* Either ends the cycle. A failed one is a miss, however quick it was. */
void wcrt_end(struct wcrt_task *task);
void wcrt_fail(struct wcrt_task *task);

/* Saves the rest of the run. Returns 0, or -1 if anything went wrong since wcrt_start. */
int wcrt_finish(void);

/* The first thing that went wrong, with its cure, or NULL. */
const char *wcrt_error(void);

#ifdef __cplusplus
}
#endif

#endif
