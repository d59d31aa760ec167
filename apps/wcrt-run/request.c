#include "request.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "process.h"
#include "stop.h"
#include "units.h"

const char *const probe_levels[] = { "none", "events", "functions", NULL };
const char *const scopes[] = { "system", "process", NULL };
const char *const traces[] = { "worst", "all", NULL };

struct request request = { .load = "none",
			   .probes = PROBES_UNSET,
			   .load_seed = 1,
			   .load_duty = 100,
			   .idle_latency_ns = -1 };

static const char *name, *out;

static const struct option_spec options[] = {
	TEXT("load", &request.load, "KIND[:COPIES][@CPUS][+...]",
	     "mixed, cpu, disk, net, cache, bandwidth, memory, fork, timer or stress-ng.STRESSOR"),
	LIST("load-command", &request.load_commands, "NAME=COMMAND",
	     "a kind of load of your own; may be repeated"),
	COUNT("load-seed", &request.load_seed, 0, UINT32_MAX, "decides the load's bursts"),
	COUNT("load-duty", &request.load_duty, 1, 100, "the percentage of the time that it works"),
	CHOICE("probes", &request.probes, probe_levels,
	       "nothing, kernel events, or function probes too; unset, events"),
	CHOICE("scope", &request.scope, scopes, "whose kernel events are recorded"),
	CHOICE("trace", &request.trace, traces, "keep the events around the worst stalls, or all"),
	LIST("event", &request.events, "SYSTEM:NAME",
	     "record that tracepoint too; may be repeated"),
	LIST("probe", &request.probed, "FUNCTION",
	     "time that function of the program too; may be repeated"),
	FLAG("list-lines", &request.list_lines, "show the lines of the task that can be probed"),
	LIST("line", &request.lines, "N", "probe that line too; may be repeated"),
	TEXT("governor", &request.governor, "NAME|keep",
	     "the CPU governor during the run; unset, performance"),
	DURATION("idle-latency", &request.idle_latency_ns, 0, SECOND,
		 "bar idle states that take longer to leave; cyclictest holds 0us"),
	TEXT("perf", &request.perf, "PATH", "which perf to use"),
	LIST("irq", &request.irqs, "NAME:CPUS[:PRIORITY]",
	     "move the interrupts whose name holds NAME; may be repeated"),
	TEXT("workqueues", &request.workqueues, "CPUS",
	     "keep the kernel's unbound workers to these"),
	LIST("sysctl", &request.sysctls, "NAME=VALUE", "set that during the run; may be repeated"),
	TEXT("file", &request.file, "PATH",
	     "the workload's, if it has one; the disk load goes beside it"),
	TEXT("name", &name, "NAME", "the run folder's name, instead of the next number"),
	FLAG("detach", &request.detach, "go on in the background, even after the connection ends"),
	TEXT("follow", &request.follow, "RUN",
	     "show a detached run's output until it ends; RUN is a path or a name"),
	TEXT("export", &request.export, "RUN", "write a run to standard output, as a tar archive"),
	FLAG("stop", &request.stop,
	     "end the run under way (with --name, only that run), keeping its samples"),
	FLAG("describe", &request.describe, "print the options, engines and remedies as JSON"),
	{ 0 },
};

/* The workload lists these itself, but they concern us too. */
static const struct option_spec shared_options[] = {
	TEXT("out", &out, "DIR", ""),
	TEXT("pid", &request.pid, "N", ""),
	FLAG("dry-run", &request.dry_run, ""),
	{ 0 },
};

static const char *declared(const char *key)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "WCRT_SHEET_%s", key);
	if (!getenv(variable))
		errx(EXIT_TROUBLE, "it is started by the scripts in probes/ (run one of those)");
	return getenv(variable);
}

static void make_absolute(char path[PATH_MAX], const char *text)
{
	char here[PATH_MAX];

	must(*text == '/' || getcwd(here, sizeof(here)) || !cannot_write("."));
	must(!(*text == '/' ? join_path(path, "", text + 1) : join_path(path, here, text)));
}

/* The script's defaults come first, so that the user's words replace them. */
static char **with_defaults(int argc, char **argv)
{
	char *defaults = strdup(declared("DEFAULTS"));
	char **words = calloc(strlen(defaults) + argc + 1, sizeof(*words)), **next = words;

	while ((*next = strtok(next == words ? defaults : NULL, " ")))
		next++;
	memcpy(next, argv + 1, argc * sizeof(*argv));
	return words;
}

static void settle_probes(void)
{
	bool is_traceable = !*declared("UNTRACED");
	int64_t line;

	if (request.probes == PROBES_UNSET && is_traceable)
		request.probes = request.lines.count ? PROBES_FUNCTIONS : PROBES_EVENTS;
	if ((request.events.count || request.probed.count) && request.probes <= PROBES_NONE)
		errx(EXIT_TROUBLE, "--event and --probe need a trace, which %s (leave them out)",
		     is_traceable ? "--probes none turns off" : "this script does not make");
	if (request.probes > PROBES_NONE && !is_traceable)
		errx(EXIT_TROUBLE, "%s runs without probes (leave out --probes)", request.workload);
	if (request.lines.count && request.probes != PROBES_FUNCTIONS)
		errx(EXIT_TROUBLE, "--line needs --probes functions");
	if (request.probes == PROBES_UNSET)
		request.probes = PROBES_NONE;
	if (request.probes == PROBES_FUNCTIONS && !request.lines.count && !*declared("FUNCTIONS") &&
	    !*declared("LIBC") && !*declared("MARKS"))
		request.probes = PROBES_EVENTS;
	for (int i = 0; i < request.lines.count; i++)
		if (!parse_count(request.lines.items[i], &line))
			errx(EXIT_TROUBLE, "--line cannot be '%s': give a whole number",
			     request.lines.items[i]);
}

void request_parse(int argc, char **argv)
{
	request.script = program_invocation_short_name = (char *)declared("SCRIPT");
	request.folder = declared("FOLDER");
	request.workload = declared("WORKLOAD");
	request.app = declared("APP");
	request.bin = declared("BIN");
	request.library = declared("LIBRARY");
	request.recorded = declared("EVENTS");
	request.counted = declared("COUNTS");
	request.takes_file = !*declared("NO_FILE");
	request.scope = host_is_dedicated() ? SCOPE_SYSTEM : SCOPE_PROCESS;
	request.perf = getenv("PERF") ?: "perf";
	request.typed = argv + 1;
	request.words = with_defaults(argc, argv);
	options_add(options);
	for (char **word = request.typed; *word && strcmp(*word, "--"); word++)
		request.help |= !strcmp(*word, "--help") || !strcmp(*word, "-h");
	if (request.help)
		return;
	options_take(request.words);
	if (request.describe)
		return;
	options_add(shared_options);
	options_take(request.words);
	settle_probes();
	must(!load_parse(&request.load_plan, request.load, &request.load_commands));
	make_absolute(request.runs, getenv("WCRT_RUNS") ?: "runs");
	if (out)
		make_absolute(request.out, out);
	else if (name)
		must(!join_path(request.out, request.runs, name));
}

static int ask(const char *program, char *query)
{
	return process_run((char *[]){ (char *)program, query, NULL }, -1, -1, -1);
}

int request_help(void)
{
	printf("usage: probes/%s [OPTION]...\n\n", request.script);
	options_print_help();
	printf("\nIt passes the rest on:\n");
	return ask(request.app, "--help");
}

int request_describe(void)
{
	struct json json = { .out = stdout };
	int failed;

	json_open(&json, NULL, '{');
	options_describe(&json);
	json_raw(&json, "workload", "");
	failed = ask(request.app, "--describe");
	json_open(&json, "loads", '[');
	for (const char *const *kind = load_kinds; *kind; kind++)
		json_string(&json, NULL, *kind);
	json_close(&json, ']');
	json_bool(&json, "has_stress_ng", load_has_stress_ng());
	json_close(&json, '}');
	return failed ? EXIT_TROUBLE : 0;
}

const char *request_find_run(const char *text)
{
	static char path[PATH_MAX];

	must(!join_path(path, request.runs, text));
	if (strchr(text, '/') || (!access(text, F_OK) && access(path, F_OK)))
		make_absolute(path, text);
	return path;
}

char *own_program(const char *program)
{
	static char path[PATH_MAX];

	must(!join_path(path, request.bin, program));
	return path;
}
