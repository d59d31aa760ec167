/*
 * The file that a workload appends its records to, through the engine that --io names.
 * Every write becomes a row of the table "writes".
 */
#pragma once

#include "options.h"
#include "recorder.h"

enum sink_io { IO_SYNC, IO_URING };
enum sink_flush { FLUSH_UNSET = -1, FLUSH_FSYNC, FLUSH_SYNC };

struct sink_config {
	/* Options. Give path a default before parsing. */
	const char *path, *writer_cpus;
	int io, flush;
	bool durable, overwrite;
	int64_t depth, writer_priority;

	/* The workload's to set. */
	bool reopen;	  /* open and close the file for each write */
	bool behind;	  /* the writes are made by a thread that the task does not wait for */
	size_t max_bytes; /* in one write */
	int64_t expected_writes;
};

extern struct sink_config sink_config;
extern const struct option_spec sink_options[];

/* Text to append: whole lines, with no NUL. */
struct batch {
	const char *text;
	size_t length;
	int64_t records;
	int64_t ready_ns; /* when the oldest record was made */
	int64_t waiting;  /* records that are ready and come after these */
};

/* Refuses a file that holds anything but records like these. Call it before app_prepare(). */
int sink_check_file(const char *record_pattern);

/* Where writer threads and io_uring's workers run. */
struct placement sink_writer_placement(void);

/* One thread must call all three: io_uring ties requests and workers to the thread that submits. */
int sink_open(void);
int sink_write(
	const struct batch *batch); /* blocks only if the engine must, or its queue is full */
int sink_close(void);		    /* waits for every write, and checks the file's size */
