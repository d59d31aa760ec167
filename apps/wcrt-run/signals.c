#include "signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "stop.h"

static int signals, first;
static bool minds_hang_ups;

int signals_catch(void)
{
	struct sigaction hang_up;
	sigset_t caught;

	sigaction(SIGHUP, NULL, &hang_up);
	minds_hang_ups = hang_up.sa_handler != SIG_IGN; /* as under nohup */
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&caught);
	for (const int *n = (int[]){ SIGINT, SIGTERM, SIGCHLD, minds_hang_ups * SIGHUP, 0 }; *n;
	     n++)
		sigaddset(&caught, *n);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals < 0 ? stop_because("cannot catch signals: %m (raise ulimit -n)") : 0;
}

/* Without a terminal, sshd sends no signal when the user leaves: it only closes our output. */
static int wait_for(struct pollfd *also, int64_t ns)
{
	struct pollfd fds[] = { { signals, POLLIN, 0 },
				{ minds_hang_ups && !first ? STDOUT_FILENO : -1, 0, 0 },
				*also };
	struct timespec timeout = to_timespec(max64(ns, 0));
	struct signalfd_siginfo info = { 0 };
	int number;

	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
	*also = fds[2];
	number = read(signals, &info, sizeof(info)) > 0 ? (int)info.ssi_signo
		 : fds[1].revents			? SIGHUP
							: 0;
	if (number == SIGCHLD || (number == SIGHUP && first))
		return 0;
	first = first ?: number;
	return number;
}

int signals_wait(int64_t ns)
{
	return wait_for(&(struct pollfd){ .fd = -1 }, ns);
}

int interruption(void)
{
	signals_wait(0);
	return first;
}

const char *read_line(int fd, bool interruptible)
{
	static char line[64];
	size_t length = 0;

	while (!(interruptible && first)) {
		struct pollfd ready = { fd, POLLIN, 0 };

		if (interruptible)
			wait_for(&ready, DAY);
		if (interruptible && !ready.revents)
			continue;
		if (read(fd, line + length, 1) != 1)
			break;
		if (line[length] == '\n' || ++length == sizeof(line) - 1) {
			line[length] = '\0';
			return line;
		}
	}
	return NULL;
}
