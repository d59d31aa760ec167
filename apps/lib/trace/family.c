#include "family.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "stop.h"

struct status {
	pid_t tid, parent;
	char name[16], state;
};

/* "TID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool read_status(struct status *status, const char *path)
{
	char text[256], *open, *close;

	if (!read_text(path, text, sizeof(text)) || !(open = strchr(text, '(')) ||
	    !(close = strrchr(text, ')')))
		return false;
	status->tid = atoi(text);
	snprintf(status->name, sizeof(status->name), "%.*s", (int)(close - open - 1), open + 1);
	return sscanf(close, ") %c %d", &status->state, &status->parent) == 2;
}

static int add_threads(struct family *family, const struct instance *instance, pid_t pid)
{
	struct status thread;
	char pattern[64];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/stat", pid);
	if (glob(pattern, 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc && family->count < MOST_THREADS; i++) {
		int at = family->count;

		if (!read_status(&thread, found.gl_pathv[i]) ||
		    !(family->kernel_tids[at] = instance_kernel_tid(instance, pid, thread.tid)))
			continue;
		family->tids[at] = thread.tid;
		family->is_running[at] = thread.state == 'R';
		strcpy(family->names[family->count++], thread.name);
	}
	globfree(&found);
	if (family->count < MOST_THREADS)
		return 0;
	return stop_because(
		"process %d and its offspring have %d threads or more (choose one of its children)",
		pid, MOST_THREADS);
}

static int add_offspring(struct family *family, const struct instance *instance, pid_t pid,
			 const struct status *all, size_t count)
{
	int result = add_threads(family, instance, pid);

	for (size_t i = 0; i < count && !result; i++)
		if (all[i].parent == pid && strncmp(all[i].name, "wcrt-", 5))
			result = add_offspring(family, instance, all[i].tid, all, count);
	return result;
}

int family_find(struct family *family, const struct instance *instance, pid_t pid)
{
	struct status *all;
	size_t count = 0;
	glob_t found;
	int result;

	must(!glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found) ||
	     !stop_because("/proc is empty (mount it)"));
	must((all = calloc(found.gl_pathc, sizeof(*all))));
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += read_status(&all[count], found.gl_pathv[i]);
	globfree(&found);
	family->count = 0;
	result = add_offspring(family, instance, pid, all, count);
	free(all);
	return result ?: family->count ? 0 : stop_because("process %d has ended", pid);
}

/* A thread that is born between the listing and the confining would be missed. */
int family_confine(struct family *family, const struct instance *instance, pid_t pid)
{
	for (int tries = in_pid_namespace() ? 1 : 4, known = 0; tries--; known = family->count) {
		if (family_find(family, instance, pid))
			return -1;
		if (family->count == known)
			break;
		if (instance_confine(instance, family->kernel_tids, family->count))
			return -1;
	}
	return 0;
}
