/* Times functions of a program that was not written for us, and records it like a workload. */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "app.h"
#include "calls.h"
#include "declare.h"
#include "doubts.h"
#include "exits.h"
#include "libraries.h"
#include "probe_cost.h"
#include "program.h"
#include "self_timed.h"

#define READ_EVERY_NS (50 * MS)

static const char *binary_path;
static int64_t cycles;
static bool self_timed;

static const struct option_spec options[] = {
	TEXT("binary", &binary_path, "PATH",
	     "the file that has the function; unset, the program or a library of its"),
	COUNT("cycles", &cycles, 1, INT64_MAX, "end after this many calls of each function"),
	FLAG("self-timed", &self_timed, "the program after -- records itself with libwcrt"),
	{ 0 },
};

static int check_self_timed(char **argv)
{
	static const char *const allowed[] = { "--self-timed", "--keep-args", "--kill-after",
					       "--dry-run",    "--progress",  "--stalls",
					       "--out" };
	char path[PATH_MAX];

	if (!program.command)
		return stop_because("--self-timed needs a program after --");
	for (char **word = argv + 1; word < program.command - 1; word++) {
		bool fits = strncmp(*word, "--", 2);

		for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
			fits |= !strncmp(*word, allowed[i], strlen(allowed[i]));
		if (!fits)
			return stop_because(
				"--self-timed takes only a program after --, which sets its own period and priority");
	}
	return program_find(path);
}

static int find_functions(void)
{
	struct binary *binaries = libraries_find(binary_path);

	return binaries ? targets_find(binaries, !binary_path) : -1;
}

/* The same pair of probes, on a function of our own. */
static int price_probes(void)
{
	struct binary *self = binary_open("wcrt-attach", "/proc/self/exe");
	static struct target twin;
	int64_t cost_ns;

	if (!self || binary_is_stripped(self))
		return 0;
	if (function_find(&twin.function, self, "probed_twin"))
		return -1;
	twin.swaps_return = targets->swaps_return || !exits_find(&twin.end, &twin.function, true);
	if (uprobes_attach(&twin, 1, getpid(), false))
		return -1;
	cost_ns = probe_cost_ns();
	recorder_fact("probe_cost_ns", "%" PRId64, cost_ns);
	printf("An entry and return probe cost %" PRId64
	       "ns here. That cost is in this run's times.\n",
	       cost_ns);
	fflush(stdout);
	uprobes_detach();
	return 0;
}

static void ignore(const struct hit *hit)
{
	(void)hit;
}

/* Returns the last time at which the program still ran and all its hits had been taken. */
static int64_t watch(void)
{
	int64_t seen_ns = now_ns(),
		last_ns = program.duration_ns ? seen_ns + program.duration_ns : INT64_MAX;
	enum rings_state rings = RINGS_CALM;

	/* A running process has been making calls while the run was set up. */
	uprobes_read(seen_ns, ignore);
	program_release();
	while (!stopping() && seen_ns < last_ns) {
		bool ended = program_wait(rings == RINGS_CALM ? READ_EVERY_NS : 0);
		int64_t read_ns = min64(now_ns(), last_ns);

		rings = uprobes_read(read_ns, calls_take);
		if (calls_are_enough())
			break;
		if (rings == RINGS_OVERFLOWED)
			stop_because(
				"the kernel dropped calls that came faster than they could be read, so the run ends before the gap (choose a function that is called less often, or leave a CPU some idle time)");
		if (ended && read_ns < last_ns)
			program_judge_end(cycles || program.duration_ns);
		if (ended || rings == RINGS_OVERFLOWED)
			break;
		seen_ns = read_ns;
	}
	return seen_ns;
}

int main(int argc, char **argv)
{
	int64_t end_ns;
	int status;

	if (argc > 5 && !strcmp(argv[1], "declare"))
		return declare_probes(argv + 2);
	options_add(target_options);
	options_add(options);
	program_parse(argc, argv, "attach",
		      "Times a function in the program after --, or in a running process.");
	must(self_timed ? !check_self_timed(argv)
			: !targets_settle() && !program_settle() && !find_functions());
	must(self_timed || !geteuid() ||
	     !stop_because("only root can probe a function (use sudo)"));
	app_exit_if_dry_run();
	if (self_timed)
		return self_timed_run();
	targets_announce();
	must(!program_prepare());
	stop_on_signals();
	must(!price_probes() && !calls_init(cycles, program.duration_ns));
	must(!uprobes_attach(targets, target_count, program.pid, program.command));
	if (recorder_start(&app.recorder)) {
		uprobes_detach();
		return stop_report();
	}

	end_ns = watch();
	calls_note_survivors();
	program_ask_to_end(SIGTERM);
	uprobes_detach();

	calls_finish(end_ns);
	doubts_record();
	status = app_finish();
	program_await_end();
	return status;
}
