#include "process.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stop.h"

pid_t process_fork(void)
{
	pid_t parent = getpid(), child;
	sigset_t all, before;

	/* A signal that came at once would otherwise meet the parent's handler. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	fflush(stdout);
	child = fork();
	if (child) {
		if (child < 0)
			stop_because("cannot start a process: %m (raise ulimit -u)");
		else
			setpgid(child, child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		return child;
	}
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_TROUBLE);
	for (const int *n = (int[]){ SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ, 0 }; *n; n++)
		signal(*n, SIG_DFL);
	signal(SIGTTOU, SIG_IGN);
	sigemptyset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	return 0;
}

void process_become(const struct passwd *user)
{
	if (!user || user->pw_uid == geteuid())
		return;
	setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ 99, 99 });
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		err(EXIT_TROUBLE, "cannot become %s (run as root)", user->pw_name);
	prctl(PR_SET_PDEATHSIG, SIGTERM); /* a change of user clears it */
	setenv("HOME", user->pw_dir, 1);
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
}

void process_exec(char *const *command)
{
	execvp(command[0], command);
	warn("cannot run %s", command[0]);
	_exit(127);
}

pid_t process_start(char *const *command, int in, int out, int err)
{
	pid_t child = process_fork();

	if (child)
		return child;
	dup2(in < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : in, STDIN_FILENO);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
	process_exec(command);
}

int process_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid)
{
	int status;

	while (pid > 0 && waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return EXIT_TROUBLE;
	return pid > 0 ? process_status(status) : EXIT_TROUBLE;
}
