#include "threads.h"

#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "instance.h"
#include "stop.h"

#define TID_LIMIT (1 << 22)    /* the kernel's PID_MAX_LIMIT */
#define DEPARTURE_NS (50 * US) /* from a switch's event to its sample */

struct turn {
	int64_t time_ns;
	pid_t previous;
};

static struct {
	struct turn *turns;
	size_t count, capacity;
} cpus[CPU_SETSIZE];

static int by_kernel_tid(const void *a, const void *b)
{
	return ((const struct thread *)a)->kernel_tid - ((const struct thread *)b)->kernel_tid;
}

static bool is_renumbered(void)
{
	static int known;

	return (known = known ?: 1 + in_pid_namespace()) > 1;
}

/* Where our numbers are not the kernel's, a stranger gets one that none of ours can have. */
struct thread *thread_numbered(pid_t kernel_tid)
{
	static void *threads;
	struct thread wanted = { kernel_tid, -1, kernel_tid, "?" }, *new;
	struct thread **found = tfind(&wanted, &threads, by_kernel_tid);

	if (found)
		return *found;
	wanted.tid += kernel_tid && is_renumbered() ? TID_LIMIT : 0;
	must((new = malloc(sizeof(*new))));
	*new = wanted;
	must(tsearch(new, &threads, by_kernel_tid));
	return new;
}

void threads_see_switch(int cpu, int64_t time_ns, pid_t previous)
{
	typeof(&cpus[0]) own = &cpus[cpu];

	if (!is_renumbered())
		return;
	if (own->count == own->capacity) {
		own->capacity = 2 * own->capacity + 64;
		must((own->turns = reallocarray(own->turns, own->capacity, sizeof(*own->turns))));
	}
	own->turns[own->count++] = (struct turn){ time_ns, previous };
}

static const struct turn *turn_at(int cpu, int64_t time_ns)
{
	size_t low = 0, high = cpus[cpu].count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (cpus[cpu].turns[middle].time_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &cpus[cpu].turns[low - 1] : NULL;
}

void threads_see_departure(int cpu, const struct sample *sample)
{
	const struct turn *turn = turn_at(cpu, sample->time_ns);
	struct thread *thread;

	if (is_renumbered() && (!turn || sample->time_ns - turn->time_ns > DEPARTURE_NS))
		return;
	thread = thread_numbered(turn ? turn->previous : sample->tid);
	thread->pid = sample->pid;
	thread->tid = sample->tid;
}
