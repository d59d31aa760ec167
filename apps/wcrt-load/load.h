/* A kind of load is a burst of real work. The seed decides each burst's size. */
#pragma once

#include <sys/types.h>

#include "loads.h"

struct worker {
	const struct load_part *part;
	const char *dir;
	uint64_t random;
	int64_t memory_bytes; /* its share of what the whole load may take */
};

struct load {
	int (*burst)(struct worker *worker);
	void (*rest)(void); /* for work that would go on by itself */
};

extern const struct load load_cpu, load_disk, load_net, load_cache, load_bandwidth, load_memory,
	load_fork, load_timer, load_command;

/* fork, for a child that is killed when its parent ends. */
pid_t fork_bound(void);
