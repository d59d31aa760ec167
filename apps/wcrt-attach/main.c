/* Times functions of a program that was not written for us, and records it like a workload. */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "app.h"
#include "arguments.h"
#include "calls.h"
#include "declare.h"
#include "doubts.h"
#include "exits.h"
#include "probe_cost.h"
#include "program.h"
#include "self_timed.h"

#define READ_EVERY_NS (50 * MS)

static struct program program;
static const char *binary_path;
static int64_t pid, cycles, duration_ns, kill_after_ns;
static bool keep_args, self_timed;

static const struct option_spec options[] = {
	COUNT("pid", &pid, 1, INT32_MAX, "a running process, instead of -- PROGRAM [ARGUMENT]..."),
	TEXT("binary", &binary_path, "PATH",
	     "the file that has the function; unset, the program or a library of its"),
	COUNT("cycles", &cycles, 1, INT64_MAX, "end after this many calls of each function"),
	DURATION("duration", &duration_ns, 1, 365 * DAY,
		 "end after this long; unset, when the program does"),
	DURATION("kill-after", &kill_after_ns, 1, DAY,
		 "kill the program this long after asking it to end; unset, wait for it"),
	FLAG("keep-args", &keep_args, "record the program's arguments, not a digest of them"),
	CHOICE("policy", &app.policy, app_policies, "start the program under this policy"),
	COUNT("priority", &app.priority, 1, 99, "start it at this real-time priority"),
	TEXT("cpu", &app.cpu, "LIST", "start it on these CPUs: 3, 0-2 or all"),
	FLAG("self-timed", &self_timed, "the program after -- records itself with libwcrt"),
	REMEDY("higher-priority", "priority 95", "policy=fifo priority=95", "pid self-timed"),
	REMEDY("isolated-cpu", "an isolated CPU", "cpu={isolated}", "pid self-timed"),
	REMEDY("other-kernel", "the kernel {kernel}", "", "pid"),
	{ 0 },
};

/* Runs of different command lines are not repeats of one another. */
static void note_command(char **word)
{
	static char text[PATH_MAX];
	size_t length = snprintf(text, sizeof(text), "%s", basename(*word));

	while (*++word && length < sizeof(text))
		length += snprintf(text + length, sizeof(text) - length, " %s", *word);
	options_note("program", text);
}

static void parse_options(int argc, char **argv)
{
	int ours = 1;

	while (ours < argc && strcmp(argv[ours], "--"))
		ours++;
	app.policy = -1;
	app.priority = 0;
	options_add(target_options);
	options_add(options);
	app_parse_unplaced(ours, argv, "attach",
			   "Times a function in the program after --, or in a running process.");
	program.command = ours + 1 < argc ? argv + ours + 1 : NULL;
	program.pid = pid;
	app.recorder.medium_unknown = true;
}

/* run.json takes its command line from argv, so the digest goes there and the words elsewhere. */
static void conceal_arguments(int argc)
{
	static struct concealed digest;
	char **shown = program.command;

	if (!keep_args && shown[1]) {
		must((program.command = allocate(argc * sizeof(*shown))));
		for (int i = 0; shown[i]; i++)
			program.command[i] = shown[i];
		digest = arguments_digest(shown + 1);
		shown[1] = digest.word;
		shown[2] = NULL;
	}
	note_command(shown);
}

static int check_self_timed(char **argv)
{
	static const char *const allowed[] = { "--self-timed", "--keep-args", "--kill-after",
					       "--dry-run",    "--progress",  "--stalls",
					       "--out" };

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
	return program_check(&program);
}

static int settle_options(void)
{
	if (targets_settle())
		return -1;
	if (!program.command == !pid)
		return stop_because(
			"give either --pid or, after --, the program and its arguments");
	if (pid && (app.policy >= 0 || app.priority || app.cpu))
		return stop_because(
			"--policy, --priority and --cpu are for a program that is started here (change a running one with chrt and taskset)");
	if (app.policy < 0 && app.priority)
		app.policy = POLICY_FIFO;
	if (app.policy >= 0 && !app.priority)
		app.priority = DEFAULT_PRIORITY;
	app.task = app_helper(app.priority, app.cpu, cpus_allowed());
	app.recorder.cpus = cpus_except(&app.task.cpus);
	return rt_try(&app.task);
}

static int find_functions(void)
{
	struct binary *binaries = program_binaries(&program, binary_path);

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

/* Not rt_set_priority(): the program's threads are meant to inherit this. */
static int place_program(void)
{
	struct sched_param param = { .sched_priority = app.task.priority };

	if ((app.cpu && sched_setaffinity(program.pid, sizeof(app.task.cpus), &app.task.cpus)) ||
	    (app.policy >= 0 && sched_setscheduler(program.pid, app.task.policy, &param)))
		return stop_because("cannot place the program: %m (leave out --policy and --cpu)");
	sched_setaffinity(0, sizeof(app.recorder.cpus), &app.recorder.cpus);
	return 0;
}

static void ignore(const struct hit *hit)
{
	(void)hit;
}

/* Only its parent learns how a process ended. */
static void judge_foreign_end(void)
{
	if (cycles || duration_ns)
		stop_because(
			"process %d ended before the run was over, and may have crashed (see its log, or make the run shorter)",
			program.pid);
	else
		doubt("The process ended, and whether it crashed cannot be seen.");
}

/* Returns the last time at which the program still ran and all its hits had been taken. */
static int64_t watch(void)
{
	int64_t seen_ns = now_ns(), last_ns = duration_ns ? seen_ns + duration_ns : INT64_MAX;
	enum rings_state rings = RINGS_CALM;

	/* A running process has been making calls while the run was set up. */
	uprobes_read(seen_ns, ignore);
	program_release(&program);
	while (!stopping() && seen_ns < last_ns) {
		bool ended = program_wait(&program, rings == RINGS_CALM ? READ_EVERY_NS : 0);
		int64_t read_ns = min64(now_ns(), last_ns);

		rings = uprobes_read(read_ns, calls_take);
		if (calls_are_enough())
			break;
		if (rings == RINGS_OVERFLOWED)
			stop_because(
				"the kernel dropped calls that came faster than they could be read, so the run ends before the gap (choose a function that is called less often, or leave a CPU some idle time)");
		if (ended && !program.command && read_ns < last_ns)
			judge_foreign_end();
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
	parse_options(argc, argv);
	must(self_timed ? !check_self_timed(argv) : !settle_options() && !find_functions());
	must(self_timed || !geteuid() ||
	     !stop_because("only root can probe a function (use sudo)"));
	app_exit_if_dry_run();
	if (self_timed)
		return self_timed_run(&program, kill_after_ns);
	if (program.command)
		conceal_arguments(argc);
	targets_announce();
	must(!program_open(&program) && !place_program());
	stop_on_signals();
	must(!price_probes() && !calls_init(cycles, duration_ns));
	must(!uprobes_attach(targets, target_count, program.pid, program.command));
	app.recorder.pid = program.pid;
	if (recorder_start(&app.recorder)) {
		uprobes_detach();
		return stop_report();
	}

	end_ns = watch();
	calls_note_survivors();
	program_ask_to_end(&program, SIGTERM);
	uprobes_detach();

	calls_finish(end_ns);
	doubts_record();
	status = app_finish();
	program_await_end(&program, kill_after_ns);
	return status;
}
