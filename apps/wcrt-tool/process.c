/* The lock and the lifetimes of a probe script's processes. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"
#include "tool.h"
#include "units.h"

/* The lock belongs to the open file, so it lasts while the shell keeps that open. */
void lock_input(char **words)
{
	int64_t began_ns = now_ns();
	int64_t patience_ns = 100 * MS; /* a follower holds it for an instant when it looks */

	if (words[0])
		parse_duration(words[0], &patience_ns);
	while (flock(STDIN_FILENO, LOCK_EX | LOCK_NB)) {
		if (now_ns() - began_ns > patience_ns)
			exit(EXIT_FAILURE);
		sleep_until(now_ns() + 20 * MS);
	}
}

/*
 * A process group of its own keeps the terminal's Ctrl-C away, so that the script can end things
 * in order. The death signal ends the command even if the script is killed.
 */
void run_bound(char **words)
{
	const char *script = getenv("WCRT_SCRIPT_PID");
	pid_t parent = getppid();

	setpgid(0, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGTTOU, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	/* If the script died before we looked, our parent is already another. */
	if (getppid() != parent || (script && kill(atoi(script), 0)))
		exit(EXIT_FAILURE);
	execvp(words[0], words);
	stop_because("cannot run %s: %m", words[0]);
}

void wait_until_bound(char **words)
{
	pid_t pid = atoi(words[0]), group;

	while ((group = getpgid(pid)) >= 0 && group != pid)
		sleep_until(now_ns() + MS);
}

void follow_log(char **words)
{
	int log = open(words[0], O_RDONLY), lock = open(words[1], O_RDONLY);
	bool running = true;
	char text[4096];
	ssize_t length;

	while (running) {
		running = flock(lock, LOCK_SH | LOCK_NB) && lock >= 0;
		flock(lock, LOCK_UN);
		while ((length = read(log, text, sizeof(text))) > 0)
			write_all(STDOUT_FILENO, text, length);
		if (running)
			sleep_until(now_ns() + 500 * MS);
	}
}
