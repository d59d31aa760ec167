/*
 * Preloaded into perf. When a thread that it watches ends, perf stops asking for events on that
 * descriptor but keeps it in its set. poll() reports the hang-up regardless, so perf would spin.
 */
#include <poll.h>
#include <stddef.h>
#include <time.h>

/* Not under its own name, which glibc 2.36 declares as never reading its first argument. */
int poll_wanted(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("poll");

int poll_wanted(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	int ready;

	/* The kernel passes over a negative descriptor. */
	for (nfds_t i = 0; i < count; i++)
		if (!fds[i].events && fds[i].fd >= 0)
			fds[i].fd = -2 - fds[i].fd;
	ready = ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, NULL);
	for (nfds_t i = 0; i < count; i++)
		if (!fds[i].events && fds[i].fd < -1)
			fds[i].fd = -2 - fds[i].fd;
	return ready;
}
