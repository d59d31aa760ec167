/* Times a function of a program that was not written for us, and records it like a workload. */
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "app.h"
#include "arguments.h"
#include "calls.h"
#include "doubts.h"
#include "exits.h"
#include "probe_cost.h"
#include "program.h"

#define READ_EVERY_NS (50 * MS)

static struct calls_config calls;
static struct program program;
static struct function function, end;
static bool swaps_return; /* whether calls end at the kernel's return probe, not at `end` */
static const char *function_name, *until_name, *binary_path;
static int64_t pid, duration_ns, kill_after_ns;
static bool keep_args, may_unwind;

static const struct option_spec options[] = {
	TEXT("function", &function_name, "NAME", "what to time: step, Loop::step or 'step(int)'"),
	COUNT("pid", &pid, 1, INT32_MAX, "a running process, instead of -- PROGRAM [ARGUMENT]..."),
	TEXT("binary", &binary_path, "PATH",
	     "the file that has the function; unset, the program or a library of its"),
	TEXT("until", &until_name, "NAME",
	     "a call ends when its thread enters this function; unset, when it returns"),
	DURATION("period", &calls.period_ns, 10 * US, DAY,
		 "the time between releases, to estimate response times"),
	DURATION("deadline", &calls.deadline_ns, 1, DAY,
		 "a longer time is a miss; unset, the period"),
	COUNT("cycles", &calls.most, 1, INT64_MAX, "end after this many calls"),
	DURATION("duration", &duration_ns, 1, 365 * DAY,
		 "end after this long; unset, when the program does"),
	DURATION("kill-after", &kill_after_ns, 1, DAY,
		 "kill the program this long after asking it to end; unset, wait for it"),
	FLAG("keep-args", &keep_args, "record the program's arguments, not a digest of them"),
	CHOICE("policy", &app.policy, app_policies, "start the program under this policy"),
	COUNT("priority", &app.priority, 1, 99, "start it at this real-time priority"),
	TEXT("cpu", &app.cpu, "LIST", "start it on these CPUs: 3, 0-2 or all"),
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

static int settle_options(void)
{
	if (!function_name)
		return stop_because("nothing to time (name a function with --function)");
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
	calls.deadline_ns = calls.deadline_ns ?: calls.period_ns;
	calls.expected = calls.most ?: calls.period_ns ? duration_ns / calls.period_ns : 0;
	calls.ends_at_return = !until_name;
	return rt_try(&app.task);
}

static int find_functions(void)
{
	struct binary *binaries = program_binaries(&program, binary_path);

	if (!binaries || function_find(&function, binaries, function_name))
		return -1;
	if (until_name && function_find(&end, binaries, until_name))
		return -1;
	if (end.binary == function.binary && end.places[0].offset == function.places[0].offset)
		return stop_because("--until names the function itself (name one that follows it)");
	if (!until_name && binary_has_section(function.binary, ".go.buildinfo"))
		return stop_because(
			"%s is a Go program, whose stacks move under a probe on a return (pass --until)",
			function.binary->path);
	/* With --binary we have not seen the rest of the program. */
	may_unwind = !until_name && (binary_path || binaries_may_catch(binaries));
	swaps_return = !until_name && !exits_find(&end, &function, may_unwind);
	if (swaps_return && may_unwind && !exits_at_entry(&function))
		return stop_because(
			"%s in %s has a tail call or returns that cannot be found, and any other probe on its return would make an exception abort the program (pass --until with the function that follows it)",
			function.name.signature, function.binary->path);
	return 0;
}

static void warn_of_copies(void)
{
	struct shortlist inliners = binary_inliners(function.binary, function.name.signature);

	if (inliners.count) {
		doubt("The function is also inlined, and those calls cannot be seen.");
		printf("They are in:%s\n", shortlist_text(&inliners));
	} else if (function_is_split(&function)) {
		doubt("The function may be partly inlined, and such calls cannot be seen.");
	}
	/* A library's exported functions can be interposed, so compilers do not inline them. */
	if (!binary_has_debug_information(function.binary) && !binary_is_library(function.binary)) {
		puts("Note: without debug information, inlined calls cannot be ruled out (build it with -g).");
		recorder_fact("inlining", "unknown");
	}
	if (function.has_namesakes)
		doubt("Several functions have this name, and their calls are pooled.");
}

static void announce(void)
{
	printf("Timing %s in %s.\n", function.name.signature, function.binary->path);
	warn_of_copies();
	fflush(stdout);
	recorder_fact("function", "%s", function.name.signature);
	recorder_fact("binary", "%s", function.binary->path);
}

/* The same pair of probes, on a function of our own. */
static int price_probes(void)
{
	struct binary *self = binary_open("wcrt-attach", "/proc/self/exe");
	struct function twin, exits;

	if (!self || binary_is_stripped(self))
		return 0;
	if (function_find(&twin, self, "probed_twin") ||
	    uprobes_attach(&twin,
			   !swaps_return && exits_find(&exits, &twin, may_unwind) ? &exits : NULL,
			   getpid(), false))
		return -1;
	recorder_fact("probe_cost_ns", "%" PRId64, probe_cost_ns());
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
	if (calls.most || duration_ns)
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

	if (argc > 1 && !strcmp(argv[1], "--digest"))
		return puts(arguments_digest(argv + 2).word) < 0;
	parse_options(argc, argv);
	must(!settle_options() && !find_functions());
	app_exit_if_dry_run();
	if (program.command)
		conceal_arguments(argc);
	announce();
	must(!program_open(&program) && !place_program());
	stop_on_signals();
	must(!price_probes() && !calls_init(&calls));
	must(!uprobes_attach(&function, swaps_return ? NULL : &end, program.pid, program.command));
	app.recorder.pid = program.pid;
	if (recorder_start(&app.recorder)) {
		uprobes_detach();
		return stop_report();
	}

	end_ns = watch();
	calls_note_survivors();
	program_ask_to_end(&program);
	uprobes_detach();

	calls_finish(end_ns);
	doubts_record();
	if (!calls_counted())
		stop_because(
			"no call of %s was seen to end (run for longer; if it did run, its callers have it inlined)",
			function.name.signature);
	status = app_finish();
	program_await_end(&program, kill_after_ns);
	return status;
}
