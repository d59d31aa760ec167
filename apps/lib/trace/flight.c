#include "flight.h"

#include <libgen.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "events.h"
#include "family.h"
#include "probe_cost.h"
#include "stop.h"
#include "symbols.h"
#include "tracefs.h"
#include "windows.h"

#define MOST_KB_PER_CPU (16 << 10)
#define MOST_KB (128 << 10)

/* Whatever the task waits for can lose its CPU to us for one burst, and then has it for a pause. */
#define BURST_NS (50 * US)
#define PAUSE_NS (4 * MS)
#define ALL_EVERY_NS (50 * MS)
#define WRITING_NS (100 * US) /* from an event's time until it can be read */

static struct flight_plan plan;
static struct instance instance = { .size_setting = "WCRT_TRACE_BUFFER_KB",
				    .way_out = "pass --probes none" };
static struct rings rings;
static struct shelf shelf;
static struct windows windows;
static int changes = -1;
static int64_t start_ns, stop_ns;

static int record_events(void)
{
	for (const char *const *event = plan.events; *event; event++)
		if (instance_record(&instance, *event))
			return -1;
	return events_record(&instance, !plan.pid);
}

static int open_samples(int64_t kb, const pid_t *tids, int count)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	rings_open_faults(&rings, kb, tids, count);
	return plan.pid || in_pid_namespace() ? rings_open_switches(&rings, kb, tids, count) : 0;
}

static int64_t kb_per_cpu(int64_t memory_kb)
{
	int64_t kb = plan.buffer_kb ?: min64(memory_kb / 32, MOST_KB);

	kb /= get_nprocs_conf();
	return plan.buffer_kb ? kb : min64(kb, MOST_KB_PER_CPU);
}

static int make_shelf(int64_t memory_kb)
{
	int64_t kb = kb_per_cpu(memory_kb) * get_nprocs_conf();

	if (!plan.stalls && !plan.buffer_kb)
		kb = min64(memory_kb / 10, 3 * MOST_KB);
	start_ns = now_ns();
	if (plan.stalls &&
	    ((changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0 ||
	     inotify_add_watch(changes, dirname(strdupa(plan.stalls)), IN_MOVED_TO) < 0))
		return stop_because("cannot watch %s: %m (raise fs.inotify.max_user_instances)",
				    plan.stalls);
	return shelf_init(&shelf, kb << 10, rings.count, start_ns);
}

int flight_start(const struct flight_plan *wanted, int64_t *event_cost_ns)
{
	static struct family family;
	int64_t memory_kb = get_phys_pages() * (int64_t)(getpagesize() >> 10);
	int64_t untraced_ns;
	pid_t self;

	/*
	 * Unlike a normal thread, it takes no CPU from another when it wakes. That also gives both
	 * of the timed exchanges the same number of switches.
	 */
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	untraced_ns = switch_time_ns();
	plan = *wanted;
	instance.name = plan.name;
	family.tids[family.count++] = -1;
	if (instance_make(&instance, kb_per_cpu(memory_kb)) ||
	    (plan.pid && family_find(&family, &instance, plan.pid)))
		return -1;
	self = plan.pid ? instance_kernel_tid(&instance, getpid(), getpid()) : 0;
	if ((plan.pid && instance_confine(&instance, &self, 1)) || record_events())
		return -1;
	instance_switch(&instance, true);
	*event_cost_ns = max64(switch_time_ns() - untraced_ns, 0);
	instance_switch(&instance, false);
	if ((plan.pid && instance_confine(&instance, family.kernel_tids, family.count)) ||
	    rings_open_ftrace(&rings, plan.name) ||
	    open_samples(kb_per_cpu(memory_kb), family.tids, family.count))
		return -1;
	instance_switch(&instance, true);
	if (make_shelf(memory_kb))
		return -1;
	/* A page fault takes locks that the task's writeback may come to wait for. */
	if (plan.stalls)
		mlockall(MCL_CURRENT);
	return 0;
}

/* The ring that is furthest behind, if any has yet to give up an event that is wanted. */
static int laggard(int64_t until_ns)
{
	int found = -1;

	if (!plan.stalls && shelf_is_full(&shelf))
		return -1;
	for (int ring = 0; ring < rings.count; ring++)
		if (shelf_reach_ns(&shelf, ring) < until_ns)
			until_ns = shelf_reach_ns(&shelf, found = ring);
	return found;
}

static enum reading take_page(int ring)
{
	int64_t written_ns = stop_ns ?: now_ns() - WRITING_NS, from_ns;
	enum reading reading = ring_read(&rings, &rings.all[ring], shelf.spare, &from_ns);

	if (reading == READ_NOTHING)
		shelf_extend(&shelf, ring, written_ns);
	else
		shelf_add(&shelf, ring, from_ns, reading == READ_AFTER_LOSS);
	return reading;
}

/* Returns whether events were overwritten since the last burst. */
static bool take_burst(int64_t until_ns)
{
	int64_t end_ns = now_ns() + BURST_NS;
	bool has_lost = false;

	for (int ring; now_ns() < end_ns && (ring = laggard(until_ns)) >= 0;)
		has_lost |= take_page(ring) == READ_AFTER_LOSS;
	return has_lost;
}

/* The recorder keeps off the task's CPU where it can. */
static void read_list(void)
{
	char notices[4096];
	cpu_set_t cpus;

	while (read(changes, notices, sizeof(notices)) > 0)
		;
	windows_read(&windows, plan.stalls);
	shelf.windows = windows.all;
	shelf.window_count = windows.count;
	if (windows.recorder && !sched_getaffinity(windows.recorder, sizeof(cpus), &cpus))
		sched_setaffinity(0, sizeof(cpus), &cpus);
}

void flight_watch(int until_fd)
{
	struct pollfd fds[] = { { until_fd, POLLIN, 0 }, { changes, POLLIN, 0 } };
	const int64_t usual_ns = plan.stalls ? PAUSE_NS : 4 * BURST_NS;
	int64_t pause_ns = usual_ns;

	while (!fds[0].revents) {
		int64_t until_ns = plan.stalls ? windows.until_ns : now_ns() - ALL_EVERY_NS;
		struct timespec timeout;

		/* In a flood we hurry, or the window would be overwritten before we reached it. */
		pause_ns = take_burst(until_ns) ? pause_ns / 2 : pause_ns;
		if (laggard(until_ns) < 0)
			pause_ns = usual_ns;
		/* While nothing is near being overwritten, even the list can wait. */
		while (windows.recorder && laggard(until_ns) < 0 && !rings_are_filling(&rings) &&
		       !poll(fds, 1, ALL_EVERY_NS / MS))
			;
		timeout = to_timespec(laggard(until_ns) >= 0 ? pause_ns
				      : plan.stalls	     ? DAY
							     : ALL_EVERY_NS);
		ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
		if (fds[1].revents)
			read_list();
	}
}

void flight_stop(void)
{
	stop_ns = now_ns();
	instance_switch(&instance, false);
	rings_stop(&rings);
}

int flight_save(const char *folder)
{
	if (plan.stalls)
		read_list();
	else
		windows = (struct windows){ .all = { { start_ns, stop_ns } }, .count = 1 };
	for (int ring; (ring = laggard(stop_ns)) >= 0;)
		take_page(ring);
	shelf_sort(&shelf);
	symbols_keep_in(plan.cache);
	return windows_save(
		&windows, folder,
		&(struct recording){ &instance, &rings, &shelf, !plan.pid, { start_ns, stop_ns } });
}

void flight_close(void)
{
	rings_close(&rings);
	if (instance.name)
		tracefs_remove(instance.name);
}
