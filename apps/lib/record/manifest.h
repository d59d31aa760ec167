/* The recorder's state, and the two JSON files that describe it. Private to the recorder. */
#pragma once

#include "folder.h"
#include "histogram.h"
#include "recording.h"
#include "stalls.h"
#include "table.h"

struct table {
	struct table_spec spec;
	char name[48]; /* the spec's, numbered if an earlier table has it */
	struct stream *_Atomic streams;
	_Atomic int64_t counted_rows, counted_max_ns; /* by another tool */

	/* The rest is the draining thread's. */
	void *spool;
	bool is_declared;
	struct tally drained;
	uint64_t sum_ns;
	int64_t saved_rows;
	struct histogram histogram;
	struct stalls stalls;
};

struct fact {
	const char *key;
	char value[1024]; /* room for every doubt that wcrt-attach can have */
};

struct run {
	struct recorder_config config;
	struct folder folder;
	struct table tables[MAX_TASKS + 8];
	struct fact facts[48];
	atomic_size_t table_count, fact_count;
	size_t early_facts, early_threads; /* those known at the start */
	uint64_t id;
	int64_t start_ns, end_ns;
};

#define for_each_table(table, run)                                                                 \
	for (typeof(&(run)->tables[0]) table = (run)->tables;                                      \
	     table < (run)->tables + (run)->table_count; table++)

#define for_each_task(table, run)                                                                  \
	for_each_table(table, run)                                                                 \
		if (table->is_declared && table->spec.task)

struct tally table_tally(const struct table *table);

/* Again whenever a table is declared later. */
int manifest_save_start(struct run *run);
int manifest_save_end(struct run *run);
