/* What every workload shares: its common options, and the way into and out of a run. */
#pragma once

#include "options.h"
#include "recorder.h"
#include "stop.h"

#define DEFAULT_PRIORITY 80

/* By priority: fifo if --priority is given, otherwise other. */
enum app_policy { POLICY_BY_PRIORITY = -1, POLICY_FIFO, POLICY_RR, POLICY_OTHER, POLICY_DEADLINE };
enum app_memory { MEMORY_BY_POLICY = -1, MEMORY_LOCKED, MEMORY_UNLOCKED };

struct app {
	/* Options. A workload may change the defaults before it calls app_parse(). */
	int policy, memory;
	int64_t priority;
	const char *cpu;	  /* NULL: the last CPU */
	const int64_t *period_ns; /* the task's option, if it has one */
	struct recorder_config recorder;
	int (*settle)(void); /* for defaults of the above that depend on the workload's options */

	struct placement task; /* what the options come to */
};

extern struct app app;

/* Add the workload's own options first. Exits on a bad option. */
void app_parse(int argc, char **argv, const char *workload, const char *purpose);

/* The same for an app whose task is another program's: without the options that place one. */
void app_parse_unplaced(int argc, char **argv, const char *workload, const char *purpose);
void app_exit_if_dry_run(void);

/* Tries the placement, exits if this is a --dry-run, and locks memory. Exits on a refusal. */
void app_prepare(void);

/* A helper thread's placement. It has normal priority if priority is 0 or the task has. */
struct placement app_helper(int64_t priority, const char *cpus, cpu_set_t default_cpus);

/* under_test is the file that the workload writes, or NULL. Exits if the run cannot start. */
void app_start(const char *under_test);

/* Ends the run, prints its summary and returns the exit status. */
int app_finish(void);
