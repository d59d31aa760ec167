#include "tracer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "notes.h"
#include "process.h"
#include "record.h"
#include "request.h"
#include "signals.h"
#include "stop.h"

#define CHANNEL 3 /* the tracer's end: it reads a verb there, and answers with a line */

static pid_t pid;
static int channel;
static bool is_recording, is_ready;

static void export(const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "WCRT_TRACER_%s", name);
	setenv(variable, value ?: "", 1);
}

static pid_t start(char *verb, pid_t workload, int its_channel)
{
	char text[ARRAY_SIZE(request.lines.items) * 24] = "";
	pid_t child = process_fork();

	if (child)
		return child;
	for (int i = 0; i < request.lines.count; i++)
		sprintf(strchr(text, '\0'), " %d", atoi(request.lines.items[i]));
	export("LINES", text);
	sprintf(text, "%d", workload);
	export("WORKLOAD", text);
	export("ATTACHED", request.pid);
	export("WORK", state_path("work").text);
	export("OUT", request.out);
	export("PROBES", probe_levels[request.probes]);
	export("SCOPE", scopes[request.scope]);
	export("TRACE", traces[request.trace]);
	export("PERF", request.perf);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	if (its_channel >= 0)
		fcntl(dup2(its_channel, CHANNEL), F_SETFD, 0);
	process_exec((char *[]){ "sh", path_in(request.library, "tracer.sh").text, verb, NULL });
}

int tracer_check(void)
{
	return request.probes == PROBES_NONE ? 0 : process_wait(start("check", 0, -1));
}

int tracer_list_lines(void)
{
	return process_wait(start("list-lines", 0, -1));
}

int tracer_start(pid_t workload)
{
	int ends[2];

	/* A workload that sets probes of its own names their group so. */
	if (note("group", "wcrt_%d", request.probes == PROBES_FUNCTIONS ? getpid() : workload))
		return -1;
	if (request.probes == PROBES_NONE)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return stop_because("cannot make a socket pair: %m (raise ulimit -n)");
	pid = start("record", workload, ends[1]);
	close(ends[1]);
	channel = ends[0];
	is_recording = is_ready = read_line(channel, true);
	return is_ready ? 0 : -1;
}

static void tell(const char *verb)
{
	fflush(stdout);
	if (dprintf(channel, "%s\n", verb) > 0)
		read_line(channel, false);
}

void tracer_stop(void)
{
	if (is_recording)
		tell("stop");
	is_recording = false;
}

void tracer_end(bool save)
{
	if (pid <= 0)
		return;
	tracer_stop();
	if (is_ready && save)
		tell("save");
	if (!is_ready)
		kill(pid, SIGTERM);
	shutdown(channel, SHUT_WR);
	if (process_wait(pid) && is_ready)
		puts("Warning: the tracer died, and the run has no trace.");
	pid = 0;
}

void tracer_remove_probes(void)
{
	const char *group = noted("group");

	if (group && (exists(path_in("/sys/kernel/tracing/events", group)) ||
		      exists(path_in("/sys/kernel/debug/tracing/events", group))))
		process_wait(start("remove-probes", 0, -1));
}

void tracer_describe(struct json *json)
{
	int64_t own_cost_ns = record_number("run.json", "probe_cost_ns");

	json_raw(json, "missing_events", noted("missing_events") ?: "[]");
	json_raw(json, "functions", noted("probed") ?: "[]");
	if (own_cost_ns >= 0)
		json_int(json, "probe_cost_ns", own_cost_ns);
	else
		json_raw(json, "probe_cost_ns", noted("probe_cost_ns") ?: "null");
	json_raw(json, "event_cost_ns", noted("event_cost_ns") ?: "null");
}
