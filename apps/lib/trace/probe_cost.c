#include "probe_cost.h"

#include <stdlib.h>

#include "rt.h"
#include "stop.h"

#define PROBED_CALLS 200
#define ROUND_TRIPS 15

static sem_t ping, pong;

/* Twins, of which the caller probes one. The body keeps the entry apart from the return. */
PROBE_POINT int probed_twin(int n)
{
	return n + 1;
}

PROBE_POINT int plain_twin(int n)
{
	return n + 1;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median_call_ns(int (*function)(int), int calls)
{
	int64_t times[calls];

	for (int i = 0; i < calls; i++) {
		int64_t start_ns = now_ns();

		function(i);
		times[i] = now_ns() - start_ns;
	}
	qsort(times, calls, sizeof(*times), compare_times);
	return times[calls / 2];
}

int64_t probe_cost_ns(void)
{
	int64_t probed_ns = median_call_ns(probed_twin, PROBED_CALLS);

	return max64(probed_ns - median_call_ns(plain_twin, PROBED_CALLS), 0);
}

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

int64_t switch_time_ns(void)
{
	cpu_set_t before = rt_granted(0).cpus, here = { 0 };
	pthread_t partner;
	int64_t time_ns;

	sem_init(&ping, 0, 0);
	sem_init(&pong, 0, 0);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	must(!pthread_create(&partner, NULL, answer, NULL) ||
	     !stop_because("cannot start a thread (raise ulimit -u)"));
	time_ns = median_call_ns(ask, ROUND_TRIPS) / 2;
	pthread_join(partner, NULL);
	sched_setaffinity(0, sizeof(before), &before);
	return time_ns;
}
