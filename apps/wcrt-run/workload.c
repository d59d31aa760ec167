#include "workload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "notes.h"
#include "process.h"
#include "request.h"
#include "session.h"
#include "signals.h"
#include "stop.h"

static int gate;

static char **add(char **next, const char *option, const char *value)
{
	if (value && *value) {
		*next++ = (char *)option;
		*next++ = strdup(value);
	}
	return next;
}

/* Ours come first, since the user's words may end in another program's. */
static char **command_with(const char *flag, const char *stalls, const char *scratch)
{
	char **command, **next, name[128];
	size_t count = 0;

	while (request.words[count])
		count++;
	must((next = command = allocate((count + 16) * sizeof(*command))));
	*next++ = (char *)request.app;
	*next++ = (char *)flag;
	snprintf(name, sizeof(name), "%s.out", request.workload);
	if (request.takes_file)
		next = add(next, "--file", request.file ?: path_in(scratch, name).text);
	next = add(next, "--stalls", stalls);
	next = add(next, "--out", request.out);
	next = add(next, "--pid", request.pid);
	memcpy(next, request.words, count * sizeof(*command));
	return command;
}

int workload_check(void)
{
	if (!access(request.app, X_OK))
		return process_run(command_with("--dry-run", NULL, "wcrt-scratch.none"), -1, -1,
				   -1);
	stop_because("%s is missing (run 'make apps' in the checkout)", request.app);
	return stop_report();
}

static void run_errand(const char *errand)
{
	char name[96];
	int answer;

	snprintf(name, sizeof(name), "gate.%s", errand);
	answer = open(work_path(name).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (process_run((char *[]){ own_program("wcrt-trace"), (char *)errand, NULL }, -1, answer,
			-1))
		dprintf(answer, "null\n");
	close(answer);
}

pid_t workload_launch(void)
{
	char **command = command_with("--progress", work_path("stalls").text, session_scratch());
	struct path path = work_path("gate");
	const char *errand;
	pid_t pid;

	if (mkfifo(path.text, 0600) || (gate = open(path.text, O_RDWR | O_CLOEXEC)) < 0)
		return cannot_write(path.text);
	if ((pid = process_fork()))
		return pid;
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	setenv("WCRT_SUPERVISED", "1", 1);
	setenv("WCRT_CACHE", state_path(".").text, 1);
	while ((errand = read_line(gate, false)) && *errand)
		run_errand(errand);
	process_exec(command);
}

void workload_release(void)
{
	write_all(gate, "\n", 1);
}
