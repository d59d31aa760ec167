/*
 * The kernel's buffers, each of which overwrites its oldest events: for every CPU one of ftrace,
 * and some of perf_event_open for what has no tracepoint. All are read alike, a page at a time.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base.h"

enum ring_kind {
	RING_FTRACE,
	RING_FAULT_STARTS,
	RING_MINOR_FAULT_ENDS,
	RING_MAJOR_FAULT_ENDS,
	RING_SWITCHES, /* to tell the workload's threads, and their ids as it sees them */
	RING_KINDS
};

extern const char *const ring_events[RING_KINDS]; /* as perf names them; NULL for ftrace */

/* A page of any kind but ftrace holds these, up to its end or one of size 0. */
struct sample {
	struct perf_event_header header;
	int32_t pid, tid;
	int64_t time_ns;
	uint64_t mapped; /* at a fault's start, over 1 if the page was there already */
};

struct ring {
	enum ring_kind kind;
	int cpu, fd;
	struct perf_event_mmap_page *map;
	uint64_t tail;
};

struct rings {
	struct ring *all;
	int count;
	int ftrace_end, faults_end; /* those of ftrace come first, then those of faults */
	int *fds, fd_count;
	struct kbuffer *decoder;
	int long_size; /* the kernel's */
};

int rings_open_ftrace(struct rings *rings, const char *instance);
struct kbuffer *rings_make_decoder(const struct rings *rings);

/*
 * For those threads and their offspring; -1 stands for everyone. Their sizes are shares of `kb`.
 * Where the kernel cannot give the faults, there are no rings of them.
 */
void rings_open_faults(struct rings *rings, int64_t kb, const pid_t *tids, int count);
int rings_open_switches(struct rings *rings, int64_t kb, const pid_t *tids, int count);

void rings_stop(const struct rings *rings);
void rings_close(struct rings *rings);

/* Whether any is half full of unread events. */
bool rings_are_filling(const struct rings *rings);

enum reading { READ_NOTHING, READ_NEXT, READ_AFTER_LOSS };

/* Takes out the oldest page. No event on it is older than *from_ns, and none before it newer. */
enum reading ring_read(const struct rings *rings, struct ring *ring, void *page, int64_t *from_ns);
