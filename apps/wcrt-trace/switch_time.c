/* What it takes to wake a thread and switch to it. Run with and without perf, it prices the events.
 */
#include <stdio.h>

#include "commands.h"
#include "probe_cost.h"
#include "rt.h"
#include "stop.h"

#define ROUND_TRIPS 15 /* few, since their events stay in the trace */

static sem_t ping, pong;

static void *answer(void *unused)
{
	for (int i = 0; i < ROUND_TRIPS; i++) {
		rt_wait(&ping);
		sem_post(&pong);
	}
	return unused;
}

static int ask(int unused)
{
	sem_post(&ping);
	rt_wait(&pong);
	return unused;
}

void print_switch_time(char **words)
{
	struct placement here = { .policy = SCHED_OTHER };
	pthread_t partner;

	(void)words;
	sem_init(&ping, 0, 0);
	sem_init(&pong, 0, 0);
	CPU_SET(sched_getcpu(), &here.cpus);
	must(!rt_become("wcrt-trace", "asker", &here) &&
	     !rt_spawn(&partner, "wcrt-trace", "partner", &here, answer, NULL));
	printf("%lld\n", (long long)median_call_ns(ask, ROUND_TRIPS) / 2);
	pthread_join(partner, NULL);
}
