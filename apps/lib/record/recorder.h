/*
 * The recorder: one run folder per process.
 *
 * Declare the tables and their streams, start every thread, then call recorder_start().
 * Tables, streams and threads that come later are taken in too.
 * When no thread records any more, call recorder_finish().
 */
#pragma once

#include "histogram.h"
#include "rt.h"
#include "table.h"

struct recorder_config {
	const char *workload;
	const char *out;	/* NULL: the next free runs/NNNN-WORKLOAD */
	const char *spool;	/* NULL, "memory", "summary" or a directory */
	const char *under_test; /* a path on the medium that the workload uses, if it has one */
	bool medium_unknown;	/* the work is a user's, and may use any medium */
	int64_t save_every_ns;	/* 0 for a minute */
	const char *stalls;	/* where to keep the list of the worst stalls, if anywhere */
	pid_t pid;		/* the measured process, if it is not this one */
	bool progress, quiet;	/* show progress always, or never; otherwise on a terminal */
	cpu_set_t cpus;		/* for the recorder's own thread */
};

struct table;

/* The spec is copied; its strings are not. NULL past the limit. One thread at a time may call it.
 */
struct table *recorder_table(const struct table_spec *spec);

/* A stream for one thread, with room for at least this many rows between drains. */
struct stream *recorder_stream(struct table *table, int64_t rows);

/* For a table that another tool writes: what that has counted so far. */
void recorder_count(struct table *table, int64_t rows, int64_t max_ns);

/* Goes into run.json if it comes before recorder_start(), otherwise into end.json. */
void recorder_fact(const char *key, const char *format, ...) PRINTF_LIKE(2);

int recorder_start(const struct recorder_config *config);

/* The CPU time of every thread but the recorder's own. Between start and finish only. */
int64_t recorder_workload_cpu_ns(void);

const char *recorder_folder(void);
struct histogram *recorder_histogram(struct table *table);

/* Saves all that is left. The run is complete unless the program is stopping(). */
int recorder_finish(void);

/* Prints each task's worst case and histogram, and the folder. */
void recorder_print(void);
