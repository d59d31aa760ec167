/*
 * Demotes a real-time program that leaves nothing of the CPU that takes the interrupts. The
 * kernel's fair server saves normal threads from one, but not the interrupt threads that SSH needs.
 *
 * A canary of the lowest real-time priority feeds a guard that outranks every such priority. So
 * while all is well the guard wakes only when that CPU has no real-time work.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hog.h"
#include "options.h"
#include "rt.h"
#include "stop.h"

#define FEED_EVERY_NS (2 * SECOND)
#define LOOK_EVERY_NS (100 * MS)
#define LOOKS 5

static int64_t cpu, patience_ns = 10 * SECOND;
static sem_t food;

static const struct option_spec options[] = {
	COUNT("cpu", &cpu, 0, CPU_SETSIZE - 1, "the CPU that takes the network's interrupts"),
	DURATION("patience", &patience_ns, 2 * FEED_EVERY_NS, DAY,
		 "how long real-time work may hold it without a break"),
	{ 0 },
};

static void *feed(void *unused)
{
	struct timespec pause = to_timespec(FEED_EVERY_NS);

	while (!sem_post(&food))
		nanosleep(&pause, NULL);
	return unused;
}

static bool is_fed_within(int64_t ns)
{
	struct timespec until = to_timespec(now_ns() + ns);

	return !sem_clockwait(&food, CLOCK_MONOTONIC, &until) || errno != ETIMEDOUT;
}

/* SCHED_DEADLINE cannot be pinned, but a thread stays on the CPU where it last ran. */
static int outrank_everything(const cpu_set_t *start_on)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = { sizeof(attributes), SCHED_DEADLINE, .runtime_ns = 10 * MS,
			 .deadline_ns = 100 * MS };
	cpu_set_t allowed = cpus_allowed();

	if (sched_setaffinity(0, sizeof(*start_on), start_on) ||
	    sched_setaffinity(0, sizeof(allowed), &allowed) ||
	    syscall(SYS_sched_setattr, 0, &attributes, 0))
		return stop_because("cannot get SCHED_DEADLINE: %m (run as root, and not pinned)");
	return 0;
}

/* A program that is seen there once may be a healthy one, of a higher priority than the hog's. */
static void find_the_cause(void)
{
	pid_t suspect = 0;

	for (int seen = 0; !is_fed_within(LOOK_EVERY_NS);) {
		pid_t hog = hog_find(cpu);

		seen = hog == suspect ? seen + 1 : 1;
		suspect = hog;
		if (hog && seen % LOOKS == 0)
			hog_demote(hog, cpu);
	}
}

int main(int argc, char **argv)
{
	struct placement lowest = { .policy = SCHED_FIFO, .priority = 1 };
	pthread_t canary;

	options_add(options);
	options_parse(argc, argv, "Keeps a runaway real-time thread from locking you out.");
	CPU_SET(cpu, &lowest.cpus);
	sem_init(&food, 0, 0);
	/* A page fault would wait for the disk's interrupt thread, which starves too. */
	must(!rt_lock_memory() && !rt_spawn(&canary, "wcrt-canary", "canary", &lowest, feed, NULL));
	must(!outrank_everything(&lowest.cpus));
	for (;;)
		if (!is_fed_within(patience_ns))
			find_the_cause();
}
