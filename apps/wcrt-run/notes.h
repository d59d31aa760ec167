/*
 * Whatever must be undone is first noted in a folder in memory. Undoing reads only those notes, so
 * it serves both for our own exit and for a script that was killed before us.
 */
#pragma once

#include "files.h"

/* Returned by value, so that a call can stand among arguments as f(x).text. */
struct path {
	char text[PATH_MAX];
};

struct path path_in(const char *folder, const char *name);
struct path state_path(const char *name); /* what outlasts a run */
struct path work_path(const char *name);  /* what does not */

bool exists(struct path path);
void remove_tree(const char *path);

int note(const char *name, const char *format, ...) PRINTF_LIKE(2); /* adds a line */

/* The note without its last line end, or NULL. The text lasts until the next call. */
char *noted(const char *name);
