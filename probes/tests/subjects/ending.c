/* A 1 kHz loop that ends in the ways that are hard to judge. usage: ending MODE COUNT */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) static void step(void)
{
}

__attribute__((noipa)) static void await_release(struct timespec *release)
{
	release->tv_nsec += 1000000;
	release->tv_sec += release->tv_nsec / 1000000000;
	release->tv_nsec %= 1000000000;
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, release, NULL);
}

static int tidying_us = 100000;

static void tidy_up(int number)
{
	(void)number;
	usleep(tidying_us);
	_exit(write(STDOUT_FILENO, "tidied up\n", 10) < 0);
}

int main(int argc, char **argv)
{
	struct timespec release;

	if (argc < 3)
		return 1;
	if (!strcmp(argv[1], "slow"))
		tidying_us = 2500000;
	signal(SIGTERM, strcmp(argv[1], "deaf") ? tidy_up : SIG_IGN);
	clock_gettime(CLOCK_MONOTONIC, &release);
	for (int left = atoi(argv[2]); left; left--) {
		await_release(&release);
		step();
	}
	if (!strcmp(argv[1], "linger"))
		sleep(2);
	else
		pause();
	return 0;
}
