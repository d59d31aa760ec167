/* A load's description, for the program that makes it and the supervisor that starts it. */
#pragma once

#include <sched.h>

#include "options.h"

enum load_kind {
	LOAD_CPU,
	LOAD_DISK,
	LOAD_NET,
	LOAD_CACHE,
	LOAD_BANDWIDTH,
	LOAD_MEMORY,
	LOAD_FORK,
	LOAD_TIMER,
	LOAD_COMMAND, /* the user's, or a stressor of stress-ng */
};

extern const char *const load_kinds[]; /* the names of all before LOAD_COMMAND */

#define MOST_LOAD_PARTS 16
#define MOST_LOAD_COPIES 64

struct load_part {
	enum load_kind kind;
	const char *name, *command;
	int copies;
	cpu_set_t cpus;
};

struct load_plan {
	struct load_part parts[MOST_LOAD_PARTS];
	int count;
};

/* From parts such as cpu+disk:2+stress-ng.sock@0-1. Each of the commands is NAME=COMMAND. */
int load_parse(struct load_plan *plan, const char *text, const struct words *commands);

bool load_includes(const struct load_plan *plan, enum load_kind kind);
bool load_has_stress_ng(void);
