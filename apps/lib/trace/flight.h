/*
 * The flight recorder. The kernel's events overwrite one another unread, until the recorder lists
 * a cycle among the worst. Then the pages up to that cycle's end are taken out, a few at a time.
 */
#pragma once

#include <sys/types.h>

#include "base.h"

struct flight_plan {
	const char *name;	   /* of its instance */
	const char *stalls;	   /* the recorder's list; NULL to keep all that fits */
	const char *cache;	   /* a folder that outlasts the run */
	const char *const *events; /* beyond our own, up to a NULL */
	pid_t pid;		   /* whose events, with its offspring's; 0 for everyone's */
	int64_t buffer_kb;	   /* for all CPUs together; 0 for a share of the memory */
};

/* Returns once it records, with what that adds to a wake-up and a switch. */
int flight_start(const struct flight_plan *plan, int64_t *event_cost_ns);

/* Takes windows out until the descriptor can be read. */
void flight_watch(int until_fd);

void flight_stop(void);

/* Writes the window 000001 into the folder, and prints what it holds. */
int flight_save(const char *folder);

/* Leaves nothing of its name in the kernel. */
void flight_close(void);
