/* The records that `perf record -o -` writes, as tools/perf/Documentation/perf.data-file-format.txt
 * has them. */
#pragma once

#include <linux/perf_event.h>

#include "base.h"

typedef struct perf_event_header record_t;

/*
 * The next of the kernel's records on standard input, valid until the next call; NULL at the end.
 * perf's own records, which describe the events, are copied to the file on the way.
 */
const record_t *stream_next(int description_fd);

/* Every CPU's records up to this time have been read. */
int64_t stream_complete_ns(void);

int64_t record_time_ns(const record_t *record);

/* For a sample, or a record of a thread's birth, name or death. */
uint32_t record_tid(const record_t *record);
