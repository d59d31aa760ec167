/*
 * The probes are declared in tracefs, in the group wcrt_PID. perf_event_open could make nameless
 * ones, but a new thread cannot inherit those: the kernel would look for our path in its memory.
 */
#include "uprobes.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"
#include "table.h"
#include "tracefs.h"

/* perf's number for the stack pointer, and how far a return moves it. */
#if defined(__x86_64__) || defined(__i386__)
enum { STACK_REGISTER = 7, RETURN_POPS = sizeof(void *) };
#elif defined(__aarch64__)
enum { STACK_REGISTER = 31, RETURN_POPS = 0 };
#elif defined(__arm__)
enum { STACK_REGISTER = 13, RETURN_POPS = 0 };
#else /* RISC-V */
enum { STACK_REGISTER = 2, RETURN_POPS = 0 };
#endif

#define RING_BYTES (4 << 20) /* for each CPU: over 40 s of calls at 1 kHz, should we be starved */
#define ATTACH_TRIES 10

/* Target N has the probes 2N + BEGIN and 2N + END. */
enum { BEGIN, END };

/* PERF_RECORD_SAMPLE, for the sample_type below. */
struct sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t id;
	uint64_t abi, stack;
};

struct ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL until the CPU has an event */
	uint64_t head, tail;
	bool overflowed; /* something is missing after head */
};

struct event {
	int fd, probe;
	uint64_t id;
};

static uint64_t tracepoints[2 * MAX_TASKS];
static struct ring rings[CPU_SETSIZE];
static struct event *events; /* in the order of their ids, which only grow */
static int ring_count, event_count;
static const struct target *probed_targets;
static int probe_count;
static char group[32];

static int refuse_probe(const struct function *function)
{
	const char *cure = "its first instruction may be one that cannot be probed: choose another";

	if (errno == EACCES || errno == EPERM)
		cure = "run as root";
	else if (errno == ENOENT)
		cure = "the kernel needs CONFIG_UPROBE_EVENTS";
	return stop_because("cannot probe %s: %m (%s)", function->name.signature, cure);
}

/* The file is named by its descriptor, because tracefs cannot take a path with a space. */
static int declare(int probe, char kind, const struct function *function)
{
	char text[256], *id;

	for (int i = 0; i < function->count; i++) {
		snprintf(text, sizeof(text), "%c:%s/probe%d /proc/self/fd/%d:0x%" PRIx64 "\n", kind,
			 group, probe, function->binary->fd, function->places[i].offset);
		if (!tracefs_tell(text, "uprobe_events"))
			return refuse_probe(function);
	}
	if (!(id = tracefs_read("events/%s/probe%d/id", group, probe)))
		return refuse_probe(function);
	tracepoints[probe] = atoll(id);
	free(id);
	return 0;
}

static size_t mapped_bytes(void)
{
	return getpagesize() + RING_BYTES;
}

static int send_to_ring(int fd, struct ring *ring)
{
	void *page;

	if (ring->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
	page = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -1;
	*ring = (struct ring){ .fd = fd, .page = page };
	return 0;
}

static int open_event(int probe, pid_t tid, int cpu, bool at_exec)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = tracepoints[probe],
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = 1ULL << STACK_REGISTER,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.inherit = 1,
		.disabled = at_exec,
		.enable_on_exec = at_exec,
		/* We poll, so the program need not pay for waking us. */
		.watermark = 1,
		.wakeup_watermark = RING_BYTES,
	};
	struct event *event = &events[event_count];

	event->probe = probe;
	event->fd = syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (event->fd < 0)
		return errno == ESRCH || errno == ENODEV ? 0 : -1; /* thread gone, CPU offline */
	event_count++;
	return ioctl(event->fd, PERF_EVENT_IOC_ID, &event->id)
		       ?: send_to_ring(event->fd, &rings[cpu]);
}

/* Each end before its beginning: a call that is seen to begin must be seen to end. */
static int open_events(const glob_t *threads, bool at_exec)
{
	events = calloc(threads->gl_pathc * ring_count * probe_count, sizeof(*events));
	for (int probe = probe_count - 1; events && probe >= 0; probe--)
		for (size_t i = 0; i < threads->gl_pathc; i++)
			for (int cpu = 0; cpu < ring_count; cpu++)
				if (open_event(probe, atoi(basename(threads->gl_pathv[i])), cpu,
					       at_exec))
					return -1;
	return events ? 0 : -1;
}

static void close_events(void)
{
	for (struct ring *ring = rings; ring < rings + ring_count; ring++) {
		if (ring->page)
			munmap(ring->page, mapped_bytes());
		*ring = (struct ring){ 0 };
	}
	while (event_count)
		close(events[--event_count].fd);
	free(events);
	events = NULL;
}

static bool same_threads(const glob_t *a, const glob_t *b)
{
	for (size_t i = 0; i < a->gl_pathc && i < b->gl_pathc; i++)
		if (strcmp(a->gl_pathv[i], b->gl_pathv[i]))
			return false;
	return a->gl_pathc == b->gl_pathc;
}

/* A thread born meanwhile may or may not have inherited the events, so then we start again. */
static int follow_threads(const struct function *function, pid_t pid, bool at_exec)
{
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*", pid);
	for (int tries = 0; tries < ATTACH_TRIES; tries++) {
		glob_t before, after;
		bool steady;

		if (glob(pattern, 0, NULL, &before))
			return stop_because("process %d has ended", pid);
		if (open_events(&before, at_exec))
			return refuse_probe(function);
		steady = !glob(pattern, 0, NULL, &after) && same_threads(&before, &after);
		globfree(&before);
		globfree(&after);
		if (steady)
			return 0;
		close_events();
	}
	return stop_because(
		"process %d starts threads too fast to be attached to (put its command after -- instead)",
		pid);
}

int uprobes_declare(const struct target *probed, int count, const char *name)
{
	tracefs_find();
	snprintf(group, sizeof(group), "%s", name);
	probed_targets = probed;
	probe_count = 2 * count;
	for (int probe = 0; probe < probe_count; probe += 2) {
		const struct target *target = &probed_targets[probe / 2];

		if (declare(probe + BEGIN, 'p', &target->function) ||
		    (target->swaps_return ? declare(probe + END, 'r', &target->function)
					  : declare(probe + END, 'p', &target->end)))
			return -1;
	}
	return 0;
}

int uprobes_attach(const struct target *probed, int count, pid_t pid, bool at_exec)
{
	struct rlimit files;
	char name[32];

	/* Each thread takes two descriptors for each CPU and target. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	sprintf(name, "wcrt_%d", getpid());
	ring_count = min64(get_nprocs_conf(), CPU_SETSIZE);
	if (!uprobes_declare(probed, count, name) &&
	    !follow_threads(&probed->function, pid, at_exec))
		return 0;
	uprobes_detach();
	return -1;
}

void uprobes_detach(void)
{
	close_events();
	tracefs_remove(group);
}

/* Copies the ring's oldest sample, which may wrap around its end. */
static bool peek(struct ring *ring, struct sample *sample)
{
	for (; ring->tail < ring->head; ring->tail += sample->header.size) {
		const char *data = (const char *)ring->page + ring->page->data_offset;
		size_t at = ring->tail % RING_BYTES,
		       first = min64(sizeof(*sample), RING_BYTES - at);

		memcpy(sample, data + at, first);
		memcpy((char *)sample + first, data, sizeof(*sample) - first);
		if (sample->header.type == PERF_RECORD_SAMPLE)
			return true;
		if (sample->header.type == PERF_RECORD_LOST) {
			ring->overflowed = true;
			ring->head = ring->tail;
			break;
		}
	}
	return false;
}

/* The ring whose oldest sample is the oldest of all. NULL if there is none, or no telling. */
static struct ring *earliest(struct sample *sample)
{
	struct ring *found = NULL;
	struct sample candidate;

	for (struct ring *ring = rings; ring < rings + ring_count; ring++) {
		if (peek(ring, &candidate)) {
			if (found && candidate.time_ns >= sample->time_ns)
				continue;
			found = ring;
			*sample = candidate;
		} else if (ring->overflowed) {
			return NULL;
		}
	}
	return found;
}

static int by_id(const void *id, const void *event)
{
	uint64_t a = *(const uint64_t *)id, b = ((const struct event *)event)->id;

	return (a > b) - (a < b);
}

static struct hit hit_of(const struct sample *sample)
{
	const struct event *event =
		bsearch(&sample->id, events, event_count, sizeof(*events), by_id);
	int probe = event ? event->probe : END;
	bool has_returned = probe % 2 == END && probed_targets[probe / 2].swaps_return;

	return (struct hit){
		.time_ns = sample->time_ns,
		.frame = sample->stack - (has_returned ? RETURN_POPS : 0),
		.tid = sample->tid,
		.target = probe / 2,
		.is_entry = probe % 2 == BEGIN,
	};
}

/* A thread's hit is published before its next is stamped, so none can overtake an unseen one. */
enum rings_state uprobes_read(int64_t until_ns, void (*take)(const struct hit *))
{
	struct sample sample = { 0 };
	struct ring *ring;
	bool busy = false;

	for (ring = rings; ring < rings + ring_count; ring++) {
		if (!ring->page || ring->overflowed)
			continue;
		ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		/* The kernel says what it lost only with the next hit, which may never come. */
		ring->overflowed = ring->head - ring->tail > RING_BYTES - 2 * sizeof(sample);
		busy |= ring->head - ring->tail > RING_BYTES / 16;
	}
	while ((ring = earliest(&sample)) && (int64_t)sample.time_ns < until_ns) {
		struct hit hit = hit_of(&sample);

		ring->tail += sample.header.size;
		__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
		take(&hit);
	}
	for (ring = rings; ring < rings + ring_count; ring++)
		if (ring->overflowed && ring->tail == ring->head)
			return RINGS_OVERFLOWED;
	return busy ? RINGS_FILLING : RINGS_CALM;
}
