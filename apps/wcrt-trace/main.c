/* What probes/lib/perf.sh needs and a shell cannot do. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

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

/* perf record reads all the kernel's symbols, for nothing, unless it sees that it may not. */
static void run_perf(char **words)
{
	char shim[PATH_MAX] = "", *slash;

	/* By descriptor, because the loader cannot take a path with a space. */
	if (readlink("/proc/self/exe", shim, sizeof(shim) - 32) > 0 &&
	    (slash = strrchr(shim, '/'))) {
		strcpy(slash, "/perf-poll.so");
		sprintf(shim, "/proc/self/fd/%d", open(shim, O_RDONLY));
		setenv("LD_PRELOAD", shim, 1);
	}
	prctl(PR_CAPBSET_DROP, CAP_SYSLOG);
	run_bound(words);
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
	{ "perf", 1, run_perf,
	  "COMMAND...: run perf so that it ends when the caller does, and never spins" },
	{ "probe-cost", 0, print_probe_cost,
	  "what the probes on probed_twin add to a call, in ns" },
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
