/* Real-time set-up. What the kernel refuses is an error; what it grants is read back and recorded.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "json.h"

/* Where and how urgently a thread runs. The priority is 0 under SCHED_OTHER. */
struct placement {
	int policy;
	int priority;
	cpu_set_t cpus;
	int64_t budget_ns, period_ns; /* under SCHED_DEADLINE */
};

struct cpu_list {
	char text[256];
};

int cpus_parse(const char *list, cpu_set_t *cpus); /* "3", "0-2,5" or "all" */
struct cpu_list cpus_format(const cpu_set_t *cpus);
cpu_set_t cpus_allowed(void);		       /* those that the process started with */
cpu_set_t cpus_except(const cpu_set_t *taken); /* the others, or all if there are none */

int rt_lock_memory(void);

const char *rt_policy_name(int policy);
int rt_set_priority(pid_t tid, const struct placement *placement);
struct placement rt_granted(pid_t tid);

/* From Linux 6.12, the calling normal thread then gets its share of the CPU as soon as it wakes. */
void rt_take_short_turns(void);

/* Enters a thread in run.json: as it is now, or as it was said to be. Elsewhere its tid is 0. */
int rt_enrol(pid_t tid, const char *role, const char *task); /* NULL: it serves every task */
int rt_enrol_as(pid_t tid, const char *role, const char *task, const char *name, const char *policy,
		int priority, const char *cpus);

size_t rt_enrolled(void);

/* For a task whose set-up was not ours: enters whether its memory is locked. */
void rt_enrol_memory(pid_t tid);

/* Whether the kernel would grant this. The calling thread ends up as it was. */
int rt_try(const struct placement *placement);

/* Names, places and enrols the calling thread. */
int rt_become(const char *name, const char *role, const struct placement *placement);

/* Returns once the new thread has done rt_become(). If that fails, run() is never called. */
int rt_spawn(pthread_t *thread, const char *name, const char *role,
	     const struct placement *placement, void *(*run)(void *), void *argument);

/* sem_wait that a signal does not end. */
void rt_wait(sem_t *semaphore);

/* Writes the members "memory_locked" and "threads". */
void rt_describe(struct json *json);
