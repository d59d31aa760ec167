/* Raw copies of what may explain a run. A fact that cannot be had or kept is left out. */
#pragma once

#include "rt.h"

#define SENSORS_EVERY_NS                                                                           \
	(2 * SECOND) /* the firmware refreshes the under-voltage alarm this often */

void system_collect(const char *when); /* "before" or "after" */

/* Adds a row to a log in memory, which system_collect("after") saves. */
void system_log_sensors(void);

void for_each_real_time_thread(void (*visit)(void *context, pid_t tid, const struct placement *,
					     const char *name),
			       void *context);
