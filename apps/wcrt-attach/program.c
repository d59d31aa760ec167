#include "program.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"

#define GRACE_NS (2 * SECOND) /* from SIGTERM to SIGKILL */

static void add_binary(struct binary *list, const char *path, const char *through)
{
	for (; strcmp(list->path, path); list = list->next) {
		if (!list->next) {
			list->next = binary_open(path, through);
			return;
		}
	}
}

static void add_mapped_libraries(struct binary *list, pid_t pid)
{
	char through[128], range[40], rights[8], *line = NULL;
	size_t size;
	FILE *maps;

	snprintf(through, sizeof(through), "/proc/%d/maps", pid);
	maps = fopen(through, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		unsigned long start, end;
		char *path = strchr(line, '/');

		if (!path || sscanf(line, "%lx-%lx %7s", &start, &end, rights) != 3 ||
		    rights[2] != 'x')
			continue;
		path[strcspn(path, "\n")] = '\0';
		snprintf(range, sizeof(range), "%lx-%lx", start, end);
		snprintf(through, sizeof(through), "/proc/%d/map_files/%s", pid, range);
		add_binary(list, path, through);
	}
	free(line);
	if (maps)
		fclose(maps);
}

/* The program's own loader knows best which libraries it will get, and lists them unrun. */
static FILE *ask_loader(const struct binary *executable, pid_t *loader)
{
	char *words[] = { (char *)binary_interpreter(executable), "--list", executable->path,
			  NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], error;

	if (!words[0] || pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	error = posix_spawn(loader, words[0], &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (error)
		close(ends[0]);
	return error ? NULL : fdopen(ends[0], "r");
}

static void add_linked_libraries(struct binary *list)
{
	char *line = NULL;
	size_t size;
	pid_t loader;
	FILE *answer = ask_loader(list, &loader);

	if (!answer)
		return;
	while (getline(&line, &size, answer) > 0) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
		char *path = arrow ? arrow + strlen(" => ") : line + 1;

		if (address && address > path) {
			address[-1] = '\0';
			if (strchr(path, '/'))
				add_binary(list, path, path);
		}
	}
	free(line);
	fclose(answer);
	waitpid(loader, NULL, 0);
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

static int find_process(char path[PATH_MAX], const char *link, pid_t pid)
{
	ssize_t length = readlink(link, path, PATH_MAX - 1);

	if (length < 0)
		return stop_because("cannot attach to process %d: %s", pid,
				    errno == ENOENT ? "no program has that id (pidof NAME finds it)"
						    : "not permitted (run as root)");
	path[length] = '\0';
	return 0;
}

static struct binary *open_native(const char *path, const char *through, const char *cure)
{
	struct binary *binary = binary_open(path, through);

	if (!binary)
		stop_because("%s is not a readable executable or library (%s)", path, cure);
	else if (!binary_is_native(binary))
		stop_because("%s is for another architecture (build it for this machine)", path);
	return stopping() ? NULL : binary;
}

struct binary *program_binaries(const struct program *program, const char *only)
{
	char path[PATH_MAX], link[64];
	struct binary *list;

	snprintf(link, sizeof(link), "/proc/%d/exe", program->pid);
	if (program->command ? find_command(path, program->command[0])
			     : find_process(path, link, program->pid))
		return NULL;
	if (only)
		return open_native(only, only, "check the path");
	list = open_native(path, program->command ? path : link,
			   "if it is a script, give --binary the file that has the function");
	if (list && program->command)
		add_linked_libraries(list);
	else if (list)
		add_mapped_libraries(list, program->pid);
	return list;
}

/* It gets a process group, so that its children end with it, and does not outlive us. */
static void run_when_released(char **command, int gate)
{
	char go;

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	signal(SIGQUIT, SIG_DFL); /* a shell ignores it in the background */
	if (read(gate, &go, 1) != 1)
		_exit(0);
	execvp(command[0], command);
	warn("cannot run %s", command[0]);
	_exit(127);
}

int program_open(struct program *program)
{
	int gate[2];

	if (program->command) {
		if (pipe2(gate, O_CLOEXEC) || (program->pid = fork()) < 0)
			return stop_because("cannot start a process: %m (raise ulimit -u)");
		close(gate[!program->pid]);
		if (!program->pid)
			run_when_released(program->command, gate[0]);
		program->gate = gate[1];
	}
	program->pidfd = syscall(SYS_pidfd_open, program->pid, 0);
	if (program->pidfd < 0)
		return stop_because(
			"cannot watch process %d: %m (give a process's id, not a thread's)",
			program->pid);
	return 0;
}

void program_release(struct program *program)
{
	if (program->command)
		write_all(program->gate, "", 1);
}

bool program_wait(const struct program *program, int64_t ns)
{
	struct pollfd end = { .fd = program->pidfd, .events = POLLIN };
	struct timespec timeout = to_timespec(ns);

	return ppoll(&end, 1, &timeout, NULL) > 0;
}

static void judge_own_end(const char *name, int status)
{
	if (WIFSIGNALED(status))
		stop_because("%s died of signal %d (%s)", name, WTERMSIG(status),
			     WTERMSIG(status) == SIGABRT
				     ? "if an exception left the function, time it with --until"
				     : strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		stop_because("%s failed with status %d (try it by itself)", name,
			     WEXITSTATUS(status));
}

/* A script may die at once, while the program that it started is still tidying up. */
static void end_group(pid_t group, int64_t by_ns)
{
	while (!kill(-group, 0)) {
		if (now_ns() >= by_ns) {
			kill(-group, SIGKILL);
			return;
		}
		usleep(10 * MS / US);
	}
}

void program_close(struct program *program)
{
	int64_t kill_ns = now_ns() + GRACE_NS;
	bool by_itself;
	int status;

	if (!program->command)
		return;
	by_itself = program_wait(program, 0);
	kill(-program->pid, SIGTERM);
	program_wait(program, GRACE_NS);
	kill(program->pid, SIGKILL);
	if (waitpid(program->pid, &status, 0) > 0 && by_itself)
		judge_own_end(program->command[0], status);
	end_group(program->pid, kill_ns);
}
