/*
 * The supervisor behind every probe script. It starts the tracer, then the load, then the workload,
 * and on any exit ends them in the reverse order and restores what it changed.
 */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "folder.h"
#include "host.h"
#include "load.h"
#include "notes.h"
#include "perf.h"
#include "process.h"
#include "record.h"
#include "request.h"
#include "session.h"
#include "settings.h"
#include "signals.h"
#include "stop.h"
#include "system.h"
#include "tidy.h"
#include "tracer.h"
#include "workload.h"

static pid_t workload;

static int set_up(void)
{
	struct utsname host;

	uname(&host);
	printf("Running %s on %s with load %s and probes %s.\n", request.workload, host.release,
	       request.load, probe_levels[request.probes]);
	if (settings_apply())
		return -1;
	system_collect("before");
	if ((workload = workload_launch()) < 0 || tracer_start(workload) ||
	    record_save(OUTCOME_RUNNING))
		return -1;
	/* What set-up left dirty would otherwise be written back during the measurement. */
	if (host_is_dedicated())
		sync();
	return load_start() ?: -!!interruption();
}

/* The workload reports a signal itself, once it has saved what it measured. */
static int watch(void)
{
	int64_t next_ns = 0;
	int status, number;

	workload_release();
	while (!waitpid(workload, &status, WNOHANG)) {
		if (now_ns() >= next_ns) {
			next_ns = now_ns() + SENSORS_EVERY_NS;
			system_log_sensors();
			/* A user's program may take long to end, and need not do so under load. */
			if (exists(path_in(request.out, "end.json"))) {
				load_stop();
				tracer_stop();
			}
		}
		if ((number = signals_wait(next_ns - now_ns())))
			kill(workload, number);
	}
	if (process_status(status) == 128 + SIGKILL)
		warnx("%s was killed (out of memory? see dmesg)", request.workload);
	return process_status(status);
}

static void save_run(int status)
{
	/* The scratch files go first: on a full disk they hold the room that the rest needs. */
	if (noted("scratch"))
		remove_tree(noted("scratch"));
	folder_recover(request.out);
	system_collect("after");
	tracer_end(true);
	compress_samples(request.out);
	record_save(!status ? OUTCOME_DONE : interruption() ? OUTCOME_INTERRUPTED : OUTCOME_FAILED);
	printf("Run folder: %s\n", request.out);
}

static void save_log(void)
{
	char *log = slurp(state_path("log").text);

	if (log)
		replace_file(path_in(request.out, "log.txt").text, log, strlen(log), CACHED);
	free(log);
}

static int conduct(void)
{
	int status = EXIT_TROUBLE;

	if (!set_up()) {
		status = watch();
	} else {
		if (interruption())
			warnx("interrupted before the run began");
		if (workload > 0 && !kill(workload, SIGTERM))
			process_wait(workload);
	}
	load_stop();
	tracer_stop();
	if (exists(path_in(request.out, "run.json"))) {
		save_run(status);
		if (request.detach)
			save_log();
		if (status) /* the workload has said what went wrong, and the rest follows from it
			     */
			stop_forget();
	}
	tracer_end(false);
	return interruption() ? 128 + interruption() : status;
}

int main(int argc, char **argv)
{
	int status = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	request_parse(argc, argv);
	if (request.help)
		return request_help();
	if (request.describe)
		return request_describe();
	if (request.list_lines)
		return perf_list_lines();
	if (request.follow)
		return session_follow(request_find_run(request.follow));
	if (request.export)
		return session_export(request_find_run(request.export));
	if (request.stop)
		return session_stop();
	if (settings_check() || (status = workload_check() ?: tracer_check()) || request.dry_run)
		return status ?: stop_report();

	if (!session_open() && !(request.detach && session_detach()) && !signals_catch())
		status = conduct();
	session_close();
	if (host_is_dedicated())
		sync();
	return stop_report() ?: status;
}
