#include "libraries.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"
#include "stop.h"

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

static struct binary *open_native(const char *path, const char *through, const char *cure)
{
	struct binary *binary = binary_open(path, through);

	if (!binary)
		stop_because("%s is not a readable executable or library (%s)", path, cure);
	else if (!binary_is_native(binary))
		stop_because("%s is for another architecture (build it for this machine)", path);
	return stopping() ? NULL : binary;
}

struct binary *libraries_find(const char *only)
{
	char path[PATH_MAX], link[64];
	struct binary *list;

	snprintf(link, sizeof(link), "/proc/%d/exe", program.pid);
	if (program_find(path))
		return NULL;
	if (only)
		return open_native(only, only, "check the path");
	list = open_native(path, program.command ? path : link,
			   "if it is a script, give --binary the file that has the function");
	if (list && program.command)
		add_linked_libraries(list);
	else if (list)
		add_mapped_libraries(list, program.pid);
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
