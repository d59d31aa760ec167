/* Runs rt-tests' cyclictest as a workload. Its own histogram is the run's table. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "app.h"
#include "files.h"
#include "process.h"

#define OUTPUT "cyclictest.txt"
#define BUCKETS "20000"

static int64_t cycles = 10000, duration_ns, period_ns = 100 * MS;
static struct table *table;
static char complaint[256];

static const struct option_spec options[] = {
	COUNT("cycles", &cycles, 1, 2000000000, "how many"),
	DURATION("duration", &duration_ns, 1, 365 * DAY, "how long, instead of --cycles"),
	DURATION("period", &period_ns, 10 * US, DAY, "time between wake-ups"),
	{ 0 },
};

static int settle_options(void)
{
	int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (app.policy == POLICY_DEADLINE)
		return stop_because(
			"cyclictest has no SCHED_DEADLINE (run netio, which reports its wake-ups)");
	if (period_ns % US)
		return stop_because("--period must be whole microseconds");
	if (duration_ns)
		cycles = (duration_ns - 1) / period_ns + 1;
	if (cycles > INT32_MAX)
		return stop_because(
			"cyclictest cannot count that many cycles (make the run shorter)");
	if (process_run((char *[]){ "cyclictest", "--help", NULL }, -1, quiet, quiet) == 127)
		return stop_because("cyclictest is missing (install the package rt-tests)");
	return close(quiet);
}

/* --default-system leaves the CPUs' idle states alone, as our own workloads do. */
static pid_t start(int output)
{
	char *command[16] = { "cyclictest", "--quiet", "--default-system", "--threads=1",
			      "--histogram=" BUCKETS };
	char **next = command + 5;

	if (asprintf(next++, "--affinity=%s", cpus_format(&app.task.cpus).text) < 0 ||
	    asprintf(next++, "--interval=%" PRId64, period_ns / US) < 0 ||
	    asprintf(next++, "--loops=%" PRId64, cycles) < 0 ||
	    asprintf(next++, "--histfile=%s/" OUTPUT, recorder_folder()) < 0 ||
	    (app.task.priority && asprintf(next++, "--priority=%d", app.task.priority) < 0) ||
	    asprintf(next++, "--policy=%s", rt_policy_name(app.task.policy)) < 0)
		return stop_because("no memory is left (free some)");
	*next = app.memory == MEMORY_LOCKED ? "--mlockall" : NULL;
	return process_start(command, -1, output, output);
}

/* SIGUSR1 has it print its counts so far, but would end it before it has a handler. */
static void ask_for_counts(pid_t pid)
{
	char path[64], status[4096], *caught;

	sprintf(path, "/proc/%d/status", pid);
	read_text(path, status, sizeof(status));
	caught = strstr(status, "SigCgt:");
	if (caught && strtoull(caught + strlen("SigCgt:"), NULL, 16) >> (SIGUSR1 - 1) & 1)
		syscall(SYS_tgkill, pid, pid, SIGUSR1); /* its main thread, not the measuring one */
}

static bool take_output(int fd)
{
	char text[1024], *count, *worst;
	ssize_t length = read(fd, text, sizeof(text) - 1);

	text[max64(length, 0)] = '\0';
	if ((count = strstr(text, " C:")) && (worst = strstr(count, "Max:")) && strchr(worst, '\n'))
		recorder_count(table, atoll(count + strlen(" C:")),
			       atoll(worst + strlen("Max:")) * US);
	else if (!*complaint && *text != '#')
		sscanf(text, "%255[^\n]", complaint);
	return length > 0;
}

static void watch(pid_t pid, int output)
{
	int64_t every_ns = (app.recorder.save_every_ns ?: 60 * SECOND) / 4, asked_ns = now_ns();
	struct pollfd said = { output, POLLIN, 0 };
	bool told = false;

	while (poll(&said, 1, 250) <= 0 || take_output(output)) {
		if (stopping() && !told) {
			told = !kill(pid, SIGINT); /* it would die of a hang-up without printing */
		} else if (now_ns() - asked_ns > every_ns) {
			asked_ns = now_ns();
			ask_for_counts(pid);
		}
	}
	process_wait(pid);
}

/* Of the overflows only the largest is known, so all are drawn there: never too small. */
static void take_histogram(void)
{
	struct histogram *histogram = recorder_histogram(table);
	int64_t us, count, max_us = -1;
	char path[PATH_MAX], line[256];
	FILE *file = join_path(path, recorder_folder(), OUTPUT) ? NULL : fopen(path, "re");

	while (file && fgets(line, sizeof(line), file)) {
		sscanf(line, "# Max Latencies: %" SCNd64, &max_us);
		if (sscanf(line, "%" SCNd64 " %" SCNd64, &us, &count) == 2)
			histogram_add(histogram, us * US, count);
		else if (sscanf(line, "# Histogram Overflows: %" SCNd64, &count) == 1)
			histogram_add(histogram, max_us * US, count);
	}
	if (file)
		fclose(file);
	if (max_us < 0)
		stop_because("cyclictest failed: %s (run as root, on a CPU that exists)",
			     complaint);
	else
		recorder_count(table, histogram->samples, histogram->max_ns);
	if (histogram->samples < cycles)
		stop_because("cyclictest ended early (see dmesg)");
}

int main(int argc, char **argv)
{
	struct table_spec spec = { .name = "wakeups",
				   .file = OUTPUT,
				   .measures = "wake-up latency" };
	int ends[2];
	pid_t pid;

	app.memory = MEMORY_LOCKED;
	options_add(options);
	app_parse(argc, argv, "cyclictest",
		  "The baseline from rt-tests: the wake-up latency and no more.");
	must(!settle_options());
	app_prepare();
	spec.period_ns = period_ns;
	spec.expected_rows = cycles;
	table = recorder_table(&spec);
	rt_enrol_as(0, "task", NULL, "cyclictest", rt_policy_name(app.task.policy),
		    app.task.priority, cpus_format(&app.task.cpus).text);
	must(!pipe2(ends, O_CLOEXEC) || !stop_because("cannot make a pipe: %m (raise ulimit -n)"));
	app_start(NULL);
	pid = start(ends[1]);
	close(ends[1]);
	if (pid > 0)
		watch(pid, ends[0]);
	take_histogram();
	return app_finish();
}
