#include "perf_stream.h"

#include <string.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"

enum { PERF_OWN_FIRST = 64, PERF_ATTR = 64, PERF_TRACING_DATA = 66, PERF_ROUND = 68 };

#define MAGIC_BYTES 16

/* A sample has its time near its start. Other records have it near their end. */
#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define AFTER_TIME                                                                                 \
	(PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* A kernel that is not preemptible makes the task wait for a whole read, so they are short. */
#define READ_BYTES (16 << 10)

static char input[UINT16_MAX + READ_BYTES];
static size_t begin, end;
static uint64_t sample_type;
static int64_t latest_ns, last_round_ns, complete_ns;

/* Makes input[begin] the first of that many bytes. */
static bool await(size_t bytes)
{
	while (end - begin < bytes) {
		ssize_t count;

		memmove(input, input + begin, end - begin);
		end -= begin;
		begin = 0;
		count = read(STDIN_FILENO, input + end, READ_BYTES);
		if (count <= 0)
			return false;
		end += count;
	}
	return true;
}

static bool copy(int fd, size_t bytes)
{
	while (bytes && await(1)) {
		size_t count = min64(bytes, end - begin);

		if (write_all(fd, input + begin, count) < count)
			return !cannot_write("the trace");
		begin += count;
		bytes -= count;
	}
	return !bytes;
}

static bool take_own_record(const record_t *record, int fd)
{
	size_t bytes = record->size;

	if (record->type == PERF_ROUND) {
		/* A round visits each CPU in turn, so only the one before is known to be whole. */
		complete_ns = last_round_ns;
		last_round_ns = latest_ns;
		begin += bytes;
		return true;
	}
	if (record->type == PERF_ATTR && !sample_type)
		sample_type = ((const struct perf_event_attr *)(record + 1))->sample_type;
	if (record->type == PERF_TRACING_DATA) /* the event formats follow it */
		bytes += *(const uint32_t *)(record + 1);
	return copy(fd, bytes);
}

static int count_fields(uint64_t mask)
{
	return __builtin_popcountll(sample_type & mask);
}

/* Whether it is aligned, and has room for the fields that are read from it. */
static bool is_sound(const record_t *record)
{
	size_t fields = count_fields(record->type == PERF_RECORD_SAMPLE ? BEFORE_TIME : AFTER_TIME);

	return record->size % sizeof(uint64_t) == 0 &&
	       record->size / sizeof(uint64_t) >= (size_t)max64(fields + 2, 3);
}

const record_t *stream_next(int description_fd)
{
	static _Alignas(uint64_t) char aligned[UINT16_MAX];
	static bool has_begun;
	record_t *record = (record_t *)aligned;

	if (!has_begun && !copy(description_fd, MAGIC_BYTES))
		return NULL;
	has_begun = true;
	while (await(sizeof(*record))) {
		memcpy(record, input + begin, sizeof(*record));
		if (record->type < PERF_OWN_FIRST ? !is_sound(record)
						  : record->size < sizeof(*record)) {
			stop_because("perf's records are damaged (try another --perf)");
			break;
		}
		if (!await(record->size))
			break;
		memcpy(record, input + begin, record->size);
		if (record->type < PERF_OWN_FIRST) {
			begin += record->size;
			if (record->type == PERF_RECORD_SAMPLE)
				latest_ns = max64(latest_ns, record_time_ns(record));
			return record;
		}
		if (!take_own_record(record, description_fd))
			break;
	}
	return NULL;
}

int64_t stream_complete_ns(void)
{
	return complete_ns;
}

int64_t record_time_ns(const record_t *record)
{
	const int64_t *words = (const int64_t *)record;

	if (record->type == PERF_RECORD_SAMPLE)
		return words[1 + count_fields(BEFORE_TIME)];
	return words[record->size / sizeof(*words) - 1 - count_fields(AFTER_TIME)];
}

uint32_t record_tid(const record_t *record)
{
	const uint32_t *ids = (const uint32_t *)(record + 1);

	if (record->type == PERF_RECORD_SAMPLE)
		return ids[2 * count_fields(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP) + 1];
	return ids[record->type == PERF_RECORD_COMM ? 1 : 2];
}
