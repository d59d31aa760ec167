/* What iobench was asked to do. */
#pragma once

#include "engine.h"

enum cache_state { CACHE_UNSET = -1, CACHE_WARM, CACHE_COLD };

struct job {
	const char *path, *copy_path;
	int64_t size, block, depth, batch, operations, duration_ns, seed;
	int cache;
	bool direct, sync, sparse, verify, overwrite, count_syscalls;
	struct ring_options ring;

	/* What the options come to. */
	const struct engine_ops *ops;
	int64_t blocks;
	bool writing, random, copying;
};

extern struct job job;

/* Exits on a bad option. */
void job_parse(int argc, char **argv);
