/* Finds the jobs of a program's threads in the kernel's events, and records them like a workload.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "app.h"
#include "chains.h"
#include "doubts.h"
#include "follow.h"
#include "placing.h"
#include "program.h"
#include "summary.h"
#include "symbols.h"
#include "tracefs.h"
#include "wishes.h"

#define READ_EVERY_NS (50 * MS)
#define PLACE_EVERY_NS (2 * MS) /* for the first second, in which threads are born */
#define WRITING_NS (10 * MS)	/* by when every CPU's events of a moment can be read */
#define NICENESS -10 /* so that a load of normal processes does not starve us of events */

static int64_t buffer_bytes = 8 << 20;
static bool no_interrupts;

static const struct option_spec options[] = {
	SIZE("buffer", &buffer_bytes, 16 << 10, 1 << 30,
	     "for each CPU's events, until they are read"),
	FLAG("no-interrupts", &no_interrupts,
	     "trace nothing outside the program, as --scope process implies"),
	{ 0 },
};

static int check_machine(void)
{
	char path[PATH_MAX];

	if (program_find(path))
		return -1;
	if (geteuid())
		return stop_because("only root can watch a program (use sudo)");
	return tracefs_find() ? 0
			      : stop_because("this kernel has no tracefs (it needs CONFIG_FTRACE)");
}

/* Until placed_ns, it keeps placing the program's threads. */
static bool ends_before(int64_t until_ns, int64_t placed_ns)
{
	while (now_ns() + PLACE_EVERY_NS < min64(until_ns, placed_ns)) {
		if (program_wait(PLACE_EVERY_NS))
			return true;
		place_threads_of(program.pid);
	}
	return program_wait(max64(until_ns - now_ns(), 0));
}

static void watch(void)
{
	int64_t last_ns = program.duration_ns ? now_ns() + program.duration_ns : INT64_MAX;
	int64_t placed_ns = wishes_include(WISH_PLACE) ? now_ns() + SECOND : 0;

	if (placed_ns && !program.command)
		place_threads_of(program.pid);
	feed_switch(true);
	program_release();
	while (!stopping() && now_ns() < last_ns) {
		if (ends_before(min64(now_ns() + READ_EVERY_NS, last_ns), placed_ns)) {
			program_judge_end(program.duration_ns);
			break;
		}
		follow_until(now_ns() - WRITING_NS);
	}
	follow_stop();
}

int main(int argc, char **argv)
{
	int status;

	options_add(wish_options);
	options_add(chain_options);
	options_add(options);
	program_parse(
		argc, argv, "watch",
		"Finds the jobs of each thread of the program after --, or of a running process.");
	must(!wishes_settle() && !chains_settle() && !program_settle() && !check_machine());
	app_exit_if_dry_run();
	must(!program_prepare());
	stop_on_signals();
	atexit(feed_close);
	symbols_keep_in(getenv("WCRT_CACHE"));
	setpriority(PRIO_PROCESS, 0, NICENESS);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	app.recorder.describe_end = summary_describe;
	must(!follow_start(program.pid, buffer_bytes >> 10, !no_interrupts));
	must(!recorder_start(&app.recorder));

	watch();
	program_ask_to_end(SIGTERM);
	summary_make(feed_lost());
	doubts_record();
	summary_print();
	status = app_finish();
	feed_close();
	program_await_end();
	return status;
}
