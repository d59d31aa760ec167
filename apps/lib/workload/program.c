#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app.h"
#include "arguments.h"
#include "doubts.h"
#include "process.h"

#define FIRST_NOTICE_NS SECOND
#define NOTICE_EVERY_NS (10 * SECOND)

struct program program;

static int64_t pid, kill_after_ns, asked_ns;
static const char *libraries, *user_name;
static const struct passwd *user;
static bool keep_args;
static int pidfd, gate[2];

static const char *const policies[] = { "fifo", "rr", "other", NULL };

static const struct option_spec options[] = {
	COUNT("pid", &pid, 1, INT32_MAX, "a running process, instead of -- PROGRAM [ARGUMENT]..."),
	DURATION("duration", &program.duration_ns, 1, 365 * DAY,
		 "end after this long; unset, when the program does"),
	DURATION("kill-after", &kill_after_ns, 1, DAY,
		 "kill the program this long after asking it to end; unset, wait for it"),
	FLAG("keep-args", &keep_args, "record the program's arguments, not a digest of them"),
	TEXT("libraries", &libraries, "DIR", "start the program with this as its LD_LIBRARY_PATH"),
	TEXT("user", &user_name, "NAME", "start it as this user, with the right to real time"),
	CHOICE("policy", &app.policy, policies, "start the program under this policy"),
	COUNT("priority", &app.priority, 1, 99, "start it at this real-time priority"),
	TEXT("cpu", &app.cpu, "LIST", "start it on these CPUs: 3, 0-2 or all"),
	REMEDY("higher-priority", "priority 95", "policy=fifo priority=95", "pid self-timed"),
	REMEDY("isolated-cpu", "an isolated CPU", "cpu={isolated}", "pid self-timed"),
	REMEDY("other-kernel", "the kernel {kernel}", "", "pid"),
	{ 0 },
};

void program_parse(int argc, char **argv, const char *workload, const char *purpose)
{
	int ours = 1;

	while (ours < argc && strcmp(argv[ours], "--"))
		ours++;
	app.policy = -1;
	app.priority = 0;
	user_name = ours + 1 < argc ? getenv("WCRT_USER") : NULL;
	options_add(options);
	app_parse_unplaced(ours, argv, workload, purpose);
	program.command = ours + 1 < argc ? argv + ours + 1 : NULL;
	program.pid = pid;
	app.recorder.medium_unknown = true;
}

int program_settle(void)
{
	if (!program.command == !pid)
		return stop_because(
			"give either --pid or, after --, the program and its arguments");
	if (pid && (app.policy >= 0 || app.priority || app.cpu || user_name))
		return stop_because(
			"--policy, --priority, --cpu and --user are for a program that is started here (change a running one with chrt and taskset)");
	if (user_name && !(user = getpwnam(user_name)))
		return stop_because("there is no user '%s' (/etc/passwd lists them)", user_name);
	if (user && geteuid() && user->pw_uid != geteuid())
		return stop_because("only root can start a program as %s (use sudo)", user_name);
	if (libraries)
		setenv("LD_LIBRARY_PATH", libraries, 1);
	if (app.policy < 0 && app.priority)
		app.policy = POLICY_FIFO;
	if (app.policy >= 0 && !app.priority)
		app.priority = DEFAULT_PRIORITY;
	app.task = app_helper(app.priority, app.cpu, cpus_allowed());
	app.recorder.cpus = cpus_except(&app.task.cpus);
	return rt_try(&app.task);
}

static bool is_runnable(const char *path)
{
	struct stat status;

	return !access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode);
}

static int find_command(char path[PATH_MAX], const char *word)
{
	const char *folders = strchr(word, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";
	char candidate[PATH_MAX];

	do {
		int length = strcspn(folders, ":");

		snprintf(candidate, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", word);
		if (is_runnable(candidate) && realpath(candidate, path))
			return 0;
		folders += length;
	} while (*folders++);
	return stop_because(
		"cannot run %s: no such program (give its path, and make it executable)", word);
}

static int find_process(char path[PATH_MAX])
{
	char link[64];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/%d/exe", program.pid);
	length = readlink(link, path, PATH_MAX - 1);
	if (length < 0)
		return stop_because("cannot attach to process %d: %s", program.pid,
				    errno == ENOENT ? "no program has that id (pidof NAME finds it)"
						    : "not permitted (run as root)");
	path[length] = '\0';
	return 0;
}

int program_find(char path[PATH_MAX])
{
	return program.command ? find_command(path, program.command[0]) : find_process(path);
}

/* Runs of different command lines are not repeats of one another. */
static void note_command(char **word)
{
	static char text[PATH_MAX];
	size_t length = snprintf(text, sizeof(text), "%s", basename(*word));

	while (*++word && length < sizeof(text))
		length += snprintf(text + length, sizeof(text) - length, " %s", *word);
	options_note("program", text);
}

/* run.json takes its command line from argv, so the digest goes there and the words elsewhere. */
static void conceal_arguments(void)
{
	static struct concealed digest;
	char **shown = program.command;
	size_t count = 0;

	while (shown[count])
		count++;
	if (!keep_args && count > 1) {
		must((program.command = allocate((count + 1) * sizeof(*shown))));
		memcpy(program.command, shown, count * sizeof(*shown));
		digest = arguments_digest(shown + 1);
		shown[1] = digest.word;
		shown[2] = NULL;
	}
	note_command(shown);
}

/* Not rt_set_priority(): the program's threads are meant to inherit this. */
static int place(void)
{
	struct sched_param param = { .sched_priority = app.task.priority };

	if ((app.cpu && sched_setaffinity(program.pid, sizeof(app.task.cpus), &app.task.cpus)) ||
	    (app.policy >= 0 && sched_setscheduler(program.pid, app.task.policy, &param)))
		return stop_because("cannot place the program: %m (leave out --policy and --cpu)");
	sched_setaffinity(0, sizeof(app.recorder.cpus), &app.recorder.cpus);
	return 0;
}

static void run_when_released(void)
{
	char go;

	process_become(user);
	if (read(gate[0], &go, 1) != 1)
		_exit(0);
	process_exec(program.command);
}

int program_open(void)
{
	if (program.command) {
		/* Its orphans become ours to reap, or their zombies would keep its group alive. */
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		if (pipe2(gate, O_CLOEXEC) || (program.pid = process_fork()) < 0)
			return stop_because("cannot start a process: %m (raise ulimit -u)");
		close(gate[!program.pid]);
		if (!program.pid)
			run_when_released();
	}
	pidfd = syscall(SYS_pidfd_open, program.pid, 0);
	if (pidfd < 0)
		return stop_because(
			"cannot watch process %d: %m (give a process's id, not a thread's)",
			program.pid);
	app.recorder.pid = program.pid;
	return 0;
}

int program_prepare(void)
{
	if (program.command)
		conceal_arguments();
	return program_open() ?: place();
}

void program_release(void)
{
	if (program.command)
		write_all(gate[1], "", 1);
}

bool program_wait(int64_t ns)
{
	struct pollfd end = { .fd = pidfd, .events = POLLIN };
	struct timespec timeout = to_timespec(ns);

	return ppoll(&end, 1, &timeout, NULL) > 0;
}

/* Only its parent learns how a process ended. */
void program_judge_end(bool is_early)
{
	if (program.command)
		return;
	if (is_early)
		stop_because(
			"process %d ended before the run was over, and may have crashed (see its log, or make the run shorter)",
			program.pid);
	else
		doubt("The process ended, and whether it crashed cannot be seen.");
}

static void judge_own_end(const char *name, int status)
{
	if (WIFSIGNALED(status))
		stop_because("%s died of signal %d (%s)", name, WTERMSIG(status),
			     strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		stop_because("%s failed with status %d (try it by itself)", name,
			     WEXITSTATUS(status));
}

void program_ask_to_end(int signal)
{
	int status;

	if (!program.command)
		return;
	if (waitpid(program.pid, &status, WNOHANG) > 0)
		judge_own_end(program.command[0], status);
	kill(-program.pid, signal);
	kill(-program.pid, SIGCONT);
	asked_ns = now_ns();
}

/* A script may die at once, while the program that it started is still saving its work. */
static bool group_lives(pid_t group)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	return !kill(-group, 0);
}

void program_await_end(void)
{
	int64_t notice_ns = FIRST_NOTICE_NS;
	pid_t parent = getppid();

	while (program.command && group_lives(program.pid)) {
		int64_t waited_ns = now_ns() - asked_ns;
		/* A parent's death is passed on as SIGTERM, and is nobody's wish to kill. */
		bool insisted = stop_interrupts() > 1 && getppid() == parent;

		if (insisted || (kill_after_ns && waited_ns >= kill_after_ns)) {
			kill(-program.pid, SIGKILL);
			while (waitpid(-program.pid, NULL, 0) > 0)
				;
			printf("Warning: killed %s, which had not ended.\n", program.command[0]);
			return;
		}
		if (waited_ns >= notice_ns) {
			printf("Waiting for %s (process group %d) to end, for %" PRId64
			       " s now. A second interrupt kills it, and so would --kill-after.\n",
			       program.command[0], program.pid, waited_ns / SECOND);
			fflush(stdout);
			notice_ns = (waited_ns / NOTICE_EVERY_NS + 1) * NOTICE_EVERY_NS;
		}
		usleep(10 * MS / US);
	}
}
