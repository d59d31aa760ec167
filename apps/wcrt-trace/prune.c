/*
 * Bounds a trace. perf's records collect in one buffer. Whenever that is full, those go that lie
 * neither around a stall on the recorder's list nor in time that it has still to judge. In the end
 * the rest is saved for `perf script`, and the times that it covers are printed.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "files.h"
#include "perf_stream.h"
#include "stalls.h"
#include "stop.h"

#define LEAD_NS (2 * MS) /* before a stall, to learn what was running */
#define TAIL_NS (200 * US)
#define LONGEST_LEAD_NS (200 * MS) /* of a long stall, before its worst cycle */
#define MOST_RANGES (4 * MOST_WINDOWS)
#define TID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */

struct range {
	int64_t start_ns, end_ns;
};

/* In order, and apart. */
struct times {
	struct range ranges[MOST_RANGES];
	int count;
};

static struct times covered = { { { 0, INT64_MAX } }, 1 };
static struct range windows[MOST_WINDOWS]; /* the most wanted first */
static int window_count;
static int64_t judged_ns;

static char *buffer;
static size_t used, capacity;

#define for_each_record(record)                                                                    \
	for (record_t *record = (record_t *)buffer; (char *)record < buffer + used;                \
	     record = (record_t *)((char *)record + record->size))

static void read_stalls(const char *path)
{
	FILE *file = fopen(path, "r");
	int64_t stall, start, end;

	if (!file)
		return;
	window_count = 0;
	if (fscanf(file, "%" SCNd64, &judged_ns) == 1)
		while (window_count < MOST_WINDOWS &&
		       fscanf(file, "%" SCNd64 " %" SCNd64 " %" SCNd64, &stall, &start, &end) == 3)
			windows[window_count++] =
				(struct range){ max64(stall, start - LONGEST_LEAD_NS) - LEAD_NS,
						end + TAIL_NS };
	fclose(file);
}

static int by_start(const void *a, const void *b)
{
	int64_t first = ((const struct range *)a)->start_ns,
		second = ((const struct range *)b)->start_ns;

	return (first > second) - (first < second);
}

/* Adds a range that starts no earlier than the last. */
static void extend(struct times *times, struct range range)
{
	struct range *next = times->ranges + times->count;

	if (range.start_ns >= range.end_ns)
		return;
	if (times->count && range.start_ns <= next[-1].end_ns)
		next[-1].end_ns = max64(next[-1].end_ns, range.end_ns);
	else if (times->count < MOST_RANGES)
		times->ranges[times->count++] = range;
}

/* Gives up all time but the first so many windows and one more range. It never comes back. */
static void narrow(int kept_windows, struct range also)
{
	struct range wanted[MOST_WINDOWS + 1] = { also };
	struct times left = { .count = 0 };

	memcpy(wanted + 1, windows, kept_windows * sizeof(*windows));
	qsort(wanted, kept_windows + 1, sizeof(*wanted), by_start);
	for (struct range *had = covered.ranges; had < covered.ranges + covered.count; had++)
		for (struct range *want = wanted; want <= wanted + kept_windows; want++)
			extend(&left, (struct range){ max64(had->start_ns, want->start_ns),
						      min64(had->end_ns, want->end_ns) });
	covered = left;
}

static bool is_covered(int64_t time_ns)
{
	for (int i = covered.count - 1; i >= 0; i--)
		if (time_ns >= covered.ranges[i].start_ns)
			return time_ns <= covered.ranges[i].end_ns;
	return false;
}

static bool is_event(const record_t *record)
{
	return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_SWITCH;
}

/* perf script takes the threads' names from these. */
static bool is_about_thread(const record_t *record)
{
	return record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
	       record->type == PERF_RECORD_EXIT;
}

static void compact(void)
{
	static bool is_gone[TID_LIMIT]; /* it has ended, and no event that we keep is its own */
	char *from = buffer, *end = buffer + used;

	for_each_record(record) if (is_about_thread(record))
		is_gone[record_tid(record) % TID_LIMIT] = record->type == PERF_RECORD_EXIT;
	for_each_record(record) if (record->type == PERF_RECORD_SAMPLE &&
				    is_covered(record_time_ns(record)))
		is_gone[record_tid(record) % TID_LIMIT] = false;
	for (used = 0; from < end;) {
		const record_t *record = (const record_t *)from;
		size_t size = record->size;

		if (is_event(record) ? is_covered(record_time_ns(record))
				     : !is_about_thread(record) ||
					       !is_gone[record_tid(record) % TID_LIMIT]) {
			memmove(buffer + used, from, size);
			used += size;
		}
		from += size;
	}
}

/* When the newest so many bytes of events began. */
static int64_t start_of_newest_ns(size_t bytes)
{
	for_each_record(record) if (is_event(record) &&
				    (char *)record + bytes >=
					    buffer + used) return record_time_ns(record);
	return 0;
}

static bool fits_after_keeping(int kept_windows, int64_t from_ns)
{
	narrow(kept_windows, (struct range){ from_ns, INT64_MAX });
	compact();
	return used <= capacity / 4 * 3;
}

/* The recorder updates its list ten times a second. Meanwhile perf's own buffers take the events.
 */
static void await_judgement(const char *stalls, int64_t of_ns)
{
	for (int tries = 10; tries && judged_ns < of_ns; tries--) {
		sleep_until(now_ns() + 20 * MS);
		read_stalls(stalls);
	}
}

/* What matters least goes first: judged time, the lesser stalls, unjudged time, the worst stall. */
static bool make_room(const char *stalls)
{
	int64_t recent_ns = start_of_newest_ns(capacity / 4);

	read_stalls(stalls);
	if (fits_after_keeping(window_count,
			       min64(recent_ns, judged_ns - LONGEST_LEAD_NS - LEAD_NS)))
		return true;
	await_judgement(stalls, recent_ns);
	for (int kept = window_count; kept; kept = kept * 3 / 4)
		if (fits_after_keeping(kept, judged_ns - LEAD_NS))
			return true;
	return fits_after_keeping(min64(window_count, 1), recent_ns) ||
	       fits_after_keeping(0, recent_ns);
}

/* Returns how many bytes were offered. Without a list of stalls, the first that fit are kept. */
static int64_t collect(int fd, const char *stalls)
{
	const record_t *record;
	int64_t offered = 0;
	bool is_full = false;

	while ((record = stream_next(fd))) {
		if (!is_event(record) && !is_about_thread(record) &&
		    record->type != PERF_RECORD_LOST)
			continue;
		offered += record->size;
		if (!is_full && used + record->size > capacity && !(stalls && make_room(stalls))) {
			narrow(0, (struct range){ 0, stream_complete_ns() });
			is_full = true;
		}
		if (!is_full) {
			memcpy(buffer + used, record, record->size);
			used += record->size;
		}
	}
	return offered;
}

/* Prints the KB kept, the KB offered and the events kept; then a line for each time covered. */
void prune_trace(char **words)
{
	const char *input = words[0], *output = words[1], *stalls = words[4];
	int64_t kept_whole_bytes = atoll(words[3]) << 10;
	int fd = open(output, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	sigset_t ending;
	int64_t offered, events = 0;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	capacity = max64(atoll(words[2]) << 10, 4 * (UINT16_MAX + 1));
	buffer = malloc(capacity);
	must(dup2(open(input, O_RDONLY), STDIN_FILENO) >= 0 ||
	     !stop_because("cannot read %s: %m", input));
	must(buffer || !stop_because("no memory for the trace (lower WCRT_TRACE_BUFFER_KB)"));
	must(fd >= 0 || !cannot_write(output));

	offered = collect(fd, stalls);
	sigwaitinfo(&ending, NULL); /* only then is the list of stalls final */
	if (stalls && offered > kept_whole_bytes) {
		read_stalls(stalls);
		narrow(window_count, (struct range){ 0, 0 });
	}
	compact();
	must(write_all(fd, buffer, used) == used || !cannot_write(output));
	for_each_record(record) events += is_event(record);
	printf("%zu %" PRId64 " %" PRId64 "\n", used >> 10, offered >> 10, events);
	for (int i = 0; i < covered.count; i++)
		printf("%" PRId64 " %" PRId64 "\n", covered.ranges[i].start_ns,
		       covered.ranges[i].end_ns);
}
