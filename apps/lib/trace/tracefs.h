/* The kernel's tracing files. Paths are relative to their root, and given as for printf. */
#pragma once

#include "base.h"

/* Mounts them if need be. False if the kernel has none, or we may not see them. */
bool tracefs_find(void);

int tracefs_open(int flags, const char *path, ...) PRINTF_LIKE(2);
bool tracefs_has(const char *path, ...) PRINTF_LIKE(1);

/* Adds to a list, or sets a value. If it fails, errno says why. */
bool tracefs_tell(const char *text, const char *path, ...) PRINTF_LIKE(2);

/* The whole file, to be freed; NULL if it cannot be read. */
char *tracefs_read(const char *path, ...) PRINTF_LIKE(1);

/* "sched/sched_switch" from "sched:sched_switch". The text lasts until the next call. */
const char *tracefs_event_folder(const char *event);

/* Whether anyone but wcrt records an event, in any instance. */
bool tracefs_is_in_use(void);

bool tracefs_make_instance(const char *name);

/* Removes the instance and the group of probes that have this name. False if one is in use. */
bool tracefs_remove(const char *name);
