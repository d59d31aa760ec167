/* What the tracer needs and a shell cannot do. */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "commands.h"
#include "json.h"
#include "probe_cost.h"
#include "stop.h"

static void print_now(char **words)
{
	(void)words;
	printf("%" PRId64 "\n", now_ns());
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

/* The death signal ends the command even if the tracer is killed. */
static void run_bound(char **words)
{
	const char *tracer = getenv("WCRT_TRACER_PID");

	signal(SIGINT, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (tracer && getppid() != atoi(tracer))
		exit(EXIT_FAILURE);
	setpgid(0, 0);
	execvp(words[0], words);
	stop_because("cannot run %s: %m", words[0]);
}

static void wait_until_bound(char **words)
{
	pid_t pid = atoi(words[0]), group;

	while ((group = getpgid(pid)) >= 0 && group != pid)
		sleep_until(now_ns() + MS);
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
	{ "now", 0, print_now, "CLOCK_MONOTONIC in ns" },
	{ "object", 0, print_object, "KEY=TEXT|KEY:=JSON...: a JSON object" },
	{ "array", 0, print_array, "TEXT...: a JSON array" },
	{ "bound", 1, run_bound, "COMMAND...: run it so that it ends when the caller does" },
	{ "started", 1, wait_until_bound, "PID: wait until that 'bound' has begun, or ended" },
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

	for (command = commands; command < end; command++) {
		if (argc < 2 + command->words || strcmp(argv[1], command->name))
			continue;
		command->run(argv + 2);
		if (fflush(stdout))
			cannot_write("the output");
		return stop_report();
	}
	puts("usage: wcrt-trace COMMAND [WORD]...");
	for (command = commands; command < end; command++)
		printf("  %-14s%s\n", command->name, command->help);
	return argc == 2 && !strcmp(argv[1], "--help") ? 0 : EXIT_TROUBLE;
}
