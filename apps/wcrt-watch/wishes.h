/* What the user has said about threads: deadlines, and overrulings of what wcrt would find. */
#pragma once

#include <sched.h>

#include "options.h"
#include "waits.h"

enum wish_kind { WISH_DEADLINE, WISH_PERIOD, WISH_WAIT, WISH_PLACE, WISH_KINDS };

struct wish {
	enum wish_kind kind;
	const char *typed;
	char *name;	  /* NULL for every thread */
	int64_t time_ns;  /* 0 for "none" */
	struct wait wait; /* with no system call for "none" */
	int priority;	  /* 0 to leave it */
	cpu_set_t cpus;	  /* empty to leave them */
	bool was_used;
};

extern const struct option_spec wish_options[];

int wishes_settle(void);

/* The one that names this thread most exactly, or NULL. Its number is 0 while it has none. */
const struct wish *wish_for(enum wish_kind kind, const char *thread, int number);

bool wishes_include(enum wish_kind kind);

/* Whether "NAME" or "NAME#2" stands for this thread. The kernel keeps 15 bytes of a name. */
bool is_named(const char *typed, const char *thread, int number);

int parse_time(int64_t *ns, const char *option, const char *text);

/* Warns of each that named no thread. */
void wishes_check(void);
