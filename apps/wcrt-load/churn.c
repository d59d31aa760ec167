/* Loads that keep the scheduler and the timers busy, and do nothing else. */
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "rt.h"
#include "stop.h"

#define TIMERS 64

static int fork_burst(struct worker *worker)
{
	for (int64_t left = random_between(&worker->random, 4, 32); left; left--) {
		pid_t child = fork_bound();

		if (child < 0)
			return -1;
		if (!child) {
			execl("/bin/sh", "sh", "-c", ":", NULL);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
	return 0;
}

/* A number of timers that fall due together, and then short sleeps. */
static int timer_burst(struct worker *worker)
{
	static int timers[TIMERS];
	struct itimerspec due = { .it_value = to_timespec(now_ns() + MS) };

	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = random_between(&worker->random, 1, TIMERS); i--;) {
		timers[i] = timers[i] ?: timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		if (timerfd_settime(timers[i], TFD_TIMER_ABSTIME, &due, NULL))
			return stop_because("cannot set a timer: %m (raise ulimit -n)");
	}
	for (int left = 20; left; left--)
		sleep_until(now_ns() + random_between(&worker->random, 20 * US, 200 * US));
	return 0;
}

const struct load load_fork = { .burst = fork_burst };
const struct load load_timer = { .burst = timer_burst };
