#include "uring.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"

#define WORKER "iou-wrk-"

static const char *why_refused(int error)
{
	char disabled[8];

	if (error == EPERM &&
	    read_text("/proc/sys/kernel/io_uring_disabled", disabled, sizeof(disabled)) &&
	    strcmp(disabled, "0"))
		return "the sysctl kernel.io_uring_disabled forbids it: set it to 0";
	if ((error == EPERM || error == ENOSYS) && prctl(PR_GET_SECCOMP) > 0)
		return "a seccomp filter blocks it, as in most containers: run outside the container";
	if (error == ENOSYS)
		return "this kernel lacks CONFIG_IO_URING: boot another";
	if (error == ENOMEM)
		return "raise ulimit -l";
	return "this kernel or its security policy does not allow such a ring";
}

int uring_open(struct io_uring *ring, unsigned entries, struct io_uring_params *params)
{
	struct io_uring_params defaults = { 0 };
	int error = -io_uring_queue_init_params(entries, ring, params ?: &defaults);

	if (error)
		return stop_because("cannot set up io_uring: %s (%s, or choose sync I/O)",
				    strerror(error), why_refused(error));
	return 0;
}

int uring_open_for_one_thread(struct io_uring *ring, unsigned entries,
			      struct io_uring_params *params)
{
	struct io_uring_params deferred = *params;

	deferred.flags |= IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
	if (!io_uring_queue_init_params(entries, ring, &deferred))
		return 0;
	return uring_open(ring, entries, params);
}

int uring_confine_workers(struct io_uring *ring, const cpu_set_t *cpus, unsigned most)
{
	unsigned limits[2] = { most, most }; /* for bounded and unbounded work */
	int error = -io_uring_register_iowq_aff(ring, sizeof(*cpus), cpus);

	if (!error)
		error = -io_uring_register_iowq_max_workers(ring, limits);
	if (error)
		return stop_because(
			"cannot confine io_uring's workers to CPU %s: %s (choose CPUs that exist, on Linux 5.15 or later)",
			cpus_format(cpus).text, strerror(error));
	return 0;
}

/* A worker's name ends in its owner's id in the first PID namespace, which we may not know. */
static int for_each_worker(int (*visit)(pid_t, const struct placement *),
			   const struct placement *placement)
{
	DIR *tasks = opendir("/proc/self/task");
	char path[64], name[32];
	struct dirent *entry;
	int result = 0, found = 0;

	if (!tasks)
		return stop_because("cannot find io_uring's workers: %m (mount /proc)");
	while (!result && (entry = readdir(tasks))) {
		pid_t tid = atoi(entry->d_name);

		snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
		if (read_text(path, name, sizeof(name)) && !strncmp(name, WORKER, strlen(WORKER))) {
			result = visit(tid, placement);
			found++;
		}
	}
	closedir(tasks);
	if (!found && placement->priority)
		return stop_because(
			"cannot find io_uring's worker to give it a priority (pass --writer-priority 0)");
	return result;
}

static int place_worker(pid_t tid, const struct placement *placement)
{
	return rt_set_priority(tid, placement) ?: rt_enrol(tid, "io-worker", NULL);
}

int uring_place_workers(const struct placement *placement)
{
	return for_each_worker(place_worker, placement);
}

static int check_worker(pid_t tid, const struct placement *placement)
{
	if (rt_granted(tid).priority == placement->priority)
		return 0;
	return stop_because(
		"the kernel started an io_uring worker with normal priority during the run (pass --writer-priority 0)");
}

int uring_check_workers(const struct placement *placement)
{
	return for_each_worker(check_worker, placement);
}
