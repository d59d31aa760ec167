#include "rings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <traceevent/kbuffer.h>
#include <unistd.h>

#include "files.h"
#include "rt.h"
#include "stop.h"
#include "tracefs.h"

const char *const ring_events[RING_KINDS] = { NULL, "page-faults", "minor-faults", "major-faults",
					      "context-switches" };

static void keep(struct rings *rings, int fd)
{
	must((rings->fds = reallocarray(rings->fds, rings->fd_count + 1, sizeof(fd))));
	rings->fds[rings->fd_count++] = fd;
}

static void add(struct rings *rings, struct ring ring)
{
	must((rings->all = reallocarray(rings->all, rings->count + 1, sizeof(ring))));
	rings->all[rings->count++] = ring;
}

struct kbuffer *rings_make_decoder(const struct rings *rings)
{
	return kbuffer_alloc(rings->long_size == 4 ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8,
			     KBUFFER_ENDIAN_SAME_AS_HOST);
}

int rings_open_ftrace(struct rings *rings, const char *instance)
{
	char online[1024], *header = tracefs_read("events/header_page");
	cpu_set_t cpus;

	/* A 32-bit program may run on a 64-bit kernel. */
	rings->long_size = header && strstr(header, "commit;\toffset:8;\tsize:4;") ? 4 : 8;
	free(header);
	rings->decoder = rings_make_decoder(rings);
	read_text("/sys/devices/system/cpu/online", online, sizeof(online));
	if (cpus_parse(online, &cpus))
		return -1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		struct ring ring = { .kind = RING_FTRACE, .cpu = cpu };

		if (!CPU_ISSET(cpu, &cpus))
			continue;
		ring.fd = tracefs_open(O_RDONLY | O_NONBLOCK,
				       "instances/%s/per_cpu/cpu%d/trace_pipe_raw", instance, cpu);
		if (ring.fd < 0)
			return stop_because("cannot read the trace: %m (pass --probes none)");
		keep(rings, ring.fd);
		add(rings, ring);
	}
	rings->ftrace_end = rings->faults_end = rings->count;
	return 0;
}

static int open_event(enum ring_kind kind, pid_t tid, int cpu)
{
	static const int configs[] = { 0, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
				       PERF_COUNT_SW_PAGE_FAULTS_MAJ,
				       PERF_COUNT_SW_CONTEXT_SWITCHES };
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = configs[kind],
		.sample_period = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.inherit = tid > 0,
	};
	/* Linux 5.11 brought the first. The second only gives each record the same size. */
	const uint64_t lasts[] = { PERF_SAMPLE_DATA_PAGE_SIZE, PERF_SAMPLE_PERIOD };
	int fd = -1;

	for (size_t i = kind != RING_FAULT_STARTS; fd < 0 && i < ARRAY_SIZE(lasts); i++) {
		attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | lasts[i];
		fd = syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	}
	return fd;
}

/* A ring that is mapped read-only is overwritten. */
static bool open_ring(struct rings *rings, struct ring ring, size_t bytes, const pid_t *tids,
		      int count)
{
	for (int i = 0; i < count; i++) {
		int fd = open_event(ring.kind, tids[i], ring.cpu);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0)
			return false;
		keep(rings, fd);
		if (ring.map && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd))
			return false;
		if (ring.map)
			continue;
		ring.map =
			mmap(NULL, getpagesize() + bytes, PROT_READ, MAP_SHARED, ring.fd = fd, 0);
		if (ring.map == MAP_FAILED)
			return false;
		add(rings, ring);
	}
	return true;
}

static bool open_rings(struct rings *rings, enum ring_kind kind, int64_t kb, const pid_t *tids,
		       int count)
{
	size_t bytes = 8 * getpagesize();

	while (2 * (int64_t)bytes <= kb << 10)
		bytes *= 2;
	for (int i = 0; i < rings->ftrace_end; i++)
		if (!open_ring(rings, (struct ring){ .kind = kind, .cpu = rings->all[i].cpu },
			       bytes, tids, count))
			return false;
	return true;
}

void rings_open_faults(struct rings *rings, int64_t kb, const pid_t *tids, int count)
{
	if (open_rings(rings, RING_FAULT_STARTS, kb / 8, tids, count) &&
	    open_rings(rings, RING_MINOR_FAULT_ENDS, kb / 8, tids, count) &&
	    open_rings(rings, RING_MAJOR_FAULT_ENDS, kb / 64, tids, count))
		rings->faults_end = rings->count;
	rings->count = rings->faults_end;
}

int rings_open_switches(struct rings *rings, int64_t kb, const pid_t *tids, int count)
{
	if (open_rings(rings, RING_SWITCHES, kb / 4, tids, count))
		return 0;
	return stop_because(
		"cannot follow the workload's threads: %m (the kernel needs CONFIG_PERF_EVENTS; or pass --probes none)");
}

void rings_stop(const struct rings *rings)
{
	for (int i = 0; i < rings->fd_count; i++)
		ioctl(rings->fds[i], PERF_EVENT_IOC_DISABLE, 0);
}

void rings_close(struct rings *rings)
{
	while (rings->fd_count)
		close(rings->fds[--rings->fd_count]);
}

/* ftrace's are readable from buffer_percent on, which is 50; before Linux 6.1, from the first
 * event. */
bool rings_are_filling(const struct rings *rings)
{
	for (const struct ring *ring = rings->all; ring < rings->all + rings->count; ring++)
		if (ring->map ? ring->map->data_head - ring->tail * sizeof(struct sample) >
					ring->map->data_size / 2
			      : poll(&(struct pollfd){ ring->fd, POLLIN, 0 }, 1, 0))
			return true;
	return false;
}

/* The kernel swaps the page for an empty one, so no writer waits and none can touch it again. */
static enum reading read_ftrace(struct kbuffer *decoder, int fd, void *page, int64_t *from_ns)
{
	if (read(fd, page, getpagesize()) <= 0 || kbuffer_load_subbuffer(decoder, page))
		return READ_NOTHING;
	*from_ns = kbuffer_subbuf_timestamp(decoder, page);
	return kbuffer_missed_events(decoder) ? READ_AFTER_LOSS : READ_NEXT;
}

static enum reading read_samples(struct ring *ring, struct sample *page, int64_t *from_ns)
{
	const struct sample *all = (void *)((char *)ring->map + ring->map->data_offset);
	const uint64_t most = getpagesize() / sizeof(*page);
	const uint64_t size = ring->map->data_size / sizeof(*page), first = ring->tail;
	uint64_t count;

	for (;;) {
		uint64_t head =
			__atomic_load_n(&ring->map->data_head, __ATOMIC_ACQUIRE) / sizeof(*page);

		/* A page's worth of room keeps us clear of what is being written. */
		if (head - ring->tail > size - most)
			ring->tail = head - (size - 2 * most);
		if (!(count = min64(head - ring->tail, most)))
			return READ_NOTHING;
		for (uint64_t i = 0; i < count; i++)
			page[i] = all[(ring->tail + i) & (size - 1)];
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		head = __atomic_load_n(&ring->map->data_head, __ATOMIC_RELAXED) / sizeof(*page);
		if (head - ring->tail <= size - most)
			break;
	}
	if (count < most)
		page[count].header.size = 0;
	ring->tail += count;
	*from_ns = page->time_ns;
	return ring->tail == first + count ? READ_NEXT : READ_AFTER_LOSS;
}

enum reading ring_read(const struct rings *rings, struct ring *ring, void *page, int64_t *from_ns)
{
	return ring->kind == RING_FTRACE ? read_ftrace(rings->decoder, ring->fd, page, from_ns)
					 : read_samples(ring, page, from_ns);
}
