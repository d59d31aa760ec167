/* Background load that a seed repeats and that cannot outlive its parent. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "host.h"
#include "load.h"
#include "options.h"
#include "rt.h"
#include "stop.h"

static const struct load *const loads[] = {
	[LOAD_CPU] = &load_cpu,
	[LOAD_DISK] = &load_disk,
	[LOAD_NET] = &load_net,
	[LOAD_CACHE] = &load_cache,
	[LOAD_BANDWIDTH] = &load_bandwidth,
	[LOAD_MEMORY] = &load_memory,
	[LOAD_FORK] = &load_fork,
	[LOAD_TIMER] = &load_timer,
	[LOAD_COMMAND] = &load_command,
};

static struct load_plan plan;
static struct words commands;
static const char *kind = "mixed";
static int64_t seed = 1, duty = 100;
static const char *dir = ".";

#define AT_WORK INT64_MAX

/* For each worker, and shared with it: when it last worked, or 0 if it never has. */
static _Atomic int64_t *worked_ns;

static const struct option_spec options[] = {
	TEXT("kind", &kind, "LOAD", "what to stress"),
	LIST("command", &commands, "NAME=COMMAND", "a kind of your own"),
	COUNT("seed", &seed, 0, INT64_MAX, "decides the bursts"),
	COUNT("duty", &duty, 1, 100, "the share of the time, in percent, that it is at work"),
	TEXT("dir", &dir, "DIR", "on the file system to stress"),
	{ 0 },
};

pid_t fork_bound(void)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		stop_because("cannot start a process: %m (raise ulimit -u)");
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(0);
	return 0;
}

/*
 * Every worker draws the same spells of work and rest. The long stalls come when the kinds meet,
 * as when the journal's thread must queue for the CPU.
 */
static void work_in_spells(struct worker *worker, int64_t start_ns, _Atomic int64_t *last_ns)
{
	const struct load *load = loads[worker->part->kind];
	uint64_t spells = seed;

	for (;;) {
		int64_t work_ns = random_between(&spells, 100 * MS, 400 * MS);
		int64_t rest_ns = work_ns * (100 - duty) / duty;

		sleep_until(start_ns);
		while (!*last_ns || now_ns() < start_ns + work_ns) {
			*last_ns = AT_WORK;
			must(!load->burst(worker));
			*last_ns = now_ns();
		}
		if (rest_ns && load->rest)
			load->rest();
		start_ns += work_ns + rest_ns;
	}
}

/* SIGTERM ends a worker, and lets one that runs a command end that first. */
static void become_worker(const struct load_part *part)
{
	char name[16];
	sigset_t ending;

	snprintf(name, sizeof(name), "load-%s", part->name);
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &ending, NULL);
	must(!sched_setaffinity(0, sizeof(part->cpus), &part->cpus) ||
	     !stop_because("cannot put %s on CPU %s (choose CPUs that exist)", name,
			   cpus_format(&part->cpus).text));
}

static int64_t memory_share(void)
{
	int takers = 0;

	for (int i = 0; i < plan.count; i++)
		takers += plan.parts[i].kind == LOAD_MEMORY ? plan.parts[i].copies : 0;
	return host_available_memory() / 2 / max64(takers, 1);
}

static int start_workers(pid_t *workers)
{
	struct worker worker = { .dir = dir, .memory_bytes = memory_share() };
	int64_t start_ns = now_ns();
	uint64_t random = ~seed;
	int count = 0;

	for (worker.part = plan.parts; worker.part < plan.parts + plan.count; worker.part++) {
		for (int copies = worker.part->copies; copies; copies--, count++) {
			worker.random = next_random(&random);
			must((workers[count] = fork_bound()) >= 0);
			if (workers[count])
				continue;
			become_worker(worker.part);
			work_in_spells(&worker, start_ns, &worked_ns[count]);
		}
	}
	return count;
}

/* If memory runs out, the load goes before the program under study. */
static void volunteer_for_the_oom_killer(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	write_all(fd, "1000", 4);
	close(fd);
}

/* A command's daemons have left its group, and have come to us with their parents' end. */
static void end_workers(const pid_t *workers, int count)
{
	char children[4096];

	for (int i = 0; i < count; i++)
		kill(workers[i], SIGTERM);
	for (int i = 0; i < count; i++)
		waitpid(workers[i], NULL, 0);
	while (read_text("/proc/thread-self/children", children, sizeof(children)) &&
	       atoi(children) > 0) {
		kill(atoi(children), SIGKILL);
		waitpid(atoi(children), NULL, 0);
	}
}

static int64_t all_worked_ns(int count)
{
	int64_t earliest = now_ns();

	while (count--)
		earliest = min64(earliest, worked_ns[count]);
	return earliest;
}

/*
 * Prints a line once every worker is at work. At the end it prints a time since which each has
 * worked, and exits with 0 only if the load was still whole.
 */
int main(int argc, char **argv)
{
	pid_t workers[MOST_LOAD_PARTS * MOST_LOAD_COPIES];
	sigset_t endings;
	int count, ending;

	options_add(options);
	options_parse(argc, argv, "Loads the machine until it gets SIGTERM.");
	must(!load_parse(&plan, kind, &commands));
	volunteer_for_the_oom_killer();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&endings);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGCHLD);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
		  NULL);

	worked_ns = mmap(NULL, ARRAY_SIZE(workers) * sizeof(*worked_ns), PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(worked_ns != MAP_FAILED || !stop_because("cannot map memory: %m (free some)"));
	count = start_workers(workers);
	do
		ending = sigtimedwait(&endings, NULL, &(struct timespec){ .tv_nsec = MS });
	while (ending < 0 && !all_worked_ns(count));
	dprintf(STDOUT_FILENO, "at work\n");
	if (ending < 0)
		sigwait(&endings, &ending);
	dprintf(STDOUT_FILENO, "%" PRId64 "\n", all_worked_ns(count));
	end_workers(workers, count);
	return ending == SIGCHLD ? EXIT_TROUBLE : 0;
}
