#include "tracefs.h"

#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"

#define ROOT "/sys/kernel/tracing/"

/* Declares `full`, the absolute form of the function's last named parameter and what follows. */
#define EXPAND(path)                                                                               \
	char full[PATH_MAX] = ROOT;                                                                \
	va_list args;                                                                              \
	va_start(args, path);                                                                      \
	vsnprintf(full + strlen(ROOT), sizeof(full) - strlen(ROOT), path, args);                   \
	va_end(args)

bool tracefs_find(void)
{
	if (!tracefs_has("events"))
		mount("tracefs", ROOT, "tracefs", 0, NULL);
	return tracefs_has("events");
}

int tracefs_open(int flags, const char *path, ...)
{
	EXPAND(path);
	return open(full, flags | O_CLOEXEC);
}

bool tracefs_has(const char *path, ...)
{
	EXPAND(path);
	return !access(full, F_OK);
}

bool tracefs_tell(const char *text, const char *path, ...)
{
	EXPAND(path);
	int fd = open(full, O_WRONLY | O_APPEND | O_CLOEXEC);
	bool told = fd >= 0 && write(fd, text, strlen(text)) > 0;

	if (fd >= 0)
		close(fd);
	return told;
}

char *tracefs_read(const char *path, ...)
{
	EXPAND(path);
	return slurp(full);
}

const char *tracefs_event_folder(const char *event)
{
	static char folder[256];
	int system = strcspn(event, ":");

	snprintf(folder, sizeof(folder), "%.*s/%s", system, event,
		 event + system + !!event[system]);
	return folder;
}

bool tracefs_is_in_use(void)
{
	bool is_used = false;
	char state[4];
	glob_t found;

	if (glob(ROOT "{.,instances/*}/events/enable", GLOB_BRACE, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		is_used |= !strstr(found.gl_pathv[i], "/wcrt_") &&
			   read_text(found.gl_pathv[i], state, sizeof(state)) && *state != '0';
	globfree(&found);
	return is_used;
}

bool tracefs_make_instance(const char *name)
{
	char path[PATH_MAX];

	return !join_path(path, ROOT "instances", name) && !mkdir(path, 0700);
}

bool tracefs_remove(const char *name)
{
	char text[PATH_MAX];
	glob_t probes;

	snprintf(text, sizeof(text), ROOT "instances/%s", name);
	rmdir(text);
	snprintf(text, sizeof(text), ROOT "events/%s/*/id", name);
	if (!glob(text, 0, NULL, &probes)) {
		for (size_t i = 0; i < probes.gl_pathc; i++) {
			const char *probe = probes.gl_pathv[i] + strlen(ROOT "events/");

			snprintf(text, sizeof(text), "-:%.*s\n", (int)(strlen(probe) - 3), probe);
			tracefs_tell(text, "uprobe_events");
		}
		globfree(&probes);
	}
	return !tracefs_has("instances/%s", name) && !tracefs_has("events/%s", name);
}
