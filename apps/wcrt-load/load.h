/* A kind of load is a burst of real work. The seed decides each burst's size.
 */
#pragma once

#include <sys/types.h>

#include "base.h"

struct load {
	const char *name;
	int (*burst)(uint64_t *random, const char *dir);
};

extern const struct load load_cpu, load_disk, load_net;

/* fork, for a child that is killed when its parent ends. */
pid_t fork_bound(void);
