/*
 * A process for one job. It is this program run anew: a plain fork would inherit our heap, and
 * with it the mmap threshold that earlier jobs have moved.
 */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job.h"
#include "recorder.h"
#include "stop.h"

struct order {
	struct job job;
	struct placement placement;
	bool locked;
};

struct answer {
	struct result result;
	char failure[256];
};

static char fresh_name[] = "alloc (one job)";
static char program[PATH_MAX];
static struct order order;
static int channel;
static posix_spawn_file_actions_t actions;
static posix_spawnattr_t attributes;

/* A mark for perf. */
PROBE_POINT void main_entry(void)
{
}

bool is_fresh_process(const char *name)
{
	return name && !strcmp(name, fresh_name);
}

int fresh_main(void)
{
	struct answer answer = { 0 };

	main_entry();
	if (read(STDIN_FILENO, &order, sizeof(order)) != sizeof(order))
		return EXIT_TROUBLE;
	/* In case the priority could not be handed down. */
	if ((order.placement.priority && rt_set_priority(0, &order.placement)) ||
	    (order.locked && (rt_lock_memory() || prefault_heap(order.job.bytes))) ||
	    job_run(&order.job, &answer.result))
		snprintf(answer.failure, sizeof(answer.failure), "%s", stop_reason());
	return write(STDIN_FILENO, &answer, sizeof(answer)) == sizeof(answer) ? 0 : EXIT_TROUBLE;
}

int fresh_init(const struct placement *placement, bool locked)
{
	sigset_t ours;
	int ends[2];

	if (placement->policy == SCHED_DEADLINE)
		return stop_because(
			"a new process cannot inherit SCHED_DEADLINE (pass --process long-lived)");
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return stop_because("cannot prepare a process: %m (pass --process long-lived)");
	channel = ends[0];
	order = (struct order){ .placement = *placement, .locked = locked };
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);

	/* Ctrl-C reaches the whole group. The job finishes, and we stop after it. */
	sigemptyset(&ours);
	sigaddset(&ours, SIGINT);
	sigaddset(&ours, SIGHUP);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &ours);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	return 0;
}

static int wait_for_exit(pid_t process)
{
	int status = 0;

	while (waitpid(process, &status, 0) < 0 && errno == EINTR)
		;
	if (WIFSIGNALED(status))
		return stop_because("a run's process died: %s (out of memory? see dmesg)",
				    strsignal(WTERMSIG(status)));
	return 0;
}

/* Our priority is set not to be inherited, but the launch is part of the time. */
static void hand_down_priority(void)
{
	struct sched_param param = { .sched_priority = order.placement.priority };
	static bool refused;

	if (refused || !sched_setscheduler(0, order.placement.policy, &param))
		return;
	refused = true; /* it takes CAP_SYS_NICE; ulimit -r is not enough */
	recorder_fact("warning", "Each process was launched at normal priority (run as root).");
}

static int launch(pid_t *process)
{
	int error;

	if (order.placement.priority)
		hand_down_priority();
	error = posix_spawn(process, program, &actions, &attributes, (char *[]){ fresh_name, NULL },
			    environ);
	if (order.placement.priority)
		rt_set_priority(0, &order.placement);
	return error;
}

int fresh_run(const struct job *job, struct result *result)
{
	struct answer answer;
	pid_t process;

	order.job = *job;
	if (send(channel, &order, sizeof(order), 0) < 0 || (errno = launch(&process)))
		return stop_because(
			"cannot start a process: %m (raise ulimit -u, or pass --process long-lived)");
	if (wait_for_exit(process))
		return -1;
	if (recv(channel, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer))
		return stop_because("a run's process gave no result (pass --process long-lived)");
	if (*answer.failure)
		return stop_because("%s", answer.failure);
	*result = answer.result;
	return 0;
}
