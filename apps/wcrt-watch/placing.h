/* Gives threads the priorities and CPUs of --place. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns whether --place names this thread. */
bool place(pid_t tid, const char *name);

/* Each thread that the process has now. Its events would tell of them only after the next read. */
void place_threads_of(pid_t pid);
