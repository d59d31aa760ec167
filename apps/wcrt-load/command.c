/* The user's own command: started again whenever it ends well, and stopped while the load rests. */
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "load.h"
#include "process.h"
#include "stop.h"

#define GLANCE_NS (20 * MS)
#define GRACE_NS SECOND

static volatile pid_t group;

static void end_group(void)
{
	int64_t until_ns = now_ns() + GRACE_NS;

	if (group <= 0)
		return;
	kill(-group, SIGTERM);
	kill(-group, SIGCONT);
	while (waitpid(-group, NULL, WNOHANG) >= 0 && now_ns() < until_ns)
		usleep(MS / US);
	kill(-group, SIGKILL);
	group = 0;
}

static void end(int signal)
{
	(void)signal;
	end_group();
	_exit(0);
}

static int start(const struct worker *worker)
{
	const struct passwd *user = getenv("WCRT_USER") ? getpwnam(getenv("WCRT_USER")) : NULL;

	/* Its orphans come to us, and so stay within reach. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGTERM, end);
	if ((group = process_fork()))
		return group < 0 ? -1 : 0;
	if (user && chown(worker->dir, user->pw_uid, user->pw_gid))
		must(!cannot_write(worker->dir));
	process_become(user);
	setenv("WCRT_LOAD_DIR", worker->dir, 1);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	process_exec((char *[]){ "/bin/sh", "-c", (char *)worker->part->command, NULL });
}

static int command_burst(struct worker *worker)
{
	const struct timespec glance = to_timespec(GLANCE_NS);
	sigset_t endings;
	int status;

	if (!group && start(worker))
		return -1;
	kill(-group, SIGCONT);
	sigemptyset(&endings);
	sigaddset(&endings, SIGCHLD);
	sigtimedwait(&endings, NULL, &glance);
	if (waitpid(group, &status, WNOHANG) <= 0)
		return 0;
	end_group();
	return status ? stop_because(
				"the load %s failed with status %d (try its command by itself)",
				worker->part->name, process_status(status))
		      : 0;
}

static void command_rest(void)
{
	if (group)
		kill(-group, SIGSTOP);
}

const struct load load_command = { command_burst, command_rest };
