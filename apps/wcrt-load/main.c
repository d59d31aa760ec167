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

enum kind { CPU, DISK, NET, MIXED };

static const char *const kinds[] = { "cpu", "disk", "net", "mixed", NULL };
static const struct load *const loads[] = { &load_cpu, &load_disk, &load_net };

static int kind = MIXED;
static int64_t seed = 1, duty = 100;
static const char *dir = ".";

static const struct option_spec options[] = {
	CHOICE("kind", &kind, kinds, "what to stress"),
	COUNT("seed", &seed, 0, INT64_MAX, "decides the bursts"),
	COUNT("duty", &duty, 1, 100,
	      "the share of the time, in percent, that each kind is at work"),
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

static void work_in_bursts(const struct load *load, uint64_t random)
{
	prctl(PR_SET_NAME, load->name);
	for (;;) {
		int64_t start_ns = now_ns(), busy_ns;

		must(!load->burst(&random, dir));
		busy_ns = now_ns() - start_ns;
		sleep_until(now_ns() +
			    busy_ns * (100 - duty) / duty * random_between(&random, 0, 200) / 100);
	}
}

static int start_workers(pid_t *workers)
{
	cpu_set_t cpus = cpus_allowed();
	uint64_t random = seed;
	int count = 0;

	for (int each = CPU; each < MIXED; each++) {
		int copies = each == CPU ? CPU_COUNT(&cpus) : 1;

		for (; copies && (kind == each || kind == MIXED); copies--) {
			uint64_t own_random = next_random(&random);

			workers[count] = fork_bound();
			must(workers[count] >= 0);
			if (!workers[count++])
				work_in_bursts(loads[each], own_random);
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
