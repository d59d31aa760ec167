/*
 * A small controller with a fault, to try `wcrt watch` on. Every 2 ms `sensor` passes a reading to
 * `control`, which passes a command to `output`. `control` shares a mutex with `logger`, which
 * holds it across an fsync; with -DMENDED it lets go first. Without a LOG_FILE the log is a file
 * with no name. Given a number of READINGS, it ends after them and prints each one's times.
 *
 * usage: controller [LOG_FILE [READINGS]]
 */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define PERIOD_NS 2000000
#ifndef MENDED
#define MENDED 0
#endif

static sem_t readings, commands;
static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;
static long long first_ns, steps, count, *ends_ns;

static long long now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

static void compute(long long ns)
{
	for (long long until_ns = now_ns() + ns; now_ns() < until_ns;)
		;
}

static void become(const char *name, int priority)
{
	pthread_setname_np(pthread_self(), name);
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ priority });
}

static void *sense(void *unused)
{
	become("sensor", 80);
	for (long long due_ns = first_ns;; due_ns += PERIOD_NS) {
		struct timespec due = { due_ns / SECOND, due_ns % SECOND };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		compute(20000);
		sem_post(&readings);
	}
	return unused;
}

static void *control(void *unused)
{
	become("control", 70);
	for (;;) {
		sem_wait(&readings);
		pthread_mutex_lock(&state);
		compute(100000);
		steps++;
		pthread_mutex_unlock(&state);
		sem_post(&commands);
	}
	return unused;
}

static void *output(void *unused)
{
	become("output", 75);
	for (long long done = 0; !count || done < count; done++) {
		sem_wait(&commands);
		compute(30000);
		if (count)
			ends_ns[done] = now_ns();
	}
	return unused;
}

static void *log_state(void *path)
{
	const char *scratch = getenv("WCRT_SCRATCH");
	const char *folder = scratch && !access(scratch, W_OK) ? scratch : "/var/tmp";
	int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0666)
			: open(folder, O_WRONLY | O_TMPFILE, 0600);

	if (file < 0) {
		perror(path ?: folder);
		exit(1);
	}
	pthread_setname_np(pthread_self(), "logger");
	for (;;) {
		usleep(100000);
		pthread_mutex_lock(&state);
		long long seen = steps;

		if (MENDED)
			pthread_mutex_unlock(&state);
		dprintf(file, "%lld steps\n", seen);
		fsync(file);
		if (!MENDED)
			pthread_mutex_unlock(&state);
	}
}

int main(int argc, char **argv)
{
	void *(*const loops[])(void *) = { log_state, sense, control, output };
	pthread_attr_t small_stack;
	pthread_t thread;

	if (argc > 3 || (argc > 1 && *argv[1] == '-')) {
		fputs("usage: controller [LOG_FILE [READINGS]]\n", stderr);
		return 2;
	}
	count = argc > 2 ? atoi(argv[2]) : 0;
	ends_ns = calloc(count, sizeof(*ends_ns));
	sem_init(&readings, 0, 0);
	sem_init(&commands, 0, 0);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 128 << 10);
	mlockall(MCL_CURRENT | MCL_FUTURE);
	first_ns = now_ns() + SECOND / 4;
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, &small_stack, loops[i], argv[1]);
	pthread_join(thread, NULL);
	for (long long i = 0; i < count; i++)
		printf("job chain %lld %lld\n", first_ns + i * PERIOD_NS, ends_ns[i]);
	return 0;
}
