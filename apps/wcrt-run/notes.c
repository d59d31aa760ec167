#include "notes.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct path path_in(const char *folder, const char *name)
{
	struct path path;

	if (join_path(path.text, folder, name))
		path.text[0] = '\0';
	return path;
}

struct path state_path(const char *name)
{
	char own[64];

	snprintf(own, sizeof(own), "/dev/shm/wcrt-%d", geteuid());
	return path_in(getenv("WCRT_STATE") ?: own, name);
}

struct path work_path(const char *name)
{
	return path_in(state_path("work").text, name);
}

bool exists(struct path path)
{
	return !access(path.text, F_OK);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	remove(path);
	return 0;
}

void remove_tree(const char *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int note(const char *name, const char *format, ...)
{
	struct path path = work_path(name);
	FILE *file = fopen(path.text, "ae");
	va_list args;

	if (!file)
		return cannot_write(path.text);
	va_start(args, format);
	vfprintf(file, format, args);
	va_end(args);
	fputc('\n', file);
	return fclose(file) ? cannot_write(path.text) : 0;
}

char *noted(const char *name)
{
	static char text[1 << 16];

	return read_text(work_path(name).text, text, sizeof(text)) ? text : NULL;
}
