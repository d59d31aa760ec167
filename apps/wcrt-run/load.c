#include "load.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "notes.h"
#include "process.h"
#include "record.h"
#include "request.h"
#include "session.h"
#include "signals.h"
#include "stop.h"

static pid_t pid;
static int reports;
static bool survived = true;
static const char *worked = "null";

int load_start(void)
{
	char seed[24], duty[24];
	char *command[10 + 2 * ARRAY_SIZE(request.load_commands.items)] = {
		own_program("wcrt-load"),
		"--kind",
		(char *)request.load,
		"--seed",
		seed,
		"--duty",
		duty,
		"--dir",
		(char *)session_scratch()
	};
	int ends[2], log;

	if (!request.load_plan.count)
		return 0;
	for (int i = 0; i < request.load_commands.count; i++) {
		command[9 + 2 * i] = "--command";
		command[10 + 2 * i] = (char *)request.load_commands.items[i];
	}
	sprintf(seed, "%" PRId64, request.load_seed);
	sprintf(duty, "%" PRId64, request.load_duty);
	log = open(work_path("load.log").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (pipe2(ends, O_CLOEXEC))
		return stop_because("cannot make a pipe: %m (raise ulimit -n)");
	pid = process_start(command, -1, ends[1], log);
	close(ends[1]);
	close(log);
	reports = ends[0];
	read_line(reports, true);
	return pid < 0 ? -1 : 0;
}

void load_stop(void)
{
	int64_t began_ns = record_number("end.json", "start_ns");
	const char *last;

	if (pid <= 0)
		return;
	kill(pid, SIGTERM);
	survived = !process_wait(pid);
	pid = 0;
	if (began_ns < 0)
		return;
	if (!survived) {
		const char *said = noted("load.log") ?: "";

		printf("Warning: the load died during the run. %s\n",
		       strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said);
	} else if ((last = read_line(reports, false)) && atoll(last) > began_ns) {
		worked = "true";
	} else {
		worked = "false";
		puts("Warning: the load rested throughout the run (make the run longer, or raise --load-duty).");
	}
}

void load_describe(struct json *json)
{
	json_open(json, "load", '{');
	json_string(json, "kind", request.load);
	json_int(json, "seed", request.load_seed);
	json_int(json, "duty", request.load_duty);
	json_bool(json, "survived", survived);
	json_raw(json, "worked", worked);
	json_open(json, "commands", '{');
	for (int i = 0; i < request.load_plan.count; i++)
		if (request.load_plan.parts[i].command)
			json_string(json, request.load_plan.parts[i].name,
				    request.load_plan.parts[i].command);
	json_close(json, '}');
	json_close(json, '}');
}
