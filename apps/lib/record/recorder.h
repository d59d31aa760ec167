/*
 * The recorder: one run folder per process.
 *
 * Declare the tables and their streams, start every thread, then call recorder_start().
 * Tables, streams and threads that come later are taken in too.
 * When no thread records any more, call recorder_finish().
 */
#pragma once

#include "histogram.h"
#include "recording.h"
#include "table.h"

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
