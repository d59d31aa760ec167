/* Takes all of CPU 0 at the highest priority. */
#define _GNU_SOURCE
#include <sched.h>

int main(void)
{
	cpu_set_t first = { 0 };

	CPU_SET(0, &first);
	if (sched_setaffinity(0, sizeof(first), &first) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 99 }))
		return 2;
	while (sched_getscheduler(0) == SCHED_FIFO)
		for (volatile int i = 0; i < 1000000; i++)
			;
	return 0;
}
