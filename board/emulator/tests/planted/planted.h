/* What the periodic task and its faults share. */
#pragma once

#include "rt.h"
#include "stop.h"

#define WORK_NS (200 * US)
#define DEADLINE_CLASS (-1) /* as a priority */

/* A thread that the run does not declare. It starts with the case's first cycle. */
struct stranger {
	int priority; /* 0 for a normal one */
	void (*run)(void);
};

/* Each hook may be missing. The size is in microseconds, or in pages. */
struct fault {
	const char *name;
	void (*prepare)(void), (*clear)(void); /* before and after the case */
	void (*strike)(void);		       /* in the task; what it takes is the cost */
	struct stranger strangers[3];
};

extern const struct fault faults[];

extern _Thread_local int64_t size; /* of the fault that this thread is at work on */
extern int64_t struck_ns;	   /* the release of the cycle that is struck */
extern const char *file_path;

/* In place of the time that strike() took. */
void report_cost(int64_t ns);

void spin_until(int64_t when_ns);
void faults_init(void);

/* In every cycle the task asks a server. This is what that does before it answers the struck one.
 */
extern void (*before_answering)(int64_t until_ns);
extern int64_t answering_ns;
void ask_server(bool is_struck);
