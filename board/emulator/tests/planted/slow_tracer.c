/* Preloaded into a probe script: once, the flight recorder takes the CPU from the task for 5 ms. */
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base.h"

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
	static int wakings;
	typeof(ppoll) *real = dlsym(RTLD_NEXT, "ppoll");
	int result = real(fds, count, timeout, mask);
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	if (!strcmp(name, "wcrt-trace") && fds[1].revents && ++wakings == 2) {
		int64_t until_ns = now_ns() + 5 * MS;

		sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 95 });
		while (now_ns() < until_ns)
			;
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	}
	return result;
}
