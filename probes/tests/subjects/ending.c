/* A 1 kHz loop that ends in the ways that are hard to judge. usage: ending MODE COUNT */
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

int main(int argc, char **argv)
{
	struct timespec release;

	if (argc != 3)
		return 1;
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
