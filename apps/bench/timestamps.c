/* Prints the nanoseconds that one timestamp takes: bare, and through libwcrt. usage: timestamps OUT
 */
#include "../libwcrt/wcrt.h"
#include "rt.h"
#include "stop.h"

#define ROUNDS 100
#define CYCLES 2000
#define PAUSE_NS (30 * MS) /* for the recorder to drain: a full ring would be cheaper */

static struct wcrt_task *task;

static void two_bare(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	clock_gettime(CLOCK_MONOTONIC, &time);
}

/* The dearest case: only two timestamps share the cost of storing the row. */
static void two_recorded(void)
{
	wcrt_begin(task, INT64_MAX);
	wcrt_end(task);
}

static int64_t time_round(void (*cycle)(void))
{
	int64_t start_ns = now_ns();

	for (int i = 0; i < CYCLES; i++)
		cycle();
	return now_ns() - start_ns;
}

int main(int argc, char **argv)
{
	must(!wcrt_start(&(struct wcrt_config){ .out = argv[argc - 1], .spool = "summary" }));
	task = wcrt_add_task();
	for (int round = 0; round < ROUNDS; round++) {
		sleep_until(now_ns() + PAUSE_NS);
		time_round(two_bare); /* wakes the CPU up */
		printf("%g ", time_round(two_bare) / (2.0 * CYCLES));
		printf("%g\n", time_round(two_recorded) / (2.0 * CYCLES));
	}
	must(!wcrt_finish());
	return 0;
}
