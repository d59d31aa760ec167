/* What the probe scripts need and a shell cannot do. Only "recover" is meant for users. */
#include <err.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "digest.h"
#include "folder.h"
#include "host.h"
#include "probe_cost.h"
#include "rt.h"
#include "stop.h"
#include "tool.h"
#include "units.h"

static void recover(char **words)
{
	folder_recover(words[0]);
}

static void next_folder(char **words)
{
	char path[PATH_MAX];

	if (!folder_make_next(path, words[0], words[1]))
		puts(path);
}

static void print_now(char **words)
{
	(void)words;
	printf("%" PRId64 "\n", now_ns());
}

static void print_nanoseconds(char **words)
{
	int64_t ns;

	if (parse_duration(words[0], &ns))
		printf("%" PRId64 "\n", ns);
	else
		stop_because("'%s' is not a time (write it with its unit, as in 100ms)", words[0]);
}

static void print_object(char **words)
{
	struct json json = { .out = stdout };

	json_open(&json, NULL, '{');
	for (; *words; words++) {
		char *value = strchr(*words, '=');

		if (!value || value == *words)
			errx(EXIT_TROUBLE, "'%s' is not KEY=TEXT or KEY:=JSON", *words);
		*value = '\0';
		if (value[-1] == ':') {
			value[-1] = '\0';
			json_raw(&json, *words, value + 1);
		} else {
			json_string(&json, *words, value + 1);
		}
	}
	json_close(&json, '}');
}

static void print_array(char **words)
{
	struct json json = { .out = stdout };

	json_open(&json, NULL, '[');
	for (; *words; words++)
		json_string(&json, NULL, *words);
	json_close(&json, ']');
}

static void print_host(char **words)
{
	(void)words;
	host_describe(&(struct json){ .out = stdout }, NULL);
}

static void print_time_warning(char **words)
{
	const char *warning = host_time_warning();

	(void)words;
	if (warning)
		puts(warning);
}

static void print_histogram(char **words)
{
	struct digest digest = { 0 };
	int64_t ns, count;

	while (scanf("%" SCNd64 " %" SCNd64, &ns, &count) == 2)
		digest_add(&digest, ns, count);
	digest_print(&digest, words[0]);
}

static void set_priority(char **words)
{
	struct sched_param param = { .sched_priority = atoi(words[1]) };

	if (sched_setparam(atoi(words[0]), &param))
		stop_because("cannot give thread %s priority %s: %m (run as root)", words[0],
			     words[1]);
}

static void print_tasks(char **words)
{
	glob_t names;

	(void)words;
	if (glob("/proc/[0-9]*/task/[0-9]*/comm", GLOB_NOSORT, NULL, &names))
		return;
	for (size_t i = 0; i < names.gl_pathc; i++) {
		pid_t tid = atoi(strstr(names.gl_pathv[i], "task/") + strlen("task/"));
		struct placement granted = rt_granted(tid);
		char name[64];

		if ((granted.priority || granted.policy == SCHED_DEADLINE) &&
		    read_text(names.gl_pathv[i], name, sizeof(name)))
			printf("%d %s %d %s %.*s\n", tid, rt_policy_name(granted.policy),
			       granted.priority, cpus_format(&granted.cpus).text,
			       (int)strcspn(name, "\n"), name);
	}
	globfree(&names);
}

static void print_probe_cost(char **words)
{
	(void)words;
	printf("%" PRId64 "\n", probe_cost_ns());
}

static const struct command {
	const char *name;
	int words;
	void (*run)(char **words);
	const char *help;
} commands[] = {
	{ "recover", 1, recover, "RUN: move a killed run's spool into its folder" },
	{ "next-folder", 2, next_folder, "DIR NAME: make DIR/NNNN-NAME and print it" },
	{ "now", 0, print_now, "CLOCK_MONOTONIC in ns" },
	{ "ns", 1, print_nanoseconds, "TIME: the same in ns" },
	{ "object", 0, print_object, "KEY=TEXT|KEY:=JSON...: a JSON object" },
	{ "array", 0, print_array, "TEXT...: a JSON array" },
	{ "host", 0, print_host, "this machine, as JSON" },
	{ "time-warning", 0, print_time_warning, "a sentence, if time is emulated" },
	{ "histogram", 1, print_histogram,
	  "MEASURES: draw the lines 'NS COUNT' of standard input" },
	{ "tasks", 0, print_tasks, "the real-time threads" },
	{ "priority", 2, set_priority, "TID N: change a real-time thread's priority" },
	{ "lock", 0, lock_input, "[TIME]: lock standard input's file, waiting that long at most" },
	{ "bound", 1, run_bound, "COMMAND...: run it so that it ends when the caller does" },
	{ "started", 1, wait_until_bound, "PID: wait until that 'bound' has begun, or ended" },
	{ "follow", 2, follow_log, "LOG LOCK: print LOG as it grows, until LOCK is free" },
	{ "watch", 1, watch_board, "CSV: log the sensors; pass a closed output on as SIGHUP" },
	{ "prune", 4, prune_trace,
	  "PIPE FILE KB WHOLE_KB [STALLS]: keep perf's records around the worst stalls" },
	{ "no-symbols", 1, run_without_symbols,
	  "COMMAND...: run it without the right to the kernel's symbols" },
	{ "symbols", 1, name_symbols, "KALLSYMS: name the call chains in perf script's text" },
	{ "probe-cost", 0, print_probe_cost,
	  "what the probes on probed_twin add to a call, in ns" },
	{ "switch-time", 0, print_switch_time, "a wake-up and a context switch, in ns" },
};

int main(int argc, char **argv)
{
	const struct command *command, *end = commands + ARRAY_SIZE(commands);

	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts(WCRT_VERSION) < 0;
	for (command = commands; command < end; command++) {
		if (argc < 2 + command->words || strcmp(argv[1], command->name))
			continue;
		command->run(argv + 2);
		if (fflush(stdout))
			cannot_write("the output");
		return stop_report();
	}
	puts("usage: wcrt-tool COMMAND [WORD]...");
	for (command = commands; command < end; command++)
		printf("  %-14s%s\n", command->name, command->help);
	return argc == 2 && !strcmp(argv[1], "--help") ? 0 : EXIT_TROUBLE;
}
