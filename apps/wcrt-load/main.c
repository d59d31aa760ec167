/* Background load that a seed repeats and that cannot outlive its parent. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "options.h"
#include "rt.h"
#include "stop.h"

enum kind { CPU, DISK, NET, MIXED, CPU_AND_DISK };

static const char *const kinds[] = { "cpu", "disk", "net", "mixed", "cpu+disk", NULL };
static const struct load *const loads[] = { &load_cpu, &load_disk, &load_net };

static int kind = MIXED;
static int64_t seed = 1, duty = 100;
static const char *dir = ".";

static const struct option_spec options[] = {
	CHOICE("kind", &kind, kinds, "what to stress"),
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
static void work_in_spells(const struct load *load, uint64_t random, int64_t start_ns)
{
	uint64_t spells = seed;

	prctl(PR_SET_NAME, load->name);
	for (;;) {
		int64_t work_ns = random_between(&spells, 100 * MS, 400 * MS);
		int64_t rest_ns = work_ns * (100 - duty) / duty;

		sleep_until(start_ns + rest_ns / 2);
		while (now_ns() < start_ns + rest_ns / 2 + work_ns)
			must(!load->burst(&random, dir));
		start_ns += work_ns + rest_ns;
	}
}

static bool is_wanted(int each)
{
	return kind == each || kind == MIXED || (kind == CPU_AND_DISK && each != NET);
}

static int start_workers(pid_t *workers)
{
	cpu_set_t cpus = cpus_allowed();
	int64_t start_ns = now_ns();
	uint64_t random = ~seed;
	int count = 0;

	for (int each = CPU; each < MIXED; each++) {
		int copies = each == CPU ? CPU_COUNT(&cpus) : 1;

		for (; copies && is_wanted(each); copies--) {
			uint64_t own_random = next_random(&random);

			workers[count] = fork_bound();
			must(workers[count] >= 0);
			if (!workers[count++])
				work_in_spells(loads[each], own_random, start_ns);
		}
	}
	return count;
}

/* Exits with 0 only if the load was whole when it was told to end. */
int main(int argc, char **argv)
{
	pid_t workers[CPU_SETSIZE + MIXED];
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

	count = start_workers(workers);
	sigwait(&endings, &ending);
	while (count)
		kill(workers[--count], SIGKILL);
	while (wait(NULL) > 0)
		;
	return ending == SIGCHLD ? EXIT_TROUBLE : 0;
}
