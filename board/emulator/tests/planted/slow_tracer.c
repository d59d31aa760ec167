/* Preloaded into a probe script: once, the flight recorder takes the CPU from the task for 5 ms. */
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "base.h"

int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	static int wakings;
	typeof(poll) *real = dlsym(RTLD_NEXT, "poll");
	int result = real(fds, count, timeout_ms);
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	if (!strcmp(name, "wcrt-trace") && timeout_ms > 0 && ++wakings == 2) {
		int64_t until_ns = now_ns() + 5 * MS;

		sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 95 });
		while (now_ns() < until_ns)
			;
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	}
	return result;
}
