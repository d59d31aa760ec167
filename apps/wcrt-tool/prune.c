/*
 * Bounds a trace. perf closes a segment every few megabytes; this deletes each one once the
 * recorder's list shows that none of the worst stalls lies in it. On SIGTERM it prints the windows
 * that the remaining segments hold whole, as "START_NS END_NS" lines in time order.
 */
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "stalls.h"
#include "stop.h"
#include "tool.h"

#define LOOK_EVERY_NS (250 * MS)
#define SWITCH_NS (250 * MS) /* from perf's last read of its buffers to the segment's rename */
#define LEAD_NS (4 * MS)     /* before a stall, to learn what was running */
#define TAIL_NS (200 * US)
#define LONGEST_LEAD_NS (200 * MS) /* of a long stall, before its worst cycle */
#define ORDINARY_NS (50 * MS)	   /* at the end of the run, to set the stalls against */
#define MOST_SEGMENTS 40

struct span {
	int64_t start_ns, end_ns;
};

struct segment {
	char *path;
	struct span bounds; /* its events lie within these */
};

static struct segment segments[MOST_SEGMENTS + 1];
static struct span windows[KEPT_STALLS + 1], forgone;
static int segment_count, window_count;
static int64_t judged_ns;

static bool overlap(struct span a, struct span b)
{
	return a.start_ns <= b.end_ns && b.start_ns <= a.end_ns;
}

static void read_stalls(const char *path)
{
	FILE *file = fopen(path, "r");
	int64_t stall, start, end;

	if (!file)
		return;
	window_count = 0;
	if (fscanf(file, "%" SCNd64, &judged_ns) == 1 && judged_ns)
		windows[window_count++] =
			(struct span){ judged_ns - ORDINARY_NS, judged_ns + TAIL_NS };
	while (window_count <= KEPT_STALLS &&
	       fscanf(file, "%" SCNd64 " %" SCNd64 " %" SCNd64, &stall, &start, &end) == 3)
		windows[window_count++] =
			(struct span){ max64(stall, start - LONGEST_LEAD_NS) - LEAD_NS,
				       end + TAIL_NS };
	fclose(file);
}

static bool is_wanted(struct span bounds)
{
	for (int i = 0; i < window_count; i++)
		if (overlap(bounds, windows[i]))
			return true;
	return bounds.end_ns + LONGEST_LEAD_NS + LEAD_NS >= judged_ns;
}

static void delete_segment(int index)
{
	unlink(segments[index].path);
	free(segments[index].path);
	memmove(&segments[index], &segments[index + 1],
		(--segment_count - index) * sizeof(*segments));
}

static void keep_segment(const char *path, struct span bounds)
{
	segments[segment_count++] = (struct segment){ strdup(path), bounds };
	if (segment_count <= MOST_SEGMENTS)
		return;
	/* Memory comes first. Remember the hole, so that no window claims to cover it. */
	forgone =
		(struct span){ forgone.end_ns ? forgone.start_ns : bounds.start_ns, bounds.end_ns };
	delete_segment(segment_count - 1);
}

/* Renaming tells the new from the known, whatever the wall clock in perf's names does. */
static void take_new_segments(const char *dir)
{
	static int64_t looked_ns, boundary_ns; /* the last switch was no earlier than the second */
	static int number;
	char pattern[PATH_MAX], path[PATH_MAX], name[32];
	int64_t before_ns = now_ns();
	glob_t found;

	if (!join_path(pattern, dir, "perf.data.*") && !glob(pattern, 0, NULL, &found)) {
		for (size_t i = 0; i < found.gl_pathc; i++) {
			snprintf(name, sizeof(name), "segment.%09d", ++number);
			if (!join_path(path, dir, name) && !rename(found.gl_pathv[i], path))
				keep_segment(path, (struct span){ boundary_ns, now_ns() });
		}
		boundary_ns = looked_ns - SWITCH_NS;
		globfree(&found);
	}
	looked_ns = before_ns;
}

static int by_start(const void *a, const void *b)
{
	int64_t first = ((const struct span *)a)->start_ns,
		second = ((const struct span *)b)->start_ns;

	return (first > second) - (first < second);
}

static void print_windows(void)
{
	qsort(windows, window_count, sizeof(*windows), by_start);
	for (int i = 0; i < window_count; i++) {
		struct span merged = windows[i];

		while (i + 1 < window_count && overlap(merged, windows[i + 1]))
			merged.end_ns = max64(merged.end_ns, windows[++i].end_ns);
		if (!overlap(merged, forgone))
			printf("%" PRId64 " %" PRId64 "\n", merged.start_ns, merged.end_ns);
	}
}

void prune_segments(char **words)
{
	struct timespec pause = to_timespec(LOOK_EVERY_NS);
	sigset_t ending;
	bool last;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	do {
		last = sigtimedwait(&ending, NULL, &pause) == SIGTERM;
		read_stalls(words[1]);
		for (int i = segment_count - 1; i >= 0; i--)
			if (!is_wanted(segments[i].bounds))
				delete_segment(i);
		take_new_segments(words[0]);
	} while (!last);
	print_windows();
}
