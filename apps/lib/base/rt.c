#include "rt.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"

/* Locked memory makes every stack resident, so the usual 8 MB would be paid in full. */
#define STACK_BYTES (512 * 1024)

struct enrolled {
	const char *_Atomic role; /* set last, since another thread may be describing them */
	const char *task;
	char name[64], policy[16];
	struct cpu_list cpus;
	pid_t tid;
	int priority;
};

static struct enrolled threads[320];
static atomic_size_t thread_count;
static atomic_bool locked;

int rt_lock_memory(void)
{
	/* Keep freed memory: giving it back would bring the page faults back too. */
	mallopt(M_TRIM_THRESHOLD, -1);
	mallopt(M_MMAP_MAX, 0);
	if (mlockall(MCL_CURRENT | MCL_FUTURE))
		return stop_because(
			"cannot lock memory: %m (run as root, raise ulimit -l, or pass --memory unlocked)");
	locked = true;
	return 0;
}

const char *rt_policy_name(int policy)
{
	if (policy == SCHED_DEADLINE)
		return "deadline";
	return policy == SCHED_FIFO ? "fifo" : policy == SCHED_RR ? "rr" : "other";
}

/* The kernel's sched_attr, which only some C libraries declare. */
struct schedule {
	uint32_t size, policy;
	uint64_t resets_on_fork;
	int32_t nice, priority;
	uint64_t runtime, deadline, period;
};

void rt_take_short_turns(void)
{
	struct schedule wanted = { sizeof(wanted), SCHED_OTHER, true, getpriority(PRIO_PROCESS, 0),
				   .runtime = 100 * US };

	syscall(SYS_sched_setattr, 0, &wanted, 0);
}

/* A reservation that has just ended still counts, for up to a period. */
static int reserve(pid_t tid, const struct placement *placement)
{
	struct schedule wanted = { sizeof(wanted), SCHED_DEADLINE, true,
				   .runtime = placement->budget_ns,
				   .deadline = placement->period_ns };

	for (int tries = 3; syscall(SYS_sched_setattr, tid, &wanted, 0);) {
		if (errno != EBUSY || !tries--)
			return stop_because(
				"cannot get SCHED_DEADLINE: %m (%s)",
				errno == EPERM
					? "run as root, and leave out --cpu"
					: "give a smaller --budget, in a period of 100us to 4s");
		usleep(placement->period_ns / US);
	}
	return 0;
}

int rt_set_priority(pid_t tid, const struct placement *placement)
{
	struct sched_param param = { .sched_priority = placement->priority };

	if (placement->policy == SCHED_DEADLINE)
		return reserve(tid, placement);
	/* Threads that the kernel starts for us, such as io_uring's, must not inherit it by
	 * accident. */
	if (sched_setscheduler(tid, placement->policy | SCHED_RESET_ON_FORK, &param))
		return stop_because(
			"cannot get SCHED_%s %d: %m (run as root, or pass --policy other)",
			placement->policy == SCHED_RR ? "RR" : "FIFO", placement->priority);
	return 0;
}

struct placement rt_granted(pid_t tid)
{
	struct placement granted = { .policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK };
	struct sched_param param = { 0 };

	sched_getparam(tid, &param);
	sched_getaffinity(tid, sizeof(granted.cpus), &granted.cpus);
	granted.priority = param.sched_priority;
	return granted;
}

static int pin(const cpu_set_t *wanted)
{
	cpu_set_t allowed = cpus_allowed(), granted;

	/* The kernel accepts a set of which only some CPUs exist, so look at what it made of it. */
	if (sched_setaffinity(0, sizeof(*wanted), wanted) ||
	    sched_getaffinity(0, sizeof(granted), &granted) || !CPU_EQUAL(&granted, wanted))
		return stop_because(
			"cannot run on CPU %s: this process has CPU %s (choose from those)",
			cpus_format(wanted).text, cpus_format(&allowed).text);
	return 0;
}

int rt_try(const struct placement *placement)
{
	struct placement before = rt_granted(0);

	return pin(&placement->cpus) ?: rt_set_priority(0, placement) ?:
		       rt_set_priority(0, &before) ?: pin(&before.cpus);
}

int rt_enrol_as(pid_t tid, const char *role, const char *task, const char *name, const char *policy,
		int priority, const char *cpus)
{
	size_t index = thread_count++;
	struct enrolled *thread;

	if (index >= ARRAY_SIZE(threads))
		return stop_because("more than %zu threads (ask for fewer)", ARRAY_SIZE(threads));
	thread = &threads[index];
	thread->task = task;
	thread->tid = tid;
	thread->priority = priority;
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	snprintf(thread->policy, sizeof(thread->policy), "%s", policy);
	snprintf(thread->cpus.text, sizeof(thread->cpus.text), "%s", cpus);
	thread->role = role;
	return 0;
}

int rt_enrol(pid_t tid, const char *role, const char *task)
{
	struct placement granted = rt_granted(tid);
	char path[64], name[64];

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	if (!read_text(path, name, sizeof(name)) || granted.policy < 0)
		return rt_enrol_as(tid, role, task, name, "unknown", 0,
				   ""); /* it has already ended */
	return rt_enrol_as(tid, role, task, name, rt_policy_name(granted.policy), granted.priority,
			   cpus_format(&granted.cpus).text);
}

size_t rt_enrolled(void)
{
	return thread_count;
}

void rt_enrol_memory(pid_t tid)
{
	char path[64], status[4096];
	const char *line;

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	read_text(path, status, sizeof(status));
	line = strstr(status, "VmLck:");
	if (line && atoll(line + strlen("VmLck:")))
		locked = true;
}

int rt_become(const char *name, const char *role, const struct placement *placement)
{
	prctl(PR_SET_NAME, name);
	/* A normal thread's timers may otherwise fire 50 us late by design. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	return pin(&placement->cpus) ?: rt_set_priority(0, placement) ?: rt_enrol(gettid(), role, NULL);
}

void rt_wait(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

struct birth {
	const char *name, *role;
	const struct placement *placement;
	void *(*run)(void *);
	void *argument;
	sem_t placed;
	int result;
};

static void *place_and_run(void *argument)
{
	struct birth *shared = argument; /* on the parent's stack: gone after the post */
	void *(*run)(void *) = shared->run;
	void *run_argument = shared->argument;
	int result = rt_become(shared->name, shared->role, shared->placement);

	shared->result = result;
	sem_post(&shared->placed);
	return result ? NULL : run(run_argument);
}

int rt_spawn(pthread_t *thread, const char *name, const char *role,
	     const struct placement *placement, void *(*run)(void *), void *argument)
{
	struct birth birth = {
		.name = name,
		.role = role,
		.placement = placement,
		.run = run,
		.argument = argument,
	};
	pthread_attr_t attributes;
	int error;

	sem_init(&birth.placed, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	error = pthread_create(thread, &attributes, place_and_run, &birth);
	pthread_attr_destroy(&attributes);
	if (error)
		return stop_because(
			"cannot start the thread %s: %s (raise ulimit -u and ulimit -l)", name,
			strerror(error));
	rt_wait(&birth.placed);
	if (birth.result)
		pthread_join(*thread, NULL);
	return birth.result;
}

void rt_describe(struct json *json)
{
	json_bool(json, "memory_locked", locked);
	json_open(json, "threads", '[');
	for (size_t i = 0; i < thread_count && i < ARRAY_SIZE(threads); i++) {
		if (!threads[i].role)
			continue;
		json_open(json, NULL, '{');
		json_string(json, "role", threads[i].role);
		if (threads[i].task)
			json_string(json, "task", threads[i].task);
		json_string(json, "name", threads[i].name);
		json_int(json, "tid", threads[i].tid);
		json_string(json, "policy", threads[i].policy);
		json_int(json, "priority", threads[i].priority);
		json_string(json, "cpus", threads[i].cpus.text);
		json_close(json, '}');
	}
	json_close(json, ']');
}
