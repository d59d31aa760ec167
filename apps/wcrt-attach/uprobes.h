/* The two probes that bound each target's calls, and the rings through which the kernel reports
 * their hits. */
#pragma once

#include <sys/types.h>

#include "targets.h"

struct hit {
	int64_t time_ns;
	uint64_t frame; /* the stack pointer at the call's entry, for its entry and its return */
	pid_t tid;
	int target; /* an index */
	bool is_entry;
};

/* Target N gets the events probe(2N) and probe(2N + 1) in that group. Nobody records them yet. */
int uprobes_declare(const struct target *probed, int count, const char *name);

/*
 * Probes each target's entry and end, in every thread and child that the process has or will have.
 * With at_exec, hits count from its next exec.
 */
int uprobes_attach(const struct target *probed, int count, pid_t pid, bool at_exec);

enum rings_state { RINGS_CALM, RINGS_FILLING, RINGS_OVERFLOWED };

/* Passes on the hits from before until_ns, in time order, but none from after a dropped one. */
enum rings_state uprobes_read(int64_t until_ns, void (*take)(const struct hit *));

/* Leaves the process as it was. */
void uprobes_detach(void);
