/* The recorder's state, and the two JSON files that describe it. Private to the recorder. */
#pragma once

#include "folder.h"
#include "recorder.h"

struct table {
	struct table_spec spec;
	struct stream *_Atomic streams;
	void *spool;
	struct tally drained;
	int64_t saved_rows;
};

struct fact {
	const char *key;
	char value[1024]; /* room for every doubt that wcrt-attach can have */
};

struct run {
	struct recorder_config config;
	struct folder folder;
	struct table tables[8];
	struct fact facts[48];
	size_t table_count;
	atomic_size_t fact_count;
	size_t early_facts, early_threads; /* those known at the start */
	int64_t start_ns, end_ns;
};

struct tally table_tally(const struct table *table);

int manifest_save_start(struct run *run);
int manifest_save_end(struct run *run);
