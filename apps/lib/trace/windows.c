#include "windows.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "json.h"
#include "process.h"
#include "stop.h"
#include "text.h"

/* Before a stall, to learn what ran and where others had blocked: as long as it, within these. */
#define LEAST_LEAD_NS (2 * MS)
#define MOST_LEAD_NS (10 * MS)
#define BACKLOG_NS (200 * MS) /* of a long stall, before its worst cycle */
#define TAIL_NS (200 * US)

struct times {
	struct range ranges[2 * MOST_WINDOWS];
	int count;
};

struct coverage {
	const struct recording *recording;
	struct times events, faults;
	int overwritten, left_out;
	int64_t lines;
};

void windows_read(struct windows *windows, const char *path)
{
	FILE *list = fopen(path, "re");
	int64_t tid = 0, stall, start, end;
	char line[128];

	if (!list)
		return;
	*windows = (struct windows){ .stall_count = MOST_WINDOWS };
	if (fgets(line, sizeof(line), list) &&
	    sscanf(line, "%" SCNd64 " %d", &tid, &windows->stall_count) == 2)
		windows->recorder = tid;
	while (windows->count < MOST_WINDOWS &&
	       fscanf(list, "%" SCNd64 " %" SCNd64 " %" SCNd64, &stall, &start, &end) == 3) {
		int64_t lead_ns = min64(max64(end - start, LEAST_LEAD_NS), MOST_LEAD_NS);

		windows->cycle_ns[windows->count] = start;
		windows->all[windows->count++] =
			(struct range){ max64(stall, start - BACKLOG_NS) - lead_ns, end + TAIL_NS };
		windows->until_ns = max64(windows->until_ns, end + TAIL_NS);
	}
	windows->stall_count = min64(windows->stall_count, windows->count);
	fclose(list);
}

static int by_start(const void *a, const void *b)
{
	const struct range *first = a, *second = b;

	return (first->from_ns > second->from_ns) - (first->from_ns < second->from_ns);
}

static void merge(struct times *times)
{
	struct range *ranges = times->ranges;
	int merged = 0;

	qsort(ranges, times->count, sizeof(*ranges), by_start);
	for (int i = 0; i < times->count; i++) {
		if (merged && overlap(ranges[merged - 1], ranges[i]))
			ranges[merged - 1].until_ns =
				max64(ranges[merged - 1].until_ns, ranges[i].until_ns);
		else
			ranges[merged++] = ranges[i];
	}
	times->count = merged;
}

/* Adds what those rings hold of a window. Returns whether that is all of it from that time on. */
static bool cover(struct times *times, const struct shelf *shelf, int first_ring, int end_ring,
		  struct range window, int64_t from_ns)
{
	const int64_t until_ns = window.until_ns;
	bool is_whole = false;

	for (struct range *part = times->ranges + times->count;
	     times->count < (int)ARRAY_SIZE(times->ranges) &&
	     shelf_last_whole_part(shelf, first_ring, end_ring, &window, part);
	     part++, times->count++)
		is_whole |= part->from_ns <= from_ns && part->until_ns == until_ns;
	return is_whole;
}

/* A flood must not fill the card: past the worst, the windows get a quarter of the shelf. */
static void choose(struct coverage *coverage, const struct windows *windows)
{
	const struct recording *from = coverage->recording;
	const struct rings *rings = from->rings;
	int room = max64(from->shelf->capacity / 4, 1024);

	for (int i = 0; i < windows->count; i++) {
		struct range window = { windows->all[i].from_ns,
					min64(windows->all[i].until_ns, from->lasted.until_ns) };
		int64_t needed_ns = max64(windows->cycle_ns[i], from->lasted.from_ns);
		int pages = i ? max64(shelf_pages_in(from->shelf, window) - rings->count, 0) : 0;
		bool matters = !i || i < windows->stall_count, is_whole;

		if (pages > room) {
			coverage->left_out += matters;
			continue;
		}
		room -= pages;
		is_whole = cover(&coverage->events, from->shelf, 0, rings->ftrace_end, window,
				 needed_ns);
		is_whole &= cover(&coverage->faults, from->shelf, rings->ftrace_end,
				  rings->faults_end, window, needed_ns);
		coverage->overwritten += matters && !is_whole;
	}
	merge(&coverage->events);
	merge(&coverage->faults);
}

static int save_text(struct coverage *coverage, const char *path)
{
	const struct recording *from = coverage->recording;
	int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), ends[2];
	int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	bool is_saved;
	pid_t packer;
	FILE *text;

	if (file < 0 || pipe2(ends, O_CLOEXEC) || !(text = fdopen(ends[1], "w")))
		return cannot_write(path);
	packer = process_start((char *[]){ "gzip", "-1", NULL }, ends[0], file, quiet);
	close(ends[0]);
	close(quiet);
	coverage->lines = text_print(text, from->instance, from->rings, from->shelf,
				     coverage->events.ranges, coverage->events.count);
	is_saved = !fclose(text);
	is_saved &= !process_wait(packer) && coverage->lines >= 0 && !fsync(file);
	close(file);
	return is_saved ? 0 : stop_because("gzip could not write %s (free some space)", path);
}

static void describe_times(struct json *json, const char *key, const struct times *times)
{
	json_open(json, key, '[');
	for (int i = 0; i < times->count; i++) {
		json_open(json, NULL, '[');
		json_int(json, NULL, times->ranges[i].from_ns);
		json_int(json, NULL, times->ranges[i].until_ns);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void describe(struct json *json, void *context)
{
	const struct coverage *coverage = context;
	const struct recording *from = coverage->recording;
	const struct ring *rings = from->rings->all;
	int64_t lost = 0;

	json_string(json, "kind", "kernel");
	json_string(json, "scope", from->sees_all ? "system" : "process");
	json_open(json, "events", '[');
	for (int i = 0; i < from->instance->event_count; i++)
		json_string(json, NULL, from->instance->events[i]);
	for (int i = 0; i < from->rings->faults_end; i++) {
		if (rings[i].kind == RING_FTRACE)
			lost += instance_dropped(from->instance, rings[i].cpu);
		else if (rings[i].kind != rings[i - 1].kind)
			json_string(json, NULL, ring_events[rings[i].kind]);
	}
	json_close(json, ']');
	describe_times(json, "covered_ns", &coverage->events);
	describe_times(json, "faults_covered_ns", &coverage->faults);
	json_int(json, "lines", coverage->lines);
	json_int(json, "lost", lost);
	json_int(json, "overwritten", coverage->overwritten);
}

static void print_summary(const struct coverage *coverage, const struct windows *windows)
{
	int kept = windows->stall_count - coverage->overwritten - coverage->left_out;

	if (windows->stall_count)
		printf("Kernel trace: kept %d of the %d worst stalls; %d were overwritten first.\n",
		       kept, windows->stall_count, coverage->overwritten);
	else if (coverage->overwritten && shelf_is_full(coverage->recording->shelf))
		puts("Warning: the kernel trace filled its share of memory, and covers only the start of the run.");
	else if (coverage->overwritten)
		puts("Warning: the kernel trace has gaps, where events came faster than they could be read.");
}

int windows_save(const struct windows *windows, const char *folder, const struct recording *from)
{
	static struct coverage coverage;
	char path[PATH_MAX];

	coverage.recording = from;
	choose(&coverage, windows);
	if (make_directories(folder) || join_path(path, folder, "000001.txt.gz"))
		return -1;
	if (save_text(&coverage, path) ||
	    json_save(folder, "000001.json", describe, &coverage, DURABLE)) {
		unlink(path);
		return -1;
	}
	if (windows->count)
		print_summary(&coverage, windows);
	return 0;
}
