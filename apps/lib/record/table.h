/* A table of spans, and the streams that fill it. docs/run-format.md describes the result. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base.h"

#define MAX_COLUMNS 16
#define MAX_TASKS 64

enum column_kind {
	COLUMN_THREAD,
	COLUMN_STATUS,
	COLUMN_PHASE,
	COLUMN_STAGE,
	COLUMN_COUNTER,
	COLUMN_FLOOR
};
enum span_status { SPAN_DONE, SPAN_FAILED, SPAN_SKIPPED, SPAN_STATUSES };

/* A row is an array of int64_t: these two, then the declared columns. */
enum { START_NS, DURATION_NS, FIRST_COLUMN };

struct column {
	const char *name;
	enum column_kind kind;
	const char *measures;
};

struct table_spec {
	const char *name;
	const char *task;     /* whose jobs its rows are; the first table's is its name if unset */
	const char *function; /* the one that is timed, if the task is a probed function */
	const char *file;     /* where another tool writes the rows, in the run folder */
	const char *measures;
	int64_t period_ns, deadline_ns; /* 0 for none */
	int64_t expected_rows;		/* for progress and the check for room; 0 if unknown */
	bool not_waited;
	bool only_if_used; /* beside other tasks, it is left out unless it gets a stream */
	struct column columns[MAX_COLUMNS]; /* up to the first without a name */
};

static inline int row_width(const struct table_spec *spec)
{
	int columns = 0;

	while (columns < MAX_COLUMNS && spec->columns[columns].name)
		columns++;
	return FIRST_COLUMN + columns;
}

/* A span that gave no answer must never look fast. */
static inline int64_t span_duration(int64_t measured_ns, enum span_status status, int64_t period_ns,
				    int64_t deadline_ns)
{
	return status == SPAN_DONE ? measured_ns
				   : max64(measured_ns, max64(period_ns, deadline_ns));
}

struct tally {
	int64_t rows, max_ns, misses;
	int64_t by_status[SPAN_STATUSES];
};

/* A ring from one measured thread to the recorder's thread. */
struct stream {
	int64_t *rows;
	uint64_t mask;
	int width;
	int status_index; /* 0 if the table has no status */
	int judged_index; /* the duration; or its floor, where that may be only a bound */
	int64_t deadline_ns;
	struct stream *next;

	_Alignas(CACHE_LINE) _Atomic uint64_t head;
	uint64_t known_tail; /* spares the producer the consumer's cache line */
	struct tally tally;  /* kept by the producer, so it is exact even when the ring is full */

	_Alignas(CACHE_LINE) _Atomic uint64_t tail;
};

static inline bool stream_has_room(struct stream *stream, uint64_t head)
{
	if (head - stream->known_tail > stream->mask)
		stream->known_tail = atomic_load_explicit(&stream->tail, memory_order_acquire);
	return head - stream->known_tail <= stream->mask;
}

static inline void stream_count(const struct stream *stream, struct tally *tally,
				const int64_t *row)
{
	int64_t status = stream->status_index ? row[stream->status_index] : SPAN_DONE;

	tally->rows++;
	tally->by_status[status]++;
	tally->max_ns = max64(tally->max_ns, row[DURATION_NS]);
	tally->misses += status != SPAN_DONE || row[stream->judged_index] > stream->deadline_ns;
}

/* Records one row. No allocation, lock or system call: a row that finds no room is counted as lost.
 */
static inline void stream_put(struct stream *stream, const int64_t *row)
{
	uint64_t head = atomic_load_explicit(&stream->head, memory_order_relaxed);

	stream_count(stream, &stream->tally, row);
	if (!stream_has_room(stream, head))
		return;
	memcpy(stream->rows + (head & stream->mask) * stream->width, row,
	       stream->width * sizeof(*row));
	atomic_store_explicit(&stream->head, head + 1, memory_order_release);
}
