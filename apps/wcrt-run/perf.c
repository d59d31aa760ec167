#include "perf.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper.h"
#include "notes.h"
#include "process.h"
#include "request.h"

#define CHANNEL 3

static struct helper perf = { .name = "perf" };
static pid_t workload;

static bool is_needed(void)
{
	return request.probes == PROBES_FUNCTIONS || request.probed.count || *request.counted;
}

static void export(const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "WCRT_TRACER_%s", name);
	setenv(variable, value ?: "", 1);
}

/* Where the user's own functions are: in the program after --, or else in our app. */
static const char *probed_program(void)
{
	for (char **word = request.words; *word; word++)
		if (!strcmp(*word, "--") && word[1])
			return word[1];
	return request.app;
}

static _Noreturn void become_script(char *verb)
{
	struct path script = path_in(request.library, "perf.sh");
	char text[ARRAY_SIZE(request.lines.items) * 24] = "";
	char *command[4 + ARRAY_SIZE(request.probed.items)] = { "sh", script.text, verb };

	for (int i = 0; i < request.lines.count; i++)
		sprintf(strchr(text, '\0'), " %d", atoi(request.lines.items[i]));
	export("LINES", text);
	sprintf(text, "%d", workload);
	export("WORKLOAD", text);
	export("ATTACHED", request.pid);
	export("PROGRAM", probed_program());
	export("WORK", state_path("work").text);
	export("OUT", request.out);
	export("PROBES", probe_levels[request.probes]);
	export("TRACE", traces[request.trace]);
	export("PERF", request.perf);
	memcpy(command + 3, request.probed.items, request.probed.count * sizeof(*command));
	process_exec(command);
}

static int ask(char *verb)
{
	pid_t child = process_fork();

	if (!child)
		become_script(verb);
	return process_wait(child);
}

int perf_check(void)
{
	return is_needed() ? ask("check") : 0;
}

int perf_list_lines(void)
{
	return ask("list-lines");
}

static int record(void)
{
	fcntl(dup2(perf.channel, CHANNEL), F_SETFD, 0);
	become_script("record");
}

int perf_start(pid_t pid)
{
	workload = pid;
	return is_needed() ? helper_start(&perf, record) : 0;
}

void perf_stop(void)
{
	helper_stop(&perf);
}

void perf_end(bool save)
{
	helper_end(&perf, save);
}
