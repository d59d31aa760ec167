#include "helper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process.h"
#include "signals.h"
#include "stop.h"

int helper_start(struct helper *helper, int (*run)(void))
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return stop_because("cannot make a socket pair: %m (raise ulimit -n)");
	helper->pid = process_fork();
	close(ends[!!helper->pid]);
	if (!helper->pid) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		helper->channel = ends[1];
		_exit(run());
	}
	helper->channel = ends[0];
	helper->is_recording = helper->is_ready = read_line(helper->channel, true);
	return helper->is_ready ? 0 : -1;
}

static void tell(const struct helper *helper, const char *verb)
{
	fflush(stdout);
	if (dprintf(helper->channel, "%s\n", verb) > 0)
		read_line(helper->channel, false);
}

void helper_stop(struct helper *helper)
{
	if (helper->is_recording)
		tell(helper, "stop");
	helper->is_recording = false;
}

void helper_end(struct helper *helper, bool save)
{
	if (helper->pid <= 0)
		return;
	helper_stop(helper);
	if (helper->is_ready && save)
		tell(helper, "save");
	if (!helper->is_ready)
		kill(helper->pid, SIGTERM);
	shutdown(helper->channel, SHUT_WR);
	if (process_wait(helper->pid) && helper->is_ready)
		printf("Warning: %s died, and the run lacks its trace.\n", helper->name);
	helper->pid = 0;
}
