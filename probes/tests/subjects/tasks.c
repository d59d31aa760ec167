/*
 * Tasks of 1, 4 and 10 ms on libwcrt, and a logger with no deadline. The last starts late.
 * usage: tasks on-time|late|many [WORD]
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wcrt.h>

#define MS 1000000

struct loop {
	const char *name;
	int64_t period_ns;
	int cycles, stall_us;
};

static int64_t slack_ns;

static void *run(void *argument)
{
	const struct loop *loop = argument;
	struct sched_param param = { .sched_priority = 90 - loop->period_ns / MS };
	int64_t deadline_ns = loop->period_ns ? loop->period_ns + slack_ns : 0;
	struct wcrt_task *task;
	int64_t release_ns;

	if (!slack_ns)
		pthread_setschedparam(pthread_self(), SCHED_FIFO, &param);
	task = wcrt_add_named_task(loop->name, loop->period_ns, deadline_ns);
	release_ns = wcrt_now();
	for (int i = 0; i < loop->cycles; i++) {
		release_ns += loop->period_ns ?: MS;
		clock_nanosleep(
			CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ release_ns / 1000000000, release_ns % 1000000000 },
			NULL);
		wcrt_begin(task, release_ns);
		if (i == loop->cycles / 2 && loop->stall_us)
			slack_ns ? wcrt_fail(task) : (void)usleep(loop->stall_us);
		wcrt_end(task);
	}
	return NULL;
}

static int add_many(void)
{
	char name[16];
	int added = 0;

	for (int i = 0; i < 70; i++) {
		struct wcrt_task *task;

		snprintf(name, sizeof(name), "t/%d", i);
		task = wcrt_add_named_task(name, 0, 0);
		wcrt_begin(task, wcrt_now());
		wcrt_end(task);
		added += task != NULL;
	}
	printf("%d: %s\n", added, wcrt_error());
	return wcrt_finish() ? 0 : 1;
}

/* With a second word, as on a busy computer, no deadline is near and the stall is a failure. */
int main(int argc, char **argv)
{
	struct loop loops[] = {
		{ "control", 1 * MS, .cycles = 400 },
		{ "sensor", 4 * MS, .cycles = 50 },
		{ "sensor", 4 * MS, .cycles = 50 },
		{ "logger", .cycles = 10 },
		{ "planner", 10 * MS, .cycles = 20,
		  .stall_us = strcmp(argv[1], "late") ? 0 : 15000 },
	};
	pthread_t threads[5];

	slack_ns = argc > 2 ? 3600000LL * MS : 0;
	if (wcrt_start(&(struct wcrt_config){ .period_ns = MS }))
		return 1;
	if (!strcmp(argv[1], "many"))
		return add_many();
	for (int i = 0; i < 5; i++) {
		usleep(i == 4 ? 150000 : 0);
		pthread_create(&threads[i], NULL, run, &loops[i]);
	}
	for (int i = 0; i < 5; i++)
		pthread_join(threads[i], NULL);
	return wcrt_finish() ? 1 : 0;
}
