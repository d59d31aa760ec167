/* The threads of a process and of its offspring, as they are now. */
#pragma once

#include "instance.h"

#define MOST_THREADS 4096

struct family {
	int count;
	pid_t tids[MOST_THREADS], kernel_tids[MOST_THREADS];
	char names[MOST_THREADS][16];
	bool is_running[MOST_THREADS];
};

/* To be asked before the instance records anything. */
int family_find(struct family *family, const struct instance *instance, pid_t pid);

/* The same, and the instance then records only what concerns those threads and their offspring. */
int family_confine(struct family *family, const struct instance *instance, pid_t pid);
