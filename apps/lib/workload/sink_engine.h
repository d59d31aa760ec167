/* What an engine gives the sink, and what it gets. An engine is one file and one table. */
#pragma once

#include "sink.h"

struct write_record {
	int64_t ready_ns, submitted_ns, completed_ns, durable_ns;
	int64_t records, bytes, backlog;
};

struct sink_engine {
	int (*open)(off_t end_of_file);
	int (*write)(const char *text,
		     struct write_record *record); /* may return before it is done */
	int (*close)(void);
	bool waits;
};

extern const struct sink_engine sink_sync, sink_uring;

/* One thread reports each write's stages, in this order. */
void sink_completed(struct write_record *record);
void sink_finished(struct write_record *record); /* durable, if that was asked for */
