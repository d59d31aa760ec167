#include "self_timed.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "app.h"
#include "program.h"

int self_timed_run(void)
{
	char manifest[PATH_MAX];

	must(app.recorder.out ||
	     !stop_because("--self-timed needs --out (run it through probes/attach.sh)"));
	setenv("WCRT_ATTACH_OUT", app.recorder.out, 1);
	setenv("WCRT_ATTACH_STALLS", app.recorder.stalls ?: "", 1);
	must(!join_path(manifest, app.recorder.out, "run.json") && !program_open());
	stop_on_signals();
	program_release();
	while (!stopping() && !program_wait(250 * MS))
		;
	program_ask_to_end(stop_signal() ?: SIGTERM);
	program_await_end();
	if (access(manifest, F_OK))
		stop_because(
			"the program recorded nothing (it must call wcrt_start; or time it with --function)");
	return stop_report();
}
