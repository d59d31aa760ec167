/* Background load that a seed repeats and that cannot outlive its parent. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "loads.h"
#include "options.h"
#include "rt.h"
#include "stop.h"

static const struct load *const loads[] = { NULL, &load_cpu, &load_disk, &load_net };

static int kind = LOAD_MIXED;
static int64_t seed = 1, duty = 100;
static const char *dir = ".";

#define AT_WORK INT64_MAX

/* For each worker, and shared with it: when it last worked, or 0 if it never has. */
static _Atomic int64_t *worked_ns;

static const struct option_spec options[] = {
	CHOICE("kind", &kind, load_kinds, "what to stress"),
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
static void work_in_spells(const struct load *load, uint64_t random, int64_t start_ns,
			   _Atomic int64_t *last_ns)
{
	uint64_t spells = seed;

	prctl(PR_SET_NAME, load->name);
	for (;;) {
		int64_t work_ns = random_between(&spells, 100 * MS, 400 * MS);
		int64_t rest_ns = work_ns * (100 - duty) / duty;

		sleep_until(start_ns);
		while (!*last_ns || now_ns() < start_ns + work_ns) {
			*last_ns = AT_WORK;
			must(!load->burst(&random, dir));
			*last_ns = now_ns();
		}
		start_ns += work_ns + rest_ns;
	}
}

static int start_workers(pid_t *workers)
{
	cpu_set_t cpus = cpus_allowed();
	int64_t start_ns = now_ns();
	uint64_t random = ~seed;
	int count = 0;

	for (int each = LOAD_CPU; each < LOAD_MIXED; each++) {
		int copies = each == LOAD_CPU ? CPU_COUNT(&cpus) : 1;

		for (; copies && load_includes(kind, each); copies--) {
			uint64_t own_random = next_random(&random);

			workers[count] = fork_bound();
			must(workers[count] >= 0);
			if (!workers[count])
				work_in_spells(loads[each], own_random, start_ns,
					       &worked_ns[count]);
			count++;
		}
	}
	return count;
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
	pid_t workers[CPU_SETSIZE + LOAD_MIXED];
	sigset_t endings;
	int count, ending;

	options_add(options);
	options_parse(argc, argv, "Loads the machine until it gets SIGTERM.");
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
	while (count)
		kill(workers[--count], SIGKILL);
	while (wait(NULL) > 0)
		;
	return ending == SIGCHLD ? EXIT_TROUBLE : 0;
}
