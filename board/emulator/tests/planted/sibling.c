/* A short function at 1 kHz, beside a thread that now and then holds the memory map for long. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define BYTES (256 << 20)

static char *memory;

__attribute__((noipa)) void step(void)
{
	for (volatile int i = 0; i < 3000; i++)
		;
}

static void *protect(void *unused)
{
	pthread_setname_np(pthread_self(), "sibling");
	for (int i = 0; i < 2; i++) {
		usleep(20300);
		mprotect(memory, BYTES, i ? PROT_READ | PROT_WRITE : PROT_READ);
	}
	return unused;
}

int main(void)
{
	struct timespec next;
	pthread_t sibling;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	pthread_create(&sibling, NULL, protect, NULL);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 80 });
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (int i = 0; i < 100; i++) {
		next.tv_sec += (next.tv_nsec += 1000000) / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
		step();
	}
	return pthread_join(sibling, NULL);
}
