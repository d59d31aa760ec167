/* A C program that calls functions in the ways that are hard to pair. usage: plain MODE COUNT */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

int filter_sample(int value); /* in libfilter.so */

static jmp_buf escape;
static volatile int sink;
static int count;

static inline __attribute__((always_inline)) int scale(int value)
{
	return value * sink + 3;
}

WHOLE static void update(int sleep_us)
{
	if (sleep_us)
		usleep(sleep_us);
	sink = scale(sink);
}

WHOLE static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	update(1000);
}

WHOLE static void attempt(int number)
{
	if (number % 2)
		longjmp(escape, 1);
}

static void *repeat(void *unused)
{
	for (int i = 0; i < count; i++)
		update(1000);
	return unused;
}

static void run_threads(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, repeat, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void run_once(const char *mode, int number)
{
	if (!strcmp(mode, "recurse"))
		descend(3);
	else if (!strcmp(mode, "library"))
		sink = filter_sample(number);
	else if (!strcmp(mode, "hang"))
		update(number < 10 ? 0 : 100000000);
	else if (!strcmp(mode, "flood"))
		update(0);
	else if (strcmp(mode, "jump"))
		update(1000);
	else if (!setjmp(escape))
		attempt(number);
}

int main(int argc, char **argv)
{
	count = atoi(argv[2]);
	for (int i = 3; i < argc; i++)
		printf("word %s\n", argv[i]);
	if (!strcmp(argv[1], "threads"))
		run_threads();
	else
		for (int i = 0; i < count; i++)
			run_once(argv[1], i);
	return strcmp(argv[1], "fail") ? 0 : 7;
}
