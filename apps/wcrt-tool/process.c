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

/* The lock belongs to the open file, so it lasts while the shell keeps that open. */
void lock_input(char **words)
{
	(void)words;
	/* A follower holds it for an instant when it looks, so try for a moment. */
	for (int tries = 5; flock(STDIN_FILENO, LOCK_EX | LOCK_NB); tries--) {
		if (!tries)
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
	pid_t script = getppid();

	setpgid(0, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGTTOU, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() == script)
		execvp(words[0], words);
	stop_because("cannot run %s: %m", words[0]);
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
