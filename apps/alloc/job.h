/* One allocation and what is done with it, in this process or in a fresh one. */
#pragma once

#include "rt.h"

struct node {
	uint32_t id, next;
};

#define MOST_NODES (UINT32_MAX - 1)

enum use { USE_LIST, USE_TOUCH, USE_NOTHING };

struct job {
	int64_t bytes;
	enum use use;
	uint64_t seed;
};

/* When each step ended. A step that the job leaves out ends with the one before it. */
enum step { READY, ALLOCATED, TOUCHED, SHUFFLED, LINKED, WALKED, FREED, STEPS };

struct result {
	int64_t at_ns[STEPS];
	int64_t pages, visited;
	uint64_t checksum; /* of the order of the walk */
	pid_t process;
};

int job_run(const struct job *job, struct result *result);

/* With memory locked: grows the heap by this much, so that no later job has to. */
int prefault_heap(int64_t bytes);

/* Each fresh process gets this placement, and locks and prefaults its memory if told to. */
int fresh_init(const struct placement *placement, bool locked);
int fresh_run(const struct job *job, struct result *result);

/* main() must ask before anything calls malloc. */
bool is_fresh_process(const char *name);
int fresh_main(void);
