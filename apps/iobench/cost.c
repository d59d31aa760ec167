#include "cost.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"
#include "files.h"
#include "job.h"
#include "recorder.h"
#include "stop.h"
#include "units.h"

#define SYS_ENTER_ID "/sys/kernel/tracing/events/raw_syscalls/sys_enter/id"

static int counter = -1;
static int64_t began_ns, cpu_ns, queue_ns;

/* It counts the calling thread, and the threads that it starts from now on. */
static int open_counter(void)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.inherit = true,
	};
	char id[16];

	if (read_text(SYS_ENTER_ID, id, sizeof(id))) {
		event.config = atoi(id);
		counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	}
	if (counter < 0)
		return stop_because(
			"cannot count system calls: %m (run as root with tracefs on /sys/kernel/tracing, or leave out --count-syscalls)");
	return 0;
}

/* Only a trial: the recorder's thread, which is yet to start, must not inherit the counter. */
int cost_prepare(void)
{
	return job.count_syscalls ? open_counter() ?: close(counter) : 0;
}

void cost_begin(const struct engine *engine)
{
	queue_ns = device_queue_ns(engine->fd);
	counter = -1;
	if (job.count_syscalls)
		open_counter();
	cpu_ns = recorder_workload_cpu_ns();
	began_ns = now_ns();
}

/* -1 if nobody has counted them. */
static int64_t syscalls_made(const struct engine *engine)
{
	int64_t count;

	if (counter >= 0 && read(counter, &count, sizeof(count)) == sizeof(count))
		return count;
	return engine->ops->hides_syscalls ? -1 : engine->syscalls;
}

static void report_depth(const struct engine *engine, double outstanding, double at_device)
{
	recorder_fact("depth_reached", "%.2f", outstanding);
	printf("Average depth: %.1f outstanding, of %u", outstanding, engine->depth);
	if (queue_ns >= 0) {
		recorder_fact("device_depth", "%.2f", at_device);
		printf("; %.1f at the device, other programs' included", at_device);
	}
	puts(".");
}

void cost_end(const struct engine *engine, int64_t operations, int64_t latency_ns)
{
	double elapsed_ns = now_ns() - began_ns;
	int64_t syscalls = syscalls_made(engine);
	int64_t spent_ns = recorder_workload_cpu_ns() - cpu_ns;
	int64_t queued_ns = device_queue_ns(engine->fd) - queue_ns;
	double iops = operations * (SECOND / elapsed_ns);

	if (!operations)
		return;
	recorder_fact("iops", "%.1f", iops);
	recorder_fact("bytes_per_s", "%.0f", iops * job.block);
	recorder_fact("cpu_ns_per_operation", "%.1f", (double)spent_ns / operations);
	printf("%.0f IOPS, %s/s. An operation took %s of CPU time", iops,
	       format_size(iops * job.block).text, format_duration(spent_ns / operations).text);
	if (syscalls >= 0) {
		recorder_fact("syscalls_per_operation", "%.4f", (double)syscalls / operations);
		printf(" and %.3f system calls", (double)syscalls / operations);
	}
	puts(".");
	/* Little's law. */
	report_depth(engine, latency_ns / elapsed_ns, queued_ns / elapsed_ns);
}
