#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
#include "process.h"
#include "stop.h"

#define FIRST_NOTICE_NS SECOND
#define NOTICE_EVERY_NS (10 * SECOND)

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

int program_check(const struct program *program)
{
	char path[PATH_MAX];

	return find_command(path, program->command[0]);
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

/* The C library has handlers only to clean up after a thread, and loads only its own modules. */
static bool is_c_library(const struct binary *binary)
{
	static const char *const names[] = { "libc.so", "libc-", "libpthread", "ld-" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strncmp(basename(binary->path), names[i], strlen(names[i])))
			return true;
	return false;
}

bool binaries_may_catch(const struct binary *binaries)
{
	/* With these it can bring in code that we have not seen. */
	static const char *const loaders[] = { "dlopen",  "dlmopen",	 "execl", "execv",
					       "fexecve", "posix_spawn", "popen", "system" };

	for (const struct binary *b = binaries; b; b = b->next) {
		if (is_c_library(b))
			continue;
		if (binary_has_section(b, ".gcc_except_table") ||
		    binary_has_section(b, ".ARM.extab"))
			return true;
		for (size_t i = 0; i < ARRAY_SIZE(loaders); i++)
			if (binary_imports(b, loaders[i]))
				return true;
	}
	return false;
}

static void run_when_released(char **command, int gate)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(0);
	process_exec(command);
}

int program_open(struct program *program)
{
	int gate[2];

	if (program->command) {
		/* Its orphans become ours to reap, or their zombies would keep its group alive. */
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		if (pipe2(gate, O_CLOEXEC) || (program->pid = process_fork()) < 0)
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
			     strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		stop_because("%s failed with status %d (try it by itself)", name,
			     WEXITSTATUS(status));
}

void program_ask_to_end(struct program *program, int signal)
{
	int status;

	if (!program->command)
		return;
	if (waitpid(program->pid, &status, WNOHANG) > 0)
		judge_own_end(program->command[0], status);
	kill(-program->pid, signal);
	kill(-program->pid, SIGCONT);
	program->asked_ns = now_ns();
}

/* A script may die at once, while the program that it started is still saving its work. */
static bool group_lives(pid_t group)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	return !kill(-group, 0);
}

void program_await_end(const struct program *program, int64_t kill_after_ns)
{
	int64_t notice_ns = FIRST_NOTICE_NS;
	pid_t parent = getppid();

	while (program->command && group_lives(program->pid)) {
		int64_t waited_ns = now_ns() - program->asked_ns;
		/* A parent's death is passed on as SIGTERM, and is nobody's wish to kill. */
		bool insisted = stop_interrupts() > 1 && getppid() == parent;

		if (insisted || (kill_after_ns && waited_ns >= kill_after_ns)) {
			kill(-program->pid, SIGKILL);
			while (waitpid(-program->pid, NULL, 0) > 0)
				;
			printf("Warning: killed %s, which had not ended.\n", program->command[0]);
			return;
		}
		if (waited_ns >= notice_ns) {
			printf("Waiting for %s (process group %d) to end, for %" PRId64
			       " s now. A second interrupt kills it, and so would --kill-after.\n",
			       program->command[0], program->pid, waited_ns / SECOND);
			fflush(stdout);
			notice_ns = (waited_ns / NOTICE_EVERY_NS + 1) * NOTICE_EVERY_NS;
		}
		usleep(10 * MS / US);
	}
}
